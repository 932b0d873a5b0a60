/*
 * A claim is a lease that leaves a trace. A lock's value expires with its lease, but a claim stays
 * for as long as a mark would, so that the next claimant learns of it. Since that one is warned,
 * wall clocks may decide when a claim has lapsed.
 */
#include <caskit/once.h>

#include "once_record.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/envelope.h>
#include <caskit-private/losses.h>
#include <caskit-private/update.h>

#include <stdlib.h>
#include <string.h>

static const ck_kind once_kind = {.name = "once", .format = 1};

struct caskit_once {
    caskit_client *client;
    ck_key family;
    uint64_t keep_ms;
    uint64_t lease_ms;
};

/* One call's work on the keys of a chunk, which differ from each other. */
typedef struct once_job {
    const caskit_once *once;
    ck_step_fn step;
    uint64_t ticket;
    bool maybe_done;
    const caskit_bytes **sorted; /* All names of the chunk, with their repeats. */
    size_t count;
    ck_key *keys;
    caskit_status *statuses;
    caskit_once_answer *answers;
} once_job;

caskit_status caskit_once_open(caskit_once **once, caskit_client *client, const char *name,
                               const caskit_once_options *options, caskit_error *error) {
    CK_TRY(ck_check_given(once, "place for the handle", error));
    *once = NULL;
    caskit_once_options chosen;
    CK_TRY(caskit__struct_in(&chosen, sizeof chosen, options, error));
    caskit_once opened = {
        .client = client,
        .keep_ms = chosen.keep_ms ? chosen.keep_ms : CASKIT_ONCE_DEFAULT_KEEP_MS,
        .lease_ms = chosen.lease_ms ? chosen.lease_ms : CASKIT_ONCE_DEFAULT_LEASE_MS,
    };
    if (opened.keep_ms > CASKIT_ONCE_MAX_MS ||
        opened.lease_ms > CASKIT_ONCE_MAX_MS - opened.keep_ms) {
        return CK_INVALID(error, "the lease and the time to stay done are over 29 days together");
    }
    CK_TRY(caskit__key_family(&opened.family, client, &once_kind, caskit_str(name), error));
    *once = caskit__duplicate(&opened, sizeof opened);
    return *once ? CASKIT_OK : CK_NO_MEMORY(error);
}

void caskit_once_close(caskit_once *once) {
    free(once);
}

/* A missing value is a claim of nobody's. */
static caskit_status load(once_record *record, const ck_step *step, caskit_error *error) {
    *record = (once_record){0};
    if (step->current.exists && !caskit__once_decode(record, step->current.body)) {
        return CK_FAIL(error, CASKIT_CORRUPT_VALUE, "the stored claim is damaged");
    }
    return CASKIT_OK;
}

static uint32_t ttl_ms(const caskit_once *once, bool is_done) {
    return (uint32_t)(once->keep_ms + (is_done ? 0 : once->lease_ms) + CK_TTL_ROUNDING_MS);
}

static void save(const once_job *job, once_record record, ck_step *step) {
    caskit__once_encode(step->out, &record);
    caskit__step_write(step, 0);
    step->ttl_ms = ttl_ms(job->once, record.is_done);
}

static void save_claim(const once_job *job, bool is_inherited, ck_step *step) {
    int64_t until_ms = step->now_ms + (int64_t)job->once->lease_ms;
    save(job, (once_record){false, job->ticket, until_ms, is_inherited}, step);
}

static caskit_status claim_step(void *context, ck_step *step, caskit_error *error) {
    const once_job *job = context;
    once_record record;
    CK_TRY(load(&record, step, error));
    caskit_once_answer *answer = &job->answers[step->index];
    if (record.is_done) {
        *answer = CASKIT_ONCE_DONE;
    } else if (step->now_ms < record.until_ms || record.ticket == job->ticket) {
        *answer = CASKIT_ONCE_BUSY;
    } else {
        *answer = step->current.exists ? CASKIT_ONCE_MAYBE_DONE : CASKIT_ONCE_YOURS;
        save_claim(job, step->current.exists, step);
    }
    return CASKIT_OK;
}

static caskit_status done_step(void *context, ck_step *step, caskit_error *error) {
    once_record record;
    CK_TRY(load(&record, step, error));
    save(context, (once_record){.is_done = true}, step);
    return CASKIT_OK;
}

static caskit_status give_back_step(void *context, ck_step *step, caskit_error *error) {
    const once_job *job = context;
    once_record record;
    CK_TRY(load(&record, step, error));
    if (record.ticket == job->ticket && (record.is_inherited || job->maybe_done)) {
        save(job, (once_record){.is_inherited = true}, step);
    } else if (record.ticket == job->ticket) {
        step->action = CK_ERASE;
    }
    return CASKIT_OK;
}

static caskit_status renew_step(void *context, ck_step *step, caskit_error *error) {
    const once_job *job = context;
    once_record record;
    CK_TRY(load(&record, step, error));
    if (step->current.exists && record.ticket != job->ticket) {
        return CK_FAIL(error, CASKIT_STATE_LOST, "the claim is no longer yours");
    }
    save_claim(job, record.is_inherited || !step->current.exists, step);
    return CASKIT_OK;
}

static caskit_status is_done_step(void *context, ck_step *step, caskit_error *error) {
    const once_job *job = context;
    once_record record;
    CK_TRY(load(&record, step, error));
    job->answers[step->index] = record.is_done ? CASKIT_ONCE_DONE : CASKIT_ONCE_UNKNOWN;
    return CASKIT_OK;
}

static ck_loss_query query_for(const once_job *job, size_t server) {
    const caskit_once *once = job->once;
    ck_loss_query query = {.server = server,
                           .span_ms = CK_MAX(once->keep_ms, once->lease_ms),
                           .least_size = UINT64_MAX,
                           .longest_ttl_ms = ttl_ms(once, false)};
    for (const ck_key *key = job->keys; key < job->keys + job->count; key++) {
        query.least_size = CK_MIN(query.least_size, key->size + (uint64_t)LEAST_ONCE_SIZE);
        query.most_size = CK_MAX(query.most_size, key->size + (uint64_t)MOST_ONCE_SIZE);
    }
    return query;
}

/* A server that could not vouch a moment ago is not asked again, since that state can last. */
static bool may_vouch(ck_call *call, const ck_loss_query *query) {
    return caskit__intact_lately(call, query).for_ms >= query->span_ms;
}

/* Each key that was missing is yours beyond doubt only if its server has lost nothing. */
static void doubt_the_misses(ck_call *call, const once_job *job) {
    enum {
        UNASKED,
        VOUCHES,
        CANNOT
    } verdicts[CK_MAX_KNOWN_SERVERS] = {UNASKED};
    for (size_t i = 0; i < job->count; i++) {
        if (job->answers[i] != CASKIT_ONCE_YOURS) {
            continue;
        }
        size_t server = caskit__server_of(call->client, &job->keys[i]);
        if (verdicts[server] == UNASKED) {
            ck_loss_query query = query_for(job, server);
            bool vouches =
                may_vouch(call, &query) && caskit__intact(call, &query).for_ms >= query.span_ms;
            verdicts[server] = vouches ? VOUCHES : CANNOT;
        }
        job->answers[i] = verdicts[server] == VOUCHES ? CASKIT_ONCE_YOURS : CASKIT_ONCE_MAYBE_DONE;
    }
}

static caskit_status run_job(ck_call *call, once_job *job) {
    bool claims = job->step == claim_step;
    ck_update update = {.kind = &once_kind,
                        .step = job->step,
                        .context = job,
                        .repeatable = true,
                        .likely_missing = claims,
                        .is_last = job->step == done_step,
                        .max_writers = ONCE_WRITERS};
    ck_loss_probe probe = {0};
    caskit_status status;
    if (job->count > 1) {
        status = caskit__update_many(call, job->keys, job->count, &update, job->statuses);
    } else {
        probe.query = query_for(job, caskit__server_of(call->client, job->keys));
        update.probe = claims && may_vouch(call, &probe.query) ? &probe : NULL;
        status = job->statuses[0] = caskit__update(call, job->keys, &update);
    }
    for (size_t i = 0; i < job->count; i++) {
        job->answers[i] = job->statuses[i] == CASKIT_OK ? job->answers[i] : CASKIT_ONCE_UNKNOWN;
    }
    if (claims && !(probe.is_answered && probe.intact.for_ms >= probe.query.span_ms)) {
        doubt_the_misses(call, job);
    }
    return status;
}

/* Equal names come together, in the order in which they were given. */
static int compare_names(const void *a, const void *b) {
    const caskit_bytes *first = *(const caskit_bytes *const *)a;
    const caskit_bytes *second = *(const caskit_bytes *const *)b;
    if (first->size != second->size) {
        return first->size < second->size ? -1 : 1;
    }
    int order = first->size > 0 ? memcmp(first->data, second->data, first->size) : 0;
    return order != 0 ? order : (first > second) - (first < second);
}

static bool is_repeat(const once_job *job, size_t place) {
    return place > 0 && caskit__bytes_equal(*job->sorted[place], *job->sorted[place - 1]);
}

/* The names have been checked. `answers` may be NULL. */
static caskit_status run_chunk(ck_call *call, once_job job, const caskit_bytes *names, size_t count,
                               caskit_once_answer *answers) {
    for (size_t i = 0; i < count; i++) {
        job.sorted[i] = &names[i];
    }
    qsort(job.sorted, count, sizeof(caskit_bytes *), compare_names);
    for (size_t i = 0; i < count; i++) {
        if (!is_repeat(&job, i)) {
            job.answers[job.count] = CASKIT_ONCE_UNKNOWN;
            caskit__key_member(&job.keys[job.count++], &job.once->family, *job.sorted[i], "key",
                               NULL);
        }
    }
    caskit_status status = run_job(call, &job);
    for (size_t i = 0, different = 0; answers && i < count; i++) {
        different += !is_repeat(&job, i);
        caskit_once_answer answer = job.answers[different - 1];
        bool is_yours = answer == CASKIT_ONCE_YOURS || answer == CASKIT_ONCE_MAYBE_DONE;
        answers[job.sorted[i] - names] = is_yours && is_repeat(&job, i) ? CASKIT_ONCE_BUSY : answer;
    }
    return status;
}

static caskit_status run_many(once_job job, const caskit_bytes *names, size_t count,
                              caskit_once_answer *answers, caskit_error *error) {
    CK_TRY(ck_check_given(job.once, "handle", error));
    if (job.ticket == 0 && (job.step == renew_step || job.step == give_back_step)) {
        return CK_INVALID(error, "the ticket is not one that a claim gave");
    }
    if (!names && count > 0) {
        return CK_INVALID(error, "the keys are NULL");
    }
    for (size_t i = 0; i < count; i++) {
        CK_TRY(caskit__check_name(names[i], "key", error));
    }
    size_t room = CK_MAX(CK_MIN(count, CK_CHUNK_KEYS), 1);
    job.sorted = malloc(room * (sizeof(caskit_bytes *) + sizeof *job.statuses +
                                sizeof *job.answers + sizeof *job.keys));
    if (!job.sorted) {
        return CK_NO_MEMORY(error);
    }
    job.statuses = (caskit_status *)(job.sorted + room);
    job.answers = (caskit_once_answer *)(job.statuses + room);
    job.keys = (ck_key *)(job.answers + room);
    ck_call call;
    caskit_error first = {0};
    caskit__call_begin(&call, job.once->client);
    for (size_t start = 0; start < count; start += CK_CHUNK_KEYS) {
        caskit__call_renew(&call);
        caskit_status status =
            run_chunk(&call, job, names + start, CK_MIN(count - start, CK_CHUNK_KEYS),
                      answers ? answers + start : NULL);
        ck_keep_first(&first, status, call.error.message);
    }
    free(job.sorted);
    return caskit__call_end(&call, ck_pass_on(&first, &call.error), error);
}

caskit_status caskit_once_claim(caskit_once *once, caskit_bytes key, caskit_once_answer *answer,
                                uint64_t *ticket, caskit_error *error) {
    return caskit_once_claim_many(once, &key, 1, answer, ticket, error);
}

caskit_status caskit_once_claim_many(caskit_once *once, const caskit_bytes *keys, size_t count,
                                     caskit_once_answer *answers, uint64_t *ticket,
                                     caskit_error *error) {
    if (!answers && count > 0) {
        return CK_INVALID(error, "the place for the answers is NULL");
    }
    for (size_t i = 0; i < count; i++) {
        answers[i] = CASKIT_ONCE_UNKNOWN;
    }
    once_job job = {once, claim_step, .ticket = once ? caskit__random(once->client) : 0};
    if (ticket) {
        *ticket = job.ticket;
    }
    return run_many(job, keys, count, answers, error);
}

caskit_status caskit_once_done(caskit_once *once, caskit_bytes key, caskit_error *error) {
    return caskit_once_done_many(once, &key, 1, error);
}

caskit_status caskit_once_done_many(caskit_once *once, const caskit_bytes *keys, size_t count,
                                    caskit_error *error) {
    return run_many((once_job){.once = once, .step = done_step}, keys, count, NULL, error);
}

caskit_status caskit_once_give_back(caskit_once *once, caskit_bytes key, uint64_t ticket,
                                    uint32_t maybe_done, caskit_error *error) {
    return caskit_once_give_back_many(once, &key, 1, ticket, maybe_done, error);
}

caskit_status caskit_once_give_back_many(caskit_once *once, const caskit_bytes *keys, size_t count,
                                         uint64_t ticket, uint32_t maybe_done,
                                         caskit_error *error) {
    return run_many((once_job){once, give_back_step, ticket, .maybe_done = maybe_done}, keys, count,
                    NULL, error);
}

caskit_status caskit_once_renew(caskit_once *once, caskit_bytes key, uint64_t ticket,
                                caskit_error *error) {
    return caskit_once_renew_many(once, &key, 1, ticket, error);
}

caskit_status caskit_once_renew_many(caskit_once *once, const caskit_bytes *keys, size_t count,
                                     uint64_t ticket, caskit_error *error) {
    return run_many((once_job){once, renew_step, .ticket = ticket}, keys, count, NULL, error);
}

caskit_status caskit_once_is_done(caskit_once *once, caskit_bytes key, uint32_t *done,
                                  caskit_error *error) {
    CK_TRY(ck_check_given(done, "place for the answer", error));
    caskit_once_answer answer = CASKIT_ONCE_UNKNOWN;
    caskit_status status =
        run_many((once_job){.once = once, .step = is_done_step}, &key, 1, &answer, error);
    *done = answer == CASKIT_ONCE_DONE;
    return status;
}
