#include "replay_judge.h"

#include "policy.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/random.h>

/* Servers expire keys in real time, which may pass faster than the log's. */
#define REPLAY_HISTORY_MS UINT64_C(3600000)

static int64_t log_time_us(void *context) {
    return ((replay_judge *)context)->now_ms * 1000;
}

static uint64_t longest_window_ms(const caskit_ratelimit_policy *policy) {
    uint64_t longest_ms = 0;
    caskit_ratelimit_rule rule = CASKIT_RATELIMIT_RULE();
    for (size_t i = 0; caskit_ratelimit_policy_rule(policy, i, &rule, NULL) == CASKIT_OK; i++) {
        longest_ms = MAX(rule.window_ms, longest_ms);
    }
    return longest_ms;
}

static bool open_fresh_limiter(cli_context *cli, replay_judge *self) {
    uint64_t unique;
    if (getentropy(&unique, sizeof unique) != 0) {
        return cli_fail(cli, CLI_FAILED, "the system gives no random bytes");
    }
    char name[32];
    snprintf(name, sizeof name, "replay-%016" PRIx64, unique);
    caskit_ratelimit_options options = CASKIT_RATELIMIT_OPTIONS(.history_ms = REPLAY_HISTORY_MS);
    return cli_ok(cli,
                  caskit_ratelimit_open(&self->limiter, self->client, name, &options, &cli->error));
}

bool replay_judge_open(cli_context *cli, replay_judge *self) {
    self->policy = limit_policy(cli);
    self->tally.window_ms = longest_window_ms(self->policy);
    caskit_client_options options = cli->client_options;
    options.hook_context = self;
    options.wall_clock_us = log_time_us;
    return self->policy && cli_ok(cli, caskit_client_new(&self->client, &options, &cli->error)) &&
           open_fresh_limiter(cli, self);
}

bool replay_judge_decide(cli_context *cli, replay_judge *self, replay_request *request) {
    client_tally *client = request->client->subject;
    /* A client's clock never runs backwards, or the limiter would take its history for skewed. */
    self->late += request->time_ms < client->judged_at_ms;
    self->now_ms = MAX(request->time_ms, client->judged_at_ms);
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    if (!cli_ok(cli, caskit_ratelimit_hit(self->limiter, self->policy, client->name, 1, &decision,
                                          &cli->error))) {
        return false;
    }
    request->verdict = decision.allowed ? REPLAY_ALLOWED : REPLAY_REFUSED;
    replay_tally_count(&self->tally, client, &decision, self->now_ms);
    return true;
}

void replay_judge_close(replay_judge *self) {
    replay_tally_free(&self->tally);
    caskit_ratelimit_close(self->limiter);
    caskit_client_free(self->client);
    caskit_ratelimit_policy_free(self->policy);
}
