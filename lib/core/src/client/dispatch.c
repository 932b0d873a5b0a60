#include "client/dispatch.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

enum {
    DOWN_FOR_US = 500000
};

static const char *server_name(const ck_exchange *exchange) {
    return caskit_client_server_name(exchange->call->client, exchange->server);
}

/* While a server is down, one caller at a time gets to try it. */
static bool may_try(const ck_exchange *exchange) {
    _Atomic int64_t *down_until_us = &exchange->call->client->down_until_us[exchange->server];
    int64_t until_us = atomic_load_explicit(down_until_us, memory_order_relaxed);
    return until_us == 0 || (exchange->began_us >= until_us &&
                             atomic_compare_exchange_strong(down_until_us, &until_us,
                                                            exchange->began_us + DOWN_FOR_US));
}

/*
 * A refused connection fails fast by itself, so only silence marks a server as down. A wait that
 * was short, or that leaves the call time to look again, proves too little.
 */
static void note_health(const ck_exchange *exchange, bool answered) {
    caskit_client *client = exchange->call->client;
    _Atomic int64_t *down_until_us = &client->down_until_us[exchange->server];
    if (answered || !exchange->io.timed_out) {
        if (atomic_load_explicit(down_until_us, memory_order_relaxed) != 0) {
            atomic_store(down_until_us, 0);
        }
        return;
    }
    int64_t now_us = caskit__monotonic_us(client);
    if (exchange->until_us == exchange->call->deadline_us &&
        now_us - exchange->began_us >= client_timeout_us(client) / 4) {
        atomic_store(down_until_us, now_us + DOWN_FOR_US);
    }
}

caskit_status caskit__exchange_begin(ck_exchange *exchange, ck_call *call, size_t server,
                                     int64_t until_us) {
    CK_TRY(caskit__session_take(call));
    caskit_client *client = call->client;
    ck_link *link = &call->session->links[server];
    exchange->call = call;
    exchange->server = server;
    exchange->link = link;
    exchange->reused = link->handle != NULL;
    exchange->began_us = caskit__monotonic_us(client);
    exchange->until_us = until_us;
    if (exchange->began_us >= until_us) {
        return CK_FAIL(&call->error, CASKIT_UNAVAILABLE, "%s: timed out", server_name(exchange));
    }
    if (!may_try(exchange)) {
        return CK_FAIL(&call->error, CASKIT_UNAVAILABLE, "%s: timed out a moment ago",
                       server_name(exchange));
    }
    if (!link->handle) {
        link->handle = client->ops->connect(client->store, server, caskit__exchange_io(exchange));
        if (!link->handle) {
            caskit__exchange_end(exchange, CK_REFUSED);
            return CASKIT_UNAVAILABLE;
        }
        link->id = atomic_fetch_add(&client->last_link_id, 1) + 1;
    }
    return CASKIT_OK;
}

ck_io *caskit__exchange_io(ck_exchange *exchange) {
    int64_t left_us = exchange->until_us - caskit__monotonic_us(exchange->call->client);
    exchange->io.timeout_us = CK_MAX(left_us, 0);
    exchange->io.timed_out = false;
    exchange->io.cause[0] = '\0';
    return &exchange->io;
}

bool caskit__exchange_end(ck_exchange *exchange, ck_reply reply) {
    bool answered = reply == CK_DONE || reply == CK_EXISTS || reply == CK_MISSING;
    note_health(exchange, answered);
    if (!answered) {
        caskit__link_close(exchange->call->client, exchange->link);
        caskit__describe(&exchange->call->error, CASKIT_UNAVAILABLE, "%s: %s",
                         server_name(exchange), exchange->io.cause);
    }
    return answered;
}
