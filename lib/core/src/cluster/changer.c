#include "cluster/changer.h"

#include "exchange/session.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/task.h>

#include <stdlib.h>

enum {
    SIGN_OF_LIFE_US = 1000000
};

static caskit_status read_options(ck_changer *self, const caskit_cluster_options *options) {
    CK_TRY(caskit__struct_in(&self->options, sizeof self->options, options, &self->call.error));
    ck_layout dead = {0};
    if (self->options.dead) {
        CK_TRY(caskit__known_servers_read(&servers_of(self->call.client)->known, self->options.dead,
                                          &dead, &self->call.error));
    }
    for (size_t i = 0; i < dead.count; i++) {
        self->is_dead[dead.listed[i].server] = true;
    }
    return CASKIT_OK;
}

caskit_status caskit__changer_new(ck_changer **changer, caskit_client *client,
                                  const caskit_cluster_options *options, caskit_error *error) {
    CK_TRY(ck_check_given(client, "client", error));
    ck_changer *self = *changer = calloc(1, sizeof *self);
    if (!self) {
        return CK_NO_MEMORY(error);
    }
    caskit__call_begin(&self->call, client);
    if (self->call.scope == &exchange_of(client)->blocking) {
        self->scope = pipelined_scope(client);
        self->call.scope = &self->scope;
    }
    self->records = (ck_record_poll){
        .call = &self->call, .patience_us = client_timeout_us(client), .renews = true};
    caskit_status status = read_options(self, options);
    if (status != CASKIT_OK) {
        caskit__changer_end(self, status, error);
    }
    return status;
}

caskit_status caskit__changer_end(ck_changer *self, caskit_status status, caskit_error *error) {
    caskit__call_end(&self->call, status, error);
    caskit__record_poll_free(&self->records);
    caskit__scope_free(&self->scope, self->call.client);
    free(self);
    return status;
}

static caskit_status check_answered(ck_changer *self, const ck_server_record *record) {
    return has_answered(record) ? CASKIT_OK : ck_pass_on(&record->result, &self->call.error);
}

/* The records may all be on servers that did not answer. */
static caskit_status explain_no_record(ck_changer *self) {
    const ck_record_poll *records = &self->records;
    for (const ck_server_record *each = records->at; each < records->at + records->count; each++) {
        CK_TRY(check_answered(self, each));
    }
    return CK_FAIL(&self->call.error, CASKIT_NOT_FOUND,
                   records->newest
                       ? "all members have lost their records of the cluster; run `caskit cluster "
                         "init` on them"
                       : "these servers are no cluster, or all have lost their records; run "
                         "`caskit cluster init` on all members, which may be more than this list");
}

caskit_status caskit__changer_survey(ck_changer *self) {
    caskit_client *client = self->call.client;
    ck_record_poll *records = &self->records;
    caskit__record_poll_free(records);
    caskit__record_poll_add_listed(records, &servers_of(client)->views.plain->layout);
    caskit__record_poll_add_listed(records, &client_view(client)->layout);
    CK_TRY(caskit__record_poll_follow(records));
    if (!caskit__record_poll_has_current(records, CK_MEMBER | CK_NEXT_MEMBER)) {
        return explain_no_record(self);
    }
    /* The servers of the client's list may be about to leave, and to be stopped. */
    caskit__view_offer(client, records->newest);
    return CASKIT_OK;
}

caskit_status caskit__changer_check_holder(ck_changer *self, const ck_server_record *server_record,
                                           uint64_t cluster, caskit_error *error) {
    const caskit_client *client = self->call.client;
    const char *name = caskit_client_server_name(client, server_record->server);
    if (server_record->result.status != CASKIT_OK) {
        *error = server_record->result;
        return has_answered(server_record) ? CASKIT_OK : error->status;
    }
    if (server_record->record.view->layout.id != cluster) {
        return CK_FAIL(error, CASKIT_MISMATCH, "%s belongs to another cluster", name);
    }
    return server_record->record.self == server_record->server
               ? CASKIT_OK
               : CK_FAIL(error, CASKIT_MISMATCH,
                         "%s is the server that the cluster knows as %s; spell it so", name,
                         caskit_client_server_name(client, server_record->record.self));
}

static void choose_listed(ck_changer *self, const ck_layout *layout) {
    for (ck_server_record *each = self->records.at; each < self->records.at + self->records.count;
         each++) {
        const ck_listed *listed = caskit__layout_find(layout, each->server);
        each->chosen = listed && !(listed->roles & CK_GONE);
    }
}

static caskit_status write_records(ck_changer *self, const ck_layout *to_whom,
                                   const ck_layout *layout) {
    caskit_client *client = self->call.client;
    CK_TRY(caskit__view_of(client, layout, &self->view, &self->call.error));
    choose_listed(self, to_whom);
    CK_TRY(caskit__record_poll_write(&self->records, self->view,
                                     layout->phase == CASKIT_CLUSTER_STABLE ? 0 : self->id));
    self->wrote_at_us = caskit__monotonic_us(client);
    caskit__view_offer(client, self->view);
    return CASKIT_OK;
}

caskit_status caskit__changer_take_over(ck_changer *self, const ck_layout *layout) {
    ck_record_poll *records = &self->records;
    const ck_view *found = records->newest;
    choose_listed(self, layout);
    CK_TRY(caskit__record_poll_reserve(records));
    if (!records->newest || !caskit__layout_equal(&records->newest->layout, &found->layout)) {
        return CK_FAIL(&self->call.error, CASKIT_CONTENTION, "the cluster's records have changed");
    }
    choose_listed(self, layout);
    for (const ck_server_record *each = records->at; each < records->at + records->count; each++) {
        CK_TRY(each->chosen
                   ? caskit__changer_check_holder(self, each, layout->id, &self->call.error)
                   : CASKIT_OK);
    }
    self->id = caskit__random(self->call.client);
    return write_records(self, layout, layout);
}

static caskit_status read_own_records(ck_changer *self) {
    const ck_layout *layout = &self->view->layout;
    choose_listed(self, layout);
    CK_TRY(caskit__record_poll_read(&self->records));
    for (const ck_listed *each = layout->listed; each < layout->listed + layout->count; each++) {
        const ck_server_record *server_record =
            caskit__record_poll_find(&self->records, each->server);
        if (each->roles & CK_GONE) {
            continue;
        }
        CK_TRY(check_answered(self, server_record));
        if (server_record->result.status != CASKIT_OK ||
            server_record->record.changer != self->id) {
            return CK_FAIL(
                &self->call.error, CASKIT_CONTENTION,
                "%s: its record of the cluster was lost, or another changer has taken it over",
                caskit_client_server_name(self->call.client, each->server));
        }
    }
    return CASKIT_OK;
}

caskit_status caskit__changer_confirm(ck_changer *self) {
    CK_TRY(read_own_records(self));
    bool is_due = caskit__monotonic_us(self->call.client) - self->wrote_at_us >= SIGN_OF_LIFE_US;
    return is_due ? write_records(self, &self->view->layout, &self->view->layout) : CASKIT_OK;
}

/* All records are checked before any is written, since no changer ever goes back from COPIED. */
caskit_status caskit__changer_advance(ck_changer *self) {
    CK_TRY(read_own_records(self));
    ck_layout next = self->view->layout;
    caskit__layout_advance(&next);
    return write_records(self, &self->view->layout, &next);
}

static void tell_program(void *changer) {
    ck_changer *self = changer;
    self->stopped_with = self->options.on_progress(self->options.context, &self->progress);
}

caskit_status caskit__changer_tell(ck_changer *self, const char *step, uint64_t keys) {
    if (step) {
        self->progress = CASKIT_STRUCT(caskit_cluster_progress, .step = step, .total = keys);
    } else {
        self->progress.done += keys;
    }
    if (self->options.on_progress) {
        caskit__call_back(tell_program, self);
    }
    return self->stopped_with == CASKIT_OK ? CASKIT_OK
                                           : CK_FAIL(&self->call.error, self->stopped_with,
                                                     "stopped while %s", self->progress.step);
}

caskit_status caskit__changer_dump(ck_changer *self, ck_key_dump *dump) {
    dump->prefix = &runtime_of(self->call.client)->root_key;
    dump->except = &servers_of(self->call.client)->views.record_key;
    caskit_status status = caskit__dump_keys(&self->call, dump);
    if (dump->is_unsupported) {
        caskit__describe(&self->call.error, status,
                         "%s. With --no-copy, a change loses the keys that move and needs no list",
                         self->call.error.message);
    }
    return status;
}

caskit_status caskit__changer_send_batch(ck_changer *self, ck_request *batch) {
    caskit__call_renew(&self->call);
    caskit__execute_many(&self->call, batch);
    for (const ck_request *request = batch; request; request = request->next) {
        CK_TRY(caskit__request_status(&self->call, request, &self->call.error));
    }
    return CASKIT_OK;
}

caskit_status caskit__changer_send(ck_changer *self, size_t server, ck_request *request) {
    request->direct = true;
    request->server = (uint32_t)server;
    return caskit__changer_send_batch(self, request);
}
