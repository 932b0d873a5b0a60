#include "update/key_update.h"

#include "client/dispatch.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

/* A key that is lost after its read-back leaves a blind write in doubt, so keep that time short. */
enum {
    MAX_CACHE_AGE_US = 1000000
};

static const ck_kind *kind_of(const ck_update_batch *run) {
    return run->members->update->kind;
}

void caskit__blame_key(const caskit_client *client, const ck_key *key, caskit_error *error) {
    const char *server = caskit_client_server_name(client, caskit__server_of(client, key));
    caskit__describe(error, error->status, "%s: key %s: %s", server, key->text, error->message);
}

static void finish(ck_update_batch *run, ck_key_update *job, caskit_status status,
                   const caskit_error *cause) {
    job->phase = CK_FINISHED;
    job->status = status;
    run->any_finished = true;
    bool outranks = run->failure.status == CASKIT_OK ||
                    (status == CASKIT_OUTCOME_UNKNOWN && run->failure.status != status);
    if (status != CASKIT_OK && outranks) {
        caskit__describe(&run->failure, status, "%s", cause->message);
    }
}

void caskit__key_update_fail(ck_update_batch *run, ck_key_update *job, caskit_status status) {
    caskit_error *error = &run->call->error;
    job->holds = false;
    if (job->in_doubt || job->blind_link_id) {
        caskit_error doubt;
        status = CK_FAIL(&doubt, CASKIT_OUTCOME_UNKNOWN,
                         "%s; the change may or may not have been applied", error->message);
        finish(run, job, status, &doubt);
    } else {
        finish(run, job, status, error);
    }
}

static void fail_at_key(ck_update_batch *run, ck_key_update *job, caskit_status status) {
    caskit__blame_key(run->call->client, job->item.key, &run->call->error);
    caskit__key_update_fail(run, job, status);
}

/* Zeroes `envelope` if nothing was found. A bad value ends the job. */
static bool open_item(ck_update_batch *run, ck_key_update *job, ck_envelope *envelope,
                      int64_t now_ms) {
    job->holds = false;
    if (!job->item.found) {
        *envelope = (ck_envelope){0};
        return true;
    }
    caskit_status status = caskit__envelope_decode(envelope, caskit__buffer_bytes(&job->item.value),
                                                   kind_of(run), &run->call->error);
    if (status != CASKIT_OK) {
        fail_at_key(run, job, status);
        return false;
    }
    job->holds = run->call->client->options.cache_bytes != CASKIT_NO_CACHE &&
                 caskit__envelope_held_by(envelope, run->call->session->writer, now_ms);
    return true;
}

void caskit__key_update_start(ck_update_batch *run, ck_key_update *job) {
    ck_call *call = run->call;
    job->from_cache = caskit__cache_take(&call->session->cache, &job->item, &job->read_at_us) &&
                      (run->repeatable ||
                       caskit__monotonic_us(call->client) - job->read_at_us < MAX_CACHE_AGE_US);
    job->phase = job->from_cache ? CK_TO_DRAFT : CK_TO_READ;
}

static void lose_race(ck_update_batch *run, ck_key_update *job, ck_phase next) {
    job->phase = next;
    /* A stale cache is no sign of a rival who is still at work. */
    if (!job->from_cache) {
        CK_TALLY(run->call->client, conflicts);
        run->any_lost = run->call->contended = true;
    }
    job->from_cache = false;
}

/* A late `add` can land at any time, so one that is in doubt is never followed by another. */
static bool may_start_over(const ck_update_batch *run, const ck_key_update *job) {
    return run->repeatable && !(job->in_doubt && job->attempt.from_version == 0);
}

static void settle(ck_update_batch *run, ck_key_update *job, ck_verdict verdict) {
    if (verdict == CK_UNTRACEABLE || (verdict == CK_VANISHED && !may_start_over(run, job))) {
        job->in_doubt = true;
        run->call->contended |= verdict == CK_UNTRACEABLE;
        caskit__describe(&run->call->error, CASKIT_OUTCOME_UNKNOWN, "%s",
                         verdict == CK_VANISHED ? "the value shows no trace of a write in flight"
                                                : "too many others wrote after a write in flight");
        fail_at_key(run, job, CASKIT_OUTCOME_UNKNOWN);
    } else if (verdict == CK_LANDED) {
        finish(run, job, CASKIT_OK, NULL);
    } else if (verdict == CK_UNCHANGED) {
        /* The same bytes, since at most one copy can land; and with a reply, to learn why not. */
        job->phase = CK_TO_WRITE;
        job->blind = false;
    } else if (!job->item.found && job->attempt.from_version == 0) {
        /* Refused, or stored and lost. Others may have seen it, so its origin is not used again. */
        job->phase = CK_TO_DRAFT;
        job->needs_reply = true;
    } else {
        job->in_doubt = false;
        lose_race(run, job, CK_TO_DRAFT);
    }
}

void caskit__key_update_take_read(ck_update_batch *run, ck_key_update *job) {
    ck_call *call = run->call;
    if (job->blind_link_id) {
        /* Only a read on the same connection is sure to come after the write. */
        size_t server = caskit__server_of(call->client, job->item.key);
        job->in_doubt |= call->session->links[server].id != job->blind_link_id;
    }
    if (job->item.status != CASKIT_OK) {
        caskit__key_update_fail(run, job, job->item.status);
        return;
    }
    job->read_at_us = caskit__monotonic_us(call->client);
    if (!job->in_doubt && !job->blind_link_id) {
        job->phase = CK_TO_DRAFT;
        job->from_cache = false;
        return;
    }
    ck_envelope envelope;
    if (open_item(run, job, &envelope, caskit__wall_ms(call->client))) {
        job->blind_link_id = 0;
        settle(run, job, caskit__envelope_judge(job->item.found ? &envelope : NULL, &job->attempt));
    }
}

static void finish_unwritten(ck_update_batch *run, ck_key_update *job) {
    /* Members of a shared write keep their own statuses. */
    ck_member *member = run->members;
    finish(run, job, member->next ? CASKIT_OK : member->status, member->error);
}

static void encode(ck_update_batch *run, ck_key_update *job, ck_draft *draft,
                   uint64_t from_version) {
    ck_envelope *envelope = &draft->envelope;
    uint64_t writer = run->call->session->writer;
    size_t most = run->members->update->max_writers;
    caskit__envelope_sign(envelope, writer, most ? most : CK_MAX_WRITERS, draft->now_ms);
    caskit__buffer_clear(&job->encoded);
    caskit__envelope_encode(&job->encoded, envelope, kind_of(run));
    if (job->encoded.failed) {
        caskit__key_update_fail(run, job, CK_NO_MEMORY(&run->call->error));
        return;
    }
    job->attempt = (ck_attempt){writer, envelope->origin, from_version, envelope->version};
    job->ttl_s = draft->ttl_s;
    job->phase = CK_TO_WRITE;
}

static void blame_bad_bodies(const ck_update_batch *run, const ck_key_update *job) {
    for (ck_member *member = run->members; member; member = member->next) {
        if (member->status == CASKIT_CORRUPT_VALUE) {
            caskit__blame_key(run->call->client, job->item.key, member->error);
        }
    }
}

void caskit__key_update_draft(ck_update_batch *run, ck_key_update *job) {
    ck_call *call = run->call;
    ck_draft draft;
    draft.index = job->index;
    draft.now_ms = caskit__wall_ms(call->client);
    draft.bodies = call->session->bodies;
    if (!open_item(run, job, &draft.envelope, draft.now_ms)) {
        return;
    }
    if (!job->item.found) {
        draft.envelope.origin = caskit__random(call->client);
    }
    /* A dead value may be collected at any moment, which would leave a blind write in doubt. */
    bool traceable = run->repeatable || caskit__envelope_live(&draft.envelope, draft.now_ms);
    job->blind = traceable && !job->needs_reply && (job->holds || (run->batch && !job->from_cache));
    uint64_t from_version = draft.envelope.version;
    if ((job->blind || !job->from_cache) && caskit__draft_run(&draft, run->members)) {
        encode(run, job, &draft, from_version);
    } else if (job->from_cache) {
        job->phase = CK_TO_READ;
    } else {
        blame_bad_bodies(run, job);
        finish_unwritten(run, job);
    }
}

void caskit__key_update_write(ck_update_batch *run, ck_key_update *job, int64_t until_us) {
    ck_call *call = run->call;
    ck_command command = {
        .verb = job->attempt.from_version == 0 ? CK_ADD : CK_CAS,
        .key = job->item.key,
        .value = caskit__buffer_bytes(&job->encoded),
        .ttl_s = job->ttl_s,
        .token = job->item.token,
        .blind = job->blind,
    };
    ck_answer answer;
    caskit_status status = caskit__execute_until(call, &command, &answer, until_us);
    job->holds = false;
    if (status == CASKIT_OUTCOME_UNKNOWN) {
        job->in_doubt = true;
        job->phase = CK_TO_READ;
    } else if (status != CASKIT_OK) {
        /* What is too big for the server was too big the first time. */
        job->in_doubt &= status != CASKIT_OVER_LIMIT;
        caskit__key_update_fail(run, job, status);
    } else if (answer.reply != CK_DONE) {
        lose_race(run, job, CK_TO_READ);
    } else if (job->blind) {
        job->blind_link_id = call->session->links[caskit__server_of(call->client, command.key)].id;
        job->phase = CK_TO_READ;
    } else {
        finish(run, job, CASKIT_OK, NULL);
    }
}

void caskit__key_update_release(ck_update_batch *run, ck_key_update *job) {
    ck_call *call = run->call;
    if (job->holds) {
        caskit__cache_put(&call->session->cache, &job->item, job->read_at_us,
                          call->client->options.cache_bytes);
    }
    caskit__buffer_free(&job->item.value);
    caskit__buffer_free(&job->encoded);
}
