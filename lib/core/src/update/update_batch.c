/* The rounds of an update: read, draft and write for all keys at once. */
#include "update/key_update.h"

#include "commands/loss_inquiry.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/retry.h>

#include <stdlib.h>

typedef struct update_rounds {
    ck_update_batch *batch;
    ck_key_update *first;
    ck_key_update *end;
    bool has_begun;
} update_rounds;

static bool asks_about_losses(const update_rounds *self) {
    const ck_key_update *only = self->first;
    return self->batch->settings.probe && !self->batch->has_many && only->phase == CK_TO_WRITE &&
           only->write.command.verb == CK_ADD && only->reads_back;
}

/* An answer counts only if it came after the `add`, which a second round may have sent again. */
static uint64_t token_before_inquiry(const update_rounds *self, uint64_t rounds) {
    const ck_key_update *only = self->first;
    bool is_in_order =
        rounds == 1 && only->write.server == self->batch->settings.probe->query.server;
    return only->is_confirmed && is_in_order ? only->item.token.cas : 0;
}

/* All writes and reads that are due go out together. Returns false if there were none. */
static bool exchange(update_rounds *self) {
    ck_call *call = self->batch->call;
    ck_request_list list = {0};
    for (ck_key_update *each = self->first; each < self->end; each++) {
        if (each->phase == CK_TO_WRITE) {
            ck_list_add(&list, caskit__key_update_write(each));
        }
    }
    /* One silent server must not take the time that a batch needs to write to the others. */
    bool leaves_time = list.first || (!self->has_begun && self->end - self->first > 1 &&
                                      caskit__members(call->client).count > 1);
    for (ck_key_update *each = self->first; each < self->end; each++) {
        if (each->phase == CK_TO_READ || (each->phase == CK_TO_WRITE && each->reads_back)) {
            ck_list_add(&list, caskit__item_request(&each->item));
        }
    }
    if (!list.first) {
        return false;
    }
    self->has_begun = true;
    ck_inquiry inquiry;
    bool inquires = asks_about_losses(self) &&
                    caskit__inquiry_join(&inquiry, call, self->batch->settings.probe, &list);
    uint64_t rounds_before = call->rounds;
    (leaves_time ? caskit__execute_leaving_time : caskit__execute_many)(call, list.first);
    for (ck_key_update *each = self->first; each < self->end; each++) {
        if (each->phase != CK_FINISHED) {
            caskit__key_update_take_replies(self->batch, each, leaves_time);
        }
    }
    if (inquires) {
        caskit__inquiry_end(&inquiry, call,
                            token_before_inquiry(self, call->rounds - rounds_before));
    }
    return true;
}

static ck_round_end run_round(void *context, bool after_back_off) {
    update_rounds *self = context;
    ck_update_batch *batch = self->batch;
    /* A cached value that leads to no write joins the first read of the others. */
    for (ck_key_update *each = self->first; each < self->end; each++) {
        if (after_back_off && each->phase != CK_FINISHED) {
            each->phase = CK_TO_READ;
        } else if (each->phase == CK_TO_DRAFT) {
            caskit__key_update_draft(batch, each);
        }
    }
    batch->any_lost = batch->any_broke = batch->any_finished = false;
    if (!exchange(self)) {
        return CK_ALL_DONE;
    }
    /* A batch that makes headway goes straight on, with the tokens of its read-back. */
    if (batch->any_finished) {
        return CK_NEXT_ROUND;
    }
    return batch->any_lost ? CK_LOST_RACE : batch->any_broke ? CK_CONNECTION_BROKE : CK_NEXT_ROUND;
}

static void run_rounds(ck_update_batch *batch, ck_key_update *updates, size_t count) {
    ck_call *call = batch->call;
    caskit_status status =
        caskit__retry(call, run_round,
                      &(update_rounds){.batch = batch, .first = updates, .end = updates + count});
    bool blamed = false;
    for (size_t i = 0; i < count && status != CASKIT_OK; i++) {
        if (updates[i].phase != CK_FINISHED) {
            if (!blamed) {
                caskit__blame_key(call->client, updates[i].item.key, &call->error);
            }
            blamed = true;
            caskit__key_update_fail(batch, &updates[i], status);
        }
    }
}

/* Runs up to CK_CHUNK_KEYS updates to their end, and releases them. */
static void run_batch(ck_update_batch *batch, ck_key_update *updates, size_t count) {
    ck_call *call = batch->call;
    caskit_status status = caskit__cache_of(call, &batch->cache);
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

static void write_for_group(ck_call *call, ck_group *group, size_t count) {
    (void)count;
    ck_update_batch batch = {.call = call, .group = group, .settings = *update_of(group->members)};
    for (ck_group_member *member = group->members; member; member = member->next) {
        batch.settings.repeatable &= update_of(member)->repeatable;
    }
    ck_key_update update = {.item.key = group->key};
    run_batch(&batch, &update, 1);
    caskit_status status = update.status;
    for (ck_group_member *member = group->members; member && status != CASKIT_OK;
         member = member->next) {
        /* One that changed nothing has no outcome to doubt, but its answer cannot be trusted. */
        bool untouched =
            status == CASKIT_OUTCOME_UNKNOWN && !member->wrote && member->status != status;
        member->status = untouched ? CASKIT_UNAVAILABLE : status;
        caskit__describe(member->error, member->status, "%s", batch.failure.message);
    }
}

caskit_status caskit__update(ck_call *call, const ck_key *key, const ck_update *update) {
    caskit_error error;
    ck_updater self = {.member.error = &error, .update = update};
    if (update->unshared) {
        write_for_group(call, &(ck_group){key, &self.member}, 1);
    } else {
        caskit__share_write(call, key, &self.member, write_for_group);
    }
    if (self.member.status != CASKIT_OK) {
        call->error = error;
    }
    return self.member.status;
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
    ck_updater self = {.member.error = &step_error, .update = update};
    ck_update_batch batch = {.call = call,
                             .group = &(ck_group){.members = &self.member},
                             .settings = *update,
                             .has_many = count > 1};
    for (size_t start = 0; start < count; start += CK_CHUNK_KEYS) {
        size_t size = CK_MIN(count - start, CK_CHUNK_KEYS);
        for (size_t i = 0; i < size; i++) {
            updates[i] = (ck_key_update){.item.key = &keys[start + i], .index = start + i};
        }
        if (start > 0) {
            caskit__call_renew(call);
        }
        run_batch(&batch, updates, size);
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
