/* The update of one key, as a series of states. loop.c does the waiting for many jobs at once. */
#ifndef CASKIT_KEY_UPDATE_H
#define CASKIT_KEY_UPDATE_H

#include "update/draft.h"

typedef enum ck_phase {
    CK_TO_READ,
    CK_TO_DRAFT, /* `item` holds a value to run the steps on. */
    CK_TO_WRITE,
    CK_FINISHED,
} ck_phase;

/* What the jobs of one update share. */
typedef struct ck_update_batch {
    ck_call *call;
    ck_member *members;
    bool repeatable;
    bool batch;
    bool any_lost;        /* In this round, a write lost to a rival. */
    bool any_finished;    /* In this round, a job ended. */
    caskit_error failure; /* The one to report. */
} ck_update_batch;

/* Set `item.key` and `index`, and zero the rest. */
typedef struct ck_key_update {
    ck_item item;
    size_t index;
    ck_phase phase;
    caskit_status status;

    bool from_cache; /* The value may be out of date; only a write that lands confirms it. */
    bool holds;      /* This session wrote the value last and has its pin. */
    int64_t read_at_us;

    ck_attempt attempt;
    ck_buffer encoded;
    uint32_t ttl_s;
    bool blind;
    bool needs_reply;       /* A blind `add` left no trace, and only a reply can say why. */
    uint64_t blind_link_id; /* Non-zero while a blind write awaits its read-back. */
    bool in_doubt;          /* A copy of the write may have landed, or may yet. */
} ck_key_update;

void caskit__key_update_start(ck_update_batch *run, ck_key_update *job);
/* Takes in the read that CK_TO_READ asked for. */
void caskit__key_update_take_read(ck_update_batch *run, ck_key_update *job);
void caskit__key_update_draft(ck_update_batch *run, ck_key_update *job);
void caskit__key_update_write(ck_update_batch *run, ck_key_update *job, int64_t until_us);
/* Ends the job with the failure in the call's error, or as unknown if its write is unsettled. */
void caskit__key_update_fail(ck_update_batch *run, ck_key_update *job, caskit_status status);
void caskit__key_update_release(ck_update_batch *run, ck_key_update *job);

/* Puts the key and its server before the message in `error`. */
void caskit__blame_key(const caskit_client *client, const ck_key *key, caskit_error *error);

/* Runs up to CK_CHUNK_KEYS jobs to their end, and releases them. */
void caskit__update_batch_run(ck_update_batch *run, ck_key_update *jobs, size_t count);

#endif
