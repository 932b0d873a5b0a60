/* The plain commands of call.h, as batches for the dispatcher. */
#include "routing/dispatch.h"

#include <caskit-private/checks.h>

void caskit__execute_many(ck_call *call, ck_request *batch) {
    caskit__dispatch(call, batch, call->deadline_us);
}

void caskit__execute_leaving_time(ck_call *call, ck_request *batch) {
    caskit__dispatch(call, batch, call->deadline_us - caskit__call_left_us(call) / 2);
}

bool caskit__call_pipelines(const ck_call *call) {
    return call->scope->transport.ops->watch != NULL;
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
        status == CASKIT_MISMATCH ? CK_CAS_IS_DISABLED : request->cause,
        status == CASKIT_OUTCOME_UNKNOWN ? "; the change may or may not have been applied" : "");
}

caskit_status caskit__execute(ck_call *call, const ck_command *command, ck_answer *answer) {
    ck_request request = {.command = *command};
    caskit__execute_many(call, &request);
    *answer = (ck_answer){request.reply, request.number};
    return caskit__request_status(call, &request, &call->error);
}

ck_request *caskit__item_request(ck_item *item) {
    item->request =
        (ck_request){.command = {.verb = CK_GETS, .key = item->key}, .into = &item->value};
    return &item->request;
}

void caskit__item_take(ck_call *call, ck_item *item) {
    const ck_request *read = &item->request;
    item->status = caskit__request_status(call, read, &call->error);
    item->found = read->reply == CK_DONE;
    item->flags = read->flags;
    item->token = (ck_token){.cas = read->number, .connection_id = read->connection_id};
    if (!item->found) {
        caskit__buffer_clear(&item->value);
    }
}

static void send_chunk(ck_call *call, ck_request *writes, ck_item *items, size_t count) {
    ck_request *batch = writes;
    ck_request **end = &batch;
    while (*end) {
        end = &(*end)->next;
    }
    for (size_t i = 0; i < count; i++) {
        *end = caskit__item_request(&items[i]);
        end = &(*end)->next;
    }
    caskit__execute_many(call, batch);
}

caskit_status caskit__write_and_read(ck_call *call, ck_request *writes, ck_written_fn on_written,
                                     void *context, ck_item *items, size_t count) {
    caskit_status first_failure = CASKIT_OK;
    for (size_t start = 0; start < count; start += CK_CHUNK_KEYS) {
        size_t size = CK_MIN(count - start, CK_CHUNK_KEYS);
        if (start > 0) {
            caskit__call_renew(call);
        }
        send_chunk(call, writes, items + start, size);
        for (; writes && writes != &items->request; writes = writes->next) {
            on_written(context, writes, caskit__request_status(call, writes, &call->error));
        }
        writes = NULL;
        for (size_t i = start; i < start + size; i++) {
            caskit__item_take(call, &items[i]);
            first_failure = first_failure == CASKIT_OK ? items[i].status : first_failure;
        }
    }
    return first_failure;
}

caskit_status caskit__read(ck_call *call, ck_item *items, size_t count) {
    return caskit__write_and_read(call, NULL, NULL, NULL, items, count);
}

void caskit__stats_each(caskit_bytes lines, ck_stat_fn on_stat, void *context) {
    while (lines.size > 0) {
        caskit_bytes line = caskit__split(&lines, '\n');
        caskit_bytes name = caskit__split(&line, ' ');
        on_stat(context, name, line);
    }
}

caskit_status caskit__server_stats(ck_call *call, size_t server, const char *group,
                                   ck_stat_fn on_stat, void *context) {
    ck_buffer lines = {0};
    ck_request request = {.command = {.verb = CK_STATS, .value = caskit_str(group)},
                          .into = &lines,
                          .server = (uint32_t)server};
    caskit__execute_many(call, &request);
    caskit_status status = caskit__request_status(call, &request, &call->error);
    if (status == CASKIT_OK) {
        caskit__stats_each(caskit__buffer_bytes(&lines), on_stat, context);
    }
    caskit__buffer_free(&lines);
    return status;
}
