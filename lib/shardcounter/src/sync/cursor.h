/* How far a table has got: its place in each key of the change feed, and in a sweep. Pure. */
#ifndef CASKIT_SHARDCOUNTER_CURSOR_H
#define CASKIT_SHARDCOUNTER_CURSOR_H

#include "feed/format.h"

#include <caskit-private/codec.h>

typedef struct sweep_state {
    uint64_t id;        /* 0 if there is no sweep. */
    bool again;         /* More notices were lost after it had passed some rows. */
    caskit_bytes after; /* The last name that it has passed. `data` is NULL before the first. */
    bool in_source;     /* It has passed the rows, and is at the table of who liked what. */
    uint64_t spent_ms;  /* Counted only with recounts. */
} sweep_state;

/* Tells a table from others. Zeroed is none. */
typedef struct table_tag {
    uint64_t id;
    /* The higher one gets the family. It is the time in ms of a take-over, or else minus the time
     * of the tagging. So the last take-over wins, and without one the oldest table. */
    int64_t rank;
} table_tag;

/* Zeroed is that of a new table. */
typedef struct sync_cursor {
    uint64_t version; /* Drawn anew for each commit, so that no two commits store the same text. */
    uint64_t family;  /* A hash of the namespace and family that the table serves, or 0. */
    table_tag tag;    /* It has one from the same commit on. */
    sweep_state sweep;
    feed_position positions[FEED_KEYS];
    uint64_t witnesses; /* Their digest, as it was before the last sweep was asked for. */

    /* What the table lacks. Each step reports it until it is mended or accepted. */
    caskit_bytes unsearched;  /* Why the last sweep may have missed counters, as a message. */
    caskit_bytes untaken;     /* A message about adds that a row may have had, and did not take. */
    caskit_bytes refused;     /* The packed names of counters to try again. */
    uint64_t unlisted_due_ms; /* When to sweep for those that did not fit, or 0 if all did. */
    uint64_t recount_due_ms;  /* When to sweep for changes of which nobody has told. */
} sync_cursor;

/* Takes the next name from a reader of `refused`. False at the end. */
bool caskit__refused_next(ck_reader *list, caskit_bytes *name);

/* Takes an ID for the sweep that it may begin. */
void caskit__sweep_request(sweep_state *sweep, uint64_t new_id);

bool caskit__sweep_at_same_place(const sweep_state *a, const sweep_state *b);

/* The cursor borrows from `unpacked`, whose `failed` tells a lack of memory from damage. */
bool caskit__cursor_decode(sync_cursor *cursor, caskit_bytes text, ck_buffer *unpacked);
void caskit__cursor_encode(ck_buffer *out, const sync_cursor *cursor);

/* The form of a tag in memcached. Damaged bytes give none. */
table_tag caskit__binding_decode(caskit_bytes stored);
void caskit__binding_encode(ck_buffer *out, table_tag tag);

#endif
