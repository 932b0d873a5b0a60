#include "client/session.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <inttypes.h>

enum {
    FIRST_BACKOFF_US = 100,
    MOST_BACKOFF_US = 10000,
    /* No attempt starts in this last part of the time-out, where it could only end in doubt. */
    RESERVE_DIVISOR = 8,
};

void caskit__call_begin(ck_call *call, caskit_client *client) {
    call->client = client;
    call->session = NULL;
    call->contended = false;
    call->error.status = CASKIT_OK;
    call->error.message[0] = '\0';
    caskit__call_renew(call);
    CK_TALLY(client, calls);
}

caskit_status caskit__call_end(ck_call *call, caskit_status status, caskit_error *error) {
    caskit__session_return(call);
    if (status == CASKIT_OK) {
        return status;
    }
    if (status != CASKIT_NOT_FOUND) {
        CK_TALLY(call->client, errors);
    }
    return CK_FAIL(error, status, "%s", call->error.message);
}

void caskit__call_renew(ck_call *call) {
    call->deadline_us = caskit__monotonic_us(call->client) + client_timeout_us(call->client);
}

int64_t caskit__call_left_us(const ck_call *call) {
    return call->deadline_us - caskit__monotonic_us(call->client);
}

caskit_status caskit__call_back_off(ck_call *call, uint64_t attempt) {
    caskit_client *client = call->client;
    int64_t spare_us = caskit__call_left_us(call) - client_timeout_us(client) / RESERVE_DIVISOR;
    if (attempt >= client->options.max_attempts || spare_us <= 0) {
        return CK_FAIL(&call->error, CASKIT_CONTENTION,
                       "rival writers won all %" PRIu64 " attempts", attempt);
    }
    int64_t pause_us = caskit__backoff_us(client, attempt - 1, FIRST_BACKOFF_US, MOST_BACKOFF_US);
    caskit__sleep_us(client, CK_MIN(pause_us, spare_us));
    return CASKIT_OK;
}
