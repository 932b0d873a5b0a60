#include "cluster/census.h"

#include "client/address_book.h"
#include "client/dispatch.h"
#include "cluster/format.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

ck_holding *caskit__census_find(const ck_census *census, size_t server) {
    for (size_t i = 0; i < census->count; i++) {
        if (census->at[i].server == server) {
            return &census->at[i];
        }
    }
    return NULL;
}

void caskit__census_add(ck_census *census, size_t server) {
    if (!caskit__census_find(census, server)) {
        ck_holding holding = {.server = server, .result.status = CASKIT_UNAVAILABLE};
        caskit__buffer_append(&census->storage, &holding, sizeof holding);
        census->at = (void *)census->storage.data;
        census->count = census->storage.size / sizeof holding;
    }
}

void caskit__census_add_listed(ck_census *census, const ck_layout *layout) {
    for (size_t i = 0; i < layout->count; i++) {
        if (!(layout->listed[i].roles & CK_GONE)) {
            caskit__census_add(census, layout->listed[i].server);
        }
    }
}

void caskit__census_free(ck_census *census) {
    for (size_t i = 0; i < census->count; i++) {
        caskit__buffer_free(&census->at[i].value);
    }
    caskit__buffer_free(&census->storage);
    *census = (ck_census){.call = census->call,
                          .patience_us = census->patience_us,
                          .renews = census->renews,
                          .key = census->key};
}

/* Sends the command to each chosen server. A store takes that holding's value and token. */
static void send_to_chosen(ck_census *census, ck_command command) {
    ck_call *call = census->call;
    command.key = census->key ? census->key : &call->client->views.record_key;
    ck_request *batch = NULL;
    for (ck_holding *each = census->at; each < census->at + census->count; each++) {
        if (!each->chosen) {
            continue;
        }
        if (call->scope->addresses) {
            caskit__address_book_awaits(call->scope->addresses, each->server);
        }
        command.value = command.verb == CK_CAS ? caskit__buffer_bytes(&each->value) : command.value;
        command.token = each->token;
        each->request = (ck_request){.next = batch,
                                     .command = command,
                                     .into = command.verb == CK_GETS ? &each->value : NULL,
                                     .direct = true,
                                     .server = (uint32_t)each->server};
        batch = &each->request;
    }
    if (census->renews) {
        caskit__call_renew(call);
    }
    int64_t until_us = caskit__monotonic_us(call->client) + census->patience_us;
    if (batch) {
        caskit__dispatch_quietly(call, batch, CK_MIN(until_us, call->deadline_us));
    }
}

static void take_record(ck_call *call, ck_holding *self) {
    const ck_request *read = &self->request;
    caskit_error *result = &self->result;
    caskit_bytes value = caskit__buffer_bytes(&self->value);
    self->asked = true;
    self->chosen = false;
    self->token = (ck_token){read->number, read->link_id};
    self->reserved = read->reply == CK_DONE && caskit__is_placeholder(read->flags, value);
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

const ck_view *caskit__census_newest_of(const ck_census *census, uint64_t id) {
    const ck_view *newest = NULL;
    for (const ck_holding *each = census->at; each < census->at + census->count; each++) {
        const ck_view *view = each->record.view;
        if (each->result.status == CASKIT_OK && (id == 0 || view->layout.id == id) &&
            (!newest || caskit__layout_is_newer(&view->layout, &newest->layout))) {
            newest = view;
            id = view->layout.id;
        }
    }
    return newest;
}

caskit_status caskit__census_read(ck_census *census) {
    if (census->count == 0) {
        return census->storage.failed ? CK_NO_MEMORY(&census->call->error) : CASKIT_OK;
    }
    for (size_t i = 0; i < census->count; i++) {
        census->at[i].chosen |= !census->at[i].asked;
    }
    send_to_chosen(census, (ck_command){.verb = CK_GETS});
    bool starved = census->storage.failed;
    for (ck_holding *each = census->at; each < census->at + census->count; each++) {
        if (each->chosen) {
            take_record(census->call, each);
            starved |= each->result.status == CASKIT_NO_MEMORY;
        }
    }
    const ck_view *own =
        caskit__census_newest_of(census, client_view(census->call->client)->layout.id);
    census->newest = own ? own : caskit__census_newest_of(census, 0);
    census->is_unconfirmed = false;
    for (const ck_holding *each = census->at; each < census->at + census->count; each++) {
        census->is_unconfirmed |=
            each->result.status == CASKIT_OK && each->record.changer == CK_UNCONFIRMED &&
            caskit__layout_equal(&each->record.view->layout, &census->newest->layout);
    }
    return starved ? CK_NO_MEMORY(&census->call->error) : CASKIT_OK;
}

caskit_status caskit__census_follow(ck_census *census) {
    size_t known;
    do {
        CK_TRY(caskit__census_read(census));
        known = census->count;
        if (census->newest) {
            caskit__census_add_listed(census, &census->newest->layout);
        }
    } while (census->count > known);
    return census->storage.failed ? CK_NO_MEMORY(&census->call->error) : CASKIT_OK;
}

caskit_status caskit__census_reserve(ck_census *census) {
    bool any = false;
    for (ck_holding *each = census->at; each < census->at + census->count; each++) {
        each->chosen &= each->result.status == CASKIT_NOT_FOUND;
        any |= each->chosen;
    }
    if (!any) {
        return CASKIT_OK;
    }
    send_to_chosen(census, (ck_command){.verb = CK_ADD,
                                        .value = caskit__placeholder(),
                                        .flags = CK_PLACEHOLDER_FLAGS,
                                        .ttl_ms = CK_PLACEHOLDER_TTL_MS,
                                        .plain_ttl = true});
    for (ck_holding *each = census->at; each < census->at + census->count; each++) {
        each->is_full = each->chosen && each->request.reply == CK_FULL;
    }
    CK_TRY(caskit__census_read(census));
    for (ck_holding *each = census->at; each < census->at + census->count; each++) {
        each->chosen = has_answered(each) && !each->reserved;
    }
    return caskit__census_follow(census);
}

caskit_status caskit__census_remove(ck_census *census) {
    for (ck_holding *each = census->at; each < census->at + census->count; each++) {
        if (each->chosen) {
            caskit__buffer_clear(&each->value);
        }
    }
    send_to_chosen(census, (ck_command){.verb = CK_CAS,
                                        .ttl_ms = CK_EXPIRED_TTL_S * UINT32_C(1000),
                                        .plain_ttl = true});
    return caskit__census_read(census);
}

bool caskit__census_has_witness(const ck_census *census, unsigned roles) {
    for (const ck_holding *each = census->at; census->newest && each < census->at + census->count;
         each++) {
        const ck_layout *layout = &census->newest->layout;
        if (each->result.status == CASKIT_OK && each->record.view->layout.id == layout->id &&
            !caskit__layout_is_outdated(&each->record.view->layout, layout) &&
            caskit__layout_roles(layout, each->record.self) & roles) {
            return true;
        }
    }
    return false;
}

bool caskit__census_is_former_member(const ck_census *census, const ck_holding *holding) {
    const ck_known_record *record = &holding->record;
    return holding->result.status == CASKIT_OK &&
           caskit__layout_is_outdated(&record->view->layout, &census->newest->layout) &&
           caskit__layout_roles(&record->view->layout, record->self) & CK_MEMBER &&
           !caskit__layout_find(&census->newest->layout, record->self);
}

static caskit_status outcome_of_write(ck_call *call, const ck_holding *self, caskit_error *error) {
    const char *name = caskit_client_server_name(call->client, self->server);
    CK_TRY(caskit__request_status(call, &self->request, error));
    return self->request.reply == CK_DONE
               ? CASKIT_OK
               : CK_FAIL(error, CASKIT_CONTENTION, "%s: its record of the cluster has changed",
                         name);
}

static caskit_status encode_for(ck_call *call, ck_holding *self, const ck_view *view,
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

caskit_status caskit__census_write(ck_census *census, const ck_view *view, uint64_t changer) {
    ck_call *call = census->call;
    for (ck_holding *each = census->at; each < census->at + census->count; each++) {
        CK_TRY(each->chosen ? encode_for(call, each, view, changer) : CASKIT_OK);
    }
    send_to_chosen(census, (ck_command){.verb = CK_CAS});
    caskit_status status = CASKIT_OK;
    for (ck_holding *each = census->at; each < census->at + census->count; each++) {
        if (each->chosen && status == CASKIT_OK) {
            status = outcome_of_write(call, each, &call->error);
        }
        each->chosen = false;
    }
    return status;
}
