#include "client_settings.h"

#include <ngx_http.h>

enum {
    MAX_PASSWORD_FILE_SIZE = 4096
};

/* The order of a setting's `texts`. */
enum {
    TLS_CA,
    TLS_CERT,
    TLS_KEY,
    TLS_NAME
};
enum {
    LOGIN_USER,
    LOGIN_PASSWORD
};

/* NULL after an error. */
static ngx_http_caskit_setting_t *claim(ngx_conf_t *cf, const ngx_command_t *command, void *conf) {
    ngx_http_caskit_setting_t *setting = (void *)((char *)conf + command->offset);
    if (setting->origin.file) {
        ngx_conf_log_error(NGX_LOG_EMERG, cf, 0, "\"%V\" directive is duplicate", &command->name);
        return NULL;
    }
    return ngx_http_caskit_note_origin(cf, &setting->origin) == NGX_OK ? setting : NULL;
}

char *ngx_http_caskit_set_servers(ngx_conf_t *cf, ngx_command_t *command, void *conf) {
    const ngx_str_t *words = cf->args->elts;
    size_t size = 0;
    for (ngx_uint_t i = 1; i < cf->args->nelts; i++) {
        size += words[i].len + 1;
    }
    ngx_http_caskit_setting_t *setting = claim(cf, command, conf);
    u_char *end = ngx_pnalloc(cf->temp_pool, size);
    if (!setting || !end) {
        return NGX_CONF_ERROR;
    }
    setting->texts[0] = (char *)end;
    /* Line feeds separate the servers, since a socket's path may hold a space. */
    for (ngx_uint_t i = 1; i < cf->args->nelts; i++) {
        size_t scheme = ngx_strncmp(words[i].data, "unix:/", 6) == 0 ? 5 : 0;
        end = ngx_sprintf(end, "%s\n", words[i].data + scheme);
    }
    end[-1] = '\0';
    return NGX_CONF_OK;
}

char *ngx_http_caskit_set_namespace(ngx_conf_t *cf, ngx_command_t *command, void *conf) {
    ngx_str_t *words = cf->args->elts;
    if (ngx_http_script_variables_count(&words[1]) > 0) {
        return "cannot have a variable; put it in the key of each \"caskit_limit\"";
    }
    ngx_http_caskit_setting_t *setting = claim(cf, command, conf);
    if (!setting) {
        return NGX_CONF_ERROR;
    }
    setting->texts[0] = (char *)words[1].data;
    return NGX_CONF_OK;
}

char *ngx_http_caskit_set_timeout(ngx_conf_t *cf, ngx_command_t *command, void *conf) {
    ngx_str_t *words = cf->args->elts;
    ngx_int_t duration_ms = ngx_parse_time(&words[1], 0);
    if (duration_ms <= 0) {
        return "needs a time above zero, such as 300ms";
    }
    ngx_http_caskit_setting_t *setting = claim(cf, command, conf);
    if (!setting) {
        return NGX_CONF_ERROR;
    }
    setting->duration_ms = (ngx_msec_t)duration_ms;
    return NGX_CONF_OK;
}

char *ngx_http_caskit_set_cluster(ngx_conf_t *cf, ngx_command_t *command, void *conf) {
    ngx_http_caskit_setting_t *setting = claim(cf, command, conf);
    if (!setting) {
        return NGX_CONF_ERROR;
    }
    setting->is_on = NGX_CONF_UNSET;
    return ngx_conf_set_flag_slot(cf, &(ngx_command_t){.name = command->name}, &setting->is_on);
}

char *ngx_http_caskit_set_tls(ngx_conf_t *cf, ngx_command_t *command, void *conf) {
    ngx_http_caskit_parameter_t given[] = {[TLS_CA] = {.name = "ca"},
                                           [TLS_CERT] = {.name = "cert"},
                                           [TLS_KEY] = {.name = "key"},
                                           [TLS_NAME] = {.name = "name"},
                                           {.name = NULL}};
    ngx_http_caskit_setting_t *setting = claim(cf, command, conf);
    if (!setting || ngx_http_caskit_read_parameters(cf, given) != NGX_OK) {
        return NGX_CONF_ERROR;
    }
    for (size_t i = 0; given[i].name; i++) {
        ngx_str_t *value = &given[i].value;
        if (i != TLS_NAME && value->data && ngx_conf_full_name(cf->cycle, value, 1) != NGX_OK) {
            return NGX_CONF_ERROR;
        }
        setting->texts[i] = (char *)value->data;
    }
    return NGX_CONF_OK;
}

/* Editors add a line end, and some a byte order mark. */
static ngx_str_t without_editor_marks(ngx_str_t text) {
    if (text.len >= 3 && ngx_memcmp(text.data, "\xEF\xBB\xBF", 3) == 0) {
        text = (ngx_str_t){text.len - 3, text.data + 3};
    }
    while (text.len > 0 && (text.data[text.len - 1] == '\n' || text.data[text.len - 1] == '\r')) {
        text.len--;
    }
    return text;
}

/* NULL after an error. */
static char *read_password(ngx_conf_t *cf, const ngx_str_t *path) {
    u_char bytes[MAX_PASSWORD_FILE_SIZE + 1];
    ngx_fd_t file = ngx_open_file(path->data, NGX_FILE_RDONLY, NGX_FILE_OPEN, 0);
    ssize_t size = file == NGX_INVALID_FILE ? -1 : ngx_read_fd(file, bytes, sizeof bytes);
    ngx_err_t cause = ngx_errno;
    if (file != NGX_INVALID_FILE) {
        ngx_close_file(file);
    }
    if (size < 0) {
        ngx_conf_log_error(NGX_LOG_EMERG, cf, cause, "cannot read the password file \"%V\"", path);
        return NULL;
    }
    ngx_str_t password = without_editor_marks((ngx_str_t){(size_t)size, bytes});
    if (size > MAX_PASSWORD_FILE_SIZE || password.len == 0 ||
        memchr(password.data, '\0', password.len) || memchr(password.data, '\n', password.len)) {
        ngx_conf_log_error(NGX_LOG_EMERG, cf, 0,
                           "the password file \"%V\" must hold one line of UTF-8, of 1 to %d bytes",
                           path, MAX_PASSWORD_FILE_SIZE);
        return NULL;
    }
    return ngx_http_caskit_copy_text(cf, &password);
}

/* There is no parameter for the password itself, which `nginx -T` would print. */
char *ngx_http_caskit_set_login(ngx_conf_t *cf, ngx_command_t *command, void *conf) {
    ngx_http_caskit_parameter_t given[] = {
        [LOGIN_USER] = {.name = "user", .required = 1},
        [LOGIN_PASSWORD] = {.name = "password_file", .required = 1},
        {.name = NULL}};
    ngx_http_caskit_setting_t *setting = claim(cf, command, conf);
    if (!setting || ngx_http_caskit_read_parameters(cf, given) != NGX_OK ||
        ngx_conf_full_name(cf->cycle, &given[LOGIN_PASSWORD].value, 1) != NGX_OK) {
        return NGX_CONF_ERROR;
    }
    setting->texts[LOGIN_USER] = (char *)given[LOGIN_USER].value.data;
    setting->texts[LOGIN_PASSWORD] = read_password(cf, &given[LOGIN_PASSWORD].value);
    return setting->texts[LOGIN_PASSWORD] ? NGX_CONF_OK : NGX_CONF_ERROR;
}

void ngx_http_caskit_inherit_settings(ngx_http_caskit_settings_t *settings,
                                      const ngx_http_caskit_settings_t *outer) {
    for (size_t i = 0; i < NGX_HTTP_CASKIT_SETTING_COUNT; i++) {
        if (!settings->of[i].origin.file) {
            settings->of[i] = outer->of[i];
        }
    }
}

static ngx_flag_t same_setting(const ngx_http_caskit_setting_t *a,
                               const ngx_http_caskit_setting_t *b) {
    for (size_t i = 0; i < NGX_HTTP_CASKIT_MAX_TEXTS; i++) {
        if (ngx_strcmp(a->texts[i] ? a->texts[i] : "", b->texts[i] ? b->texts[i] : "") != 0) {
            return 0;
        }
    }
    return a->duration_ms == b->duration_ms && a->is_on == b->is_on;
}

ngx_flag_t ngx_http_caskit_same_settings(const ngx_http_caskit_settings_t *a,
                                         const ngx_http_caskit_settings_t *b) {
    size_t i = 0;
    while (i < NGX_HTTP_CASKIT_SETTING_COUNT && same_setting(&a->of[i], &b->of[i])) {
        i++;
    }
    return i == NGX_HTTP_CASKIT_SETTING_COUNT;
}

ngx_flag_t ngx_http_caskit_same_counts(const ngx_http_caskit_settings_t *a,
                                       const ngx_http_caskit_settings_t *b) {
    return same_setting(&a->of[NGX_HTTP_CASKIT_SERVERS], &b->of[NGX_HTTP_CASKIT_SERVERS]) &&
           same_setting(&a->of[NGX_HTTP_CASKIT_NAMESPACE], &b->of[NGX_HTTP_CASKIT_NAMESPACE]);
}

static caskit_status make_client(caskit_client **client, const ngx_http_caskit_settings_t *settings,
                                 caskit_error *error) {
    const char *const *tls = settings->of[NGX_HTTP_CASKIT_TLS].texts;
    const char *const *login = settings->of[NGX_HTTP_CASKIT_LOGIN].texts;
    caskit_client_options options = {
        .struct_size = sizeof options,
        .servers = settings->of[NGX_HTTP_CASKIT_SERVERS].texts[0],
        .key_namespace = settings->of[NGX_HTTP_CASKIT_NAMESPACE].texts[0],
        .timeout_ms = settings->of[NGX_HTTP_CASKIT_TIMEOUT].duration_ms,
        .tls_ca_file = tls[TLS_CA],
        .tls_cert_file = tls[TLS_CERT],
        .tls_key_file = tls[TLS_KEY],
        .tls_server_name = tls[TLS_NAME],
        .user = login[LOGIN_USER],
        .password = login[LOGIN_PASSWORD],
        .cluster = settings->of[NGX_HTTP_CASKIT_CLUSTER].is_on != 0,
    };
    return caskit_client_new(client, &options, error);
}

/* The directive at fault is the first that the library refuses when they are added one by one. */
static void report_bad_directive(ngx_conf_t *cf, const ngx_http_caskit_settings_t *settings,
                                 caskit_error *error) {
    ngx_http_caskit_settings_t some = {0};
    for (size_t i = 0; i < NGX_HTTP_CASKIT_SETTING_COUNT; i++) {
        caskit_client *client = NULL;
        some.of[i] = settings->of[i];
        if (some.of[i].origin.file && make_client(&client, &some, error) != CASKIT_OK) {
            ngx_http_caskit_conf_error(cf, &some.of[i].origin, error->message);
            return;
        }
        caskit_client_free(client);
    }
    ngx_http_caskit_conf_error(cf, &settings->of[NGX_HTTP_CASKIT_SERVERS].origin, error->message);
}

static void free_client(void *client) {
    caskit_client_free(client);
}

caskit_client *ngx_http_caskit_new_client(ngx_conf_t *cf,
                                          const ngx_http_caskit_settings_t *settings) {
    caskit_client *client;
    caskit_error error;
    if (make_client(&client, settings, &error) != CASKIT_OK) {
        report_bad_directive(cf, settings, &error);
        return NULL;
    }
    return ngx_http_caskit_release_with(cf->pool, free_client, client) == NGX_OK ? client : NULL;
}
