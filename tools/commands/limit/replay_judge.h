/* Runs requests through the limiter's own rules, in memory and at their own times. */
#ifndef TOOLS_REPLAY_JUDGE_H
#define TOOLS_REPLAY_JUDGE_H

#include "cli/cli.h"
#include "replay_queue.h"

#include <caskit/ratelimit_offline.h>

/* Begin with zeros. */
typedef struct replay_judge {
    caskit_ratelimit_policy *policy;
    caskit_ratelimit_offline *limiter;
    uint64_t late; /* Requests that came after a newer one of their client had been judged. */
    replay_tally tally;
} replay_judge;

/* Each reports its failure. Close the judge also if it did not open. */
bool replay_judge_open(cli_context *cli, replay_judge *self);
bool replay_judge_decide(cli_context *cli, replay_judge *self, replay_request *request);
void replay_judge_close(replay_judge *self);

#endif
