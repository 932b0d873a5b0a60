#include "healing.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/server_time.h>

bool caskit__check_may_heal(ck_call *call, const caskit_bloom *filter, const ck_key *page,
                            bool sees_live_adds, int64_t *delay_ms) {
    /* Read first, so that a slow reply makes this clock seem behind, which is the safe side. */
    int64_t own_ms = caskit__wall_ms(call->client);
    int64_t server_ms;
    size_t server = caskit__server_of(call->client, page);
    if (caskit__server_time_ms(call, server, &server_ms) != CASKIT_OK || server_ms == 0) {
        return false;
    }
    int64_t allowed_ms = (int64_t)(filter->layout.window_ms / SLICES_PER_WINDOW);
    int64_t most_behind_ms = server_ms + CK_SERVER_CLOCK_LAG_MS - own_ms;
    *delay_ms = CK_MAX(most_behind_ms - allowed_ms, 0);
    bool behind = *delay_ms > INT64_C(2) * CK_SERVER_CLOCK_LAG_MS;
    bool ahead = -most_behind_ms > allowed_ms + CK_SERVER_CLOCK_LAG_MS;
    return !behind && (!ahead || sees_live_adds);
}
