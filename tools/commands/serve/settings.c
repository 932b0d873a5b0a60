#include "settings.h"

#include "config_file.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_ADDRESS "127.0.0.1:8081"
#define TOKEN_VARIABLE "CASKIT_SERVE_TOKEN"

enum {
    SHORTEST_TOKEN = 16
};

static bool add_limit(serve_config *config, const char *option) {
    const char *rules = strchr(option, '=');
    char *name = rules ? strndup(option, (size_t)(rules - option)) : NULL;
    serve_limit *limit = NULL;
    caskit_error error;
    const char *fault = !rules  ? "it must be NAME=RULES, as in api=100/1m"
                        : !name ? "out of memory"
                                : config_add_limit(config, name, 0, &limit);
    fault = fault ? fault : config_add_policy(config, limit, rules + 1, &limit->policy, &error);
    free(name);
    if (fault) {
        cli_warn("--limit %s: %s", option, fault);
    }
    return !fault;
}

static bool read_limits(const cli_context *cli, serve_config *config) {
    const char *path = cli_value(cli, "--config");
    bool ok = !path || config_read_file(config, path);
    for (size_t i = 0; ok && i < cli->given_count; i++) {
        if (strcmp(cli->given[i].option->name, "--limit") == 0) {
            ok = add_limit(config, cli->given[i].value);
        }
    }
    const name_entry *twice = ok ? name_table_sort(&config->limits) : NULL;
    if (twice) {
        cli_warn("the limit '%s' is given twice; put all its rules in one place, with commas "
                 "between",
                 twice->name);
    } else if (ok && config->limits.count == 0) {
        cli_warn("give a limit, as in --limit api=100/1m, or --config FILE");
    }
    return ok && !twice && config->limits.count > 0;
}

static bool read_address(const cli_context *cli, const serve_config *config,
                         socket_address *address) {
    const char *text = cli_value(cli, "--listen");
    text = text ? text : config->listen ? config->listen : DEFAULT_ADDRESS;
    bool ok = listener_parse(address, text);
    if (!ok) {
        cli_warn("the address to listen on must be PORT, IP:PORT, [IPV6]:PORT, or a socket's path "
                 "of up to 107 bytes with a '/' in it, not '%s'",
                 text);
    }
    return ok;
}

/* The token has no option, which other users could read in the process list. */
static bool read_token(serve_config *config) {
    const char *inherited = getenv(TOKEN_VARIABLE);
    if (!config->token && inherited && inherited[0] && !(config->token = strdup(inherited))) {
        cli_warn("out of memory");
        return false;
    }
    return true;
}

bool settings_check_token(const serve_config *config, const socket_address *address) {
    if (config->token && strlen(config->token) < SHORTEST_TOKEN) {
        cli_warn("the token must have at least %d characters; `openssl rand -hex 16` makes one",
                 SHORTEST_TOKEN);
        return false;
    }
    if (!config->token && !listener_is_private(address)) {
        char text[ADDRESS_TEXT_SIZE];
        socket_address_text(&address->any, text);
        cli_warn("other machines can reach %s, so it needs a token: set " TOKEN_VARIABLE
                 ", or 'token' in the file",
                 text);
        return false;
    }
    return true;
}

serve_config *settings_read(const cli_context *cli, socket_address *address) {
    serve_config *config = config_new();
    if (!config) {
        cli_warn("out of memory");
    } else if (!read_limits(cli, config) || !read_address(cli, config, address) ||
               !read_token(config) || !settings_check_token(config, address)) {
        config_release(config);
        return NULL;
    }
    return config;
}
