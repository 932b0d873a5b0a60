#include "feed/collect.h"

#include "statuses.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/hash.h>

#include <stdlib.h>

enum {
    /* Fewer bytes are not worth a write. */
    TRIM_SIZE = 4096,
    /* Ends the search for witnesses even if some server owns no keys at all. */
    TRIES_PER_SERVER = 64,
};

/* A key of the feed or a witness, and what is to be written to it. */
typedef struct polled_key {
    ck_key key;
    ck_item item;
    ck_request write;
    ck_buffer value;
    uint64_t drawn; /* For a key that is made anew; 0 for a trim, on which nothing depends. */
} polled_key;

/* Witnesses are numbered on from the feed's keys, and each is the first to fall on its server. */
static void choose_keys(feed_poll *polled, const caskit_client *client, const feed_keys *keys,
                        size_t servers) {
    bool covered[CK_MAX_KNOWN_SERVERS] = {0};
    for (size_t number = 0, left = servers;
         number < FEED_KEYS || (left > 0 && number < TRIES_PER_SERVER * servers); number++) {
        polled_key *next = &polled->keys[polled->key_count];
        caskit__feed_key(&next->key, keys, number);
        next->item.key = &next->key;
        size_t server = caskit__server_of(client, &next->key);
        polled->key_count += number < FEED_KEYS || !covered[server];
        left -= left > 0 && !covered[server];
        covered[server] = true;
    }
}

/* Every key must exist, since only a change of its origin shows that notices have come and gone. */
static void take_key(feed_poll *polled, size_t index, caskit_client *client) {
    polled_key *each = &polled->keys[index];
    feed_position stored = polled->ends[index];
    feed_value feed;
    if (!each->item.found || !caskit__feed_decode(&feed, caskit__buffer_bytes(&each->item.value)) ||
        !caskit__feed_read(&feed, stored, &polled->news)) {
        each->drawn = caskit__random(client);
        caskit__feed_encode(&each->value, &(feed_value){.origin = each->drawn, .notices = {"", 0}});
        return;
    }
    polled->ends[index] = caskit__feed_end(&feed);
    if (caskit__feed_trim(&feed, stored) >= TRIM_SIZE) {
        caskit__feed_encode(&each->value, &feed);
    }
}

/* If a rival's `add` wins, the next digest differs from this one, which only costs a sweep. */
static void take_witness(feed_poll *polled, polled_key *each, caskit_client *client) {
    if (!each->item.found) {
        each->drawn = caskit__random(client);
        caskit__buffer_append(&each->value, &each->drawn, sizeof each->drawn);
    }
    polled->witnesses +=
        caskit__hash(caskit__buffer_bytes(each->drawn ? &each->value : &each->item.value)).low;
}

static void read_keys(feed_poll *polled, ck_call *call, caskit_error *worst) {
    ck_request_list reads = {0};
    for (size_t i = 0; i < polled->key_count; i++) {
        ck_list_add(&reads, caskit__item_request(&polled->keys[i].item));
    }
    ck_list_add(&reads, caskit__item_request(polled->also));
    caskit__execute_many(call, reads.first);
    caskit__item_take(call, polled->also);
    for (size_t i = 0; i < polled->key_count; i++) {
        polled_key *each = &polled->keys[i];
        caskit__item_take(call, &each->item);
        if (each->item.status != CASKIT_OK) {
            caskit__note_status(worst, each->item.status, call->error.message);
        } else if (i < FEED_KEYS) {
            take_key(polled, i, call->client);
        } else {
            take_witness(polled, each, call->client);
        }
    }
}

static void write_keys(feed_poll *polled, ck_call *call, caskit_error *worst) {
    ck_request_list writes = {0};
    for (polled_key *each = polled->keys; each < polled->keys + polled->key_count; each++) {
        if (each->value.size > 0 && !each->value.failed) {
            each->write.command = (ck_command){.verb = each->item.found ? CK_CAS : CK_ADD,
                                               .key = &each->key,
                                               .value = caskit__buffer_bytes(&each->value),
                                               .token = each->item.token};
            ck_list_add(&writes, &each->write);
        }
    }
    if (writes.first) {
        caskit__call_renew(call);
        caskit__execute_many(call, writes.first);
    }
    for (size_t i = 0; i < polled->key_count; i++) {
        const polled_key *each = &polled->keys[i];
        if (each->drawn == 0) {
            continue;
        }
        caskit_status status = each->value.failed
                                   ? CK_NO_MEMORY(&call->error)
                                   : caskit__request_status(call, &each->write, &call->error);
        if (status != CASKIT_OK) {
            caskit__note_status(worst, status, call->error.message);
        } else if (i < FEED_KEYS && each->write.reply == CK_DONE) {
            polled->ends[i] = (feed_position){each->drawn, 0};
            polled->news.incomplete = true;
        } else {
            polled->raced |= i < FEED_KEYS;
        }
    }
}

caskit_status caskit__feed_collect(feed_poll *polled, caskit_client *client, const feed_keys *keys,
                                   caskit_error *error) {
    ck_members members = caskit__members(client);
    polled->keys = calloc(FEED_KEYS + members.count, sizeof *polled->keys);
    if (!polled->keys) {
        return CK_NO_MEMORY(error);
    }
    choose_keys(polled, client, keys, members.count);
    ck_call call;
    caskit__call_begin(&call, client);
    caskit_error worst = {0};
    read_keys(polled, &call, &worst);
    write_keys(polled, &call, &worst);
    /* A client learns of its cluster, and of a change to it, in the course of a read. */
    polled->has_witnesses = members.servers == caskit__members(client).servers;
    polled->raced |= !polled->has_witnesses;
    caskit__names_make_distinct(&polled->news.names);
    call.error = worst;
    return caskit__call_end(&call, worst.status, error);
}

void caskit__feed_poll_free(feed_poll *polled) {
    caskit__names_free(&polled->news.names);
    for (size_t i = 0; i < polled->key_count; i++) {
        caskit__buffer_free(&polled->keys[i].item.value);
        caskit__buffer_free(&polled->keys[i].value);
    }
    free(polled->keys);
}
