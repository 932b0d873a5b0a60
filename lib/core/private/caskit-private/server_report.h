/* What a server says of itself in its replies to `stats`. Safe on any bytes. Pure. */
#ifndef CASKIT_PRIVATE_SERVER_REPORT_H
#define CASKIT_PRIVATE_SERVER_REPORT_H

#include <caskit-private/buffer.h>
#include <caskit-private/intact.h>

#define CK_UNTOLD UINT64_MAX

enum {
    CK_SLAB_CLASSES = 64,
    CK_SLAB_PAGE_SIZE = 1 << 20,
    /* A server's clock ticks in seconds, and now and then misses a tick. */
    CK_SERVER_CLOCK_LAG_MS = 2000,
};

typedef struct ck_class_report {
    uint64_t chunk_size, pages, used_chunks, free_chunks; /* From `stats slabs`. */
    /* From `stats items`, which leaves out a class that is empty. */
    uint64_t items, cold_items, hot_age_s, cold_age_s, evicted, moves_to_cold, moves_to_warm;
} ck_class_report;

/* A switch is 1 or 0. What the server does not tell is 0, unless it says otherwise here. */
typedef struct ck_server_report {
    bool stores_items; /* A proxy does not. */
    uint64_t version;  /* 10618 for 1.6.18. */
    uint64_t time_s;
    int64_t clock_s; /* The same, or 0 if no TTL can be dated by it. */
    ck_server_moment now;
    uint64_t connections, items, items_ever, flushes, refused_writes, memory_limit;
    uint64_t pooled_pages;    /* Taken, but not yet given to any class. */
    uint64_t evictions;       /* Or CK_UNTOLD. */
    uint64_t mover_evictions; /* CK_UNTOLD from 1.6.34 on, whose mover no longer does that. */
    uint64_t mover_drops, mover_rescues;
    bool mover_may_be_dropping; /* It counts its drops only when it has moved a whole page. */
    bool flushes_by_token;      /* Later versions go by an item's time, in whole seconds. */

    /* The last second that a flush takes, on a clock that is 60 s past `uptime`, or CK_UNTOLD. */
    uint64_t oldest;
    uint64_t evicts, allows_flush; /* 1 unless it says no. */
    uint64_t is_segmented, temporary_ttl_s, idle_timeout_s, moves_slabs, mover_window_s;
    uint64_t most_item_size, least_data_size, most_chunk_size, growth_percent;

    bool has_slabs;
    bool has_items;
    uint64_t memory_taken; /* Or CK_UNTOLD. */
    ck_class_report classes[CK_SLAB_CLASSES];
} ck_server_report;

/* The replies to `stats` and its groups. One that was not asked for has no `data`. Returns whether
 * the first two are enough to tell what the server has lost. */
bool caskit__report_parse(ck_server_report *report, caskit_bytes stats, caskit_bytes settings,
                          caskit_bytes slabs, caskit_bytes items);

/* From the reply to a plain `stats` alone. */
static inline ck_server_report ck_report_of(const ck_buffer *stats) {
    ck_server_report report;
    const caskit_bytes none = {0};
    caskit__report_parse(&report, caskit__buffer_bytes(stats), none, none, none);
    return report;
}

#endif
