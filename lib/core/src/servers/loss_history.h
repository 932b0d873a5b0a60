/* From a server's report and its note, how long ago each kind of loss was at least. Pure. */
#ifndef CASKIT_SERVERS_LOSS_HISTORY_H
#define CASKIT_SERVERS_LOSS_HISTORY_H

#include "servers/loss_note.h"

/* A slab class that has memory. */
typedef struct ck_class_history {
    uint64_t least_size; /* Of the items that it takes. */
    uint64_t most_size;
    uint64_t intact_ms;
    uint64_t spare_writes; /* The server can store so many more before the class can lose one. */
} ck_class_history;

/* Zeroed, it is that of a server which tells nothing. */
typedef struct ck_loss_history {
    ck_server_moment read_at;
    uint64_t intact_ms; /* As far as losses of any size go. */
    ck_loss_cause cause;
    uint64_t placed_for_ms;
    uint64_t temporary_ttl_ms;
    uint64_t spare_writes; /* Of any size, before the server has given out all its memory. */
    bool needs_detail;     /* A counter is not 0, so it takes the note and `stats items` to tell. */
    bool has_evicted;
    bool has_classes;
    size_t class_count;
    ck_class_history classes[CK_SLAB_CLASSES]; /* By size. */
} ck_loss_history;

/* The last change of the list of servers. */
typedef struct ck_placement_change {
    uint64_t at_ms; /* On the wall clock of the client that noticed it; 0 for none. */
    uint64_t now_ms;
} ck_placement_change;

/* `next` gets the note as it should be now. Returns whether that has a new sample. */
bool caskit__loss_history_make(ck_loss_history *history, const ck_server_report *report,
                               ck_placement_change change, const ck_loss_note *note,
                               ck_loss_note *next);

/* The answer when `age_us` have passed since the report, with no further loss. */
ck_intact caskit__loss_history_answer(const ck_loss_history *history, const ck_loss_query *query,
                                      int64_t age_us);

/* How many writes of any kind the server can take after its report, and still have evicted no item
 * of those sizes. */
uint64_t caskit__loss_history_spare_writes(const ck_loss_history *history,
                                           const ck_loss_query *query);

#endif
