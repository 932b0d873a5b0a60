/*
 * Copies and deletes keys. Each write is a `cas` whose token was read before the changer last
 * confirmed its records. A later changer replaces or deletes all such keys first, so that a write
 * which lands late finds its token spent.
 */
#include "cluster/changer.h"
#include "servers/cluster_format.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/envelope.h>
#include <caskit-private/spool.h>

#include <stdlib.h>

enum {
    BATCH_BYTES = 4 << 20,
    /* Clients that have not yet heard of the change can still touch a key, once each. */
    MAX_PASSES = 16,
    MAX_TRIES = 4,
};

typedef struct moving_key {
    ck_dumped_key dumped;
    bool is_done;
    bool was_missing; /* It has been copied before. */
    ck_request read_source;
    ck_buffer value;
    ck_request write; /* First a placeholder, and then the value. */
    ck_request read_target;
} moving_key;

typedef struct key_pass {
    ck_changer *changer;
    ck_key_dump dump;
    ck_spool spool;
    uint64_t least_token;  /* Keys with a lower one were copied by an earlier pass. */
    uint64_t least_missed; /* Of those that have changed since the dump; UINT64_MAX for none. */
    ck_buffer ignored;
    size_t count;
    moving_key keys[CK_CHUNK_KEYS];
} key_pass;

typedef caskit_status (*batch_fn)(key_pass *self);

static void add_request(ck_request_list *batch, ck_request *request, ck_command command,
                        size_t server) {
    *request = ck_direct(server, command, NULL);
    ck_list_add(batch, request);
}

/* The record shows that the server has not restarted since the dump, whose tokens therefore hold on
 * the connection that read it. */
static caskit_status delete_batch(key_pass *self) {
    size_t server = self->dump.server;
    CK_TRY(caskit__changer_confirm(self->changer));
    uint64_t connection_id =
        caskit__record_poll_find(&self->changer->records, server)->token.connection_id;
    ck_request_list batch = {0};
    for (moving_key *each = self->keys; each < self->keys + self->count; each++) {
        add_request(&batch, &each->write,
                    ck_removal(&each->dumped.key, (ck_token){each->dumped.token, connection_id}),
                    server);
    }
    CK_TRY(caskit__changer_send_batch(self->changer, batch.first));
    for (const moving_key *each = self->keys; each < self->keys + self->count; each++) {
        if (each->write.reply != CK_DONE && each->write.reply != CK_MISSING) {
            self->least_missed = 0;
        }
    }
    return CASKIT_OK;
}

/* An `add` of the value itself could land after the key has been used and deleted. */
static caskit_status read_both_sides(key_pass *self) {
    ck_request_list batch = {0};
    moving_key *last = self->keys + self->count;
    for (moving_key *each = self->keys; each < last; each++) {
        const ck_key *key = &each->dumped.key;
        ck_command reserve = {.verb = CK_ADD,
                              .key = key,
                              .value = caskit__placeholder(),
                              .flags = CK_PLACEHOLDER_FLAGS,
                              .ttl_ms = CK_PLACEHOLDER_TTL_MS};
        if (!each->is_done) {
            add_request(&batch, &each->write, reserve,
                        caskit__view_next_owner(self->changer->view, key));
        }
    }
    for (moving_key *each = self->keys; each < last; each++) {
        ck_command read = {.verb = CK_GETS, .key = &each->dumped.key};
        if (!each->is_done) {
            add_request(&batch, &each->read_source, read, self->dump.server);
            add_request(&batch, &each->read_target, read, each->write.server);
            each->read_source.into = &each->value;
            each->read_target.into = &self->ignored;
        }
    }
    return caskit__changer_send_batch(self->changer, batch.first);
}

static uint32_t ttl_left_ms(const key_pass *self, uint64_t expires_s) {
    if (expires_s == 0) {
        return 0;
    }
    uint64_t left_s = CK_MIN(ck_less(expires_s, self->dump.server_s), CK_MAX_TTL_S);
    int64_t passed_ms =
        (caskit__monotonic_us(self->changer->call.client) - self->dump.read_at_us) / 1000;
    return (uint32_t)CK_MIN(CK_MAX((int64_t)left_s * 1000 - passed_ms, 0) + CK_TTL_ROUNDING_MS,
                            CK_MAX_TTL_S * INT64_C(1000));
}

/* A `gets` does not tell the expiry, so a value is taken only with the token that the dump showed.
 */
static ck_command copy_of(key_pass *self, const moving_key *each) {
    const ck_request *source = &each->read_source;
    caskit_bytes value = caskit__buffer_bytes(&each->value);
    ck_token token = {each->read_target.number, each->read_target.connection_id};
    if (source->reply != CK_DONE || caskit__is_placeholder(source->flags, value)) {
        return ck_removal(&each->dumped.key, token);
    }
    if (source->number != each->dumped.token) {
        self->least_missed = CK_MIN(self->least_missed, source->number);
        return ck_removal(&each->dumped.key, token);
    }
    return (ck_command){.verb = CK_CAS,
                        .key = &each->dumped.key,
                        .value = value,
                        .flags = source->flags,
                        .ttl_ms = ttl_left_ms(self, each->dumped.expires_s),
                        .token = token};
}

static caskit_status write_copies(key_pass *self) {
    ck_request_list batch = {0};
    for (moving_key *each = self->keys; each < self->keys + self->count; each++) {
        if (!each->is_done && each->read_target.reply == CK_DONE) {
            add_request(&batch, &each->write, copy_of(self, each), each->read_target.server);
        }
    }
    return batch.first ? caskit__changer_send_batch(self->changer, batch.first) : CASKIT_OK;
}

/* Returns whether all are done. */
static bool take_outcomes(key_pass *self) {
    ck_changer *changer = self->changer;
    bool all_done = true;
    for (moving_key *each = self->keys; each < self->keys + self->count; each++) {
        const ck_command *command = &each->write.command;
        if (!each->is_done && command->verb == CK_CAS && each->write.reply == CK_DONE) {
            each->is_done = true;
            if (!command->plain_ttl && each->was_missing) {
                changer->missing_copies++;
                changer->forgetful_server = each->write.server;
            } else if (!command->plain_ttl) {
                changer->report.moved_keys++;
                changer->report.moved_bytes += each->dumped.size;
            }
        }
        all_done &= each->is_done;
    }
    return all_done;
}

static caskit_status copy_batch(key_pass *self) {
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        CK_TRY(read_both_sides(self));
        CK_TRY(caskit__changer_confirm(self->changer));
        CK_TRY(write_copies(self));
        if (take_outcomes(self)) {
            return CASKIT_OK;
        }
    }
    const moving_key *failed = self->keys;
    while (failed->is_done) {
        failed++;
    }
    bool is_evicted = failed->read_target.reply == CK_MISSING || failed->write.reply == CK_MISSING;
    return CK_FAIL(&self->changer->call.error, is_evicted ? CASKIT_SERVER_FULL : CASKIT_CONTENTION,
                   "%s: its copies keep %s",
                   caskit_client_server_name(self->changer->call.client, failed->write.server),
                   is_evicted ? "being evicted" : "changing");
}

/* The target was cleared and no client may write there, so any value that it has is the copy. */
static caskit_status verify_batch(key_pass *self) {
    ck_request_list batch = {0};
    for (moving_key *each = self->keys; each < self->keys + self->count; each++) {
        const ck_key *key = &each->dumped.key;
        add_request(&batch, &each->read_target, (ck_command){.verb = CK_GETS, .key = key},
                    caskit__view_next_owner(self->changer->view, key));
        each->read_target.into = &each->value;
    }
    CK_TRY(caskit__changer_send_batch(self->changer, batch.first));
    bool all_found = true;
    for (moving_key *each = self->keys; each < self->keys + self->count; each++) {
        each->is_done =
            each->read_target.reply == CK_DONE &&
            !caskit__is_placeholder(each->read_target.flags, caskit__buffer_bytes(&each->value));
        each->was_missing = !each->is_done;
        all_found &= each->is_done;
    }
    return all_found ? caskit__changer_confirm(self->changer) : copy_batch(self);
}

static void fill_batch(key_pass *self) {
    self->count = 0;
    for (uint64_t bytes = 0; self->count < CK_CHUNK_KEYS && bytes < BATCH_BYTES; self->count++) {
        moving_key *next = &self->keys[self->count];
        if (!caskit__spool_take(&self->spool, &next->dumped)) {
            break;
        }
        next->is_done = next->was_missing = false;
        next->value = (ck_buffer){0};
        bytes += CK_MIN(next->dumped.size, BATCH_BYTES);
    }
}

/* The dump is read to its end before anything else is done. */
static caskit_status run_pass(key_pass *self, batch_fn run_batch) {
    ck_call *call = &self->changer->call;
    caskit_status listed = caskit__changer_dump(self->changer, &self->dump);
    /* Such a server has got no copies, and no_copy.c keeps its strays out of service. */
    if (self->dump.is_unsupported &&
        (self->changer->options.no_copy || is_calm(self->changer->view->layout.phase))) {
        return CASKIT_OK;
    }
    CK_TRY(listed);
    caskit__spool_rewind(&self->spool);
    CK_TRY(caskit__spool_status(&self->spool, &call->error));
    for (fill_batch(self); self->count > 0; fill_batch(self)) {
        caskit_status status = run_batch(self);
        for (size_t i = 0; i < self->count; i++) {
            caskit__buffer_free(&self->keys[i].value);
        }
        CK_TRY(status);
        CK_TRY(caskit__changer_tell(self->changer, NULL, self->count));
    }
    return caskit__spool_status(&self->spool, &call->error);
}

static caskit_status run_passes(ck_changer *changer, size_t server,
                                void (*pick)(void *pass, const ck_dumped_key *dumped),
                                batch_fn run_batch) {
    ck_call *call = &changer->call;
    key_pass *self = malloc(sizeof *self);
    if (!self) {
        return CK_NO_MEMORY(&call->error);
    }
    self->changer = changer;
    self->least_missed = 0;
    caskit_status status = CASKIT_OK;
    for (int passes = 0; status == CASKIT_OK && self->least_missed != UINT64_MAX; passes++) {
        self->dump = (ck_key_dump){.server = server,
                                   .known_key = &servers_of(call->client)->views.record_key,
                                   .on_key = pick,
                                   .context = self};
        self->spool = (ck_spool){0};
        self->ignored = (ck_buffer){0};
        self->least_token = self->least_missed;
        self->least_missed = UINT64_MAX;
        status = passes < MAX_PASSES ? run_pass(self, run_batch)
                                     : CK_FAIL(&call->error, CASKIT_MISMATCH,
                                               "%s: some client ignores the cluster, and keeps "
                                               "writing keys that are frozen; upgrade or stop it",
                                               caskit_client_server_name(call->client, server));
        caskit__spool_free(&self->spool);
        caskit__buffer_free(&self->ignored);
    }
    free(self);
    return status;
}

static void pick_stray(void *pass, const ck_dumped_key *dumped) {
    key_pass *self = pass;
    if (caskit__view_owner(self->changer->view, &dumped->key) != self->dump.server) {
        caskit__spool_put(&self->spool, dumped);
    }
}

caskit_status caskit__delete_strays(ck_changer *self, size_t server) {
    return run_passes(self, server, pick_stray, delete_batch);
}

static void pick_leaver(void *pass, const ck_dumped_key *dumped) {
    key_pass *self = pass;
    if (dumped->token >= self->least_token &&
        caskit__view_standing(self->changer->view, self->dump.server, &dumped->key).loses) {
        caskit__spool_put(&self->spool, dumped);
    }
}

caskit_status caskit__copy_keys(ck_changer *self, size_t source) {
    return run_passes(self, source, pick_leaver, copy_batch);
}

caskit_status caskit__verify_copies(ck_changer *self, size_t source) {
    return run_passes(self, source, pick_leaver, verify_batch);
}
