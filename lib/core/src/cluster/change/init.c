/* Making a cluster of the servers in a client's list. */
#include "cluster/change/changer.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <string.h>

enum {
    MAX_ATTEMPTS = 4
};

static caskit_status mend_existing(ck_changer *self) {
    const ck_census *census = &self->census;
    const ck_layout *found = &census->newest->layout;
    size_t listed = self->call.client->servers.listed;
    bool is_same = is_calm(found->phase) && census->newest->now->count == listed;
    for (size_t server = 0; server < listed; server++) {
        const ck_holding *holding = caskit__census_find(census, server);
        size_t known_as = holding->result.status == CASKIT_OK ? holding->record.self : server;
        is_same &= (caskit__layout_roles(found, known_as) & CK_MEMBER) != 0;
    }
    self->keeps_members = true;
    return is_same ? caskit__changer_run(self, found)
                   : CK_FAIL(&self->call.error, CASKIT_MISMATCH,
                             "there is a cluster already, with other members or an unfinished "
                             "change; see `caskit cluster show`");
}

/* Of two that start at once, the one that gets this server's record writes the others. */
static size_t first_by_name(const caskit_client *client) {
    size_t first = 0;
    for (size_t server = 1; server < client->servers.listed; server++) {
        if (strcmp(caskit_client_server_name(client, server),
                   caskit_client_server_name(client, first)) < 0) {
            first = server;
        }
    }
    return first;
}

static caskit_status make_new(ck_changer *self) {
    caskit_client *client = self->call.client;
    ck_census *census = &self->census;
    ck_layout layout = client->views.plain->layout;
    layout.id = caskit__random(client);
    layout.epoch = 1;
    const ck_view *view;
    CK_TRY(caskit__view_of(client, &layout, &view, &self->call.error));
    CK_TRY(caskit__check_distinct(self, &layout));
    for (size_t server = 0; server < layout.count; server++) {
        caskit__census_find(census, server)->chosen = true;
    }
    CK_TRY(caskit__census_reserve(census));
    if (caskit__census_has_witness(census, CK_MEMBER | CK_NEXT_MEMBER)) {
        return CK_FAIL(&self->call.error, CASKIT_CONTENTION,
                       "someone else is making a cluster of these servers");
    }
    size_t first = first_by_name(client);
    caskit__census_find(census, first)->chosen = true;
    CK_TRY(caskit__census_write(census, view, 0));
    client->views.current = view;
    for (size_t server = 0; server < layout.count; server++) {
        caskit__census_find(census, server)->chosen = server != first;
    }
    return caskit__census_write(census, view, 0);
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
