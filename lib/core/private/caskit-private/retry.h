/* The one loop that repeats a protocol's rounds, and pauses between them. */
#ifndef CASKIT_PRIVATE_RETRY_H
#define CASKIT_PRIVATE_RETRY_H

#include <caskit-private/commands.h>

typedef enum ck_round_end {
    CK_ALL_DONE,
    CK_NEXT_ROUND,       /* The next round follows at once. */
    CK_LOST_RACE,        /* A rival won. It costs an attempt, and a random pause that doubles. */
    CK_CONNECTION_BROKE, /* Only the deadline ends these. The first retry comes at once. */
} ck_round_end;

/* With `after_back_off`, what was read earlier is too old to be worth a write. */
typedef ck_round_end (*ck_round_fn)(void *context, bool after_back_off);

/* CASKIT_CONTENTION, with the cause in the call's error, if the attempts or the time for one are
 * spent. The caller then fails what is unfinished. */
CASKIT_API caskit_status caskit__retry(ck_call *call, ck_round_fn round, void *context);

/* For a loop that is no series of rounds: pauses before attempt number `attempt`, from 1.
 * CASKIT_CONTENTION if the attempts or the time for one are spent. */
CASKIT_API caskit_status caskit__call_back_off(ck_call *call, uint64_t attempt);

#endif
