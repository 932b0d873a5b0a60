#include "servers/server_health.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

enum {
    DOWN_FOR_US = 500000,
    /* Keeps the cache line from passing between all threads at each answer. */
    ANSWER_GRAIN_US = 1000,
};

bool caskit__server_is_down(const caskit_client *client, size_t server) {
    return atomic_load_explicit(&client_server(client, server)->down_until_us,
                                memory_order_relaxed) != 0;
}

bool caskit__key_is_down(const caskit_client *client, const ck_key *key) {
    return caskit__server_is_down(client, caskit__server_of(client, key));
}

bool caskit__server_may_try(caskit_client *client, size_t server) {
    _Atomic int64_t *down_until_us = &client_server(client, server)->down_until_us;
    int64_t until_us = atomic_load_explicit(down_until_us, memory_order_relaxed);
    if (until_us == 0) {
        return true;
    }
    int64_t now_us = caskit__monotonic_us(client);
    return now_us >= until_us &&
           atomic_compare_exchange_strong(down_until_us, &until_us, now_us + DOWN_FOR_US);
}

void caskit__server_mark_up(caskit_client *client, size_t server) {
    /* A needless store would pass the cache line between all threads. */
    if (caskit__server_is_down(client, server)) {
        client_server(client, server)->down_until_us = 0;
    }
}

void caskit__server_note_answer(caskit_client *client, size_t server, int64_t now_us) {
    _Atomic int64_t *answered_us = &client_server(client, server)->answered_us;
    if (now_us - atomic_load_explicit(answered_us, memory_order_relaxed) >= ANSWER_GRAIN_US) {
        atomic_store_explicit(answered_us, now_us, memory_order_relaxed);
    }
}

void caskit__server_note_silence(caskit_client *client, size_t server, int64_t since_us,
                                 int64_t now_us) {
    ck_server *known = client_server(client, server);
    int64_t answered_us = known->answered_us;
    since_us = CK_MAX(since_us, answered_us + 1);
    if (now_us - since_us < shortest_silence_us(client)) {
        return;
    }
    int64_t earlier_us = known->silent_since_us;
    known->silent_since_us = since_us =
        earlier_us > answered_us ? CK_MIN(earlier_us, since_us) : since_us;
    if (now_us - since_us >= down_after_us(client)) {
        known->down_until_us = caskit__monotonic_us(client) + DOWN_FOR_US;
    }
}

bool caskit__key_is_answering(const caskit_client *client, const ck_key *key) {
    size_t server = caskit__server_of(client, key);
    return client_server(client, server)->answered_us > 0 &&
           !caskit__server_is_down(client, server);
}
