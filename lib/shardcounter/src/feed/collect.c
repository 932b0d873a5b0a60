#include "feed/collect.h"

#include "feed/witness.h"
#include "statuses.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

enum {
    /* Fewer bytes are not worth a write. */
    TRIM_SIZE = 4096
};

/* What is to be written to one key. */
typedef struct upkeep {
    ck_request write;
    ck_buffer value;
    uint64_t new_origin; /* 0 for a trim, on which nothing depends. */
} upkeep;

static bool plan_write(upkeep *plan, const ck_item *item, const feed_value *feed) {
    caskit__feed_encode(&plan->value, feed);
    plan->write.command = (ck_command){.verb = item->found ? CK_CAS : CK_ADD,
                                       .key = item->key,
                                       .value = caskit__buffer_bytes(&plan->value),
                                       .token = item->token};
    return !plan->value.failed;
}

/* Returns whether there is something to write. Every key must exist, since only a change of its
 * origin shows that notices have come and gone. */
static bool take_key(feed_harvest *harvest, size_t index, upkeep *plan, caskit_client *client) {
    const ck_item *item = &harvest->items[index];
    feed_position stored = harvest->ends[index];
    feed_value feed;
    if (!item->found || !caskit__feed_decode(&feed, caskit__buffer_bytes(&item->value)) ||
        !caskit__feed_read(&feed, stored, &harvest->news)) {
        plan->new_origin = caskit__random(client);
        return plan_write(plan, item,
                          &(feed_value){.origin = plan->new_origin, .notices = {"", 0}});
    }
    harvest->ends[index] = caskit__feed_end(&feed);
    return caskit__feed_trim(&feed, stored) >= TRIM_SIZE && plan_write(plan, item, &feed);
}

static void take_new_key(feed_harvest *harvest, size_t index, const upkeep *plan, ck_call *call,
                         caskit_error *worst) {
    caskit_status status = plan->value.failed
                               ? CK_NO_MEMORY(&call->error)
                               : caskit__request_status(call, &plan->write, &call->error);
    if (status != CASKIT_OK) {
        caskit__note_status(worst, status, call->error.message);
    } else if (plan->write.reply == CK_DONE) {
        harvest->ends[index] = (feed_position){plan->new_origin, 0};
        harvest->news.incomplete = true;
    } else {
        harvest->raced = true;
    }
}

static void leave_reply(void *context, const ck_request *request, caskit_status status) {
    (void)context;
    (void)request;
    (void)status;
}

static caskit_status take_witnesses(feed_harvest *harvest, witness_list *list, ck_call *call) {
    if (caskit__witnesses_are_outdated(list, call->client)) {
        harvest->raced = true;
        return CASKIT_OK;
    }
    CK_TRY(caskit__witnesses_take(list, call, &harvest->witnesses));
    harvest->has_witnesses = true;
    return CASKIT_OK;
}

caskit_status caskit__feed_collect(feed_harvest *harvest, caskit_client *client,
                                   const feed_keys *keys, const feed_position stored[FEED_KEYS],
                                   caskit_error *error) {
    for (size_t i = 0; i < FEED_KEYS; i++) {
        caskit__feed_key(&harvest->keys[i], keys, i);
        harvest->items[i].key = &harvest->keys[i];
        harvest->ends[i] = stored[i];
    }
    witness_list witnesses;
    if (!caskit__witnesses_choose(&witnesses, client, keys)) {
        return CK_NO_MEMORY(error);
    }
    ck_call call;
    caskit__call_begin(&call, client);
    caskit_error worst = {0};
    caskit_status status = caskit__write_and_read(&call, witnesses.reads, leave_reply, NULL,
                                                  harvest->items, FEED_KEYS);
    caskit__note_status(&worst, status, call.error.message);
    upkeep plans[FEED_KEYS] = {0};
    ck_request *writes = NULL;
    for (size_t i = 0; i < FEED_KEYS; i++) {
        if (harvest->items[i].status == CASKIT_OK && take_key(harvest, i, &plans[i], client)) {
            plans[i].write.next = writes;
            writes = &plans[i].write;
        }
    }
    if (writes) {
        caskit__call_renew(&call);
        caskit__execute_many(&call, writes);
    }
    for (size_t i = 0; i < FEED_KEYS; i++) {
        if (plans[i].new_origin != 0) {
            take_new_key(harvest, i, &plans[i], &call, &worst);
        }
        caskit__buffer_free(&plans[i].value);
    }
    status = take_witnesses(harvest, &witnesses, &call);
    caskit__note_status(&worst, status, call.error.message);
    caskit__witnesses_free(&witnesses);
    caskit__names_make_distinct(&harvest->news.names);
    call.error = worst;
    return caskit__call_end(&call, worst.status, error);
}

void caskit__harvest_free(feed_harvest *harvest) {
    caskit__names_free(&harvest->news.names);
    for (size_t i = 0; i < FEED_KEYS; i++) {
        caskit__buffer_free(&harvest->items[i].value);
    }
}
