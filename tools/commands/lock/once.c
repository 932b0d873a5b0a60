/* The command runs under a lock, as for `lock run`. The claim is what programs see of that. */
#include "commands/tables.h"
#include "options.h"
#include "run.h"

#include <caskit/once.h>

#include <stdio.h>
#include <stdlib.h>

#define MAYBE_DONE_VARIABLE "CASKIT_MAYBE_DONE"

enum {
    SIGNAL_EXIT_BASE = 128
};

typedef struct once_run {
    cli_context *cli;
    caskit_once *once;
    caskit_bytes key;
    uint64_t ticket;
    uint64_t lease_ms;
} once_run;

static void report_busy(cli_context *cli) {
    cli_warn("another is at it");
    cli->exit_code = EXIT_BUSY;
}

static void renew_claim(void *context) {
    const once_run *self = context;
    caskit_once_renew(self->once, self->key, self->ticket, NULL);
}

/* A command that was stopped or killed may have done its work all the same. */
static void record_outcome(const once_run *self, int code) {
    caskit_error error;
    bool was_cut_short = code == CLI_STATE_LOST || code > SIGNAL_EXIT_BASE;
    if (code != CLI_DONE) {
        caskit_once_give_back(self->once, self->key, self->ticket, was_cut_short, NULL);
    } else if (caskit_once_done(self->once, self->key, &error) != CASKIT_OK) {
        cli_warn("the command has succeeded, but that may not be recorded: %s", error.message);
    }
}

static void claim_and_run(once_run *self, caskit_lock_lease *lease) {
    cli_context *cli = self->cli;
    caskit_once_answer answer;
    if (!cli_ok(cli,
                caskit_once_claim(self->once, self->key, &answer, &self->ticket, &cli->error)) ||
        answer == CASKIT_ONCE_DONE) {
        return;
    }
    if (answer == CASKIT_ONCE_BUSY) {
        report_busy(cli);
        return;
    }
    if (answer == CASKIT_ONCE_MAYBE_DONE) {
        cli_warn("this may have been done before: an earlier run was cut short, or memcached "
                 "cannot show that it has lost nothing for the time of --for");
    }
    setenv(MAYBE_DONE_VARIABLE, answer == CASKIT_ONCE_MAYBE_DONE ? "1" : "0", 1);
    cli->exit_code = lock_run_command(lease, self->lease_ms, lock_find_command(cli, 2),
                                      (lock_renewal_hook){renew_claim, self});
    record_outcome(self, cli->exit_code);
}

/* The locks have a family that no `lock run` is likely to choose. */
static void run_under_lock(once_run *self, const caskit_lock_options *options) {
    cli_context *cli = self->cli;
    char *family = NULL;
    caskit_lock *locks = NULL;
    caskit_lock_lease *lease = NULL;
    caskit_lock_request request =
        CASKIT_LOCK_REQUEST(.lease_ms = self->lease_ms, .wait_out_loss = 1,
                            .on_guard_wait = lock_announce_wait);
    if (asprintf(&family, "caskit-once/%s", cli->arguments[0]) < 0) {
        cli_fail(cli, CLI_FAILED, "out of memory");
        return;
    }
    if (cli_ok(cli, caskit_lock_open(&locks, cli->client, family, options, &cli->error)) &&
        cli_ok(cli, caskit_lock_acquire(locks, self->key, &request, &lease, &cli->error))) {
        if (lease) {
            claim_and_run(self, lease);
            caskit_lock_release(lease, NULL);
        } else {
            report_busy(cli);
        }
    }
    caskit_lock_lease_free(lease);
    caskit_lock_close(locks);
    free(family);
}

static void once(cli_context *cli) {
    if (!lock_find_command(cli, 2)) {
        cli_fail(cli, CLI_USAGE, "put '--' between the key and the command");
        return;
    }
    /* With a variable that is not set, all later runs would be skipped in silence. */
    if (cli->arguments[1][0] == '\0') {
        cli_fail(cli, CLI_USAGE, "the key is empty; give one that tells this work from any other");
        return;
    }
    caskit_lock_options lock_options = CASKIT_LOCK_OPTIONS();
    caskit_once_options options = CASKIT_ONCE_OPTIONS(.lease_ms = CASKIT_ONCE_DEFAULT_LEASE_MS);
    once_run self = {.cli = cli, .key = CASKIT_STR(cli->arguments[1])};
    uint32_t is_done = 0;
    if (cli_option_duration(cli, "--for", false, &options.keep_ms) &&
        cli_option_duration(cli, "--lease", false, &options.lease_ms) &&
        lock_read_guard(cli, &lock_options.guard) && lock_cap_timeout(cli, options.lease_ms) &&
        cli_ok(cli, caskit_once_open(&self.once, cli->client, cli->arguments[0], &options,
                                     &cli->error)) &&
        cli_ok(cli, caskit_once_is_done(self.once, self.key, &is_done, &cli->error)) && !is_done) {
        self.lease_ms = options.lease_ms;
        run_under_lock(&self, &lock_options);
    }
    caskit_once_close(self.once);
}

static const cli_option once_options[] = {
    {"--for", "DURATION", "how long a success is remembered (default: 24h)", false},
    {"--lease", "DURATION", "how long a crash keeps others from trying (default: 30s)", false},
    NO_GUARD_OPTION,
    {0},
};

const cli_command once_commands[] = {
    {
        .name = "once",
        .arguments = "NAME KEY -- COMMAND...",
        .least_arguments = 3,
        .most_arguments = CLI_ANY,
        .options = once_options,
        .summary = "Run a command unless it has succeeded for that key",
        .details = "Runs the command under a lock, as 'lock run' does, and exits as the command "
                   "did. Exits 0 without running it if it was done before, and 75 if another is at "
                   "it. If the work may have been done before, it says so, and runs the command "
                   "with " MAYBE_DONE_VARIABLE "=1.",
        .example = "caskit once invoices 2027-01 --for 24h -- ./send-invoices.sh",
        .run = once,
    },
    {0},
};
