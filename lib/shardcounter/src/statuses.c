#include "statuses.h"

#include <caskit-private/checks.h>

static int rank(caskit_status status) {
    switch (status) {
    case CASKIT_OK:
    case CASKIT_NOT_FOUND:
        return 0;
    case CASKIT_STATE_LOST:
        return 1;
    case CASKIT_OUTCOME_UNKNOWN:
        return 3;
    default:
        return 2;
    }
}

void caskit__note_status(caskit_error *worst, caskit_status status, const char *message) {
    if (rank(status) > rank(worst->status)) {
        caskit__describe(worst, status, "%s", message);
    }
}

void caskit__note_loss(caskit_error *worst, const ck_key *key, uint32_t lost) {
    if (lost != 0 && worst->status == CASKIT_OK) {
        caskit__describe(worst, CASKIT_STATE_LOST,
                         "key %s: memcached has lost %s, so the total may be wrong until a restore",
                         key->text, lost & CASKIT_SHARDCOUNTER_LOST_BASE ? "the base" : "a shard");
    }
}
