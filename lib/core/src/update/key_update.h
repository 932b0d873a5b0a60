/* The update of one key, as a series of states. No I/O: update_batch.c sends its requests. */
#ifndef CASKIT_KEY_UPDATE_H
#define CASKIT_KEY_UPDATE_H

#include "update/cache.h"
#include "update/draft.h"

typedef enum ck_phase {
    CK_TO_READ,
    CK_TO_DRAFT, /* `item` holds a value to run the steps on. */
    CK_TO_WRITE,
    CK_FINISHED,
} ck_phase;

/* What the updates of one call's keys share. */
typedef struct ck_update_batch {
    ck_call *call;
    ck_cache *cache;
    ck_group *group;
    ck_update settings; /* The first member's, but repeatable only if all are. */
    bool has_many;
    bool any_lost;        /* In this round, a write lost to a rival. */
    bool any_broke;       /* In this round, a connection failed under an update that goes on. */
    bool any_finished;    /* In this round, an update ended. */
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
    size_t drafted_from_size; /* Of the value that the write is to replace. */
    ck_buffer encoded;
    uint32_t ttl_ms;
    ck_request write;
    bool reads_back;   /* A read goes behind the write, for the next token. */
    bool is_confirmed; /* That read has found the write. */
    bool in_doubt;     /* A copy of the write may have landed, or may yet. */
} ck_key_update;

void caskit__key_update_start(ck_update_batch *batch, ck_key_update *self);
void caskit__key_update_draft(ck_update_batch *batch, ck_key_update *self);
/* The request that CK_TO_WRITE asks for. */
ck_request *caskit__key_update_write(ck_key_update *self);
/* Takes in the replies. With `reads_again`, a read that got no reply is made again. */
void caskit__key_update_take_replies(ck_update_batch *batch, ck_key_update *self, bool reads_again);
/* Ends it with the failure in the call's error, or as unknown if its write is unsettled. */
void caskit__key_update_fail(ck_update_batch *batch, ck_key_update *self, caskit_status status);
void caskit__key_update_release(ck_update_batch *batch, ck_key_update *self);

#endif
