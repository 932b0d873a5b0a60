#include "routing/record_poll.h"

#include "exchange/session.h"
#include "routing/replies.h"
#include "servers/address_book.h"
#include "servers/cluster_format.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

ck_server_record *caskit__record_poll_find(const ck_record_poll *records, size_t server) {
    for (size_t i = 0; i < records->count; i++) {
        if (records->at[i].server == server) {
            return &records->at[i];
        }
    }
    return NULL;
}

void caskit__record_poll_add(ck_record_poll *records, size_t server) {
    if (!caskit__record_poll_find(records, server)) {
        ck_server_record server_record = {.server = server, .result.status = CASKIT_UNAVAILABLE};
        caskit__buffer_append(&records->storage, &server_record, sizeof server_record);
        records->at = (void *)records->storage.data;
        records->count = records->storage.size / sizeof server_record;
    }
}

void caskit__record_poll_add_listed(ck_record_poll *records, const ck_layout *layout) {
    for (size_t i = 0; i < layout->count; i++) {
        if (!(layout->listed[i].roles & CK_GONE)) {
            caskit__record_poll_add(records, layout->listed[i].server);
        }
    }
}

void caskit__record_poll_free(ck_record_poll *records) {
    for (size_t i = 0; i < records->count; i++) {
        caskit__buffer_free(&records->at[i].value);
    }
    caskit__buffer_free(&records->storage);
    *records = (ck_record_poll){.call = records->call,
                                .patience_us = records->patience_us,
                                .renews = records->renews,
                                .key = records->key};
}

/* Sends the command to each chosen server. A store takes that server record's value and token. */
static void send_to_chosen(ck_record_poll *records, ck_command command) {
    ck_call *call = records->call;
    command.key = records->key ? records->key : &servers_of(call->client)->views.record_key;
    ck_request *batch = NULL;
    for (ck_server_record *each = records->at; each < records->at + records->count; each++) {
        if (!each->chosen) {
            continue;
        }
        if (call->scope->addresses) {
            caskit__address_book_awaits(call->scope->addresses, each->server);
        }
        command.value = command.verb == CK_CAS ? caskit__buffer_bytes(&each->value) : command.value;
        command.token = each->token;
        ck_buffer *into = command.verb == CK_GETS ? &each->value : NULL;
        each->request = ck_direct(each->server, command, into);
        each->request.next = batch;
        batch = &each->request;
    }
    if (records->renews) {
        caskit__call_renew(call);
    }
    int64_t until_us = caskit__monotonic_us(call->client) + records->patience_us;
    if (batch) {
        caskit__send_with_retry(call, batch, CK_MIN(until_us, call->deadline_us));
    }
}

static bool was_refused(const ck_call *call, const ck_request *read) {
    const ck_server_batch *server_batch =
        read->reply == CK_UNSENT && call->session
            ? caskit__session_server_batch(call->session, read->server)
            : NULL;
    return server_batch && server_batch->fault.refused;
}

static void take_record(ck_call *call, ck_server_record *self) {
    const ck_request *read = &self->request;
    caskit_error *result = &self->result;
    caskit_bytes value = caskit__buffer_bytes(&self->value);
    self->asked = true;
    self->chosen = false;
    self->token = (ck_token){read->number, read->connection_id};
    self->reserved = read->reply == CK_DONE && caskit__is_placeholder(read->flags, value);
    self->is_stopped = was_refused(call, read);
    result->status = caskit__request_status(call, read, result);
    if (result->status != CASKIT_OK) {
        return;
    }
    result->status = read->reply == CK_MISSING || self->reserved
                         ? CK_FAIL(result, CASKIT_NOT_FOUND, "it has no record of a cluster")
                         : caskit__view_decode(call->client, value, &self->record, result);
    if (result->status != CASKIT_OK) {
        caskit__describe(result, result->status, "%s: %s",
                         caskit_client_server_name(call->client, self->server), result->message);
    }
}

const ck_view *caskit__record_poll_newest_of(const ck_record_poll *records, uint64_t id) {
    const ck_view *newest = NULL;
    for (size_t i = 0; i < records->count; i++) {
        const ck_server_record *each = &records->at[i];
        const ck_view *view = each->record.view;
        if (each->result.status == CASKIT_OK && (id == 0 || view->layout.id == id) &&
            (!newest || caskit__layout_is_newer(&view->layout, &newest->layout))) {
            newest = view;
            id = view->layout.id;
        }
    }
    return newest;
}

caskit_status caskit__record_poll_read(ck_record_poll *records) {
    if (records->count == 0) {
        return records->storage.failed ? CK_NO_MEMORY(&records->call->error) : CASKIT_OK;
    }
    for (size_t i = 0; i < records->count; i++) {
        records->at[i].chosen |= !records->at[i].asked;
    }
    send_to_chosen(records, (ck_command){.verb = CK_GETS});
    bool out_of_memory = records->storage.failed;
    for (ck_server_record *each = records->at; each < records->at + records->count; each++) {
        if (each->chosen) {
            take_record(records->call, each);
            out_of_memory |= each->result.status == CASKIT_NO_MEMORY;
        }
    }
    const ck_view *own =
        caskit__record_poll_newest_of(records, client_view(records->call->client)->layout.id);
    records->newest = own ? own : caskit__record_poll_newest_of(records, 0);
    return out_of_memory ? CK_NO_MEMORY(&records->call->error) : CASKIT_OK;
}

caskit_status caskit__record_poll_follow(ck_record_poll *records) {
    size_t known;
    do {
        CK_TRY(caskit__record_poll_read(records));
        known = records->count;
        if (records->newest) {
            caskit__record_poll_add_listed(records, &records->newest->layout);
        }
    } while (records->count > known);
    return records->storage.failed ? CK_NO_MEMORY(&records->call->error) : CASKIT_OK;
}

caskit_status caskit__record_poll_reserve(ck_record_poll *records) {
    bool any = false;
    for (ck_server_record *each = records->at; each < records->at + records->count; each++) {
        each->chosen &= each->result.status == CASKIT_NOT_FOUND;
        any |= each->chosen;
    }
    if (!any) {
        return CASKIT_OK;
    }
    send_to_chosen(records, (ck_command){.verb = CK_ADD,
                                         .value = caskit__placeholder(),
                                         .flags = CK_PLACEHOLDER_FLAGS,
                                         .ttl_ms = CK_PLACEHOLDER_TTL_MS,
                                         .plain_ttl = true});
    for (ck_server_record *each = records->at; each < records->at + records->count; each++) {
        each->is_full = each->chosen && each->request.reply == CK_FULL;
    }
    CK_TRY(caskit__record_poll_read(records));
    for (ck_server_record *each = records->at; each < records->at + records->count; each++) {
        each->chosen = has_answered(each) && !each->reserved;
    }
    return caskit__record_poll_follow(records);
}

caskit_status caskit__record_poll_remove(ck_record_poll *records) {
    for (ck_server_record *each = records->at; each < records->at + records->count; each++) {
        if (each->chosen) {
            caskit__buffer_clear(&each->value);
        }
    }
    send_to_chosen(records, ck_removal(NULL, (ck_token){0}));
    return caskit__record_poll_read(records);
}

bool caskit__record_poll_has_current(const ck_record_poll *records, unsigned roles) {
    for (const ck_server_record *each = records->at;
         records->newest && each < records->at + records->count; each++) {
        const ck_layout *layout = &records->newest->layout;
        if (each->result.status == CASKIT_OK && each->record.view->layout.id == layout->id &&
            !caskit__layout_is_outdated(&each->record.view->layout, layout) &&
            caskit__layout_roles(layout, each->record.self) & roles) {
            return true;
        }
    }
    return false;
}

bool caskit__record_poll_is_former_member(const ck_record_poll *records,
                                          const ck_server_record *server_record) {
    const ck_known_record *record = &server_record->record;
    return server_record->result.status == CASKIT_OK &&
           caskit__layout_is_outdated(&record->view->layout, &records->newest->layout) &&
           caskit__layout_roles(&record->view->layout, record->self) & CK_MEMBER &&
           !caskit__layout_find(&records->newest->layout, record->self);
}

static caskit_status outcome_of_write(ck_call *call, const ck_server_record *self,
                                      caskit_error *error) {
    const char *name = caskit_client_server_name(call->client, self->server);
    CK_TRY(caskit__request_status(call, &self->request, error));
    return self->request.reply == CK_DONE
               ? CASKIT_OK
               : CK_FAIL(error, CASKIT_CONTENTION, "%s: its record of the cluster has changed",
                         name);
}

static caskit_status encode_for(ck_call *call, ck_server_record *self, const ck_view *view,
                                uint64_t changer) {
    const char *name = caskit_client_server_name(call->client, self->server);
    if (self->result.status == CASKIT_NOT_FOUND && !self->reserved) {
        return self->is_full ? CK_FAIL(&call->error, CASKIT_SERVER_FULL, "%s: " CK_CAUSE_FULL, name)
                             : CK_FAIL(&call->error, CASKIT_CONTENTION,
                                       "%s: it has lost its record of the cluster", name);
    }
    if (!has_answered(self)) {
        call->error = self->result;
        return self->result.status;
    }
    caskit__buffer_clear(&self->value);
    caskit__view_encode(call->client, &self->value,
                        &(ck_known_record){view, self->server, changer});
    return self->value.failed ? CK_NO_MEMORY(&call->error) : CASKIT_OK;
}

caskit_status caskit__record_poll_write(ck_record_poll *records, const ck_view *view,
                                        uint64_t changer) {
    ck_call *call = records->call;
    for (ck_server_record *each = records->at; each < records->at + records->count; each++) {
        CK_TRY(each->chosen ? encode_for(call, each, view, changer) : CASKIT_OK);
    }
    send_to_chosen(records, (ck_command){.verb = CK_CAS});
    caskit_status status = CASKIT_OK;
    for (ck_server_record *each = records->at; each < records->at + records->count; each++) {
        if (each->chosen && status == CASKIT_OK) {
            status = outcome_of_write(call, each, &call->error);
        }
        each->chosen = false;
    }
    return status;
}
