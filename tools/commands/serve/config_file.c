#include "config_file.h"

#include "cli/quantity.h"
#include "yaml_file.h"

#include <caskit/loop.h>

#include <inttypes.h>
#include <string.h>

#define UNLIMITED "unlimited"
#define HEADER_WORD "header "
#define HEADER_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

enum {
    MAX_PROXY_COUNT = 100
};

typedef struct reader {
    yaml_file file;
    serve_config *config;
    serve_limit *limit; /* The one that is being read. */
    caskit_error error;
} reader;

/* Each function that takes a `node` reads one setting, and leaves its default if that is NULL. */

static bool check(reader *self, size_t line, const char *failure) {
    return !failure || yaml_file_fail(&self->file, line, "%s", failure);
}

static bool keep_text(reader *self, const yaml_node_t *node, const char *text, char **copy) {
    return text && check(self, line_of(node), (*copy = strdup(text)) ? NULL : "out of memory");
}

static bool read_text(reader *self, const yaml_node_t *node, const char *what, char **copy) {
    return !node || keep_text(self, node, yaml_file_text(&self->file, node, what), copy);
}

static bool read_number(reader *self, const yaml_node_t *node, const char *what, uint64_t least,
                        uint64_t most, uint64_t *number) {
    const char *text = node ? yaml_file_text(&self->file, node, what) : NULL;
    if (!text) {
        return !node;
    }
    return (quantity_parse_count(text, number) && *number >= least && *number <= most) ||
           yaml_file_fail(&self->file, line_of(node),
                          "%s must be a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                          what, least, most, text);
}

static bool read_duration(reader *self, const yaml_node_t *node, const char *what, uint64_t *ms) {
    const char *text = node ? yaml_file_text(&self->file, node, what) : NULL;
    if (!text) {
        return !node;
    }
    bool is_valid = caskit_duration_parse(ms, caskit_str(text), &self->error) == CASKIT_OK;
    return check(self, line_of(node),
                 !is_valid  ? self->error.message
                 : *ms == 0 ? "the duration must be at least 1ms"
                            : NULL);
}

/* `choices` are words between '|'. It gives the place of the one that is named. */
static bool read_choice(reader *self, const yaml_node_t *node, const char *what,
                        const char *choices, size_t *place) {
    const char *text = node ? yaml_file_text(&self->file, node, what) : NULL;
    if (!text) {
        return !node;
    }
    *place = 0;
    for (const char *word = choices; *word; ++*place) {
        size_t size = strcspn(word, "|");
        if (strlen(text) == size && memcmp(text, word, size) == 0) {
            return true;
        }
        word += size + (word[size] == '|');
    }
    return yaml_file_fail(&self->file, line_of(node), "%s must be %s, not '%s'", what, choices,
                          text);
}

static bool read_networks(reader *self, const yaml_node_t *node, const char *what,
                          caskit_ratelimit_networks **networks) {
    const char *text = node ? yaml_file_list(&self->file, node, what) : NULL;
    if (!text) {
        return !node;
    }
    return caskit_ratelimit_networks_parse(networks, text, &self->error) == CASKIT_OK ||
           yaml_file_fail(&self->file, line_of(node), "%s: %s", what, self->error.message);
}

/* The text of a node that is one value, and else "". */
static const char *peek_text(const yaml_node_t *node) {
    return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : "";
}

static bool names_header(const yaml_node_t *node) {
    return strncmp(peek_text(node), HEADER_WORD, strlen(HEADER_WORD)) == 0;
}

static bool read_header_name(reader *self, const yaml_node_t *node, const char *what, char **name) {
    const char *text = names_header(node) ? strchr(peek_text(node), ' ') : "";
    text += strspn(text, " ");
    if (node && (text[0] == '\0' || text[strspn(text, HEADER_LETTERS)] != '\0')) {
        return yaml_file_fail(&self->file, line_of(node),
                              "%s must name one header, as in 'header X-Name'", what);
    }
    return !node || keep_text(self, node, text, name);
}

static bool read_policy(reader *self, const yaml_node_t *node, caskit_ratelimit_policy **policy) {
    const char *text = yaml_file_list(&self->file, node, "the list of rules");
    *policy = NULL;
    return text &&
           (strcmp(text, UNLIMITED) == 0 ||
            check(self, line_of(node),
                  config_add_policy(self->config, self->limit, text, policy, &self->error)));
}

static bool add_entry(reader *self, name_table *table, const char *name, void *value, size_t line) {
    return check(self, line, name_table_add(table, name, value, line) ? NULL : "out of memory");
}

static bool read_plan(void *context, const char *name, size_t line, const yaml_node_t *value) {
    reader *self = context;
    caskit_ratelimit_policy *policy;
    return read_policy(self, value, &policy) &&
           add_entry(self, &self->limit->plans, name, policy, line);
}

static bool read_own_plan(void *context, const char *name, size_t line, const yaml_node_t *value) {
    reader *self = context;
    const char *text = peek_text(value);
    const name_entry *plan = name_table_find(&self->limit->plans, caskit_str(text));
    /* Every rule has a digit. */
    if (!plan && text[0] && !strpbrk(text, "0123456789") && strcmp(text, UNLIMITED) != 0) {
        return yaml_file_fail(&self->file, line, "this limit has no plan '%s'", text);
    }
    caskit_ratelimit_policy *policy = plan ? plan->value : NULL;
    return (plan || read_policy(self, value, &policy)) &&
           add_entry(self, &self->limit->subjects, name, policy, line);
}

static bool read_table(reader *self, const yaml_node_t *node, const char *what, yaml_entry_fn read,
                       name_table *table) {
    /* A heading whose last entry has been taken out is still a table. */
    bool is_blank = node && node->type == YAML_SCALAR_NODE && node->data.scalar.length == 0;
    if (node && !is_blank && !yaml_file_each(&self->file, node, what, read, self)) {
        return false;
    }
    const name_entry *twice = name_table_sort(table);
    return !twice || yaml_file_fail(&self->file, twice->line, "'%s' is given twice", twice->name);
}

static bool read_subject_source(reader *self, const yaml_node_t *node) {
    if (names_header(node)) {
        return read_header_name(self, node, "subject", &self->limit->subject_header);
    }
    size_t choice = 0;
    bool ok = read_choice(self, node, "subject", "address|all|header NAME", &choice);
    self->limit->has_one_subject = choice == 1;
    return ok;
}

static bool read_cost(reader *self, const yaml_node_t *node) {
    return names_header(node)
               ? read_header_name(self, node, "cost", &self->limit->cost_header)
               : read_number(self, node, "cost", 1, CASKIT_RATELIMIT_MAX_LIMIT, &self->limit->cost);
}

static bool read_answers(reader *self, const yaml_node_t *on_failure, const yaml_node_t *headers) {
    /* The place of each choice of headers is also its bits. */
    size_t refuses = 0, styles = self->limit->header_styles;
    bool ok = read_choice(self, on_failure, "on_failure", "allow|refuse", &refuses) &&
              read_choice(self, headers, "headers", "off|ietf|x|both", &styles);
    self->limit->on_failure = refuses ? CASKIT_RATELIMIT_REFUSE : CASKIT_RATELIMIT_ALLOW;
    self->limit->header_styles = (uint32_t)styles;
    return ok;
}

static bool read_limit(void *context, const char *name, size_t line, const yaml_node_t *value) {
    enum {
        RULES,
        SUBJECT,
        COST,
        PLANS,
        PLAN,
        SUBJECTS,
        ALLOW,
        ON_FAILURE,
        HEADERS,
        COUNT
    };
    static const char *const names[COUNT + 1] = {
        "rules", "subject", "cost", "plans", "plan", "subjects", "allow", "on_failure", "headers"};
    reader *self = context;
    const yaml_node_t *given[COUNT] = {[RULES] = value->type == YAML_MAPPING_NODE ? NULL : value};
    if (!check(self, line, config_add_limit(self->config, name, line, &self->limit)) ||
        (!given[RULES] && !yaml_file_settings(&self->file, value, "a limit", names, given))) {
        return false;
    }
    if (!given[RULES]) {
        return yaml_file_fail(&self->file, line, "'%s' needs rules, as in 'rules: 100/1m'", name);
    }
    serve_limit *limit = self->limit;
    return read_policy(self, given[RULES], &limit->policy) &&
           read_subject_source(self, given[SUBJECT]) && read_cost(self, given[COST]) &&
           read_table(self, given[PLANS], "plans", read_plan, &limit->plans) &&
           read_header_name(self, given[PLAN], "plan", &limit->plan_header) &&
           read_table(self, given[SUBJECTS], "subjects", read_own_plan, &limit->subjects) &&
           read_networks(self, given[ALLOW], "allow", &limit->allowed) &&
           read_answers(self, given[ON_FAILURE], given[HEADERS]) &&
           check(self, line,
                 limit->has_slots && (given[SUBJECT] || given[PLAN] || limit->cost_header)
                     ? NO_SLOTS_FOR_PROXIES
                     : NULL);
}

static bool read_proxies(reader *self, const yaml_node_t *node) {
    const char *text = peek_text(node);
    if (!node || (text[0] && !strpbrk(text, ".:"))) {
        return read_number(self, node, "trusted_proxies", 0, MAX_PROXY_COUNT,
                           &self->config->proxy_count);
    }
    self->config->proxy_count = 0;
    return read_networks(self, node, "trusted_proxies", &self->config->proxies);
}

static bool read_root(reader *self, const yaml_node_t *root) {
    enum {
        LIMITS,
        LISTEN,
        TOKEN,
        PROXIES,
        CONNECTIONS,
        TIMEOUT,
        COUNT
    };
    static const char *const names[COUNT + 1] = {
        "limits", "listen", "token", "trusted_proxies", "max_connections", "request_timeout"};
    const yaml_node_t *given[COUNT] = {0};
    serve_config *config = self->config;
    return yaml_file_settings(&self->file, root, "the file", names, given) &&
           read_text(self, given[LISTEN], names[LISTEN], &config->listen) &&
           read_text(self, given[TOKEN], names[TOKEN], &config->token) &&
           read_proxies(self, given[PROXIES]) &&
           read_number(self, given[CONNECTIONS], names[CONNECTIONS], 1, CASKIT_LOOP_MAX_CALLS,
                       &config->max_connections) &&
           read_duration(self, given[TIMEOUT], names[TIMEOUT], &config->request_timeout_ms) &&
           read_table(self, given[LIMITS], names[LIMITS], read_limit, &config->limits) &&
           check(self, line_of(root), config->limits.count > 0 ? NULL : "there are no limits");
}

bool config_read_file(serve_config *config, const char *path) {
    reader self = {.config = config};
    const yaml_node_t *root = yaml_file_open(&self.file, path);
    bool ok = root && read_root(&self, root);
    yaml_file_close(&self.file);
    return ok;
}
