#include "exchange/session.h"
#include "runtime/scheduler.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

void caskit__call_begin(ck_call *call, caskit_client *client) {
    call->client = client;
    call->scope = caskit__task_scope(client);
    call->scope = call->scope ? call->scope : &exchange_of(client)->blocking;
    call->session = NULL;
    call->rounds = 0;
    call->only_server = CK_ANY_SERVER;
    call->one_deadline = call->contended = call->timed_out = false;
    call->error.status = CASKIT_OK;
    call->error.message[0] = '\0';
    caskit__call_renew(call);
    call->began_us = call->deadline_us - client_timeout_us(client);
    CK_TALLY(client, calls);
}

caskit_status caskit__call_end(ck_call *call, caskit_status status, caskit_error *error) {
    caskit__session_return(call);
    caskit__latency_add(&exchange_of(call->client)->latency,
                        caskit__monotonic_us(call->client) - call->began_us);
    if (status == CASKIT_OK) {
        caskit__task_note_success();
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
        call->connections_before = atomic_load_explicit(
            &servers_of(call->client)->last_connection_id, memory_order_relaxed);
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

static caskit_status status_of(const ck_request *request) {
    switch (request->reply) {
    case CK_FULL:
        return CASKIT_SERVER_FULL;
    case CK_TOO_BIG:
        return CASKIT_OVER_LIMIT;
    case CK_LOST:
        return ck_is_read(request->command.verb) ? CASKIT_UNAVAILABLE : CASKIT_OUTCOME_UNKNOWN;
    case CK_REFUSED:
    case CK_UNSENT:
    case CK_POSTPONED:
        return CASKIT_UNAVAILABLE;
    case CK_NO_TOKEN:
    case CK_OTHER_LIST:
        return CASKIT_MISMATCH;
    case CK_OUT_OF_MEMORY:
        return CASKIT_NO_MEMORY;
    default:
        return CASKIT_OK;
    }
}

caskit_status caskit__request_status(const ck_call *call, const ck_request *request,
                                     caskit_error *error) {
    caskit_status status = status_of(request);
    if (status == CASKIT_OK) {
        return status;
    }
    if (status == CASKIT_NO_MEMORY) {
        return CK_NO_MEMORY(error);
    }
    return CK_FAIL(
        error, status, "%s: %s%s", caskit_client_server_name(call->client, request->server),
        request->reply == CK_NO_TOKEN ? CK_CAS_IS_DISABLED : request->cause,
        status == CASKIT_OUTCOME_UNKNOWN ? "; the change may or may not have been applied" : "");
}

caskit_status caskit__key_fault(ck_call *call, const ck_key *key, caskit_status status,
                                const char *cause) {
    caskit__describe(&call->error, status, "%s", cause);
    caskit__blame_key(call->client, key, &call->error);
    return status;
}
