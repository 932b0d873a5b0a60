/*
 * For how long a server has lost nothing, and so whether a missing key can be believed. The answer
 * is a lower bound from the server's own statistics: docs/formats/losses.md has the rules.
 */
#ifndef CASKIT_PRIVATE_LOSSES_H
#define CASKIT_PRIVATE_LOSSES_H

#include <caskit-private/commands.h>
#include <caskit-private/intact.h>

/* Asks the server now, in one round trip as a rule. It never fails: no answer vouches for 0 ms. The
 * answer covers what the call has found missing before. */
CASKIT_API ck_intact caskit__intact(ck_call *call, const ck_loss_query *query);

/* For a hot path. It goes by the client's last reading, and so can miss a loss of the last second.
 * One caller a second pays a round trip, which is left out of the client's counts. So does the
 * first after a new connection, which shows a restart at once. Call it after the call's own work.
 */
CASKIT_API ck_intact caskit__intact_lately(ck_call *call, const ck_loss_query *query);

/* Give one to an update, and the question goes out behind its `add`, in the same round trip. */
typedef struct ck_loss_probe {
    ck_loss_query query;
    bool is_answered; /* If not, ask caskit__intact. */
    ck_intact intact;
} ck_loss_probe;

#endif
