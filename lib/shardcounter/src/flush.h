/* Sends the sums of buffered adds, as one batch of `incr` for each slice of the buffer. */
#ifndef CASKIT_SHARDCOUNTER_FLUSH_H
#define CASKIT_SHARDCOUNTER_FLUSH_H

#include "handle.h"

/* A flush that was asked for goes on while sums get out, with a time-out for each step. */
#define NO_DEADLINE INT64_MAX

/* Set the first four fields, and zero the rest. */
typedef struct flush_run {
    caskit_shardcounter *counters;
    int64_t deadline_us;
    bool trusts; /* Counters that are `checked` need not be read first. */
    name_bits *checked;

    bool tried;           /* It had the time to send something. */
    int64_t last_part_us; /* How long the last part took. */
    size_t last_part_size;
    caskit_shardcounter_flushed flushed;
    caskit_error failure; /* Why a sum was kept. */
    caskit_error doubt;   /* Why one was dropped. */
} flush_run;

/* An amount_slice_fn, whose context is the run. */
void caskit__flush_slice(void *run, const caskit_bytes *names, int64_t *sums, size_t count);

#endif
