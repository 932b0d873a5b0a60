/* Messages, and which of many counters' statuses a call returns. */
#ifndef CASKIT_SHARDCOUNTER_STATUSES_H
#define CASKIT_SHARDCOUNTER_STATUSES_H

#include <caskit/shardcounter.h>

#include <caskit-private/commands.h>

#define DAMAGED_BASE "the stored counter is damaged"
#define FOREIGN_SHARD "the stored value is not a counter's shard"
#define FULL_SHARD "the shard is over its limit of 2^61 either way"
#define NO_LIFETIME_IN_A_DATABASE "a counter with a lifetime cannot be kept in a database"

enum {
    /* A longer name would push the cause out of a message. */
    SHOWN_NAME_SIZE = 80
};

static inline bool has_total(const caskit_shardcounter_total *total) {
    return total->status == CASKIT_OK || total->status == CASKIT_STATE_LOST;
}

/* Each keeps in `worst` the status that a call for many counters returns, with its cause. */
void caskit__note_status(caskit_error *worst, caskit_status status, const char *message);
void caskit__note_loss(caskit_error *worst, const ck_key *key, uint32_t lost);

#endif
