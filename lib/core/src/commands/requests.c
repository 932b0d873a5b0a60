#include "exchange/round.h"
#include "routing/dispatch.h"

#include <caskit-private/checks.h>
#include <caskit-private/commands.h>

void caskit__execute_many(ck_call *call, ck_request *batch) {
    caskit__dispatch(call, batch, call->deadline_us);
}

void caskit__execute_leaving_time(ck_call *call, ck_request *batch) {
    caskit__dispatch(call, batch, call->deadline_us - caskit__call_left_us(call) / 2);
}

/* Nothing depends on these, so it does not matter whether their server still owns them. */
void caskit__send_unawaited(ck_call *call, ck_request *writes) {
    for (ck_request *write = writes; write; write = write->next) {
        write->reply = CK_PENDING;
        write->server = (uint32_t)caskit__server_of(call->client, write->command.key);
    }
    caskit__round_run(&(ck_round){.call = call, .is_internal = true, .unawaited = true}, writes,
                      call->deadline_us);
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

void caskit__items_free(ck_item *items, size_t count) {
    for (size_t i = 0; i < count; i++) {
        caskit__buffer_free(&items[i].value);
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
        for (; on_written && writes && writes != &items->request; writes = writes->next) {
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
