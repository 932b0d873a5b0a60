#include "clock_jump.h"

#include <caskit-private/checks.h>
#include <caskit-private/server_time.h>

#include <inttypes.h>

/* A new floor is two skews ahead of a clock that may itself be one ahead. */
static int64_t tolerance_ms(const caskit_idgen *ids) {
    return (int64_t)(ids->options.max_jump_ms + 3 * ids->options.max_skew_ms) +
           CK_SERVER_CLOCK_LAG_MS;
}

/* A program's own clock, as in its tests, need not be near the server's. So it is questioned only
 * when it leaves the IDs behind. */
static bool may_be_ahead(const caskit_idgen *ids, clock_jump jump) {
    return jump.to_ms - jump.from_ms > tolerance_ms(ids) &&
           (jump.from_ms != 0 || !caskit__wall_clock_is_hooked(ids->client));
}

static bool may_be_behind(const caskit_idgen *ids, clock_jump jump) {
    return jump.sets_floor && ids->options.max_jump_ms < CASKIT_MAX_DURATION_MS &&
           !caskit__wall_clock_is_hooked(ids->client);
}

bool caskit__jump_is_suspect(const caskit_idgen *ids, clock_jump jump) {
    return may_be_ahead(ids, jump) || may_be_behind(ids, jump);
}

/* memcached's clock stands still while its host is suspended, and that may be this host. */
static bool is_not_ahead(const caskit_idgen *ids, clock_jump jump, int64_t server_ms) {
    return jump.to_ms - server_ms <= tolerance_ms(ids) + caskit__host_suspended_ms(ids->client);
}

/* The offset counts here, since it raises the floor. */
static bool is_not_behind(const caskit_idgen *ids, clock_jump jump, int64_t server_ms) {
    return server_ms - jump.to_ms <= tolerance_ms(ids) + (int64_t)ids->options.clock_offset_ms;
}

static bool another_server_agrees(const caskit_idgen *ids, ck_call *call, size_t asked,
                                  clock_jump jump,
                                  bool (*agrees)(const caskit_idgen *, clock_jump, int64_t)) {
    ck_members members = caskit__members(ids->client);
    for (size_t i = 0; i < members.count; i++) {
        size_t server = members.servers[i];
        int64_t time_ms = 0;
        if (server != asked && caskit__server_time_ms(call, server, &time_ms) == CASKIT_OK &&
            time_ms != 0 && agrees(ids, jump, time_ms)) {
            return true;
        }
    }
    return false;
}

caskit_status caskit__jump_check(const caskit_idgen *ids, ck_call *call, clock_jump jump,
                                 int64_t *accepted_ms) {
    size_t server = caskit__server_of(ids->client, &ids->key);
    int64_t server_ms = 0;
    caskit_status status = caskit__server_time_ms(call, server, &server_ms);
    if (status != CASKIT_OK) {
        return status == CASKIT_UNAVAILABLE ? CASKIT_OK : status;
    }
    /* A server proves nothing if it does not tell its time, or is far behind the IDs as well. */
    bool can_judge = CK_MAX(jump.from_ms, CASKIT_IDGEN_EPOCH_MS) - server_ms <= tolerance_ms(ids);
    bool is_ahead = may_be_ahead(ids, jump) && can_judge && !is_not_ahead(ids, jump, server_ms);
    bool is_behind = may_be_behind(ids, jump) && !is_not_behind(ids, jump, server_ms);
    if ((!is_ahead && !is_behind) ||
        another_server_agrees(ids, call, server, jump, is_ahead ? is_not_ahead : is_not_behind)) {
        *accepted_ms = jump.to_ms;
        return CASKIT_OK;
    }
    return CK_FAIL(&call->error, CASKIT_MISMATCH,
                   "this host's clock is %jd s %s that of %s, so it takes no IDs; "
                   "set it, or if the server's is wrong, restart memcached or allow a longer jump",
                   imaxabs(jump.to_ms - server_ms) / 1000, is_ahead ? "ahead of" : "behind",
                   caskit_client_server_name(ids->client, server));
}
