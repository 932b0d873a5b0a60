/* Making a cluster of the servers in a client's list. */
#include "cluster/changer.h"
#include "routing/follow.h"
#include "routing/last_record.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <string.h>

enum {
    MAX_ATTEMPTS = 6
};

/* No change writes to them, and with an outdated record they would go on serving. */
static void mend_former_members(ck_changer *self) {
    const ck_record_poll *records = &self->records;
    for (const ck_server_record *each = records->at; each < records->at + records->count; each++) {
        if (caskit__record_poll_is_former_member(records, each)) {
            caskit__call_renew(&self->call);
            (void)caskit__cluster_mend(&self->call, each->record.self);
        }
    }
}

static caskit_status mend_existing(ck_changer *self) {
    bool is_dissolved;
    CK_TRY(caskit__follow_dissolution(&self->records, self->records.newest, &is_dissolved));
    if (is_dissolved || !self->records.newest) {
        return CK_FAIL(&self->call.error, CASKIT_CONTENTION, "the cluster's records keep changing");
    }
    mend_former_members(self);
    const ck_record_poll *records = &self->records;
    const ck_layout *found = &records->newest->layout;
    size_t listed = servers_of(self->call.client)->known.listed;
    bool is_same = is_calm(found->phase) && records->newest->now->count == listed;
    for (size_t server = 0; server < listed; server++) {
        const ck_server_record *server_record = caskit__record_poll_find(records, server);
        size_t known_as =
            server_record->result.status == CASKIT_OK ? server_record->record.self : server;
        is_same &= (caskit__layout_roles(found, known_as) & CK_MEMBER) != 0;
    }
    self->keeps_members = true;
    return is_same ? caskit__changer_run(self, found)
                   : CK_FAIL(&self->call.error, CASKIT_MISMATCH,
                             "there is a cluster already, with other members or an unfinished "
                             "change; see `caskit cluster show`, and use `caskit cluster change`");
}

/* Of two that start at once, the one that gets this server's record writes the others. */
static size_t first_by_name(const caskit_client *client) {
    size_t first = 0;
    for (size_t server = 1; server < servers_of(client)->known.listed; server++) {
        if (strcmp(caskit_client_server_name(client, server),
                   caskit_client_server_name(client, first)) < 0) {
            first = server;
        }
    }
    return first;
}

static caskit_status make_new(ck_changer *self) {
    caskit_client *client = self->call.client;
    ck_record_poll *records = &self->records;
    ck_layout layout = servers_of(client)->views.plain->layout;
    layout.id = caskit__random(client);
    layout.epoch = 1;
    const ck_view *view;
    CK_TRY(caskit__view_of(client, &layout, &view, &self->call.error));
    CK_TRY(caskit__check_founders(self, &layout));
    for (size_t server = 0; server < layout.count; server++) {
        caskit__record_poll_find(records, server)->chosen = true;
    }
    CK_TRY(caskit__record_poll_reserve(records));
    if (caskit__record_poll_has_current(records, CK_MEMBER | CK_NEXT_MEMBER)) {
        return CK_FAIL(&self->call.error, CASKIT_CONTENTION,
                       "someone else is making a cluster of these servers");
    }
    size_t first = first_by_name(client);
    caskit__record_poll_find(records, first)->chosen = true;
    CK_TRY(caskit__record_poll_write(records, view, 0));
    servers_of(client)->views.current = view;
    for (size_t server = 0; server < layout.count; server++) {
        caskit__record_poll_find(records, server)->chosen = server != first;
    }
    return caskit__record_poll_write(records, view, 0);
}

caskit_status caskit_cluster_init(caskit_client *client, caskit_error *error) {
    ck_changer *self;
    CK_TRY(caskit__changer_new(&self, client, NULL, error));
    caskit_status status = CASKIT_CONTENTION;
    for (int attempts = 0; status == CASKIT_CONTENTION && attempts < MAX_ATTEMPTS; attempts++) {
        status = caskit__changer_survey(self);
        status = status == CASKIT_OK          ? mend_existing(self)
                 : status == CASKIT_NOT_FOUND ? make_new(self)
                                              : status;
    }
    /* Until then, clients may trust an earlier reading that there is no record. */
    if (status == CASKIT_OK) {
        caskit__sleep_us(client, CK_ANNOUNCEMENT_US);
    }
    return caskit__changer_end(self, status, error);
}
