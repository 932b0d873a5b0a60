/* Runs requests through the real limiter, with their own times for a wall clock. */
#ifndef TOOLS_REPLAY_JUDGE_H
#define TOOLS_REPLAY_JUDGE_H

#include "cli/cli.h"
#include "replay_queue.h"

/* Begin with zeros. The judge must not move once it is open. */
typedef struct replay_judge {
    caskit_ratelimit_policy *policy;
    caskit_client *client;
    caskit_ratelimit *limiter;
    int64_t now_ms;
    uint64_t late; /* Requests that came after a newer one of their client had been judged. */
    replay_tally tally;
} replay_judge;

/* Each reports its failure. Close the judge also if it did not open. */
bool replay_judge_open(cli_context *cli, replay_judge *self);
bool replay_judge_decide(cli_context *cli, replay_judge *self, replay_request *request);
void replay_judge_close(replay_judge *self);

#endif
