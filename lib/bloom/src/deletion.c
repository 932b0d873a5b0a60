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
    ck_request_list again = {0};
    for (ck_request *each = batch, *next; each; each = next) {
        next = each->next;
        if ((each->reply == CK_LOST && repeats_lost) ||
            (each->reply == CK_POSTPONED && (any_answered || repeats_lost))) {
            ck_list_add(&again, each);
        } else if (caskit__request_status(self->call, each, &self->failure) != CASKIT_OK) {
            self->failed[each->server] = true;
        }
    }
    return again.first;
}

static void delete_batch(deletion *self, const ck_key *keys, size_t count) {
    ck_request requests[BATCH_SIZE];
    ck_request_list list = {0};
    for (size_t i = 0; i < count; i++) {
        if (!self->failed[caskit__server_of(self->call->client, &keys[i])]) {
            requests[i] = (ck_request){.command = {.verb = CK_DELETE, .key = &keys[i]}};
            ck_list_add(&list, &requests[i]);
        }
    }
    ck_request *batch = list.first;
    for (bool first = true; batch; first = false) {
        caskit__execute_many(self->call, batch);
        batch = take_replies(self, batch, first);
        if (batch && batch->reply == CK_POSTPONED) {
            caskit__call_renew(self->call);
        }
    }
}

void caskit__bloom_delete(ck_call *call, const ck_key *keys, size_t count) {
    deletion self = {.call = call};
    for (size_t done = 0; done < count; done += BATCH_SIZE) {
        delete_batch(&self, keys + done, CK_MIN(count - done, BATCH_SIZE));
    }
}

caskit_status caskit__pages_delete(ck_call *call, const caskit_bloom *filter,
                                   bloom_remains remains) {
    ck_key keys[BATCH_SIZE];
    deletion self = {.call = call};
    for (uint32_t done = 0; done < remains.pages;) {
        uint32_t count = CK_MIN(remains.pages - done, BATCH_SIZE);
        for (uint32_t i = 0; i < count; i++) {
            caskit__page_key(&keys[i], filter, remains.incarnation, done + i);
        }
        caskit__pages_progress(filter, done, remains.pages);
        caskit__call_renew(call);
        delete_batch(&self, keys, count);
        done += count;
    }
    caskit__pages_progress(filter, remains.pages, remains.pages);
    self.failure.status = ck_without_doubt(self.failure.status);
    return ck_pass_on(&self.failure, &call->error);
}

void caskit__pages_abandon(ck_call *call, const caskit_bloom *filter) {
    caskit_error cause = call->error;
    caskit__pages_delete(call, filter, (bloom_remains){filter->incarnation, filter->layout.pages});
    call->error = cause;
}
