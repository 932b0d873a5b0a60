/* What a server's statistics say that bears on its losses. Pure. */
#ifndef CASKIT_SERVERS_LOSS_REPORT_H
#define CASKIT_SERVERS_LOSS_REPORT_H

#include <caskit-private/buffer.h>
#include <caskit-private/intact.h>

enum {
    CK_REPORT_CLASSES = 64
};

typedef struct ck_class_report {
    uint64_t chunk_size, pages, free_chunks; /* From `stats slabs`. */
    /* From `stats items`, which leaves out a class that is empty. */
    uint64_t items, cold_items, hot_age_s, cold_age_s, evicted, moves_to_cold, moves_to_warm;
} ck_class_report;

/* A switch is 1 or 0. */
typedef struct ck_loss_report {
    ck_server_moment now;
    uint64_t connections, items, items_ever, evictions, flushes;
    uint64_t memory_limit, memory_taken, most_item_size;
    uint64_t mover_drops, mover_rescues;
    bool mover_may_be_dropping; /* It counts its drops only when it has moved a whole page. */
    bool flushes_by_token;      /* Later versions go by an item's time, in whole seconds. */

    uint64_t
        oldest; /* The last second that a flush takes, on a clock that is 60 s past `uptime`. */
    uint64_t evicts, allows_flush, is_segmented, temporary_ttl_s, growth_percent;

    bool has_slabs;
    bool has_items;
    ck_class_report classes[CK_REPORT_CLASSES];
} ck_loss_report;

/* The replies to `stats` and its groups. The last two may have no `data`, if they were not asked
 * for. False if they are not those of a server that stores items. */
bool caskit__loss_report_parse(ck_loss_report *report, caskit_bytes stats, caskit_bytes settings,
                               caskit_bytes slabs, caskit_bytes items);

#endif
