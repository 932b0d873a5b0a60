/* Adds that are summed in the process, and sent as one `incr` for each counter. */
#include "flush.h"
#include "statuses.h"

#include <caskit-private/clock.h>

#include <stdlib.h>

enum {
    /* An add that finds no room gives up after so many flushes that could not send everything. */
    MAX_PARTIAL_FLUSHES = 3,
    /* After a flush that read its counters and met no failure, others go without for this long. */
    TRUST_US = 1000000,
};

/* The wall clock is the cheap one to read. If it is set back, the buffer counts as old too. */
static bool is_old(const caskit_shardcounter *counters, const add_buffer *buffer, int64_t now_us) {
    return llabs(now_us - buffer->since_us) >= (int64_t)counters->options.buffer_ms * 1000;
}

static void flush(flush_run *run, add_buffer *buffer) {
    caskit_shardcounter *counters = run->counters;
    int64_t began_us = caskit__monotonic_us(counters->client);
    pthread_mutex_lock(&buffer->sums.local.mutex);
    bool trusts = began_us < buffer->trusted_until_us && counters->options.lifetime_ms == 0;
    pthread_mutex_unlock(&buffer->sums.local.mutex);
    *run = (flush_run){.counters = counters,
                       .deadline_us = run->deadline_us,
                       .trusts = trusts,
                       .checked = &buffer->checked};
    if (!caskit__amounts_drain(&buffer->sums, counters->client, run->deadline_us,
                               caskit__flush_slice, run)) {
        caskit__describe(&run->failure, CASKIT_CONTENTION,
                         "timed out behind another thread's flush");
        run->flushed.kept = 1;
        return;
    }
    pthread_mutex_lock(&buffer->sums.local.mutex);
    buffer->flush_failure = run->flushed.sent == 0 && run->tried ? run->failure : (caskit_error){0};
    buffer->unknown += run->flushed.unknown;
    if (run->flushed.kept > 0 || run->flushed.unknown > 0) {
        buffer->trusted_until_us = 0;
    } else if (!trusts && run->flushed.sent > 0) {
        buffer->trusted_until_us = began_us + TRUST_US;
    }
    caskit__note_status(&buffer->doubt, run->doubt.status, run->doubt.message);
    /* The age starts again, or a server that takes long to fail would hold up every add. */
    buffer->since_us = caskit__coarse_wall_us(counters->client);
    pthread_mutex_unlock(&buffer->sums.local.mutex);
}

/* An add that starts a flush is still one call, with one deadline. */
static flush_run flush_within_deadline(caskit_shardcounter *counters) {
    return (flush_run){.counters = counters, .deadline_us = caskit__deadline_us(counters->client)};
}

/* With the mutex held. What a flush may give back must fit into one `incr` too. */
static bool take(add_buffer *buffer, caskit_bytes name, int64_t delta) {
    amount_entry *entry = caskit__amounts_entry(&buffer->sums, name);
    if (!entry || !delta_fits(entry->amount + delta) ||
        !delta_fits(entry->amount + entry->taken + delta)) {
        return false;
    }
    entry->amount += delta;
    entry->is_due = true;
    return true;
}

/* The caller holds the mutex, which this releases. A flush that is `due` is made even if the last
 * one failed. */
static caskit_status make_room_and_take(caskit_shardcounter *counters, add_buffer *buffer,
                                        caskit_bytes name, int64_t delta, bool due,
                                        caskit_error *error) {
    pthread_mutex_t *mutex = &buffer->sums.local.mutex;
    flush_run run = flush_within_deadline(counters);
    run.failure = due ? (caskit_error){0} : buffer->flush_failure;
    size_t partial_flushes = run.failure.status == CASKIT_OK ? 0 : MAX_PARTIAL_FLUSHES;
    bool taken = false;
    while (!taken && partial_flushes < MAX_PARTIAL_FLUSHES) {
        pthread_mutex_unlock(mutex);
        flush(&run, buffer);
        if (run.flushed.kept > 0) {
            partial_flushes += run.flushed.sent > 0 ? 1 : MAX_PARTIAL_FLUSHES;
        }
        pthread_mutex_lock(mutex);
        taken = take(buffer, name, delta);
    }
    pthread_mutex_unlock(mutex);
    return taken ? CASKIT_OK
                 : CK_FAIL(error, run.failure.status,
                           "the buffer is full and cannot be flushed: %s", run.failure.message);
}

caskit_status caskit_shardcounter_add_buffered(caskit_shardcounter *counters, caskit_bytes name,
                                               int64_t delta, caskit_error *error) {
    CK_TRY(check_add(counters, name, delta, error));
    int64_t now_us = caskit__coarse_wall_us(counters->client);
    add_buffer *buffer = caskit__amounts_lock(&counters->buffer);
    if (!buffer) {
        return CK_NO_MEMORY(error);
    }
    bool due = buffer->sums.count > 0 && is_old(counters, buffer, now_us);
    /* The first add starts the buffer's age, and only one thread finds it old. */
    if (due || buffer->sums.count == 0) {
        buffer->since_us = now_us;
    }
    if (!take(buffer, name, delta)) {
        return make_room_and_take(counters, buffer, name, delta, due, error);
    }
    pthread_mutex_unlock(&buffer->sums.local.mutex);
    if (due) {
        flush_run run = flush_within_deadline(counters);
        flush(&run, buffer);
    }
    return CASKIT_OK;
}

caskit_status caskit_shardcounter_flush(caskit_shardcounter *counters,
                                        caskit_shardcounter_flushed *flushed, caskit_error *error) {
    CK_TRY(check_handle(counters, error));
    CK_TRY(caskit__struct_check(flushed, error));
    flush_run run = {.counters = counters, .deadline_us = NO_DEADLINE};
    add_buffer *buffer = caskit__process_local_find(&counters->buffer.local, counters->client);
    if (buffer) {
        flush(&run, buffer);
        pthread_mutex_lock(&buffer->sums.local.mutex);
        run.flushed.unknown = buffer->unknown;
        caskit__note_status(&run.failure, buffer->doubt.status, buffer->doubt.message);
        buffer->unknown = 0;
        buffer->doubt.status = CASKIT_OK;
        pthread_mutex_unlock(&buffer->sums.local.mutex);
    }
    /* Also after a failure, since this may be the last flush of a handle that is being closed. */
    caskit_error untold = {0};
    (void)caskit__announce_backlog(&counters->feed, counters->client, &untold);
    caskit__note_status(&run.failure, untold.status, untold.message);
    caskit__struct_out(flushed, &run.flushed, sizeof run.flushed);
    return ck_pass_on(&run.failure, error);
}
