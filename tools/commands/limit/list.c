#include "list.h"

#include "cli/output.h"
#include "cli/streams.h"

#include <caskit/ratelimit_list.h>

#include <inttypes.h>

const cli_option limit_list_options[] = {
    {"--top", "N", "how many subjects to print, up to 100000 (default: 20)", false},
    {"--refused", NULL, "only those whose next hit would be refused", false},
    {0},
};

typedef struct printer {
    cli_context *cli;
    uint64_t printed;
} printer;

static void print_number(cli_context *cli, const char *name, uint64_t number, const char *instead) {
    if (instead) {
        output_field(cli, name);
        fputs(cli->json ? "null" : instead, stdout);
    } else {
        output_uint(cli, name, number);
    }
}

static void print_usage(void *context, const caskit_ratelimit_usage *usage) {
    printer *self = context;
    cli_context *cli = self->cli;
    bool is_refused = usage->retry_after_ms > 0;
    bool never_passes = usage->retry_after_ms == CASKIT_RATELIMIT_NEVER;
    output_bytes(cli, "subject", usage->subject);
    output_uint(cli, "used", usage->used);
    print_number(cli, "limit", usage->limit, usage->limit == 0 && !never_passes ? "-" : NULL);
    output_uint(cli, "window_ms", usage->window_ms);
    output_text(cli, "state", usage->blocked ? "blocked" : is_refused ? "refused" : "allowed");
    print_number(cli, "retry_after_ms", usage->retry_after_ms, never_passes ? "never" : NULL);
    if (cli->json) {
        output_bool(cli, "partial", usage->partial);
    }
    output_end_record(cli);
    self->printed++;
}

static void summarize(const printer *self, const caskit_ratelimit_totals *totals) {
    cli_context *cli = self->cli;
    output_flush(cli);
    cli_warn("%" PRIu64 " shown; %" PRIu64 " in use, and %" PRIu64 " refused now", self->printed,
             totals->subjects, totals->refused);
    if (totals->unreadable > 0) {
        cli_fail(cli, CLI_FAILED,
                 "%" PRIu64 " left out, whose values are foreign, damaged or of a newer format",
                 totals->unreadable);
    }
}

void limit_list(cli_context *cli) {
    caskit_ratelimit_list_options options =
        CASKIT_RATELIMIT_LIST_OPTIONS(.only_refused = cli_has(cli, "--refused"));
    caskit_ratelimit_totals totals = CASKIT_RATELIMIT_TOTALS();
    caskit_ratelimit *limiter = NULL;
    printer self = {.cli = cli};
    streams_end_with_reader();
    if (cli_option_uint(cli, "--top", 1, CASKIT_RATELIMIT_MAX_LISTED, &options.top) &&
        cli_ok(cli, caskit_ratelimit_open(&limiter, cli->client, cli->arguments[0], NULL,
                                          &cli->error)) &&
        cli_ok(cli, caskit_ratelimit_list(limiter, &options, print_usage, &self, &totals,
                                          &cli->error))) {
        summarize(&self, &totals);
    }
    caskit_ratelimit_close(limiter);
}
