#include "feed/witness.h"

#include "feed/format.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/hash.h>

#include <stdlib.h>

enum {
    /* Ends the search even if some server owns no keys at all. */
    TRIES_PER_SERVER = 64
};

typedef struct witness {
    ck_key key;
    ck_item item;
    ck_request add;
    uint64_t drawn;
} witness;

static void add_witness(witness_list *list, const ck_key *key) {
    witness *next = &list->at[list->count++];
    *next = (witness){.key = *key, .item.key = &next->key};
    ck_list_add(&list->reads, caskit__item_request(&next->item));
}

/* Witnesses are numbered on from the feed keys, and each is the first to fall on its server. */
bool caskit__witnesses_choose(witness_list *list, const caskit_client *client,
                              const feed_keys *keys) {
    *list = (witness_list){.chosen_for = caskit__members(client)};
    size_t servers = list->chosen_for.count;
    list->at = malloc(servers * sizeof *list->at);
    if (!list->at) {
        return false;
    }
    bool covered[CK_MAX_KNOWN_SERVERS] = {0};
    for (size_t number = 0, left = servers; left > 0 && number < TRIES_PER_SERVER * servers;
         number++) {
        ck_key key;
        caskit__feed_key(&key, keys, number);
        size_t server = caskit__server_of(client, &key);
        if (!covered[server] && number >= FEED_KEYS) {
            add_witness(list, &key);
        }
        left -= !covered[server];
        covered[server] = true;
    }
    return true;
}

bool caskit__witnesses_are_outdated(const witness_list *list, const caskit_client *client) {
    return list->chosen_for.servers != caskit__members(client).servers;
}

/* If a rival's `add` wins, the next digest differs from this one, which only costs a sweep. */
static caskit_status replace(ck_call *call, ck_request *adds) {
    caskit__call_renew(call);
    caskit__execute_many(call, adds);
    for (const ck_request *add = adds; add; add = add->next) {
        CK_TRY(caskit__request_status(call, add, &call->error));
    }
    return CASKIT_OK;
}

caskit_status caskit__witnesses_take(witness_list *list, ck_call *call, uint64_t *digest) {
    uint64_t sum = 0;
    ck_request_list adds = {0};
    for (witness *each = list->at; each < list->at + list->count; each++) {
        caskit__item_take(call, &each->item);
        CK_TRY(each->item.status);
        caskit_bytes value = caskit__buffer_bytes(&each->item.value);
        if (!each->item.found) {
            each->drawn = caskit__random(call->client);
            value = (caskit_bytes){&each->drawn, sizeof each->drawn};
            each->add =
                (ck_request){.command = {.verb = CK_ADD, .key = &each->key, .value = value}};
            ck_list_add(&adds, &each->add);
        }
        sum += caskit__hash(value).low;
    }
    CK_TRY(adds.first ? replace(call, adds.first) : CASKIT_OK);
    *digest = sum;
    return CASKIT_OK;
}

void caskit__witnesses_free(witness_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        caskit__buffer_free(&list->at[i].item.value);
    }
    free(list->at);
}
