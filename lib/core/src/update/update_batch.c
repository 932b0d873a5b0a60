/* The rounds of an update: read, draft and write for all keys at once, and back off. */
#include "client/dispatch.h"
#include "update/key_update.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <stdlib.h>

typedef struct request_list {
    ck_request *first;
    ck_request **end;
} request_list;

static void append(request_list *list, ck_request *request) {
    *list->end = request;
    list->end = &request->next;
}

/* All writes and reads that are due go out together. */
static void exchange(ck_update_batch *batch, ck_key_update *updates, size_t count, bool first) {
    ck_call *call = batch->call;
    request_list list = {.end = &list.first};
    for (size_t i = 0; i < count; i++) {
        if (updates[i].phase == CK_TO_WRITE) {
            append(&list, caskit__key_update_write(&updates[i]));
        }
    }
    /* One silent server must not take the time that a batch needs to write to the others. */
    bool leaves_time =
        list.end != &list.first || (first && count > 1 && caskit__members(call->client).count > 1);
    for (size_t i = 0; i < count; i++) {
        ck_key_update *each = &updates[i];
        if (each->phase == CK_TO_READ || (each->phase == CK_TO_WRITE && each->reads_back)) {
            append(&list, caskit__item_request(&each->item));
        }
    }
    (leaves_time ? caskit__execute_leaving_time : caskit__execute_many)(call, list.first);
    for (size_t i = 0; i < count; i++) {
        if (updates[i].phase != CK_FINISHED) {
            caskit__key_update_take_replies(batch, &updates[i], leaves_time);
        }
    }
}

/* Returns whether any update is unfinished. */
static bool draft_all(ck_update_batch *batch, ck_key_update *updates, size_t count) {
    bool unfinished = false;
    for (size_t i = 0; i < count; i++) {
        if (updates[i].phase == CK_TO_DRAFT) {
            caskit__key_update_draft(batch, &updates[i]);
        }
        unfinished |= updates[i].phase != CK_FINISHED;
    }
    return unfinished;
}

/* After a pause, what was read before it is too old to be worth a write. */
static void back_off(ck_update_batch *batch, ck_key_update *updates, size_t count,
                     uint64_t attempt) {
    caskit_status status = caskit__call_back_off(batch->call, attempt);
    bool blamed = false;
    for (size_t i = 0; i < count; i++) {
        ck_key_update *each = &updates[i];
        if (each->phase == CK_FINISHED) {
            continue;
        }
        each->phase = CK_TO_READ;
        if (status != CASKIT_OK) {
            if (!blamed) {
                caskit__blame_key(batch->call->client, each->item.key, &batch->call->error);
            }
            blamed = true;
            caskit__key_update_fail(batch, each, status);
        }
    }
    if (status == CASKIT_OK) {
        CK_TALLY(batch->call->client, retries);
    }
}

/* Paces a server that keeps breaking; the deadline ends this. The first retry comes at once. */
static void pause_after_break(const ck_call *call, uint64_t breaks) {
    if (breaks > 0) {
        int64_t pause_us = caskit__backoff_us(call->client, breaks - 1, 100, 10000);
        int64_t spare_us = caskit__call_left_us(call) / 2;
        caskit__sleep_us(call->client, CK_MIN(pause_us, spare_us));
    }
    CK_TALLY(call->client, retries);
}

static void run_rounds(ck_update_batch *batch, ck_key_update *updates, size_t count) {
    uint64_t attempts = 0;
    uint64_t breaks = 0;
    /* A cached value that leads to no write joins the first read of the others. */
    for (bool first = true; draft_all(batch, updates, count); first = false) {
        batch->any_lost = batch->any_broke = batch->any_finished = false;
        exchange(batch, updates, count, first);
        /* A batch that makes headway goes straight on, with the tokens of its read-back. */
        if (!batch->any_finished && batch->any_lost) {
            back_off(batch, updates, count, ++attempts);
        } else if (!batch->any_finished && batch->any_broke) {
            pause_after_break(batch->call, breaks++);
        }
    }
}

void caskit__update_batch_run(ck_update_batch *batch, ck_key_update *updates, size_t count) {
    ck_call *call = batch->call;
    caskit_status status = caskit__session_take(call);
    for (size_t i = 0; i < count; i++) {
        if (status == CASKIT_OK) {
            caskit__key_update_start(batch, &updates[i]);
        } else {
            caskit__key_update_fail(batch, &updates[i], status);
        }
    }
    run_rounds(batch, updates, count);
    bool unsettled = false;
    for (size_t i = 0; i < count; i++) {
        unsettled |= updates[i].status == CASKIT_OUTCOME_UNKNOWN;
        caskit__key_update_release(batch, &updates[i]);
    }
    /* If that write lands late, its record must not pass for that of a later one. */
    if (unsettled) {
        call->session->writer = caskit__random(call->client);
    }
}

caskit_status caskit__update_many(ck_call *call, const ck_key *keys, size_t count,
                                  const ck_update *update, caskit_status *statuses) {
    if (count == 0) {
        return CASKIT_OK;
    }
    ck_key_update *updates = malloc(CK_MIN(count, CK_CHUNK_KEYS) * sizeof *updates);
    if (!updates) {
        for (size_t i = 0; i < count; i++) {
            statuses[i] = CASKIT_NO_MEMORY;
        }
        return CK_NO_MEMORY(&call->error);
    }
    caskit_error step_error;
    ck_member member = {.update = update, .error = &step_error};
    ck_update_batch batch = {
        .call = call, .members = &member, .repeatable = update->repeatable, .has_many = count > 1};
    for (size_t start = 0; start < count; start += CK_CHUNK_KEYS) {
        size_t size = CK_MIN(count - start, CK_CHUNK_KEYS);
        for (size_t i = 0; i < size; i++) {
            updates[i] = (ck_key_update){.item.key = &keys[start + i], .index = start + i};
        }
        if (start > 0) {
            caskit__call_renew(call);
        }
        caskit__update_batch_run(&batch, updates, size);
        for (size_t i = 0; i < size; i++) {
            statuses[start + i] = updates[i].status;
        }
    }
    free(updates);
    if (batch.failure.status != CASKIT_OK) {
        call->error = batch.failure;
    }
    return batch.failure.status;
}

caskit_status caskit__value_open(ck_call *call, const ck_item *item, const ck_kind *kind,
                                 ck_value *value) {
    *value = (ck_value){.body = {"", 0}};
    if (item->status != CASKIT_OK || !item->found) {
        return item->status;
    }
    ck_envelope envelope;
    caskit_status status =
        caskit__envelope_decode(&envelope, caskit__buffer_bytes(&item->value), kind, &call->error);
    if (status == CASKIT_OK) {
        *value = caskit__value_of(&envelope, caskit__wall_ms(call->client));
    } else {
        caskit__blame_key(call->client, item->key, &call->error);
    }
    return status;
}
