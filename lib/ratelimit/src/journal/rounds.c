/* The rounds of changes to journals: each is one wait for all subjects. */
#include "journal/change.h"

#include <caskit-private/checks.h>
#include <caskit-private/turns.h>

_Static_assert(CASKIT_RATELIMIT_MAX_PARTS <= CK_MAX_TURN_KEYS, "each part needs a turn");

static bool has_write(const journal_change *change) {
    return change->stage != FINISHED && change->stage != TO_READ;
}

static ck_request **enlist(ck_request **end, ck_request *request) {
    request->next = NULL;
    *end = request;
    return &request->next;
}

/* Returns false if all had finished. */
static bool run_round(ck_call *call, journal_change *const *changes, size_t count) {
    ck_request *batch = NULL;
    ck_request **end = &batch;
    for (size_t i = 0; i < count; i++) {
        end = has_write(changes[i]) ? enlist(end, &changes[i]->write) : end;
    }
    bool writes = batch != NULL;
    for (size_t i = 0; i < count; i++) {
        if (changes[i]->stage != FINISHED && changes[i]->stage != TO_CARRY) {
            end = enlist(end, caskit__item_request(&changes[i]->item));
        }
    }
    if (!batch) {
        return false;
    }
    /* One append needs no second round, so it may use all of the time. */
    bool leaves_time = writes && (count > 1 || changes[0]->stage != TO_APPEND);
    (leaves_time ? caskit__execute_leaving_time : caskit__execute_many)(call, batch);
    for (size_t i = 0; i < count; i++) {
        if (changes[i]->stage != FINISHED) {
            caskit__change_take_replies(call, changes[i], writes && caskit__call_has_time(call));
        }
    }
    return true;
}

/* After a pause, what was read before it is too old to be worth a write. */
static void back_off(ck_call *call, journal_change *const *changes, size_t count,
                     uint64_t *attempts) {
    bool any_lost = false;
    for (size_t i = 0; i < count; i++) {
        any_lost |= changes[i]->stage != FINISHED && changes[i]->lost_race;
    }
    caskit_status status = any_lost ? caskit__call_back_off(call, ++*attempts) : CASKIT_OK;
    for (size_t i = 0; i < count && any_lost; i++) {
        journal_change *change = changes[i];
        if (change->stage == FINISHED) {
            continue;
        }
        change->stage = TO_READ;
        /* This pause stands for the lost fold, so the next one goes out without another. */
        change->has_paused = true;
        if (status != CASKIT_OK) {
            call->contended = true;
            change->error = call->error;
            caskit__blame_key(call->client, change->key, &change->error);
            caskit__change_fail(call, change, status);
        }
    }
}

static void run_rounds(ck_call *call, journal_change *const *changes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        caskit__change_begin(call, changes[i]);
    }
    for (uint64_t attempts = 0; run_round(call, changes, count);) {
        back_off(call, changes, count, &attempts);
    }
    ck_request *folds = NULL;
    ck_request **end = &folds;
    for (size_t i = 0; i < count; i++) {
        end = changes[i]->folds_unawaited ? enlist(end, &changes[i]->write) : end;
    }
    if (folds) {
        caskit__send_unawaited(call, folds);
    }
    for (size_t i = 0; i < count; i++) {
        caskit__buffer_free(&changes[i]->item.value);
        caskit__buffer_free(&changes[i]->value);
    }
}

/* With more time it might have had its answer, so the callers ahead are to blame. */
static void blame_the_queue(ck_call *call, journal_change *change) {
    if (!call->queued || !call->timed_out || change->status == CASKIT_OK ||
        caskit__key_is_down(call->client, change->key)) {
        return;
    }
    call->contended = true;
    if (change->status == CASKIT_UNAVAILABLE) {
        change->status = CK_FAIL(&change->error, CASKIT_CONTENTION,
                                 "%s, after waiting behind other calls", change->error.message);
    }
}

void caskit__journal_run(ck_call *call, journal_change *const *changes, size_t count) {
    const ck_key *keys[CASKIT_RATELIMIT_MAX_PARTS] = {0};
    for (size_t i = 0; i < count; i++) {
        keys[i] = changes[i]->key;
    }
    ck_turns turns;
    caskit_status status = caskit__turns_take(call, &turns, keys, count);
    if (status == CASKIT_OK) {
        run_rounds(call, changes, count);
    }
    for (size_t i = 0; i < count; i++) {
        if (status != CASKIT_OK) {
            changes[i]->status = status;
            changes[i]->error = call->error;
            caskit__blame_key(call->client, keys[i], &changes[i]->error);
        }
        blame_the_queue(call, changes[i]);
    }
    caskit__turns_give_back(call, &turns);
}
