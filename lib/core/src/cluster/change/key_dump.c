#include "cluster/change/key_dump.h"

#include "client/client.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <string.h>

enum {
    /* A dump's time-out is the client's and this, which is many times what it needs. */
    BASE_ALLOWANCE_US = 10000000,
    ALLOWANCE_PER_KEY_US = 50,
    /* The server's one crawler also collects expired items, and serves other dumps. */
    BUSY_PAUSE_US = 100000,
    MAX_BUSY_REPLIES = 600,
};

typedef struct dump_reader {
    ck_line_sink sink;
    const caskit_client *client;
    const ck_key_dump *dump;
    bool is_garbled;
    bool has_witness;
    bool has_tokens;
} dump_reader;

static bool lies_under(const ck_key *key, const ck_key *parent) {
    return key->size >= parent->size && memcmp(key->text, parent->text, parent->size) == 0 &&
           (key->size == parent->size || key->text[parent->size] == ':');
}

static void take_line(ck_line_sink *sink, caskit_bytes line) {
    dump_reader *self = (dump_reader *)sink;
    ck_dumped_key dumped;
    if (!caskit__dump_line_parse(&dumped, line)) {
        self->is_garbled = true;
    } else if (caskit__key_equal(&dumped.key, self->dump->witness)) {
        self->has_witness = true;
        self->has_tokens = dumped.token != 0;
    } else if (lies_under(&dumped.key, &self->client->root_key) &&
               !lies_under(&dumped.key, &self->client->views.record_key)) {
        self->dump->on_key(self->dump->context, &dumped);
    }
}

static void note_stat(void *context, caskit_bytes name, caskit_bytes value) {
    ck_key_dump *dump = context;
    uint64_t *number = caskit__bytes_equal(name, caskit_str("time")) ? &dump->server_s
                       : caskit__bytes_equal(name, caskit_str("limit_maxbytes"))
                           ? &dump->memory_limit
                       : caskit__bytes_equal(name, caskit_str("curr_items")) ? &dump->item_count
                                                                             : NULL;
    if (number) {
        caskit__parse_uint(value, number);
    }
}

static caskit_status ask(ck_call *call, ck_key_dump *dump, ck_request *request) {
    caskit__call_renew(call);
    CK_TRY(caskit__server_stats(call, dump->server, NULL, note_stat, dump));
    dump->read_at_us = caskit__monotonic_us(call->client);
    caskit__call_renew(call);
    call->deadline_us +=
        BASE_ALLOWANCE_US + (int64_t)CK_MIN(dump->item_count, UINT32_MAX) * ALLOWANCE_PER_KEY_US;
    caskit__execute_many(call, request);
    caskit__call_renew(call);
    return caskit__request_status(call, request, &call->error);
}

caskit_status caskit__dump_keys(ck_call *call, ck_key_dump *dump) {
    const char *name = caskit_client_server_name(call->client, dump->server);
    dump_reader reader = {.sink = {take_line}, .client = call->client, .dump = dump};
    ck_request request = {
        .command.verb = CK_DUMP, .lines = &reader.sink, .server = (uint32_t)dump->server};
    caskit_status status = ask(call, dump, &request);
    for (int busy = 0; status == CASKIT_OK && request.reply == CK_EXISTS; busy++) {
        if (busy == MAX_BUSY_REPLIES) {
            return CK_FAIL(&call->error, CASKIT_UNAVAILABLE,
                           "%s: its crawler stays busy, so it cannot list its keys", name);
        }
        caskit__sleep_us(call->client, BUSY_PAUSE_US);
        status = ask(call, dump, &request);
    }
    if (request.reply == CK_REFUSED || reader.is_garbled ||
        (status == CASKIT_OK && dump->server_s == 0)) {
        return CK_FAIL(
            &call->error, CASKIT_MISMATCH,
            "%s: " CK_CAUSE_NO_DUMP
            "; it must be memcached itself, and be started without -X and no_lru_crawler",
            name);
    }
    CK_TRY(status);
    if (!reader.has_witness) {
        return CK_FAIL(&call->error, CASKIT_CONTENTION,
                       "%s: its list of keys lacks one that it was given", name);
    }
    return reader.has_tokens
               ? CASKIT_OK
               : CK_FAIL(&call->error, CASKIT_MISMATCH, "%s: " CK_CAS_IS_DISABLED, name);
}
