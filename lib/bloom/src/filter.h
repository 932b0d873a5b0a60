/* The inside of a handle. */
#ifndef BLOOM_FILTER_H
#define BLOOM_FILTER_H

#include "format.h"

#include <caskit-private/process_local.h>
#include <caskit-private/update.h>

struct caskit_bloom {
    caskit_client *client;
    caskit_bloom_options options;
    ck_key key; /* The header's. */
    uint64_t incarnation;
    bloom_layout layout;
    bool created;

    _Atomic caskit_status ended; /* Why the incarnation is gone, once that is known. */
    _Atomic int64_t header_due_us;
    _Atomic int64_t copies_due_us;
    _Atomic size_t page_bytes; /* The largest of the pages last read; 0 before any. */
    atomic_uint grown_sizes;   /* Bit n is set once it has met a growing page of n > 1 layers. */
    _Atomic size_t add_pages;  /* How many a chunk of adds has time for; 0 before any. */
    atomic_bool has_rivals;    /* A chunk of adds has lost a race. */
    atomic_uint seen_streak;   /* How many of its last appends in a row were "seen". */
    atomic_bool over_full;
    _Atomic double false_seen;
    _Atomic double seen_error_rate; /* The highest of a page that has answered "seen". */
    ck_process_local copy;
    ck_process_local nonces;

    /* With a source: see source.h. */
    _Atomic int64_t *made_ms; /* For each page, the latest date that it has been seen with. */
    atomic_bool has_met_doubt;
    atomic_bool fill_is_retry; /* The last fill followed one that failed. */
    _Atomic int64_t fill_due_us;
    _Atomic uint64_t fill_claim; /* That of a fill of its own which has failed, or 0. */

    /* Each later incarnation gets a struct of its own. The earlier ones stay until the close, since
     * other threads may be using them. */
    _Atomic(caskit_bloom *) latest; /* In the program's handle; NULL while that is the latest. */
    caskit_bloom *earlier;
};

/* What a program's handle stands for now. */
caskit_bloom *caskit__filter_latest(const caskit_bloom *handle);

/* Changes a program's handle to that. If its incarnation has ended, it opens the name again. */
caskit_status caskit__filter_follow(caskit_bloom **filter, caskit_error *error);

static inline bloom_header header_of(const caskit_bloom *filter) {
    return (bloom_header){.incarnation = filter->incarnation, .layout = filter->layout};
}

/* A handle with a name and no incarnation yet. */
caskit_status caskit__filter_new(caskit_bloom **filter, caskit_client *client, caskit_bytes name,
                                 const caskit_bloom_options *options, caskit_error *error);

/* Ends the call that made `filter`. On success it goes to `place`, if any; else it is closed. */
caskit_status caskit__filter_deliver(caskit_bloom **place, caskit_bloom *filter, ck_call *call,
                                     caskit_status status, caskit_error *error);

#endif
