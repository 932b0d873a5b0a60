#include "replay_judge.h"

#include "policy.h"

#include <sys/param.h>

bool replay_judge_open(cli_context *cli, replay_judge *self) {
    self->policy = limit_policy(cli);
    return self->policy &&
           cli_ok(cli, caskit_ratelimit_offline_new(&self->limiter, self->policy, &cli->error));
}

bool replay_judge_decide(cli_context *cli, replay_judge *self, replay_request *request) {
    client_tally *client = request->client->subject;
    /* A client's clock never runs backwards. */
    self->late += request->time_ms < client->judged_at_ms;
    client->judged_at_ms = MAX(request->time_ms, client->judged_at_ms);
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    if (!cli_ok(cli, caskit_ratelimit_offline_hit(self->limiter, client->number, 1,
                                                  client->judged_at_ms, &decision, &cli->error))) {
        return false;
    }
    request->verdict = decision.allowed ? REPLAY_ALLOWED : REPLAY_REFUSED;
    replay_tally_count(&self->tally, client, &decision);
    return true;
}

void replay_judge_close(replay_judge *self) {
    replay_tally_free(&self->tally);
    caskit_ratelimit_offline_free(self->limiter);
    caskit_ratelimit_policy_free(self->policy);
}
