#include "header.h"

#include "header_change.h"
#include "header_recovery.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

enum {
    KEEP_ALIVE_US = 1000000,
    /* A silent server costs a whole time-out, which few calls should pay for a copy's sake. */
    COPIES_RETRY_US = 10000000,
    REFRESH_ATTEMPTS = 4,
};

/* Why the copies are refreshed. Only a call that begins a handle has the time to delete pages. */
typedef enum refresh_cause {
    ON_KEEP_ALIVE,
    ON_OPEN,
    ON_PUBLISH,
} refresh_cause;

/* A copy can name an earlier filter that still has pages, if a client that could not see the copy
 * has made this one beside it. The copy is the last trace of those pages, so they go first. */
static caskit_status refresh_copy(ck_call *call, const caskit_bloom *filter,
                                  const header_copy *copy, refresh_cause cause) {
    bloom_header own = header_of(filter);
    bool other_survives = false;
    if (copy->header.incarnation && copy->header.incarnation != own.incarnation) {
        CK_TRY(caskit__pages_survive(call, filter, &copy->header, NO_SERVER, &other_survives));
    }
    if (other_survives) {
        /* A header that has no page left may be a late write, and then it is the stale one. */
        bool own_survives;
        CK_TRY(caskit__pages_survive(call, filter, &own, NO_SERVER, &own_survives));
        if (!own_survives || cause == ON_KEEP_ALIVE) {
            return CASKIT_OK;
        }
        CK_TRY(caskit__pages_delete(call, filter, pages_of(&copy->header)));
    }
    return caskit__copies_replace(call, filter, copy, copy->home_layers ? own.incarnation : 0);
}

static caskit_status refresh_once(ck_call *call, caskit_bloom *filter, refresh_cause cause) {
    header_copies copies;
    caskit_status all_read = caskit__copies_read(
        call, filter, cause == ON_PUBLISH ? ALL_SLOTS : HOME_SLOTS, NO_SERVER, &copies);
    bool confirmed = false;
    for (size_t i = 0; i < copies.count; i++) {
        if (caskit__copy_is_current(filter, &copies.slots[i])) {
            continue;
        }
        /* After the read, so that whatever the copies name came before this incarnation. */
        if (!confirmed) {
            CK_TRY(caskit__header_confirm(call, filter));
            confirmed = true;
        }
        CK_TRY(refresh_copy(call, filter, &copies.slots[i], cause));
    }
    return all_read;
}

static caskit_status refresh_copies(ck_call *call, caskit_bloom *filter, refresh_cause cause) {
    caskit_status status = CASKIT_CONTENTION;
    for (int attempt = 0; attempt < REFRESH_ATTEMPTS && status == CASKIT_CONTENTION; attempt++) {
        status = refresh_once(call, filter, cause);
    }
    /* A filter that someone has dropped or replaced meanwhile needs no copies. */
    return atomic_load(&filter->ended) == CASKIT_OK ? status : CASKIT_OK;
}

static caskit_status no_such_filter(ck_call *call, const caskit_bloom *filter) {
    return CK_FAIL(&call->error, CASKIT_NOT_FOUND,
                   "the filter does not exist, or memcached has lost it (key %s)",
                   filter->key.text);
}

static caskit_status adopt(ck_call *call, caskit_bloom *filter, const bloom_header *header) {
    if (!header->incarnation) {
        return no_such_filter(call, filter);
    }
    filter->incarnation = header->incarnation;
    filter->layout = header->layout;
    /* Failure is ignored: the filter works without copies, and the handle tries again in use. */
    refresh_copies(call, filter, ON_OPEN);
    return CASKIT_OK;
}

caskit_status caskit__header_open(ck_call *call, caskit_bloom *filter) {
    bloom_header found;
    CK_TRY(caskit__header_find(call, filter, &found));
    return adopt(call, filter, &found);
}

static caskit_status unfinished(ck_call *call) {
    return CK_FAIL(&call->error, CASKIT_OUTCOME_UNKNOWN,
                   "%s; the next open, create, load or drop finishes the change",
                   call->error.message);
}

caskit_status caskit__header_publish(ck_call *call, caskit_bloom *filter, bool replaces) {
    name_survey survey;
    header_change change = {.aim = replaces ? AIM_REPLACE : AIM_FILL, .wanted = header_of(filter)};
    caskit_status status = caskit__header_prepare_change(call, filter, replaces, &survey);
    if (status == CASKIT_OK && survey.had_filter && !replaces) {
        change.stored = survey.header;
    } else if (status == CASKIT_OK) {
        status = caskit__header_change_and_sweep(call, filter, &change);
    }
    if (change.is_begun && status == CASKIT_OK) {
        caskit__call_renew(call);
        status = refresh_copies(call, filter, ON_PUBLISH);
    }
    if (change.is_begun) {
        return status == CASKIT_OK ? CASKIT_OK : unfinished(call);
    }
    /* A rival that has a source and the same settings also has the same pages. */
    if (status != CASKIT_OUTCOME_UNKNOWN && change.stored.incarnation != filter->incarnation) {
        caskit__pages_abandon(call, filter);
    }
    return status == CASKIT_OK ? adopt(call, filter, &change.stored) : status;
}

caskit_status caskit__header_drop(ck_call *call, caskit_bloom *filter) {
    name_survey survey;
    CK_TRY(caskit__header_prepare_change(call, filter, true, &survey));
    header_change change = {.aim = AIM_REPLACE};
    caskit_status status = caskit__header_change_and_sweep(call, filter, &change);
    if (status != CASKIT_OK) {
        return change.is_begun ? unfinished(call) : status;
    }
    /* The header may have been lost since the survey, and then nothing has deleted its pages. */
    if (survey.header.incarnation && survey.header.incarnation != change.swept) {
        CK_TRY(caskit__pages_delete(call, filter, pages_of(&survey.header)));
    }
    for (size_t i = 0; i < survey.copies.count; i++) {
        const header_copy *copy = &survey.copies.slots[i];
        status =
            copy->header.incarnation ? caskit__copies_replace(call, filter, copy, 0) : CASKIT_OK;
        /* Any other copy counts for nothing once its pages are gone. */
        if (status != CASKIT_OK && copy->header.layout.has_source) {
            return CK_FAIL(&call->error, CASKIT_OUTCOME_UNKNOWN, "%s; drop the filter again",
                           call->error.message);
        }
    }
    return change.is_begun || change.swept || survey.had_filter ? CASKIT_OK
                                                                : no_such_filter(call, filter);
}

caskit_status caskit__header_ended(const caskit_bloom *filter, caskit_error *error) {
    caskit_status status = atomic_load(&filter->ended);
    if (status == CASKIT_OK) {
        return status;
    }
    return CK_FAIL(error, status, "the filter %s (key %s)",
                   status == CASKIT_NOT_FOUND ? "was dropped, or memcached has lost it"
                                              : "was replaced; later calls use the new one",
                   filter->key.text);
}

static void postpone(const caskit_bloom *filter, _Atomic int64_t *due_us, int64_t delay_us) {
    atomic_store(due_us, caskit__monotonic_us(filter->client) + delay_us);
}

void caskit__header_postpone(caskit_bloom *filter) {
    postpone(filter, &filter->header_due_us, KEEP_ALIVE_US);
    postpone(filter, &filter->copies_due_us, KEEP_ALIVE_US);
}

/* Puts the handle's missing header back if a page is left, unless the copies have moved on to
 * another filter. `change->stored` then has what the name stands for. */
static caskit_status restore_own(ck_call *call, caskit_bloom *filter, header_change *change) {
    bool survives;
    CK_TRY(caskit__pages_survive(call, filter, &change->wanted, NO_SERVER, &survives));
    if (!survives) {
        return CASKIT_OK;
    }
    /* Failure is ignored: a filter whose copies are out of reach still has its page to go by. */
    header_copies copies;
    caskit__copies_read(call, filter, ALL_SLOTS, NO_SERVER, &copies);
    if (!caskit__copies_name(&copies, filter->incarnation)) {
        CK_TRY(caskit__header_find_survivor(call, filter, &copies, NO_SERVER, &change->stored));
    }
    if (change->stored.incarnation) {
        return CASKIT_OK;
    }
    change->aim = AIM_FILL;
    return ck_without_doubt(caskit__header_change(call, filter, change));
}

caskit_status caskit__header_confirm(ck_call *call, caskit_bloom *filter) {
    CK_TRY(caskit__header_ended(filter, &call->error));
    postpone(filter, &filter->header_due_us, KEEP_ALIVE_US);
    header_change change = {.aim = AIM_READ, .wanted = header_of(filter)};
    CK_TRY(caskit__header_change(call, filter, &change));
    /* A filter with a source always survives, but a drop must leave time to create another. */
    bool stays_dropped = change.was_dropped && filter->layout.has_source;
    if (!change.stored.incarnation && !change.stored.remains.incarnation && !stays_dropped) {
        CK_TRY(restore_own(call, filter, &change));
    }
    if (!change.applied) {
        atomic_store(&filter->ended,
                     change.stored.incarnation ? CASKIT_STATE_LOST : CASKIT_NOT_FOUND);
    }
    return caskit__header_ended(filter, &call->error);
}

caskit_status caskit__header_keep_alive(ck_call *call, caskit_bloom *filter) {
    int64_t now_us = caskit__monotonic_us(filter->client);
    if (now_us >= atomic_load(&filter->header_due_us)) {
        /* The pages are right without the header, so its server may be down. */
        caskit__header_confirm(call, filter);
    }
    if (now_us >= atomic_load(&filter->copies_due_us)) {
        postpone(filter, &filter->copies_due_us, KEEP_ALIVE_US);
        refresh_copies(call, filter, ON_KEEP_ALIVE);
        if (caskit__call_left_us(call) <= 0) {
            postpone(filter, &filter->copies_due_us, COPIES_RETRY_US);
        }
    }
    return caskit__header_ended(filter, &call->error);
}

caskit_status caskit__header_end_pass(ck_call *call, caskit_bloom *filter) {
    CK_TRY(caskit__header_confirm(call, filter));
    return caskit__header_keep_alive(call, filter);
}
