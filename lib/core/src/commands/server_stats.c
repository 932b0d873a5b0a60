/* What a server says about itself. A proxy may say nothing. */
#include "runtime/runtime.h"

#include <caskit-private/checks.h>
#include <caskit-private/server_time.h>

enum {
    /* A proxy may hang up on `stats`, which looks like any broken connection until it recurs. */
    HANG_UPS_OF_A_PROXY = 3
};

typedef void (*execute_fn)(ck_call *call, ck_request *batch);

static caskit_status ask(ck_call *call, execute_fn execute, ck_request request, bool *is_declined) {
    call->timed_out = false;
    execute(call, &request);
    *is_declined = !call->timed_out && (request.reply == CK_LOST || request.reply == CK_REFUSED);
    return caskit__request_status(call, &request, &call->error);
}

/* Only a proxy serves reads between its hang-ups. Leaves `lines` empty for it. */
static caskit_status read_lines(ck_call *call, execute_fn execute, size_t server, const char *group,
                                ck_buffer *lines) {
    const ck_key *any_key = &runtime_of(call->client)->root_key;
    ck_request stats = ck_direct(server, (ck_command){CK_STATS, .value = caskit_str(group)}, lines);
    ck_request read = ck_direct(server, (ck_command){CK_GETS, .key = any_key}, lines);
    bool is_declined;
    caskit_status status = ask(call, execute, stats, &is_declined);
    for (int hang_ups = 1; is_declined && hang_ups < HANG_UPS_OF_A_PROXY; hang_ups++) {
        CK_TRY(ask(call, execute, read, &is_declined));
        status = ask(call, execute, stats, &is_declined);
    }
    if (is_declined) {
        caskit__buffer_clear(lines);
    }
    return is_declined ? CASKIT_OK : status;
}

caskit_status caskit__server_stats(ck_call *call, size_t server, unsigned groups,
                                   ck_server_report *report) {
    static const char *const names[] = {NULL, "settings", "slabs", "items"};
    ck_buffer lines[CK_COUNT(names)] = {0};
    caskit_bytes replies[CK_COUNT(names)] = {0};
    caskit_status status = CASKIT_OK;
    for (size_t i = 0; i < CK_COUNT(names); i++) {
        if (groups >> i & 1) {
            caskit__call_renew(call);
            status = read_lines(call, caskit__execute_many, server, names[i], &lines[i]);
            if (status != CASKIT_OK || lines[i].size == 0) {
                break;
            }
            replies[i] = caskit__buffer_bytes(&lines[i]);
        }
    }
    caskit__report_parse(report, replies[0], replies[1], replies[2], replies[3]);
    for (size_t i = 0; i < CK_COUNT(names); i++) {
        caskit__buffer_free(&lines[i]);
    }
    return status;
}

caskit_status caskit__server_time_ms(ck_call *call, size_t server, int64_t *time_ms) {
    ck_buffer lines = {0};
    caskit_status status = read_lines(call, caskit__execute_leaving_time, server, NULL, &lines);
    *time_ms = status == CASKIT_OK ? ck_report_of(&lines).clock_s * 1000 : 0;
    caskit__buffer_free(&lines);
    return status;
}

int64_t caskit__host_suspended_ms(const caskit_client *client) {
    return runtime_of(client)->system.ops == &caskit__linux_ops
               ? caskit__linux_suspended_us() / 1000
               : 0;
}

bool caskit__wall_clock_is_hooked(const caskit_client *client) {
    return runtime_of(client)->options.wall_clock_us != NULL;
}
