#include "cli/connect.h"

#include <stdlib.h>
#include <string.h>

/* An empty variable counts as one that is not set. */
static const char *setting(const cli_context *cli, const char *option, const char *variable) {
    const char *given = option ? cli_value(cli, option) : NULL;
    const char *inherited = getenv(variable);
    return given ? given : inherited && inherited[0] != '\0' ? inherited : NULL;
}

static bool read_transport(cli_context *cli, uint64_t *transport) {
    static const char *const names[] = {
        [CASKIT_TRANSPORT_AUTO] = "auto",
        [CASKIT_TRANSPORT_LIBMEMCACHED] = "libmemcached",
        [CASKIT_TRANSPORT_PIPELINED] = "pipelined",
    };
    const char *name = setting(cli, "--transport", "CASKIT_TRANSPORT");
    for (*transport = 0; *transport < sizeof names / sizeof names[0]; ++*transport) {
        if (!name || strcmp(name, names[*transport]) == 0) {
            return true;
        }
    }
    return cli_fail(cli, CLI_USAGE,
                    "the transport must be auto, libmemcached or pipelined, not '%s'", name);
}

static bool read_cluster(cli_context *cli, uint64_t *cluster) {
    const char *text = cli_has(cli, "--cluster") ? "1" : setting(cli, NULL, "CASKIT_CLUSTER");
    return cli_parse_uint(cli, "CASKIT_CLUSTER", text, 0, 1, cluster);
}

/* A login that cannot be right fails as one that the server refuses does. */
static bool make_client(cli_context *cli) {
    static const char about_login[] = "authentication";
    caskit_status status = caskit_client_new(&cli->client, &cli->client_options, &cli->error);
    if (status != CASKIT_OK && strncmp(cli->error.message, about_login, strlen(about_login)) == 0) {
        return cli_fail(cli, CLI_FAILED, "%s", cli->error.message);
    }
    return cli_ok(cli, status);
}

/* The password has no option, which other users could read in the process list. */
bool open_client(cli_context *cli) {
    caskit_client_options *options = &cli->client_options;
    *options =
        CASKIT_CLIENT_OPTIONS(.servers = setting(cli, "--servers", "CASKIT_SERVERS"),
                              .key_namespace = setting(cli, "--namespace", "CASKIT_NAMESPACE"),
                              .tls_ca_file = setting(cli, NULL, "CASKIT_TLS_CA"),
                              .tls_cert_file = setting(cli, NULL, "CASKIT_TLS_CERT"),
                              .tls_key_file = setting(cli, NULL, "CASKIT_TLS_KEY"),
                              .tls_server_name = setting(cli, NULL, "CASKIT_TLS_NAME"),
                              .user = setting(cli, NULL, "CASKIT_USER"),
                              .password = setting(cli, NULL, "CASKIT_PASSWORD"));
    return read_transport(cli, &options->transport) && read_cluster(cli, &options->cluster) &&
           cli_option_duration(cli, "--timeout", false, &options->timeout_ms) && make_client(cli);
}
