#include "variables.h"

#include "request.h"

#include <caskit/ratelimit_headers.h>

enum {
    STATUS,
    NAME,
    REMAINING,
    RETRY_AFTER,
    SHADOW_REFUSALS,
    VARIABLE_COUNT
};

static ngx_str_t variable_names[VARIABLE_COUNT] = {
    [STATUS] = ngx_string("caskit_limit_status"),
    [NAME] = ngx_string("caskit_limit_name"),
    [REMAINING] = ngx_string("caskit_limit_remaining"),
    [RETRY_AFTER] = ngx_string("caskit_limit_retry_after"),
    [SHADOW_REFUSALS] = ngx_string("caskit_limit_shadow_refusals"),
};

static ngx_str_t number_text(ngx_pool_t *pool, uint64_t number) {
    u_char *text = ngx_pnalloc(pool, NGX_INT64_LEN);
    return (ngx_str_t){text ? (size_t)(ngx_sprintf(text, "%uL", number) - text) : 0, text};
}

static ngx_str_t shadow_names(ngx_pool_t *pool, const ngx_http_caskit_verdict_t *verdict) {
    size_t size = 0;
    for (size_t i = 0; i < CASKIT_RATELIMIT_MAX_PARTS && verdict->part_names[i]; i++) {
        size += verdict->part_names[i]->len + 1;
    }
    u_char *text = ngx_pnalloc(pool, size);
    u_char *end = text;
    for (size_t i = 0; i < CASKIT_RATELIMIT_MAX_PARTS && text; i++) {
        if (verdict->decision.shadow_parts >> i & 1) {
            end = ngx_sprintf(end, end > text ? ",%V" : "%V", verdict->part_names[i]);
        }
    }
    return (ngx_str_t){(size_t)(end - text), text};
}

/* Has no data where the variable does not apply. */
static ngx_str_t text_of(ngx_pool_t *pool, const ngx_http_caskit_verdict_t *verdict,
                         uintptr_t variable) {
    const caskit_ratelimit_decision *decision = &verdict->decision;
    uint64_t wait_ms = decision->retry_after_ms;
    if (variable == STATUS) {
        return (ngx_str_t){ngx_strlen(verdict->outcome), (u_char *)verdict->outcome};
    }
    if (variable == NAME && verdict->name) {
        return *verdict->name;
    }
    if (variable == REMAINING && !decision->degraded) {
        return number_text(pool, decision->remaining);
    }
    if (variable == RETRY_AFTER && wait_ms > 0 && wait_ms != CASKIT_RATELIMIT_NEVER) {
        return number_text(pool, (wait_ms + 999) / 1000);
    }
    if (variable == SHADOW_REFUSALS && decision->shadow_parts) {
        return shadow_names(pool, verdict);
    }
    return (ngx_str_t)ngx_null_string;
}

static ngx_int_t get_variable(ngx_http_request_t *r, ngx_http_variable_value_t *value,
                              uintptr_t variable) {
    const ngx_http_caskit_verdict_t *verdict = ngx_http_caskit_verdict_of(r);
    ngx_str_t text = verdict ? text_of(r->pool, verdict, variable) : (ngx_str_t)ngx_null_string;
    *value = (ngx_http_variable_value_t){
        .len = text.len, .valid = text.data != NULL, .not_found = !text.data, .data = text.data};
    return NGX_OK;
}

/* A peer with no IP address keeps nginx's text for it. */
static ngx_int_t get_address(ngx_http_request_t *r, ngx_http_variable_value_t *value,
                             uintptr_t unused) {
    ngx_str_t text = r->connection->addr_text;
    char *subject = ngx_pnalloc(r->pool, CASKIT_RATELIMIT_ADDRESS_SUBJECT_SIZE);
    if (subject && caskit_ratelimit_address_subject(subject, (caskit_bytes){text.data, text.len},
                                                    NULL) == CASKIT_OK) {
        text = (ngx_str_t){ngx_strlen(subject), (u_char *)subject};
    }
    *value = (ngx_http_variable_value_t){.len = text.len, .valid = 1, .data = text.data};
    return NGX_OK;
}

ngx_int_t ngx_http_caskit_add_variables(ngx_conf_t *cf) {
    /* The variable is not cached, since realip may change the address after a first use. */
    static ngx_str_t address_name = ngx_string("caskit_address");
    ngx_http_variable_t *address =
        ngx_http_add_variable(cf, &address_name, NGX_HTTP_VAR_NOCACHEABLE);
    if (!address) {
        return NGX_ERROR;
    }
    address->get_handler = get_address;
    for (uintptr_t i = 0; i < VARIABLE_COUNT; i++) {
        ngx_http_variable_t *variable =
            ngx_http_add_variable(cf, &variable_names[i], NGX_HTTP_VAR_NOCACHEABLE);
        if (!variable) {
            return NGX_ERROR;
        }
        variable->get_handler = get_variable;
        variable->data = i;
    }
    return NGX_OK;
}
