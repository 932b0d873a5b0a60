/* The question that losses.h puts to a server, and its answer. Pure. */
#ifndef CASKIT_PRIVATE_INTACT_H
#define CASKIT_PRIVATE_INTACT_H

#include <caskit/base.h>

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

/* The least time that has passed since `earlier`; 0 if that is from another server's clock. */
CASKIT_API uint64_t caskit__ms_since(ck_server_moment earlier, ck_server_moment now);

/* What follows the server's name in a message, such as "was flushed lately". */
CASKIT_API const char *caskit__loss_words(ck_loss_cause cause);

#endif
