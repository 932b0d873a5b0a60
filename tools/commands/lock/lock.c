#include "cli/escape.h"
#include "cli/output.h"
#include "commands/tables.h"
#include "options.h"
#include "run.h"

#include <limits.h>
#include <unistd.h>

static const char *const state_names[] = {"absent", "free", "held", "kept", "recovering"};

static caskit_lock *open_locks(cli_context *cli, const caskit_lock_options *options) {
    const char *family = cli_value(cli, "--family");
    caskit_lock *locks = NULL;
    cli_ok(cli, caskit_lock_open(&locks, cli->client, family ? family : "default", options,
                                 &cli->error));
    return locks;
}

static bool read_run_options(cli_context *cli, caskit_lock_options *options,
                             caskit_lock_request *request) {
    if (!lock_find_command(cli, 1)) {
        return cli_fail(cli, CLI_USAGE, "put '--' between the lock's name and the command");
    }
    if (!cli_option_duration(cli, "--max-lease", false, &options->max_lease_ms)) {
        return false;
    }
    bool is_short = options->max_lease_ms && options->max_lease_ms < CASKIT_LOCK_DEFAULT_LEASE_MS;
    request->lease_ms = is_short ? options->max_lease_ms : CASKIT_LOCK_DEFAULT_LEASE_MS;
    if (!cli_option_duration(cli, "--lease", false, &request->lease_ms) ||
        !cli_option_duration(cli, "--wait", true, &request->wait_ms) ||
        !cli_option_duration(cli, "--hold", true, &request->hold_ms)) {
        return false;
    }
    if (!lock_read_guard(cli, &options->guard)) {
        return false;
    }
    bool is_strict = options->guard == CASKIT_LOCK_GUARD_STRICT;
    if (is_strict && options->max_lease_ms == 0) {
        options->max_lease_ms = request->lease_ms;
    }
    request->fair = cli_has(cli, "--fair");
    request->wait_out_loss = !cli_has(cli, "--wait");
    request->take_over = is_strict && request->wait_out_loss;
    request->on_guard_wait = lock_announce_wait;
    return true;
}

static bool is_taken(const caskit_lock_info *info) {
    return info->state != CASKIT_LOCK_ABSENT && info->state != CASKIT_LOCK_FREE;
}

static void report_busy(cli_context *cli, caskit_lock *locks) {
    caskit_lock_info info = CASKIT_LOCK_INFO();
    bool is_read =
        caskit_lock_inspect(locks, CASKIT_STR(cli->arguments[0]), &info, NULL) == CASKIT_OK;
    fputs("caskit: the lock is busy", stderr);
    if (info.state == CASKIT_LOCK_RECOVERING) {
        fputs(": it has no history, so the guard needs a wait of over --max-lease", stderr);
    } else if (cli_has(cli, "--fair") && is_read && !is_taken(&info)) {
        fputs(": others were waiting for it", stderr);
    } else if (info.label[0] != '\0') {
        fprintf(stderr, ": %s by ", state_names[info.state]);
        escape_visibly(stderr, CASKIT_STR(info.label));
    }
    fputc('\n', stderr);
    cli->exit_code = EXIT_BUSY;
}

static void run_with(cli_context *cli, caskit_lock *locks, const caskit_lock_request *request) {
    caskit_lock_lease *lease = NULL;
    if (!cli_ok(cli, caskit_lock_acquire(locks, CASKIT_STR(cli->arguments[0]), request, &lease,
                                         &cli->error))) {
        return;
    }
    if (!lease) {
        report_busy(cli, locks);
        return;
    }
    cli->exit_code = lock_run_command(lease, request->lease_ms, lock_find_command(cli, 1),
                                      (lock_renewal_hook){0});
    if (cli->exit_code != CLI_DONE) {
        caskit_lock_lease_drop_hold(lease);
    }
    if (caskit_lock_release(lease, &cli->error) != CASKIT_OK && cli->exit_code != CLI_STATE_LOST) {
        cli_warn("the command has ended, but the release failed: %s", cli->error.message);
    }
    caskit_lock_lease_free(lease);
}

static void run(cli_context *cli) {
    char host[HOST_NAME_MAX + 1] = "";
    char label[CASKIT_LOCK_MAX_LABEL_SIZE + 1];
    gethostname(host, sizeof host - 1);
    snprintf(label, sizeof label, "%s:%d", host, (int)getpid());
    caskit_lock_options options = CASKIT_LOCK_OPTIONS();
    caskit_lock_request request =
        CASKIT_LOCK_REQUEST(.label = cli_has(cli, "--label") ? cli_value(cli, "--label") : label);
    if (!read_run_options(cli, &options, &request) || !lock_cap_timeout(cli, request.lease_ms)) {
        return;
    }
    caskit_lock *locks = open_locks(cli, &options);
    if (locks) {
        run_with(cli, locks, &request);
    }
    caskit_lock_close(locks);
}

static void show(cli_context *cli) {
    caskit_lock *locks = open_locks(cli, NULL);
    caskit_lock_info info = CASKIT_LOCK_INFO();
    if (locks && cli_ok(cli, caskit_lock_inspect(locks, CASKIT_STR(cli->arguments[0]), &info,
                                                 &cli->error))) {
        output_text(cli, "state", state_names[info.state]);
        output_uint(cli, "fence", info.fence);
        output_uint(cli, "lease_ms", info.lease_ms);
        output_uint(cli, "max_lease_ms", info.max_lease_ms);
        output_text(cli, "label", info.label);
        output_end_record(cli);
        cli_raise_exit(cli, is_taken(&info) ? CLI_DONE : CLI_NO);
    }
    caskit_lock_close(locks);
}

static void forget(cli_context *cli) {
    caskit_lock *locks = open_locks(cli, NULL);
    uint32_t forgotten = 0;
    if (locks &&
        cli_ok(cli,
               caskit_lock_forget(locks, CASKIT_STR(cli->arguments[0]), &forgotten, &cli->error)) &&
        !forgotten) {
        cli_fail(
            cli, CLI_NO,
            "the lock is held or kept; if its holder is dead, take it over with 'lock run' first");
    }
    caskit_lock_close(locks);
}

#define FAMILY_OPTION                                                                              \
    { "--family", "NAME", "the family that the lock is in (default: default)", false }

static const cli_option run_options[] = {
    {"--lease", "DURATION", "how long a crash leaves the lock taken (default: 30s)", false},
    {"--wait", "DURATION", "how long to wait for a busy lock (default: one try)", false},
    {"--fair", NULL, "wait in turn, behind those who came earlier with --fair", false},
    {"--hold", "DURATION", "keep the lock at least this long, if the command succeeds", false},
    {"--guard", NULL, "use the strict guard, which takes no server's word", false},
    NO_GUARD_OPTION,
    {"--max-lease", "DURATION", "the longest lease of any user (default: the lease)", false},
    {"--label", "TEXT", "tell others who holds the lock (default: HOST:PID)", false},
    FAMILY_OPTION,
    {0},
};

static const cli_option family_options[] = {FAMILY_OPTION, {0}};

const cli_command lock_commands[] = {
    {
        .name = "lock run",
        .arguments = "NAME -- COMMAND...",
        .least_arguments = 2,
        .most_arguments = CLI_ANY,
        .options = run_options,
        .summary = "Run a command while holding a lock",
        .details = "Runs the command with its fencing token in CASKIT_FENCE, renews the lease, "
                   "passes signals on, and exits as the command does. Exits 75 if the lock is "
                   "busy. If the lease is lost or cannot be renewed, it stops the command with its "
                   "child processes and exits 4. What the command leaves running is stopped too, "
                   "unless it is a daemon in a session of its own. If memcached may have forgotten "
                   "a holder, as after a restart, it says so and waits for up to a lease, or exits "
                   "3 if --wait is too short for that. With --guard and no --wait, it also waits "
                   "to take over from a dead holder.",
        .example = "caskit lock run backup --lease 1m --hold 5m -- ./backup.sh",
        .run = run,
    },
    {
        .name = "lock show",
        .arguments = "NAME",
        .least_arguments = 1,
        .most_arguments = 1,
        .options = family_options,
        .summary = "Show who holds a lock",
        .details =
            "Prints the state (held, kept, recovering, free or absent), the latest fencing "
            "token, the lease in ms, the strict guard's longest lease in ms or 0, and the holder's "
            "label. Exits 1 if the lock is free or absent.",
        .example = "caskit lock show backup",
        .run = show,
    },
    {
        .name = "lock forget",
        .arguments = "NAME",
        .least_arguments = 1,
        .most_arguments = 1,
        .options = family_options,
        .summary = "Drop an unused lock's history and settings",
        .details = "Use it before you change --guard or --max-lease. Prints nothing. Exits 1, and "
                   "changes nothing, if the lock is held or kept.",
        .example = "caskit lock forget backup",
        .run = forget,
    },
    {0},
};
