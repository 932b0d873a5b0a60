#include "options.h"

#include <stdlib.h>
#include <string.h>

enum {
    LEAST_CAPPED_TIMEOUT_MS = 1000
};

/* A name with a leading dash comes after the `--` that ends the options, and before a second. */
char *const *lock_find_command(const cli_context *cli, size_t name_count) {
    if (cli->arguments_before_dashes == name_count) {
        return cli->arguments + name_count;
    }
    bool follows_second = cli->arguments_before_dashes == 0 &&
                          cli->argument_count > name_count + 1 &&
                          strcmp(cli->arguments[name_count], "--") == 0;
    return follows_second ? cli->arguments + name_count + 1 : NULL;
}

void lock_announce_wait(void *context, uint64_t wait_ms, const char *message) {
    (void)context, (void)wait_ms;
    cli_warn("%s", message);
}

bool lock_read_guard(cli_context *cli, uint64_t *guard) {
    const char *variable = getenv("CASKIT_LOCK_GUARD");
    bool is_off = variable && strcmp(variable, "off") == 0;
    if (variable && *variable && !is_off && strcmp(variable, "on") != 0) {
        return cli_fail(cli, CLI_USAGE, "CASKIT_LOCK_GUARD must be 'on' or 'off'");
    }
    if (cli_has(cli, "--guard") && cli_has(cli, "--no-guard")) {
        return cli_fail(cli, CLI_USAGE, "give only one of --guard and --no-guard");
    }
    *guard = cli_has(cli, "--guard")                ? CASKIT_LOCK_GUARD_STRICT
             : is_off || cli_has(cli, "--no-guard") ? CASKIT_LOCK_GUARD_OFF
                                                    : CASKIT_LOCK_GUARD_DEFAULT;
    return true;
}

/* An acquisition that hangs must not use up the lease, nor a release outlast it. */
bool lock_cap_timeout(cli_context *cli, uint64_t lease_ms) {
    uint64_t most_ms =
        lease_ms / 4 > LEAST_CAPPED_TIMEOUT_MS ? lease_ms / 4 : LEAST_CAPPED_TIMEOUT_MS;
    if (cli->client_options.timeout_ms <= most_ms) {
        return true;
    }
    cli->client_options.timeout_ms = most_ms;
    caskit_client_free(cli->client);
    return cli_ok(cli, caskit_client_new(&cli->client, &cli->client_options, &cli->error));
}
