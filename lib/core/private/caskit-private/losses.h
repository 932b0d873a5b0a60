/*
 * For how long a server has lost nothing, and so whether a missing key can be believed. The answer
 * is a lower bound from the server's own statistics: docs/formats/losses.md has the rules.
 */
#ifndef CASKIT_PRIVATE_LOSSES_H
#define CASKIT_PRIVATE_LOSSES_H

#include <caskit-private/commands.h>

typedef struct ck_loss_query {
    size_t server;
    /* How far back the caller cares. If the answer is shorter, later ones are prepared for. */
    uint64_t span_ms;
    /* Of the key and the whole value together. memcached evicts by size, so a narrow range is
     * easier to vouch for. */
    uint64_t least_size;
    uint64_t most_size;
    uint64_t longest_ttl_ms; /* Or 0. With `-o temporary_ttl`, short TTLs are never evicted. */
} ck_loss_query;

/* What keeps the server from vouching for a longer time. */
typedef enum ck_loss_cause {
    CK_LOSS_UNTOLD, /* It gave no statistics: it is a proxy, or out of reach. */
    CK_LOSS_START,
    CK_LOSS_FLUSH,
    CK_LOSS_EVICTION,
    CK_LOSS_PAGE_MOVE,
    CK_LOSS_PLACEMENT, /* The list of servers has changed. */
} ck_loss_cause;

/* A reading of a server's clock. Two can be compared only if `started_s` is the same. */
typedef struct ck_server_moment {
    uint64_t started_s; /* 0 if the server does not tell. */
    uint64_t uptime_s;
} ck_server_moment;

typedef struct ck_intact {
    /* Each value of those sizes that was written in this last stretch of time is still there,
     * unless it has expired or was replaced. */
    uint64_t for_ms;
    ck_loss_cause cause;
    ck_server_moment read_at;
    uint64_t placed_for_ms; /* For so long at least, this server has had the same keys. */
} ck_intact;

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

/* The least time that has passed since `earlier`; 0 if that is from another server's clock. */
CASKIT_API uint64_t caskit__ms_since(ck_server_moment earlier, ck_server_moment now);

/* What follows the server's name in a message, such as "was flushed lately". */
CASKIT_API const char *caskit__loss_words(ck_loss_cause cause);

#endif
