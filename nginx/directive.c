#include "directive.h"

static ngx_http_caskit_parameter_t *find_parameter(ngx_http_caskit_parameter_t *parameters,
                                                   const ngx_str_t *word) {
    for (; parameters->name; parameters++) {
        size_t size = ngx_strlen(parameters->name);
        if (ngx_strncmp(word->data, parameters->name, size) == 0 && word->data[size] == '=') {
            return parameters;
        }
    }
    return NULL;
}

static void report_unknown(ngx_conf_t *cf, const ngx_http_caskit_parameter_t *parameters,
                           ngx_uint_t position) {
    ngx_str_t *words = cf->args->elts;
    u_char known[128];
    u_char *end = known;
    for (; parameters->name; parameters++) {
        end = ngx_slprintf(end, known + sizeof known, " %s=", parameters->name);
    }
    ngx_conf_log_error(NGX_LOG_EMERG, cf, 0, "parameter %ui of \"%V\" begins with none of%*s",
                       position, &words[0], (size_t)(end - known), known);
}

static ngx_int_t refuse(ngx_conf_t *cf, const ngx_http_caskit_parameter_t *parameter,
                        const char *fault) {
    ngx_conf_log_error(NGX_LOG_EMERG, cf, 0, "\"%s=\" of \"%V\" is %s", parameter->name,
                       cf->args->elts, fault);
    return NGX_ERROR;
}

ngx_int_t ngx_http_caskit_read_parameters(ngx_conf_t *cf, ngx_http_caskit_parameter_t *parameters) {
    const ngx_str_t *words = cf->args->elts;
    for (ngx_uint_t i = 1; i < cf->args->nelts; i++) {
        ngx_http_caskit_parameter_t *parameter = find_parameter(parameters, &words[i]);
        if (!parameter) {
            report_unknown(cf, parameters, i);
            return NGX_ERROR;
        }
        size_t skipped = ngx_strlen(parameter->name) + 1;
        if (parameter->value.data || words[i].len == skipped) {
            return refuse(cf, parameter, parameter->value.data ? "duplicate" : "empty");
        }
        parameter->value = (ngx_str_t){words[i].len - skipped, words[i].data + skipped};
        /* nginx takes quotes off a whole word only, and would leave these in the value. */
        if (parameter->value.data[0] == '"' || parameter->value.data[0] == '\'') {
            return refuse(cf, parameter, "in quotes; put them around the name as well");
        }
    }
    for (; parameters->name; parameters++) {
        if (parameters->required && !parameters->value.data) {
            return refuse(cf, parameters, "missing");
        }
    }
    return NGX_OK;
}

char *ngx_http_caskit_copy_text(ngx_conf_t *cf, const ngx_str_t *text) {
    char *copy = ngx_pcalloc(cf->temp_pool, text->len + 1);
    if (copy) {
        ngx_memcpy(copy, text->data, text->len);
    }
    return copy;
}

ngx_int_t ngx_http_caskit_note_origin(ngx_conf_t *cf, ngx_http_caskit_origin_t *origin) {
    origin->file = ngx_http_caskit_copy_text(cf, &cf->conf_file->file.name);
    origin->line = cf->conf_file->line;
    return origin->file ? NGX_OK : NGX_ERROR;
}

void ngx_http_caskit_conf_error(ngx_conf_t *cf, const ngx_http_caskit_origin_t *origin,
                                const char *cause) {
    ngx_log_error(NGX_LOG_EMERG, cf->log, 0, "%s in %s:%ui", cause, origin->file, origin->line);
}

ngx_int_t ngx_http_caskit_release_with(ngx_pool_t *pool, ngx_pool_cleanup_pt release, void *data) {
    ngx_pool_cleanup_t *cleanup = ngx_pool_cleanup_add(pool, 0);
    if (!cleanup) {
        release(data);
        return NGX_ERROR;
    }
    cleanup->handler = release;
    cleanup->data = data;
    return NGX_OK;
}
