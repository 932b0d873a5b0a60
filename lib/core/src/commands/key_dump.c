#include "commands/dump_line.h"
#include "exchange/session.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <stdio.h>
#include <string.h>

enum {
    /* A dump's time-out is the client's and this, which is many times what it needs. */
    BASE_ALLOWANCE_US = 10000000,
    ALLOWANCE_PER_KEY_US = 50,
    /* The server's one crawler also collects expired items, and serves other dumps. */
    BUSY_PAUSE_US = 100000,
    MAX_BUSY_REPLIES = 600,
    /* The dump of every key came with memcached 1.6.9. */
    FIRST_VERSION_WITH_DUMP = 10609,
};

/* "all" walks the LRU lists, and misses keys that move in them meanwhile. */
#define EVERY_KEY "hash"
/* The last slab class, which is empty unless the server's growth factor is very small. */
#define HARDLY_A_KEY "63"

typedef struct dump_reader {
    ck_line_sink sink;
    ck_key_dump *dump;
    const char *selection;
    bool is_garbled;
    bool has_known_key;
    bool has_tokens;
} dump_reader;

static void take_line(ck_line_sink *sink, caskit_bytes line) {
    dump_reader *self = (dump_reader *)sink;
    const ck_key_dump *dump = self->dump;
    ck_dumped_key dumped;
    if (!caskit__dump_line_parse(&dumped, line)) {
        self->is_garbled = true;
    } else if (dump->known_key && caskit__key_equal(&dumped.key, dump->known_key)) {
        self->has_known_key = true;
        self->has_tokens = dumped.token != 0;
    } else if (dump->on_key &&
               (!dump->prefix || caskit__key_lies_under(&dumped.key, dump->prefix)) &&
               !(dump->except && caskit__key_lies_under(&dumped.key, dump->except))) {
        dump->on_key(dump->context, &dumped);
    }
}

static caskit_status fail_unsupported(ck_call *call, ck_key_dump *dump) {
    dump->is_unsupported = true;
    return CK_FAIL(&call->error, CASKIT_MISMATCH,
                   "%s: " CK_CAUSE_NO_DUMP "; it must be memcached 1.6.9 or later itself, and be "
                   "started without -X, no_modern and no_lru_crawler",
                   caskit_client_server_name(call->client, dump->server));
}

static caskit_status choose_classes(ck_call *call, const ck_key_dump *dump, char *selection) {
    ck_server_report report;
    CK_TRY(caskit__server_stats(call, dump->server, CK_STATS_ITEMS, &report));
    memcpy(selection, HARDLY_A_KEY, sizeof HARDLY_A_KEY);
    uint64_t left = dump->most_keys;
    for (size_t number = CK_SLAB_CLASSES - 1, size = 0; number > 0; number--) {
        uint64_t count = report.classes[number].items;
        if (count > 0 && count <= left) {
            left -= count;
            size +=
                (size_t)snprintf(selection + size, sizeof ",63", "%s%zu", size ? "," : "", number);
        }
    }
    return CASKIT_OK;
}

static caskit_status ask(ck_call *call, dump_reader *self, bool *is_busy) {
    ck_key_dump *dump = self->dump;
    ck_server_report report;
    CK_TRY(caskit__server_stats(call, dump->server, CK_STATS_PLAIN, &report));
    dump->server_s = report.time_s;
    if ((report.version != 0 && report.version < FIRST_VERSION_WITH_DUMP) || report.time_s == 0) {
        return fail_unsupported(call, dump);
    }
    const char *selection = self->selection;
    char classes[CK_SLAB_CLASSES * sizeof ",63"];
    if (dump->most_keys > 0 && report.items > dump->most_keys) {
        CK_TRY(choose_classes(call, dump, classes));
        selection = classes;
    }
    dump->read_at_us = caskit__monotonic_us(call->client);
    caskit__call_renew(call);
    call->deadline_us +=
        BASE_ALLOWANCE_US + (int64_t)CK_MIN(report.items, UINT32_MAX) * ALLOWANCE_PER_KEY_US;
    ck_request request = {.command = {.verb = CK_DUMP, .value = caskit_str(selection)},
                          .lines = &self->sink,
                          .server = (uint32_t)dump->server};
    caskit__execute_many(call, &request);
    caskit__call_renew(call);
    *is_busy = request.reply == CK_EXISTS;
    bool is_refused = request.reply == CK_REFUSED && strcmp(request.cause, CK_CAUSE_NO_DUMP) == 0;
    return is_refused || self->is_garbled ? fail_unsupported(call, dump)
                                          : caskit__request_status(call, &request, &call->error);
}

/* Only the pipelined transport can read a dump, and nothing else may be on its connection. */
static caskit_status ask_apart(ck_call *call, dump_reader *self, bool *is_busy) {
    caskit_client *client = call->client;
    if (call->scope != &exchange_of(client)->blocking) {
        return ask(call, self, is_busy);
    }
    ck_scope scope = pipelined_scope(client);
    ck_call apart = {.client = client, .only_server = CK_ANY_SERVER, .scope = &scope};
    caskit_status status = ask(&apart, self, is_busy);
    call->error = apart.error;
    caskit__session_return(&apart);
    caskit__scope_free(&scope, client);
    caskit__call_renew(call);
    return status;
}

caskit_status caskit__dump_keys(ck_call *call, ck_key_dump *dump) {
    const char *name = caskit_client_server_name(call->client, dump->server);
    dump_reader reader = {.sink = {take_line}, .dump = dump, .selection = EVERY_KEY};
    bool is_busy;
    CK_TRY(ask_apart(call, &reader, &is_busy));
    for (int replies = 0; is_busy; replies++) {
        if (replies == MAX_BUSY_REPLIES || dump->never_waits) {
            return CK_FAIL(&call->error, CASKIT_UNAVAILABLE,
                           "%s: its crawler stays busy, so it cannot list its keys", name);
        }
        caskit__sleep_us(call->client, BUSY_PAUSE_US);
        CK_TRY(ask_apart(call, &reader, &is_busy));
    }
    if (dump->known_key && !reader.has_known_key) {
        return CK_FAIL(&call->error, CASKIT_CONTENTION,
                       "%s: its list of keys lacks one that it was given", name);
    }
    return !dump->known_key || reader.has_tokens
               ? CASKIT_OK
               : CK_FAIL(&call->error, CASKIT_MISMATCH, "%s: " CK_CAS_IS_DISABLED, name);
}

/* A crawler that is busy is there, so this never waits for it. */
caskit_status caskit__try_key_dump(ck_call *call, size_t server, bool *has_dump) {
    ck_key_dump dump = {.server = server};
    dump_reader reader = {.sink = {take_line}, .dump = &dump, .selection = HARDLY_A_KEY};
    bool is_busy;
    caskit_status status = ask_apart(call, &reader, &is_busy);
    *has_dump = status == CASKIT_OK;
    return dump.is_unsupported ? CASKIT_OK : status;
}
