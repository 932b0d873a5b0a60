#include "wire.h"

#include "runtime/runtime.h"

#include <caskit-private/checks.h>

#include <stdio.h>

caskit_status wire_read(caskit_client *client, ck_item *items, size_t count) {
    ck_call call;
    caskit__call_begin(&call, client);
    return caskit__call_end(&call, caskit__read(&call, items, count), &fixture.error);
}

caskit_status wire_execute(caskit_client *client, ck_command command, ck_answer *answer) {
    ck_call call;
    caskit__call_begin(&call, client);
    return caskit__call_end(&call, caskit__execute(&call, &command, answer), &fixture.error);
}

static void take_stat(wire_stat *stat, caskit_bytes line) {
    if (caskit__bytes_equal(caskit__split(&line, ' '), caskit_str(stat->name))) {
        snprintf(stat->value, sizeof stat->value, "%.*s", (int)line.size, (const char *)line.data);
    }
}

caskit_client *wire_skip_notes(caskit_client *client) {
    runtime_of(client)->options.skip_list_check = 1;
    return client;
}

caskit_status wire_stats(caskit_client *client, const char *group, wire_stat *stat) {
    ck_call call;
    caskit__call_begin(&call, client);
    ck_buffer lines = {0};
    ck_request request = {.command = {.verb = CK_STATS, .value = caskit_str(group)},
                          .into = &lines};
    caskit__execute_many(&call, &request);
    caskit_status status = caskit__request_status(&call, &request, &call.error);
    for (caskit_bytes rest = caskit__buffer_bytes(&lines); status == CASKIT_OK && rest.size > 0;) {
        take_stat(stat, caskit__split(&rest, '\n'));
    }
    caskit__buffer_free(&lines);
    return caskit__call_end(&call, status, &fixture.error);
}
