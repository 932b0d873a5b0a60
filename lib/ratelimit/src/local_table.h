/*
 * What a handle that fails open knows of its subjects, for when memcached gives no answer. The
 * table is bounded, and prefers the subjects that have used most, so that a spray of one-off
 * subjects does not push out a flooder.
 */
#ifndef CASKIT_RATELIMIT_LOCAL_TABLE_H
#define CASKIT_RATELIMIT_LOCAL_TABLE_H

#include "journal/journal.h"

#include <caskit-private/process_local.h>

/* The share of its limit that a subject has used, and until when that counts. */
typedef struct local_use {
    float share;
    int64_t until_ms;
} local_use;

/* Each buffer is empty, or holds a value in the stored form. */
typedef struct local_subject {
    struct local_subject *next; /* In its bucket. */
    size_t bucket;
    local_use read_use;
    local_use own_use;
    /* The value as last read. Hits in doubt are added to it, and not to `unsent`, because the next
     * reading may hold them. */
    ck_buffer read;
    ck_buffer unsent; /* The degraded admissions that memcached has certainly not counted. */
    ck_buffer own;    /* All degraded admissions. No reading takes anything from these. */
    ck_key key;
} local_subject;

typedef struct local_table {
    ck_process_state local;
    limit_journal scratch[2]; /* For whoever holds the mutex. */
    size_t count;
    size_t hand;              /* Where the search for a subject to drop goes on. */
    local_subject subjects[]; /* Those that are never used take no memory but addresses. */
} local_table;

/* A subject's place in a table. `table` is NULL for a handle that does not fail open. */
typedef struct local_place {
    local_table *table;
    size_t capacity;
    size_t bucket;
    const ck_key *key;
} local_place;

/* The buckets lie behind the subjects. */
static inline size_t local_table_size(size_t capacity) {
    return sizeof(local_table) + capacity * (sizeof(local_subject) + sizeof(local_subject *));
}

/* For these two, hold the mutex. The second adds the subject if need be. */
local_subject *caskit__local_find(const local_place *place);
local_subject *caskit__local_take(const local_place *place, int64_t now_ms);

void caskit__local_keep_reading(const local_place *place, caskit_bytes value, int64_t now_ms);
void caskit__local_keep_use(const local_place *place, local_use use);

local_use caskit__local_use_of(const limit_rules *rules, const caskit_ratelimit_decision *decision,
                               int64_t now_ms);

void caskit__local_free_subjects(local_table *table);

#endif
