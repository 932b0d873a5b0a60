#include "update/key_update.h"

#include "servers/server_health.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

/* If a write's reply is lost and its key has vanished since it was read, its outcome is unknown.
 * So a value is not written from the cache for long. */
enum {
    MAX_CACHE_AGE_US = 1000000
};

static void finish(ck_update_batch *batch, ck_key_update *self, caskit_status status,
                   const caskit_error *cause) {
    self->phase = CK_FINISHED;
    self->status = status;
    batch->any_finished = true;
    bool outranks = batch->failure.status == CASKIT_OK ||
                    (status == CASKIT_OUTCOME_UNKNOWN && batch->failure.status != status);
    if (status != CASKIT_OK && outranks) {
        caskit__describe(&batch->failure, status, "%s", cause->message);
    }
}

void caskit__key_update_fail(ck_update_batch *batch, ck_key_update *self, caskit_status status) {
    caskit_error *error = &batch->call->error;
    self->holds = false;
    if (self->in_doubt) {
        caskit_error doubt;
        status = CK_FAIL(&doubt, CASKIT_OUTCOME_UNKNOWN,
                         "%s; the change may or may not have been applied", error->message);
        finish(batch, self, status, &doubt);
    } else {
        finish(batch, self, status, error);
    }
}

static void fail_at_key(ck_update_batch *batch, ck_key_update *self, caskit_status status,
                        const char *cause) {
    caskit__key_update_fail(batch, self,
                            caskit__key_fault(batch->call, self->item.key, status, cause));
}

static bool is_held(const ck_update_batch *batch, const ck_envelope *envelope, int64_t now_ms) {
    return batch->cache->budget > 0 &&
           caskit__envelope_held_by(envelope, batch->call->session->writer, now_ms);
}

/* Zeroes `envelope` if nothing was found. A bad value ends the update. */
static bool open_item(ck_update_batch *batch, ck_key_update *self, ck_envelope *envelope,
                      int64_t now_ms) {
    self->holds = false;
    if (!self->item.found) {
        *envelope = (ck_envelope){0};
        return true;
    }
    caskit_status status =
        caskit__envelope_decode(envelope, caskit__buffer_bytes(&self->item.value),
                                batch->settings.kind, &batch->call->error);
    if (status != CASKIT_OK) {
        fail_at_key(batch, self, status, batch->call->error.message);
        return false;
    }
    self->holds = is_held(batch, envelope, now_ms);
    return true;
}

static bool is_likely_missing(const ck_update_batch *batch) {
    return batch->settings.likely_missing && batch->settings.repeatable;
}

/* A read-back that the cache cannot keep only moves the value once more. */
static bool outgrows_cache(const ck_update_batch *batch) {
    return batch->has_many && batch->settings.working_bytes > batch->cache->budget;
}

void caskit__key_update_start(ck_update_batch *batch, ck_key_update *self) {
    ck_call *call = batch->call;
    self->from_cache = caskit__cache_take(batch->cache, &self->item, &self->read_at_us) &&
                       (batch->settings.repeatable ||
                        caskit__monotonic_us(call->client) - self->read_at_us < MAX_CACHE_AGE_US);
    /* A guess that the key is missing is handled like a cached value: both may be wrong. */
    self->from_cache |=
        is_likely_missing(batch) && caskit__key_is_answering(call->client, self->item.key);
    self->phase = self->from_cache ? CK_TO_DRAFT : CK_TO_READ;
}

static void lose_race(ck_update_batch *batch, ck_key_update *self, ck_phase next) {
    self->phase = next;
    /* A stale cache is no sign of a rival who is still at work. */
    if (!self->from_cache) {
        caskit__call_note_conflict(batch->call);
        batch->any_lost = true;
    }
    self->from_cache = false;
}

/* A late `add` can land at any time, so one that is in doubt is never followed by another. */
static bool may_start_over(const ck_update_batch *batch, const ck_key_update *self) {
    return batch->settings.repeatable && !(self->in_doubt && self->attempt.from_version == 0);
}

static void settle(ck_update_batch *batch, ck_key_update *self, ck_verdict verdict) {
    /* An `append` leaves the version, but spends the token. The same bytes would erase it. */
    if (verdict == CK_UNCHANGED && self->item.value.size != self->drafted_from_size) {
        verdict = CK_OVERTAKEN;
    }
    if (verdict == CK_UNTRACEABLE || (verdict == CK_VANISHED && !may_start_over(batch, self))) {
        self->in_doubt = true;
        fail_at_key(batch, self, CASKIT_OUTCOME_UNKNOWN,
                    verdict == CK_VANISHED ? CK_CAUSE_NO_TRACE : CK_CAUSE_UNTRACEABLE);
    } else if (verdict == CK_LANDED) {
        finish(batch, self, CASKIT_OK, NULL);
    } else if (verdict == CK_UNCHANGED) {
        /* The same bytes with the same token, so that at most one copy can land. */
        self->phase = CK_TO_WRITE;
        self->reads_back = false;
    } else {
        self->in_doubt = false;
        lose_race(batch, self, CK_TO_DRAFT);
    }
}

static void take_read(ck_update_batch *batch, ck_key_update *self) {
    ck_call *call = batch->call;
    self->read_at_us = caskit__monotonic_us(call->client);
    if (!self->in_doubt) {
        self->phase = CK_TO_DRAFT;
        self->from_cache = false;
        return;
    }
    ck_envelope envelope;
    if (open_item(batch, self, &envelope, caskit__wall_ms(call->client))) {
        settle(batch, self,
               caskit__envelope_judge(self->item.found ? &envelope : NULL, &self->attempt));
    }
}

/* The read-back of a write that has landed serves only the cache. A proxy may have let it overtake
 * the write, and a next write from that older value would repeat this one's version. */
static void take_success(ck_update_batch *batch, ck_key_update *self) {
    ck_call *call = batch->call;
    ck_envelope envelope;
    finish(batch, self, CASKIT_OK, NULL);
    if (self->reads_back && self->item.request.reply == CK_DONE) {
        caskit__item_take(call, &self->item);
        self->read_at_us = caskit__monotonic_us(call->client);
        self->is_confirmed =
            caskit__envelope_decode(&envelope, caskit__buffer_bytes(&self->item.value),
                                    batch->settings.kind, NULL) == CASKIT_OK &&
            envelope.origin == self->attempt.origin && envelope.version == self->attempt.to_version;
        self->holds =
            self->is_confirmed && is_held(batch, &envelope, caskit__wall_ms(call->client));
    }
}

/* Leaves CK_TO_READ if a read is what comes next. */
static void take_write(ck_update_batch *batch, ck_key_update *self) {
    ck_call *call = batch->call;
    self->holds = false;
    self->phase = CK_TO_READ;
    switch (self->write.reply) {
    case CK_DONE:
        take_success(batch, self);
        return;
    case CK_LOST:
        self->in_doubt = batch->any_broke = true;
        return;
    case CK_EXISTS:
    case CK_MISSING:
        lose_race(batch, self, CK_TO_READ);
        return;
    case CK_STALE_TOKEN:
        batch->any_broke = true;
        return;
    default:
        break;
    }
    if (self->write.reply == CK_FULL && self->from_cache && !self->item.found) {
        /* A full server refuses an `add` before it looks for the key, which may well exist. */
        return;
    }
    if (self->write.reply == CK_POSTPONED && caskit__call_has_time(call)) {
        self->phase = CK_TO_WRITE;
        batch->any_broke = true;
        return;
    }
    caskit_status status = caskit__request_status(call, &self->write, &call->error);
    /* What is too big for the server was too big the first time. */
    self->in_doubt &= status != CASKIT_OVER_LIMIT;
    caskit__key_update_fail(batch, self, status);
}

void caskit__key_update_take_replies(ck_update_batch *batch, ck_key_update *self,
                                     bool reads_again) {
    bool has_read = self->phase == CK_TO_READ || self->reads_back;
    if (self->phase == CK_TO_WRITE) {
        take_write(batch, self);
    }
    if (self->phase != CK_TO_READ || !has_read) {
        return;
    }
    caskit__item_take(batch->call, &self->item);
    if (self->item.status == CASKIT_OK) {
        take_read(batch, self);
    } else if (reads_again && self->item.status == CASKIT_UNAVAILABLE) {
        batch->any_broke |= self->in_doubt;
    } else {
        caskit__key_update_fail(batch, self, self->item.status);
    }
}

static void finish_unwritten(ck_update_batch *batch, ck_key_update *self) {
    /* Members of a shared write keep their own statuses. */
    const ck_group_member *member = batch->group->members;
    bool is_alone = member && !member->next;
    finish(batch, self, is_alone ? member->status : CASKIT_OK, is_alone ? member->error : NULL);
}

static void encode(ck_update_batch *batch, ck_key_update *self, ck_draft *draft,
                   uint64_t from_version) {
    ck_envelope *envelope = &draft->envelope;
    uint64_t writer = batch->call->session->writer;
    size_t steady = batch->settings.kind->steady_writers;
    size_t most = steady ? steady : batch->settings.max_writers;
    caskit__envelope_sign(envelope, writer, most ? most : CK_MAX_WRITERS, draft->now_ms);
    caskit__buffer_clear(&self->encoded);
    caskit__envelope_encode(&self->encoded, envelope, batch->settings.kind);
    if (self->encoded.failed) {
        caskit__key_update_fail(batch, self, CK_NO_MEMORY(&batch->call->error));
        return;
    }
    self->attempt = (ck_attempt){writer, envelope->origin, from_version, envelope->version};
    self->drafted_from_size = self->item.value.size;
    self->ttl_ms = draft->ttl_ms;
    self->phase = CK_TO_WRITE;
}

static void blame_bad_bodies(const ck_update_batch *batch, const ck_key_update *self) {
    for (ck_group_member *member = batch->group->members; member; member = member->next) {
        if (member->status == CASKIT_CORRUPT_VALUE) {
            caskit__blame_key(batch->call->client, self->item.key, member->error);
        }
    }
}

void caskit__key_update_draft(ck_update_batch *batch, ck_key_update *self) {
    ck_call *call = batch->call;
    ck_draft draft;
    draft.index = self->index;
    draft.now_ms = caskit__wall_ms(call->client);
    draft.bodies = batch->cache->bodies;
    if (!open_item(batch, self, &draft.envelope, draft.now_ms)) {
        return;
    }
    if (!self->item.found) {
        draft.envelope.origin = caskit__random(call->client);
    }
    self->reads_back = self->holds || (batch->has_many && !self->from_cache) ||
                       (!self->item.found && is_likely_missing(batch));
    self->reads_back &= self->from_cache || !outgrows_cache(batch);
    uint64_t from_version = draft.envelope.version;
    if ((self->reads_back || !self->from_cache) &&
        caskit__draft_run(&draft, batch->group->members)) {
        self->reads_back &= !batch->settings.is_last;
        encode(batch, self, &draft, from_version);
    } else if (self->from_cache) {
        self->phase = CK_TO_READ;
    } else {
        blame_bad_bodies(batch, self);
        finish_unwritten(batch, self);
    }
}

ck_request *caskit__key_update_write(ck_key_update *self) {
    self->write = (ck_request){.command = {
                                   .verb = self->attempt.from_version == 0 ? CK_ADD : CK_CAS,
                                   .key = self->item.key,
                                   .value = caskit__buffer_bytes(&self->encoded),
                                   .ttl_ms = self->ttl_ms,
                                   .token = self->item.token,
                               }};
    return &self->write;
}

void caskit__key_update_release(ck_update_batch *batch, ck_key_update *self) {
    if (self->holds) {
        caskit__cache_put(batch->cache, &self->item, self->read_at_us);
    }
    caskit__buffer_free(&self->item.value);
    caskit__buffer_free(&self->encoded);
}
