/* The rounds of an update: read, draft and write for all keys at once, and back off. */
#include "client/dispatch.h"
#include "update/key_update.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <stdlib.h>

/* A reply gets half of the time that is left, so that its loss can still be settled. */
static int64_t halfway_us(const ck_call *call) {
    return call->deadline_us - caskit__call_left_us(call) / 2;
}

static void read_jobs(ck_update_batch *run, ck_key_update *jobs, size_t count, bool first) {
    ck_item *items[CK_CHUNK_KEYS];
    size_t wanted = 0;
    bool reads_back = false;
    for (size_t i = 0; i < count; i++) {
        if (jobs[i].phase == CK_TO_READ) {
            items[wanted++] = &jobs[i].item;
            reads_back |= jobs[i].blind_link_id != 0;
        }
    }
    if (wanted == 0) {
        return;
    }
    ck_call *call = run->call;
    /* Nor may one silent server take the time that a batch needs to write to the others. */
    bool leaves_time = reads_back || (first && count > 1 && call->client->servers.count > 1);
    caskit__read_until(call, items, wanted, leaves_time ? halfway_us(call) : call->deadline_us);
    for (size_t i = 0; i < count; i++) {
        ck_key_update *job = &jobs[i];
        if (job->phase != CK_TO_READ) {
            continue;
        }
        if (leaves_time && job->item.status == CASKIT_UNAVAILABLE) {
            /* The next round reads again, with all of the time that is left. */
            job->in_doubt |= job->blind_link_id != 0;
            job->blind_link_id = 0;
        } else {
            caskit__key_update_take_read(run, job);
        }
    }
}

/* Blind writes go last: an error line for one could be taken for the reply to a later write. */
static void write_jobs(ck_update_batch *run, ck_key_update *jobs, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (jobs[i].phase == CK_TO_DRAFT) {
            caskit__key_update_draft(run, &jobs[i]);
        }
        if (jobs[i].phase == CK_TO_WRITE && !jobs[i].blind) {
            caskit__key_update_write(run, &jobs[i], halfway_us(run->call));
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (jobs[i].phase == CK_TO_WRITE) {
            caskit__key_update_write(run, &jobs[i], halfway_us(run->call));
        }
    }
}

typedef struct census {
    size_t unfinished;
    size_t awaiting_read_back;
    size_t in_doubt;
} census;

static census count_jobs(const ck_key_update *jobs, size_t count) {
    census tally = {0};
    for (size_t i = 0; i < count; i++) {
        if (jobs[i].phase != CK_FINISHED) {
            tally.unfinished++;
            tally.awaiting_read_back += jobs[i].blind_link_id != 0;
            tally.in_doubt += jobs[i].in_doubt;
        }
    }
    return tally;
}

/* After a pause, what was read before it is too old to be worth a write. */
static void back_off(ck_update_batch *run, ck_key_update *jobs, size_t count, uint64_t attempt) {
    caskit_status status = caskit__call_back_off(run->call, attempt);
    bool blamed = false;
    for (size_t i = 0; i < count; i++) {
        ck_key_update *job = &jobs[i];
        if (job->phase == CK_FINISHED) {
            continue;
        }
        job->phase = CK_TO_READ;
        if (status != CASKIT_OK) {
            if (!blamed) {
                caskit__blame_key(run->call->client, job->item.key, &run->call->error);
            }
            blamed = true;
            caskit__key_update_fail(run, job, status);
        }
    }
    if (status == CASKIT_OK) {
        CK_TALLY(run->call->client, retries);
    }
}

static void run_rounds(ck_update_batch *run, ck_key_update *jobs, size_t count) {
    uint64_t attempts = 0;
    for (bool first = true;; first = false) {
        run->any_lost = run->any_finished = false;
        read_jobs(run, jobs, count, first);
        /* A batch that makes headway goes straight on, with the tokens of its read-back. */
        if (!run->any_lost || run->any_finished) {
            write_jobs(run, jobs, count);
        }
        census tally = count_jobs(jobs, count);
        if (tally.unfinished == 0) {
            return;
        }
        bool stuck = !run->any_finished && tally.awaiting_read_back == 0;
        if (stuck && run->any_lost) {
            back_off(run, jobs, count, ++attempts);
        } else if (stuck && tally.in_doubt > 0) {
            /* Pace a server that keeps breaking; the deadline ends this. */
            int64_t pause_us = caskit__backoff_us(run->call->client, attempts++, 100, 10000);
            int64_t spare_us = caskit__call_left_us(run->call) / 2;
            caskit__sleep_us(run->call->client, CK_MIN(pause_us, spare_us));
            CK_TALLY(run->call->client, retries);
        }
    }
}

void caskit__update_batch_run(ck_update_batch *run, ck_key_update *jobs, size_t count) {
    ck_call *call = run->call;
    caskit_status status = caskit__session_take(call);
    for (size_t i = 0; i < count; i++) {
        if (status == CASKIT_OK) {
            caskit__key_update_start(run, &jobs[i]);
        } else {
            caskit__key_update_fail(run, &jobs[i], status);
        }
        /* A cached value that leads to no write then joins the first read of the others. */
        if (jobs[i].phase == CK_TO_DRAFT) {
            caskit__key_update_draft(run, &jobs[i]);
        }
    }
    run_rounds(run, jobs, count);
    bool unsettled = false;
    for (size_t i = 0; i < count; i++) {
        unsettled |= jobs[i].status == CASKIT_OUTCOME_UNKNOWN;
        caskit__key_update_release(run, &jobs[i]);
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
    ck_key_update *jobs = malloc(CK_MIN(count, CK_CHUNK_KEYS) * sizeof *jobs);
    if (!jobs) {
        for (size_t i = 0; i < count; i++) {
            statuses[i] = CASKIT_NO_MEMORY;
        }
        return CK_NO_MEMORY(&call->error);
    }
    caskit_error step_error;
    ck_member member = {.update = update, .error = &step_error};
    ck_update_batch run = {
        .call = call, .members = &member, .repeatable = update->repeatable, .batch = count > 1};
    for (size_t start = 0; start < count; start += CK_CHUNK_KEYS) {
        size_t size = CK_MIN(count - start, CK_CHUNK_KEYS);
        for (size_t i = 0; i < size; i++) {
            jobs[i] = (ck_key_update){.item.key = &keys[start + i], .index = start + i};
        }
        if (start > 0) {
            caskit__call_renew(call);
        }
        caskit__update_batch_run(&run, jobs, size);
        for (size_t i = 0; i < size; i++) {
            statuses[start + i] = jobs[i].status;
        }
    }
    free(jobs);
    if (run.failure.status != CASKIT_OK) {
        call->error = run.failure;
    }
    return run.failure.status;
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
