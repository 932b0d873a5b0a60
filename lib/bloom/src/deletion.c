/* Deleting pages, a batch at a time. */
#include "pages.h"

#include <caskit-private/checks.h>

enum {
    /* Enough to fill a pipeline, and few enough for the stack. */
    BATCH_SIZE = 128
};

typedef struct deletion {
    ck_call *call;
    bool failed[CK_MAX_KNOWN_SERVERS]; /* Its other keys are passed over, or each would wait. */
    caskit_error failure;
} deletion;

/* Returns the requests that are worth sending again. A delete is safe to repeat. */
static ck_request *take_replies(deletion *self, ck_request *batch, bool repeats_lost) {
    bool any_answered = false;
    for (const ck_request *each = batch; each; each = each->next) {
        any_answered |= each->reply == CK_DONE || each->reply == CK_MISSING;
    }
    ck_request *again = NULL;
    ck_request **end = &again;
    for (ck_request *each = batch; each; each = each->next) {
        if ((each->reply == CK_LOST && repeats_lost) ||
            (each->reply == CK_POSTPONED && (any_answered || repeats_lost))) {
            *end = each;
            end = &each->next;
        } else if (caskit__request_status(self->call, each, &self->failure) != CASKIT_OK) {
            self->failed[each->server] = true;
        }
    }
    *end = NULL;
    return again;
}

static void delete_batch(deletion *self, const ck_key *keys, size_t count) {
    ck_request requests[BATCH_SIZE];
    ck_request *batch = NULL;
    for (size_t i = count; i-- > 0;) {
        if (!self->failed[caskit__server_of(self->call->client, &keys[i])]) {
            requests[i] =
                (ck_request){.next = batch, .command = {.verb = CK_DELETE, .key = &keys[i]}};
            batch = &requests[i];
        }
    }
    for (bool first = true; batch; first = false) {
        caskit__execute_many(self->call, batch);
        batch = take_replies(self, batch, first);
        if (batch && batch->reply == CK_POSTPONED) {
            caskit__call_renew(self->call);
        }
    }
}

static caskit_status conclude(const deletion *self) {
    caskit_status status = self->failure.status;
    if (status == CASKIT_OK) {
        return status;
    }
    return CK_FAIL(&self->call->error,
                   status == CASKIT_OUTCOME_UNKNOWN ? CASKIT_UNAVAILABLE : status, "%s",
                   self->failure.message);
}

caskit_status caskit__bloom_delete(ck_call *call, const ck_key *keys, size_t count) {
    deletion self = {.call = call};
    for (size_t done = 0; done < count; done += BATCH_SIZE) {
        delete_batch(&self, keys + done, CK_MIN(count - done, BATCH_SIZE));
    }
    return conclude(&self);
}

caskit_status caskit__pages_delete(ck_call *call, const caskit_bloom *filter,
                                   bloom_remains remains) {
    ck_key prefix = caskit__pages_prefix(filter, remains.incarnation);
    ck_key keys[BATCH_SIZE];
    deletion self = {.call = call};
    for (uint32_t done = 0; done < remains.pages;) {
        uint32_t count = CK_MIN(remains.pages - done, BATCH_SIZE);
        for (uint32_t i = 0; i < count; i++) {
            caskit__page_key(&keys[i], &prefix, done + i);
        }
        caskit__pages_progress(filter, done, remains.pages);
        caskit__call_renew(call);
        delete_batch(&self, keys, count);
        done += count;
    }
    caskit__pages_progress(filter, remains.pages, remains.pages);
    return conclude(&self);
}

void caskit__pages_abandon(ck_call *call, const caskit_bloom *filter) {
    caskit_error cause = call->error;
    caskit__pages_delete(call, filter, (bloom_remains){filter->incarnation, filter->layout.pages});
    call->error = cause;
}
