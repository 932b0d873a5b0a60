#include "limit_line.h"

enum {
    NAME,
    KEY,
    RULES,
    COST
};

/* How much of a bad value its message shows. */
enum {
    MAX_QUOTED_SIZE = 100
};

enum {
    MAX_PLANS = 64
};

typedef struct ngx_http_caskit_plan_s {
    struct ngx_http_caskit_plan_s *next;
    ngx_str_t rules;
    caskit_ratelimit_policy *policy;
} known_plan;

static ngx_int_t describe(caskit_error *error, const char *format, ...) {
    u_char *text = (u_char *)error->message;
    va_list arguments;
    va_start(arguments, format);
    *ngx_vslprintf(text, text + sizeof error->message - 1, format, arguments) = '\0';
    va_end(arguments);
    return NGX_ERROR;
}

static void free_policy(void *policy) {
    caskit_ratelimit_policy_free(policy);
}

/* The policy lasts as long as `pool`. */
static ngx_int_t parse_rules(caskit_ratelimit_policy **policy, ngx_pool_t *pool,
                             ngx_pool_t *scratch, ngx_str_t rules, caskit_error *error) {
    if (memchr(rules.data, '\0', rules.len)) {
        return describe(error, "the rules hold a NUL");
    }
    char *text = ngx_pcalloc(scratch, rules.len + 1);
    if (!text) {
        return describe(error, "out of memory");
    }
    ngx_memcpy(text, rules.data, rules.len);
    if (caskit_ratelimit_policy_parse(policy, text, error) != CASKIT_OK) {
        return NGX_ERROR;
    }
    return ngx_http_caskit_release_with(pool, free_policy, *policy) == NGX_OK
               ? NGX_OK
               : describe(error, "out of memory");
}

/* A site has few plans, and parsing one may read a time zone's file. So the first are kept. */
static ngx_int_t find_plan(caskit_ratelimit_policy **policy, ngx_http_request_t *r,
                           ngx_http_caskit_line_t *line, ngx_str_t rules, caskit_error *error) {
    size_t count = 0;
    for (const known_plan *plan = line->plans; plan; plan = plan->next, count++) {
        if (ngx_memn2cmp(plan->rules.data, rules.data, plan->rules.len, rules.len) == 0) {
            *policy = plan->policy;
            return NGX_OK;
        }
    }
    if (count == MAX_PLANS) {
        return parse_rules(policy, r->pool, r->pool, rules, error);
    }
    if (parse_rules(policy, ngx_cycle->pool, r->pool, rules, error) != NGX_OK) {
        return NGX_ERROR;
    }
    known_plan *plan = ngx_palloc(ngx_cycle->pool, sizeof *plan);
    u_char *text = ngx_pstrdup(ngx_cycle->pool, &rules);
    if (!plan || !text) {
        return describe(error, "out of memory");
    }
    *plan = (known_plan){line->plans, {rules.len, text}, *policy};
    line->plans = plan;
    return NGX_OK;
}

static ngx_int_t parse_cost(uint64_t *cost, ngx_str_t text, caskit_error *error) {
    off_t number = text.len == 0 ? 1 : ngx_atoof(text.data, text.len);
    if (number == NGX_ERROR) {
        return describe(error, "the cost \"%*s\" is not a whole number",
                        ngx_min(text.len, (size_t)MAX_QUOTED_SIZE), text.data);
    }
    *cost = (uint64_t)number;
    return NGX_OK;
}

static ngx_int_t compile(ngx_conf_t *cf, ngx_http_complex_value_t *compiled, ngx_str_t *text) {
    ngx_http_compile_complex_value_t order = {.cf = cf, .value = text, .complex_value = compiled};
    return ngx_http_compile_complex_value(&order);
}

/* What has no variables is checked now, so that `nginx -t` finds its faults. */
static ngx_int_t parse_constants(ngx_conf_t *cf, ngx_http_caskit_line_t *line) {
    caskit_error error;
    uint64_t cost;
    if ((!line->rules.lengths && parse_rules(&line->policy, cf->pool, cf->temp_pool,
                                             line->rules.value, &error) != NGX_OK) ||
        (!line->cost.lengths && parse_cost(&cost, line->cost.value, &error) != NGX_OK)) {
        ngx_http_caskit_conf_error(cf, &line->origin, error.message);
        return NGX_ERROR;
    }
    return NGX_OK;
}

static char *read_line(ngx_conf_t *cf, ngx_array_t *lines) {
    ngx_http_caskit_parameter_t given[] = {[NAME] = {.name = "name", .required = 1},
                                           [KEY] = {.name = "key", .required = 1},
                                           [RULES] = {.name = "rules", .required = 1},
                                           [COST] = {.name = "cost"},
                                           {.name = NULL}};
    if (ngx_http_caskit_read_parameters(cf, given) != NGX_OK) {
        return NGX_CONF_ERROR;
    }
    if (ngx_http_script_variables_count(&given[NAME].value) > 0) {
        return "cannot have a variable in its name; put it in the key";
    }
    ngx_http_caskit_line_t *line = lines->elts;
    for (ngx_uint_t i = 0; i < lines->nelts; i++) {
        if (ngx_strcmp(line[i].name.data, given[NAME].value.data) == 0) {
            return "repeats a name of this block; give one line all its rules, with commas";
        }
    }
    if (lines->nelts == CASKIT_RATELIMIT_MAX_PARTS) {
        return "is in this block more than " ngx_value(CASKIT_RATELIMIT_MAX_PARTS) " times";
    }
    line = ngx_array_push(lines);
    if (!line) {
        return NGX_CONF_ERROR;
    }
    *line = (ngx_http_caskit_line_t){.name = given[NAME].value};
    if (ngx_http_caskit_note_origin(cf, &line->origin) != NGX_OK ||
        compile(cf, &line->key, &given[KEY].value) != NGX_OK ||
        compile(cf, &line->rules, &given[RULES].value) != NGX_OK ||
        compile(cf, &line->cost, &given[COST].value) != NGX_OK ||
        parse_constants(cf, line) != NGX_OK) {
        return NGX_CONF_ERROR;
    }
    return NGX_CONF_OK;
}

char *ngx_http_caskit_add_line(ngx_conf_t *cf, ngx_command_t *command, void *conf) {
    ngx_array_t **lines = (void *)((char *)conf + command->offset);
    const ngx_str_t *words = cf->args->elts;
    ngx_flag_t is_off = cf->args->nelts == 2 && ngx_strcmp(words[1].data, "off") == 0;
    if (*lines && (is_off || (*lines)->nelts == 0)) {
        return "cannot be both \"off\" and a limit in one block";
    }
    if (!*lines && !(*lines = ngx_array_create(cf->pool, 1, sizeof(ngx_http_caskit_line_t)))) {
        return NGX_CONF_ERROR;
    }
    return is_off ? NGX_CONF_OK : read_line(cf, *lines);
}

/* On a unix socket, nginx gives every peer the address "unix:", so all would share one quota. */
static ngx_flag_t lacks_address(const ngx_http_request_t *r, const ngx_http_caskit_line_t *line,
                                ngx_str_t key) {
    const ngx_str_t *written = &line->key.value;
    return r->connection->sockaddr->sa_family == AF_UNIX &&
           (ngx_strnstr(written->data, "remote_addr", written->len) ||
            ngx_strnstr(written->data, "caskit_address", written->len) ||
            (key.len == sizeof "unix:" - 1 && ngx_strncmp(key.data, "unix:", key.len) == 0));
}

ngx_int_t ngx_http_caskit_evaluate_line(ngx_http_request_t *r, ngx_http_caskit_line_t *line,
                                        caskit_ratelimit_part *part, caskit_error *error) {
    ngx_str_t key, rules, cost;
    if (ngx_http_complex_value(r, &line->key, &key) != NGX_OK ||
        ngx_http_complex_value(r, &line->rules, &rules) != NGX_OK ||
        ngx_http_complex_value(r, &line->cost, &cost) != NGX_OK) {
        return describe(error, "out of memory");
    }
    if (key.len == 0 || rules.len == 0) {
        return NGX_DECLINED;
    }
    if (lacks_address(r, line, key)) {
        return describe(error, "the key needs the client's address, and a unix socket has none; "
                               "use \"set_real_ip_from unix:\" and \"real_ip_header\"");
    }
    *part = CASKIT_STRUCT(caskit_ratelimit_part, .subject = {key.data, key.len});
    caskit_ratelimit_policy *policy = line->policy;
    if (parse_cost(&part->cost, cost, error) != NGX_OK ||
        (!policy && find_plan(&policy, r, line, rules, error) != NGX_OK)) {
        return NGX_ERROR;
    }
    part->policy = policy;
    return part->cost > 0 ? NGX_OK : NGX_DECLINED;
}
