/*
 * A server counts its losses, but does not date them. So clients keep a note on it of what a
 * counter showed at some time: if it shows the same now, nothing was lost in between. Each sample
 * is true by itself, so racing writers cannot make the note lie. Pure. See docs/formats/losses.md.
 */
#ifndef CASKIT_SERVERS_LOSS_NOTE_H
#define CASKIT_SERVERS_LOSS_NOTE_H

#include <caskit-private/server_report.h>

/* These numbers are stored. A slab class's own number is added to the last two. */
typedef enum ck_counter {
    CK_COUNTER_FLUSHES = 0,
    CK_COUNTER_MOVER_DROPS = 1,
    CK_COUNTER_UNLISTED_EVICTIONS = 2,
    CK_COUNTER_PLACEMENT = 3,
    CK_COUNTER_EVICTED = 64,
    CK_COUNTER_MOVES_TO_COLD = 128,
} ck_counter;

enum {
    /* One for each counter, and a second for the moves of each class. */
    CK_MAX_SAMPLES = 4 * CK_SLAB_CLASSES
};

typedef struct ck_sample {
    uint64_t counter;
    uint64_t value;
    uint64_t uptime_s;
} ck_sample;

typedef struct ck_loss_note {
    ck_server_moment written_at;
    uint64_t items_ever; /* If the server tells of fewer, its counters were reset. */
    size_t count;
    ck_sample samples[CK_MAX_SAMPLES]; /* Those of one counter are oldest first. */
} ck_loss_note;

/* Bytes that are damaged, or of another life of the server, give a note with no samples. */
void caskit__loss_note_decode(ck_loss_note *note, caskit_bytes stored,
                              const ck_server_report *report);
void caskit__loss_note_encode(ck_buffer *out, const ck_loss_note *note);

#endif
