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
typedef struct key_write {
    ck_request write;
    ck_buffer value;
    uint64_t new_origin; /* 0 for a trim, on which nothing depends. */
} key_write;

static bool plan_write(key_write *plan, const ck_item *item, const feed_value *feed) {
    caskit__feed_encode(&plan->value, feed);
    plan->write.command = (ck_command){.verb = item->found ? CK_CAS : CK_ADD,
                                       .key = item->key,
                                       .value = caskit__buffer_bytes(&plan->value),
                                       .token = item->token};
    return !plan->value.failed;
}

/* Returns whether there is something to write. Every key must exist, since only a change of its
 * origin shows that notices have come and gone. */
static bool take_key(feed_poll *polled, size_t index, key_write *plan, caskit_client *client) {
    const ck_item *item = &polled->items[index];
    feed_position stored = polled->ends[index];
    feed_value feed;
    if (!item->found || !caskit__feed_decode(&feed, caskit__buffer_bytes(&item->value)) ||
        !caskit__feed_read(&feed, stored, &polled->news)) {
        plan->new_origin = caskit__random(client);
        return plan_write(plan, item,
                          &(feed_value){.origin = plan->new_origin, .notices = {"", 0}});
    }
    polled->ends[index] = caskit__feed_end(&feed);
    return caskit__feed_trim(&feed, stored) >= TRIM_SIZE && plan_write(plan, item, &feed);
}

static void take_new_key(feed_poll *polled, size_t index, const key_write *plan, ck_call *call,
                         caskit_error *worst) {
    caskit_status status = plan->value.failed
                               ? CK_NO_MEMORY(&call->error)
                               : caskit__request_status(call, &plan->write, &call->error);
    if (status != CASKIT_OK) {
        caskit__note_status(worst, status, call->error.message);
    } else if (plan->write.reply == CK_DONE) {
        polled->ends[index] = (feed_position){plan->new_origin, 0};
        polled->news.incomplete = true;
    } else {
        polled->raced = true;
    }
}

static caskit_status take_witnesses(feed_poll *polled, witness_list *list, ck_call *call) {
    if (caskit__witnesses_are_outdated(list, call->client)) {
        polled->raced = true;
        return CASKIT_OK;
    }
    CK_TRY(caskit__witnesses_take(list, call, &polled->witnesses));
    polled->has_witnesses = true;
    return CASKIT_OK;
}

caskit_status caskit__feed_collect(feed_poll *polled, caskit_client *client, const feed_keys *keys,
                                   const feed_position stored[FEED_KEYS], caskit_error *error) {
    for (size_t i = 0; i < FEED_KEYS; i++) {
        caskit__feed_key(&polled->keys[i], keys, i);
        polled->items[i].key = &polled->keys[i];
        polled->ends[i] = stored[i];
    }
    witness_list witnesses;
    if (!caskit__witnesses_choose(&witnesses, client, keys)) {
        return CK_NO_MEMORY(error);
    }
    ck_call call;
    caskit__call_begin(&call, client);
    caskit_error worst = {0};
    caskit_status status =
        caskit__write_and_read(&call, witnesses.reads.first, NULL, NULL, polled->items, FEED_KEYS);
    caskit__note_status(&worst, status, call.error.message);
    key_write plans[FEED_KEYS] = {0};
    ck_request_list writes = {0};
    for (size_t i = 0; i < FEED_KEYS; i++) {
        if (polled->items[i].status == CASKIT_OK && take_key(polled, i, &plans[i], client)) {
            ck_list_add(&writes, &plans[i].write);
        }
    }
    if (writes.first) {
        caskit__call_renew(&call);
        caskit__execute_many(&call, writes.first);
    }
    for (size_t i = 0; i < FEED_KEYS; i++) {
        if (plans[i].new_origin != 0) {
            take_new_key(polled, i, &plans[i], &call, &worst);
        }
        caskit__buffer_free(&plans[i].value);
    }
    status = take_witnesses(polled, &witnesses, &call);
    caskit__note_status(&worst, status, call.error.message);
    caskit__witnesses_free(&witnesses);
    caskit__names_make_distinct(&polled->news.names);
    call.error = worst;
    return caskit__call_end(&call, worst.status, error);
}

void caskit__feed_poll_free(feed_poll *polled) {
    caskit__names_free(&polled->news.names);
    caskit__items_free(polled->items, FEED_KEYS);
}
