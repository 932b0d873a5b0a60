#include "exchange/exchange.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/retry.h>

#include <inttypes.h>

enum {
    FIRST_PAUSE_US = 100,
    LONGEST_PAUSE_US = 10000,
};

static void pause_within(const ck_call *call, uint64_t pauses_before, int64_t spare_us) {
    int64_t pause_us =
        caskit__backoff_us(call->client, pauses_before, FIRST_PAUSE_US, LONGEST_PAUSE_US);
    caskit__sleep_us(call->client, CK_MIN(pause_us, spare_us));
}

caskit_status caskit__call_back_off(ck_call *call, uint64_t attempt) {
    int64_t spare_us = caskit__call_left_us(call) - client_reserve_us(call->client);
    if (attempt >= runtime_of(call->client)->options.max_attempts || spare_us <= 0) {
        return CK_FAIL(&call->error, CASKIT_CONTENTION,
                       "rival writers won all %" PRIu64 " attempts", attempt);
    }
    pause_within(call, attempt - 1, spare_us);
    return CASKIT_OK;
}

caskit_status caskit__retry(ck_call *call, ck_round_fn round, void *context) {
    uint64_t races = 0;
    uint64_t breaks = 0;
    for (ck_round_end end = CK_NEXT_ROUND;
         (end = round(context, end == CK_LOST_RACE)) != CK_ALL_DONE;) {
        if (end == CK_LOST_RACE) {
            CK_TRY(caskit__call_back_off(call, ++races));
        } else if (end == CK_CONNECTION_BROKE && breaks++ > 0) {
            pause_within(call, breaks - 2, caskit__call_left_us(call) / 2);
        }
        if (end != CK_NEXT_ROUND) {
            CK_TALLY(call->client, retries);
        }
    }
    return CASKIT_OK;
}
