/* The update of one key, as a series of states. loop.c does the waiting for many jobs at once. */
#ifndef CASKIT_JOB_H
#define CASKIT_JOB_H

#include "update/draft.h"

typedef enum ck_phase {
    CK_TO_READ,
    CK_TO_DRAFT, /* `item` holds a value to run the steps on. */
    CK_TO_WRITE,
    CK_FINISHED,
} ck_phase;

/* What the jobs of one update share. */
typedef struct ck_run {
    ck_call *call;
    ck_member *members;
    bool repeatable;
    bool batch;
    bool any_lost;        /* In this round, a write lost to a rival. */
    bool any_finished;    /* In this round, a job ended. */
    caskit_error failure; /* The one to report. */
} ck_run;

/* Set `item.key` and `index`, and zero the rest. */
typedef struct ck_job {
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
} ck_job;

void caskit__job_start(ck_run *run, ck_job *job);
/* Takes in the read that CK_TO_READ asked for. */
void caskit__job_take_read(ck_run *run, ck_job *job);
void caskit__job_draft(ck_run *run, ck_job *job);
void caskit__job_write(ck_run *run, ck_job *job, int64_t until_us);
/* Ends the job with the failure in the call's error, or as unknown if its write is unsettled. */
void caskit__job_fail(ck_run *run, ck_job *job, caskit_status status);
void caskit__job_release(ck_run *run, ck_job *job);

/* Puts the key and its server before the message in `error`. */
void caskit__blame_key(const caskit_client *client, const ck_key *key, caskit_error *error);

/* Runs up to CK_CHUNK_KEYS jobs to their end, and releases them. */
void caskit__loop_run(ck_run *run, ck_job *jobs, size_t count);

#endif
