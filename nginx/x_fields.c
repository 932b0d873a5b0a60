#include "x_fields.h"

/* In the order in which two sets are compared. */
enum {
    REMAINING,
    RESET,
    LIMIT
};

static const ngx_str_t names[NGX_HTTP_CASKIT_X_FIELD_COUNT] = {
    [REMAINING] = ngx_string("X-RateLimit-Remaining"),
    [RESET] = ngx_string("X-RateLimit-Reset"),
    [LIMIT] = ngx_string("X-RateLimit-Limit"),
};

ngx_flag_t ngx_http_caskit_keep_x_field(ngx_http_caskit_x_fields_t *set,
                                        const ngx_table_elt_t *field) {
    for (size_t i = 0; field->hash && i < NGX_HTTP_CASKIT_X_FIELD_COUNT; i++) {
        if (field->key.len == names[i].len &&
            ngx_strncasecmp(field->key.data, names[i].data, field->key.len) == 0) {
            set->fields[i] = *field;
            return 1;
        }
    }
    return 0;
}

/* A field that is missing, or is no number, sets no bound. */
static off_t number_in(const ngx_table_elt_t *field) {
    off_t number = field->hash ? ngx_atoof(field->value.data, field->value.len) : NGX_ERROR;
    return number == NGX_ERROR ? NGX_MAX_OFF_T_VALUE : number;
}

/* The tighter limit has less left, or else the later reset, or else is lower. */
static ngx_flag_t is_tighter(const ngx_http_caskit_x_fields_t *one,
                             const ngx_http_caskit_x_fields_t *other) {
    for (size_t i = 0; i < NGX_HTTP_CASKIT_X_FIELD_COUNT; i++) {
        off_t first = number_in(&one->fields[i]), second = number_in(&other->fields[i]);
        if (first != second) {
            return i == RESET ? first > second : first < second;
        }
    }
    return 0;
}

/* Moves the X-RateLimit fields out of the response. False if it has none. */
static ngx_flag_t take_out(ngx_list_t *response, ngx_http_caskit_x_fields_t *taken) {
    ngx_flag_t found = 0;
    for (ngx_list_part_t *part = &response->part; part; part = part->next) {
        ngx_table_elt_t *fields = part->elts;
        for (ngx_uint_t i = 0; i < part->nelts; i++) {
            if (ngx_http_caskit_keep_x_field(taken, &fields[i])) {
                fields[i].hash = 0;
                found = 1;
            }
        }
    }
    return found;
}

ngx_int_t ngx_http_caskit_merge_x_fields(ngx_list_t *response,
                                         const ngx_http_caskit_x_fields_t *ours) {
    ngx_http_caskit_x_fields_t theirs = {0};
    if (!ours->fields[LIMIT].hash || (!take_out(response, &theirs) && !ours->are_wanted)) {
        return NGX_OK;
    }
    const ngx_http_caskit_x_fields_t *chosen = is_tighter(ours, &theirs) ? ours : &theirs;
    for (size_t i = 0; i < NGX_HTTP_CASKIT_X_FIELD_COUNT; i++) {
        if (!chosen->fields[i].hash) {
            continue;
        }
        ngx_table_elt_t *field = ngx_list_push(response);
        if (!field) {
            return NGX_ERROR;
        }
        *field = chosen->fields[i];
    }
    return NGX_OK;
}
