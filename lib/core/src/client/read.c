/* Reads many keys from many servers in one wait, and never takes a failure for a miss. */
#include "client/dispatch.h"

#include <caskit-private/checks.h>

#include <stdlib.h>

/* The items that live on one server. */
typedef struct shipment {
    ck_item **items;
    const ck_key **keys;
    size_t count;
    size_t matched; /* Items before this one have been found or passed over. */
    bool stray;     /* The reply held a key that was not asked for. */
    bool due;       /* To be requested in the next wait. */
    bool sent;
    ck_exchange exchange;
} shipment;

static void take_found(void *context, const ck_found *found) {
    shipment *ship = context;
    while (ship->matched < ship->count) {
        ck_item *item = ship->items[ship->matched++];
        if (caskit__bytes_equal(caskit__key_bytes(item->key), found->key)) {
            item->found = true;
            item->flags = found->flags;
            item->token = (ck_token){.cas = found->cas, .link_id = ship->exchange.link->id};
            caskit__buffer_append(&item->value, found->value.data, found->value.size);
            if (item->value.failed) {
                item->status = CK_NO_MEMORY(&ship->exchange.call->error);
            }
            return;
        }
    }
    ship->stray = true;
}

static void reset_items(const shipment *ship, caskit_status status) {
    for (size_t i = 0; i < ship->count; i++) {
        ship->items[i]->status = status;
        ship->items[i]->found = false;
        caskit__buffer_clear(&ship->items[i]->value);
    }
}

static void conclude(shipment *ship, ck_reply reply) {
    ck_exchange *exchange = &ship->exchange;
    if (!caskit__exchange_end(exchange, reply)) {
        reset_items(ship, CASKIT_UNAVAILABLE);
        /* After a restart, the first use of each idle link fails. A new link's failure stands. */
        ship->due = exchange->reused && !exchange->io.timed_out;
    }
}

static void send_request(ck_call *call, shipment *ship, size_t server, int64_t until_us) {
    ship->due = ship->stray = false;
    ship->matched = 0;
    caskit_status status = caskit__exchange_begin(&ship->exchange, call, server, until_us);
    reset_items(ship, status);
    if (status != CASKIT_OK) {
        return;
    }
    ck_reply reply = call->client->ops->request(ship->exchange.link->handle, ship->keys,
                                                ship->count, caskit__exchange_io(&ship->exchange));
    ship->sent = reply == CK_DONE;
    if (!ship->sent) {
        conclude(ship, reply);
    }
}

static void collect_reply(ck_call *call, shipment *ship) {
    ck_io *io = caskit__exchange_io(&ship->exchange);
    ck_reply reply = call->client->ops->collect(ship->exchange.link->handle, take_found, ship, io);
    if (ship->stray) {
        *io = (ck_io){.cause = "sent a value that was not asked for"};
        reply = CK_LOST;
    }
    ship->sent = false;
    conclude(ship, reply);
}

/* `ships[i]` is for server `first_server + i`. */
static void run_shipments(ck_call *call, shipment *ships, size_t count, size_t first_server,
                          int64_t until_us) {
    for (bool again = true; again;) {
        bool waited = false;
        for (size_t i = 0; i < count; i++) {
            if (ships[i].due) {
                send_request(call, &ships[i], first_server + i, until_us);
                waited |= ships[i].sent;
            }
        }
        again = false;
        for (size_t i = 0; i < count; i++) {
            if (ships[i].sent) {
                collect_reply(call, &ships[i]);
            }
            again |= ships[i].due;
        }
        if (waited) {
            CK_TALLY(call->client, round_trips);
        }
        if (again) {
            CK_TALLY(call->client, retries);
        }
    }
}

typedef struct manifest {
    ck_item *items[CK_CHUNK_KEYS];
    const ck_key *keys[CK_CHUNK_KEYS];
    size_t servers[CK_CHUNK_KEYS];
    shipment ships[];
} manifest;

static void sort_by_server(manifest *plan, const caskit_client *client, ck_item *const *items,
                           size_t count) {
    for (size_t i = 0; i < count; i++) {
        plan->servers[i] = caskit__server_of(client, items[i]->key);
        plan->ships[plan->servers[i]].count++;
    }
    for (size_t server = 0, start = 0; server < client->servers.count; server++) {
        size_t size = plan->ships[server].count;
        plan->ships[server] =
            (shipment){.items = plan->items + start, .keys = plan->keys + start, .due = size > 0};
        start += size;
    }
    for (size_t i = 0; i < count; i++) {
        shipment *ship = &plan->ships[plan->servers[i]];
        ship->items[ship->count] = items[i];
        ship->keys[ship->count++] = items[i]->key;
    }
}

static void read_many(ck_call *call, ck_item *const *items, size_t count, int64_t until_us) {
    size_t server_count = call->client->servers.count;
    manifest *plan = calloc(1, sizeof *plan + server_count * sizeof(shipment));
    if (!plan) {
        for (size_t i = 0; i < count; i++) {
            items[i]->status = CK_NO_MEMORY(&call->error);
        }
        return;
    }
    sort_by_server(plan, call->client, items, count);
    run_shipments(call, plan->ships, server_count, 0, until_us);
    free(plan);
}

caskit_status caskit__read_until(ck_call *call, ck_item *const *items, size_t count,
                                 int64_t until_us) {
    if (count == 1) {
        ck_item *item = items[0];
        shipment ship = {.items = &item, .keys = &item->key, .count = 1, .due = true};
        run_shipments(call, &ship, 1, caskit__server_of(call->client, item->key), until_us);
    } else {
        read_many(call, items, count, until_us);
    }
    for (size_t i = 0; i < count; i++) {
        CK_TRY(items[i]->status);
    }
    return CASKIT_OK;
}

caskit_status caskit__read(ck_call *call, ck_item *items, size_t count) {
    caskit_status first_failure = CASKIT_OK;
    for (size_t start = 0; start < count; start += CK_CHUNK_KEYS) {
        ck_item *chunk[CK_CHUNK_KEYS];
        size_t size = CK_MIN(count - start, CK_CHUNK_KEYS);
        for (size_t i = 0; i < size; i++) {
            chunk[i] = &items[start + i];
        }
        if (start > 0) {
            caskit__call_renew(call);
        }
        caskit_status status = caskit__read_until(call, chunk, size, call->deadline_us);
        if (first_failure == CASKIT_OK) {
            first_failure = status;
        }
    }
    return first_failure;
}
