#include "x_fields.h"

#include <caskit/ratelimit_headers.h>

/* In the order in which two sets are compared. */
enum {
    REMAINING,
    RESET,
    LIMIT,
    FIELD_COUNT
};

typedef struct {
    ngx_pool_t *pool;
    ngx_table_elt_t fields[FIELD_COUNT]; /* One with no hash is missing. */
} field_set;

static const ngx_str_t names[FIELD_COUNT] = {
    [REMAINING] = ngx_string("X-RateLimit-Remaining"),
    [RESET] = ngx_string("X-RateLimit-Reset"),
    [LIMIT] = ngx_string("X-RateLimit-Limit"),
};

/* False if it is not one of the X-RateLimit fields. */
static ngx_flag_t keep(field_set *set, const ngx_table_elt_t *field) {
    for (size_t i = 0; field->hash && i < FIELD_COUNT; i++) {
        if (field->key.len == names[i].len &&
            ngx_strncasecmp(field->key.data, names[i].data, field->key.len) == 0) {
            set->fields[i] = *field;
            return 1;
        }
    }
    return 0;
}

static void keep_ours(void *context, const char *name, const char *value) {
    field_set *ours = context;
    ngx_table_elt_t field = ngx_http_caskit_make_field(ours->pool, name, value);
    keep(ours, &field);
}

/* A field that is missing, or is no number, sets no bound. */
static off_t number_in(const ngx_table_elt_t *field) {
    off_t number = field->hash ? ngx_atoof(field->value.data, field->value.len) : NGX_ERROR;
    return number == NGX_ERROR ? NGX_MAX_OFF_T_VALUE : number;
}

/* The tighter limit has less left, or else the later reset, or else is lower. */
static ngx_flag_t is_tighter(const field_set *one, const field_set *other) {
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        off_t first = number_in(&one->fields[i]), second = number_in(&other->fields[i]);
        if (first != second) {
            return i == RESET ? first > second : first < second;
        }
    }
    return 0;
}

/* Moves the X-RateLimit fields out of the response. False if it has none. */
static ngx_flag_t take_out(ngx_list_t *response, field_set *taken) {
    ngx_flag_t found = 0;
    for (ngx_list_part_t *part = &response->part; part; part = part->next) {
        ngx_table_elt_t *fields = part->elts;
        for (ngx_uint_t i = 0; i < part->nelts; i++) {
            if (keep(taken, &fields[i])) {
                fields[i].hash = 0;
                found = 1;
            }
        }
    }
    return found;
}

ngx_int_t ngx_http_caskit_merge_x_fields(ngx_http_request_t *r,
                                         const ngx_http_caskit_verdict_t *verdict) {
    ngx_list_t *response = &r->headers_out.headers;
    field_set ours = {.pool = r->pool}, theirs = {0};
    if (!verdict->policy || (!take_out(response, &theirs) &&
                             !(verdict->conf->header_styles & CASKIT_RATELIMIT_HEADERS_X))) {
        return NGX_OK;
    }
    caskit_ratelimit_headers(verdict->policy, &verdict->decision, CASKIT_RATELIMIT_HEADERS_X,
                             keep_ours, &ours, NULL);
    const field_set *chosen = is_tighter(&ours, &theirs) ? &ours : &theirs;
    for (size_t i = 0; i < FIELD_COUNT; i++) {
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
