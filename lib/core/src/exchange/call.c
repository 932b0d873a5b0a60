#include "client/task.h"
#include "exchange/session.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

void caskit__call_begin(ck_call *call, caskit_client *client) {
    call->client = client;
    call->scope = caskit__scope_of_caller(client);
    call->session = NULL;
    call->only_server = CK_ANY_SERVER;
    call->one_deadline = call->contended = call->queued = call->timed_out = false;
    call->error.status = CASKIT_OK;
    call->error.message[0] = '\0';
    caskit__call_renew(call);
    call->began_us = call->deadline_us - client_timeout_us(client);
    CK_TALLY(client, calls);
}

caskit_status caskit__call_end(ck_call *call, caskit_status status, caskit_error *error) {
    caskit__session_return(call);
    caskit__latency_add(&call->client->latency,
                        caskit__monotonic_us(call->client) - call->began_us);
    if (status == CASKIT_OK) {
        return status;
    }
    if (status != CASKIT_NOT_FOUND && !caskit__cancelled()) {
        CK_TALLY(call->client, errors);
    }
    return CK_FAIL(error, status, "%s", call->error.message);
}

int64_t caskit__deadline_us(const caskit_client *client) {
    return caskit__monotonic_us(client) + client_timeout_us(client);
}

void caskit__call_renew(ck_call *call) {
    if (!call->one_deadline) {
        call->deadline_us = caskit__deadline_us(call->client);
        call->set_aside_us = 0;
        call->connections_before =
            atomic_load_explicit(&call->client->last_connection_id, memory_order_relaxed);
    }
}

int64_t caskit__call_left_us(const ck_call *call) {
    return caskit__cancelled() ? 0 : call->deadline_us - caskit__monotonic_us(call->client);
}

void caskit__call_set_aside(ck_call *call, int64_t duration_us) {
    call->set_aside_us += CK_MAX(duration_us, 0);
    call->deadline_us -= CK_MAX(duration_us, 0);
}

void caskit__call_take_back(ck_call *call) {
    call->deadline_us += call->set_aside_us;
    call->set_aside_us = 0;
}

bool caskit__call_has_time(const ck_call *call) {
    return caskit__call_left_us(call) > client_reserve_us(call->client);
}

void caskit__call_note_conflict(ck_call *call) {
    CK_TALLY(call->client, conflicts);
    call->contended = true;
}

void caskit__blame_key(const caskit_client *client, const ck_key *key, caskit_error *error) {
    const char *server = caskit_client_server_name(client, caskit__server_of(client, key));
    caskit__describe(error, error->status, "%s: key %s: %s", server, key->text, error->message);
}
