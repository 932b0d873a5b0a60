#include "exchange/exchange.h"
#include "servers/server_clock.h"

#include <caskit-private/server_time.h>

caskit_status caskit__server_time_ms(ck_call *call, size_t server, int64_t *time_ms) {
    ck_buffer lines = {0};
    ck_request request = {
        .command = {.verb = CK_STATS}, .into = &lines, .server = (uint32_t)server};
    caskit__execute_leaving_time(call, &request);
    caskit_status status = caskit__request_status(call, &request, &call->error);
    *time_ms =
        status == CASKIT_OK ? caskit__server_clock_parse(caskit__buffer_bytes(&lines)) * 1000 : 0;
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
