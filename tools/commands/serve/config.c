#include "config.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_MAX_CONNECTIONS = 4096,
    DEFAULT_REQUEST_TIMEOUT_MS = 10000,
    MAX_LIMITS = 1000,
};

bool name_table_add(name_table *self, const char *name, void *value, size_t line) {
    if (self->count == self->room) {
        size_t room = 2 * self->room + 4;
        name_entry *grown = reallocarray(self->at, room, sizeof *grown);
        if (!grown) {
            return false;
        }
        self->at = grown;
        self->room = room;
    }
    char *copy = strdup(name);
    self->at[self->count] = (name_entry){copy, value, line};
    self->count += copy != NULL;
    return copy;
}

static int compare_entries(const void *left, const void *right) {
    const name_entry *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order != 0 ? order : (a->line > b->line) - (a->line < b->line);
}

const name_entry *name_table_sort(name_table *self) {
    if (self->count > 1) {
        qsort(self->at, self->count, sizeof *self->at, compare_entries);
    }
    for (size_t i = 1; i < self->count; i++) {
        if (strcmp(self->at[i - 1].name, self->at[i].name) == 0) {
            return &self->at[i];
        }
    }
    return NULL;
}

/* What is looked for comes from a request, and may hold any bytes. */
static int compare_with_entry(const void *wanted, const void *entry) {
    const caskit_bytes *name = wanted;
    const char *text = ((const name_entry *)entry)->name;
    size_t size = strlen(text);
    int order = memcmp(name->data, text, name->size < size ? name->size : size);
    return order != 0 ? order : (name->size > size) - (name->size < size);
}

const name_entry *name_table_find(const name_table *self, caskit_bytes name) {
    return self->count > 0 && name.data
               ? bsearch(&name, self->at, self->count, sizeof *self->at, compare_with_entry)
               : NULL;
}

static void name_table_free(name_table *self) {
    for (size_t i = 0; i < self->count; i++) {
        free(self->at[i].name);
    }
    free(self->at);
}

serve_config *config_new(void) {
    serve_config *self = malloc(sizeof *self);
    if (self) {
        *self = (serve_config){.holders = 1,
                               .proxy_count = 1,
                               .max_connections = DEFAULT_MAX_CONNECTIONS,
                               .request_timeout_ms = DEFAULT_REQUEST_TIMEOUT_MS};
    }
    return self;
}

serve_config *config_hold(serve_config *self) {
    self->holders++;
    return self;
}

static void free_limit(serve_limit *self) {
    name_table_free(&self->plans);
    name_table_free(&self->subjects);
    caskit_ratelimit_networks_free(self->allowed);
    free(self->subject_header);
    free(self->plan_header);
    free(self->cost_header);
    free(self);
}

void config_release(serve_config *self) {
    if (!self || --self->holders > 0) {
        return;
    }
    for (size_t i = 0; i < self->limits.count; i++) {
        free_limit(self->limits.at[i].value);
    }
    for (size_t i = 0; i < self->policies.count; i++) {
        caskit_ratelimit_policy_free(self->policies.at[i].value);
    }
    name_table_free(&self->limits);
    name_table_free(&self->policies);
    caskit_ratelimit_networks_free(self->proxies);
    free(self->listen);
    free(self->token);
    free(self);
}

const char *config_add_limit(serve_config *self, const char *name, size_t line,
                             serve_limit **limit) {
    if (name[0] == '\0' || strpbrk(name, "/,")) {
        return "a limit's name is part of a path, so it cannot be empty or have '/' or ','";
    }
    if (self->limits.count == MAX_LIMITS) {
        return "there are over 1,000 limits";
    }
    *limit = malloc(sizeof **limit);
    if (!*limit || !name_table_add(&self->limits, name, *limit, line)) {
        free(*limit);
        return "out of memory";
    }
    **limit = (serve_limit){.on_failure = CASKIT_RATELIMIT_ALLOW,
                            .header_styles = CASKIT_RATELIMIT_HEADERS_IETF,
                            .cost = 1};
    return NULL;
}

static bool policy_has_slots(const caskit_ratelimit_policy *policy) {
    caskit_ratelimit_rule rule = CASKIT_RATELIMIT_RULE();
    for (size_t i = 0; i < caskit_ratelimit_policy_rule_count(policy); i++) {
        if (caskit_ratelimit_policy_rule(policy, i, &rule, NULL) == CASKIT_OK &&
            rule.kind == CASKIT_RATELIMIT_CONCURRENT) {
            return true;
        }
    }
    return false;
}

const char *config_add_policy(serve_config *self, serve_limit *limit, const char *rules,
                              caskit_ratelimit_policy **policy, caskit_error *error) {
    caskit_ratelimit_policy *parsed;
    if (caskit_ratelimit_policy_parse(&parsed, rules, error) != CASKIT_OK) {
        return error->message;
    }
    if (!name_table_add(&self->policies, rules, parsed, 0)) {
        caskit_ratelimit_policy_free(parsed);
        return "out of memory";
    }
    *policy = parsed;
    limit->has_slots |= policy_has_slots(parsed);
    return NULL;
}

const caskit_ratelimit_policy *limit_policy_for(const serve_limit *self, caskit_bytes subject,
                                                caskit_bytes plan, caskit_bytes address) {
    if (caskit_ratelimit_networks_contain(self->allowed, address)) {
        return NULL;
    }
    const name_entry *chosen = name_table_find(&self->subjects, subject);
    chosen = chosen ? chosen : name_table_find(&self->plans, plan);
    return chosen ? chosen->value : self->policy;
}
