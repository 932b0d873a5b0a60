/* Runs an access log through the real limiter, with the log's times for a wall clock. */
#include "access_log.h"
#include "cli/lines.h"
#include "cli/output.h"
#include "cli/streams.h"
#include "limit.h"
#include "replay_tally.h"

#include <inttypes.h>
#include <sys/random.h>

enum {
    MAX_SKIPS_SHOWN = 5
};

/* Servers expire keys in real time, which may pass faster than the log's. */
#define REPLAY_HISTORY_MS UINT64_C(3600000)

typedef struct replay {
    const caskit_ratelimit_policy *policy;
    caskit_ratelimit *limiter;
    int64_t time_s;
    uint64_t skipped;
    replay_tally tally;
} replay;

static int64_t log_time_us(void *context) {
    return ((replay *)context)->time_s * 1000000;
}

static bool judge(cli_context *cli, replay *self, const log_entry *entry) {
    self->time_s = entry->time_s > self->time_s ? entry->time_s : self->time_s;
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    if (!cli_ok(cli, caskit_ratelimit_hit(self->limiter, self->policy, entry->client, 1, &decision,
                                          &cli->error))) {
        return false;
    }
    output_text(cli, "decision", decision.allowed ? "allowed" : "refused");
    output_bytes(cli, "client", entry->client);
    output_end_record(cli);
    return replay_tally_count(&self->tally, entry->client, &decision, self->time_s) ||
           cli_fail(cli, CLI_FAILED, "out of memory");
}

static bool judge_batch(cli_context *cli, void *context, const line_batch *batch) {
    replay *self = context;
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->lines[i].size == 0) {
            continue;
        }
        log_entry entry;
        const char *fault = access_log_parse(batch->lines[i], &entry);
        if (fault && self->skipped++ < MAX_SKIPS_SHOWN) {
            cli_warn("%s: skipped line %" PRIu64 ": %s", batch->source, batch->first_number + i,
                     fault);
        }
        if (!fault && !judge(cli, self, &entry)) {
            return false;
        }
    }
    return true;
}

static void summarize(cli_context *cli, const replay *self) {
    if (self->skipped > 0) {
        cli_warn("lines skipped: %" PRIu64, self->skipped);
    }
    if (self->skipped > 0 && self->tally.requests == 0) {
        cli_fail(cli, CLI_USAGE, "no line is in Common or Combined Log Format");
        return;
    }
    replay_tally_print(&self->tally);
    if (self->tally.histories_lost > 0) {
        cli_fail(cli, CLI_STATE_LOST,
                 "memcached lost a client's history %" PRIu64 " times, so too few may be refused",
                 self->tally.histories_lost);
    }
}

static uint64_t longest_window_ms(const caskit_ratelimit_policy *policy) {
    uint64_t longest_ms = 0;
    caskit_ratelimit_rule rule = CASKIT_RATELIMIT_RULE();
    for (size_t i = 0; caskit_ratelimit_policy_rule(policy, i, &rule, NULL) == CASKIT_OK; i++) {
        longest_ms = rule.window_ms > longest_ms ? rule.window_ms : longest_ms;
    }
    return longest_ms;
}

static bool open_fresh_limiter(cli_context *cli, caskit_client *client, replay *self) {
    uint64_t unique;
    if (getentropy(&unique, sizeof unique) != 0) {
        return cli_fail(cli, CLI_FAILED, "the system gives no random bytes");
    }
    char name[32];
    snprintf(name, sizeof name, "replay-%016" PRIx64, unique);
    caskit_ratelimit_options options = CASKIT_RATELIMIT_OPTIONS(.history_ms = REPLAY_HISTORY_MS);
    return cli_ok(cli, caskit_ratelimit_open(&self->limiter, client, name, &options, &cli->error));
}

void limit_replay(cli_context *cli) {
    streams_end_with_reader();
    caskit_ratelimit_policy *policy = limit_policy(cli);
    replay self = {.policy = policy, .tally.window_ms = longest_window_ms(policy)};
    caskit_client_options options = cli->client_options;
    options.hook_context = &self;
    options.wall_clock_us = log_time_us;
    caskit_client *client = NULL;
    if (policy && cli_ok(cli, caskit_client_new(&client, &options, &cli->error)) &&
        open_fresh_limiter(cli, client, &self) &&
        read_lines(cli, cli->arguments[0], judge_batch, &self)) {
        summarize(cli, &self);
    }
    replay_tally_free(&self.tally);
    caskit_ratelimit_close(self.limiter);
    caskit_client_free(client);
    caskit_ratelimit_policy_free(policy);
}
