#include "cluster/follow.h"

#include "client/server_health.h"
#include "cluster/census.h"

#include <caskit-private/checks.h>

enum {
    FIRST_LOOK_SERVERS = 3,
    LOOK_EVERY_US = 1000000,
    CATCH_UP_EVERY_US = 25000,
    MOST_PATIENCE_US = 1000000,
};

static ck_census census_for(ck_call *call) {
    return (ck_census){.call = call,
                       .patience_us = CK_MIN(caskit__call_left_us(call) / 3, MOST_PATIENCE_US)};
}

/* Whether every server that the layout counts on has said that it has no record of that cluster. */
static bool is_forgotten(const ck_census *census, const ck_layout *layout) {
    for (size_t i = 0; i < layout->count; i++) {
        const ck_holding *holding = caskit__census_find(census, layout->listed[i].server);
        bool denies =
            holding && has_answered(holding) &&
            (holding->result.status != CASKIT_OK || holding->record.view->layout.id != layout->id);
        if (!denies && !(layout->listed[i].roles & CK_GONE)) {
            return false;
        }
    }
    return true;
}

/* It may go back a phase: the only record that announced a change can have been lost. */
static void adopt(const ck_census *census) {
    caskit_client *client = census->call->client;
    const ck_view *current = client_view(client);
    const ck_view *found = census->newest;
    if (!found || found == current) {
        return;
    }
    bool replaces = found->layout.id == current->layout.id
                        ? found->layout.epoch >= current->layout.epoch
                        : current->layout.id == 0 || is_forgotten(census, &current->layout);
    if (replaces && !atomic_compare_exchange_strong(&client->views.current, &current, found)) {
        caskit__view_offer(client, found);
    }
}

/* The client's own list comes last, since its names may lead to the cluster's new members. */
static caskit_status survey(ck_census *census) {
    caskit_client *client = census->call->client;
    caskit__census_add_listed(census, &client_view(client)->layout);
    CK_TRY(caskit__census_follow(census));
    if (!caskit__census_has_witness(census, CK_MEMBER)) {
        caskit__census_add_listed(census, &client->views.plain->layout);
        CK_TRY(caskit__census_follow(census));
    }
    adopt(census);
    return CASKIT_OK;
}

static bool is_due(const caskit_client *client, int64_t every_us) {
    int64_t last_us = atomic_load_explicit(&client->views.surveyed_at_us, memory_order_relaxed);
    return last_us == 0 || system_now_us(&client->system) - last_us >= every_us;
}

/* Calls that begin meanwhile ask too, since none of them may go ahead on the plain list. */
void caskit__cluster_look_for(ck_call *call) {
    caskit_client *client = call->client;
    if (client->servers.listed == 1 || !is_due(client, LOOK_EVERY_US)) {
        return;
    }
    caskit_error own_error = call->error;
    ck_census census = {.call = call, .patience_us = caskit__call_left_us(call) / 8};
    size_t most = client->views.surveyed_at_us == 0 ? FIRST_LOOK_SERVERS : client->servers.listed;
    for (size_t server = 0; server < client->servers.listed && census.count < most; server++) {
        if (!caskit__server_is_down(client, server)) {
            caskit__census_add(&census, server);
        }
    }
    if (caskit__census_read(&census) == CASKIT_OK) {
        adopt(&census);
        client->views.surveyed_at_us = CK_MAX(system_now_us(&client->system), 1);
    }
    caskit__census_free(&census);
    call->error = own_error;
}

void caskit__cluster_catch_up(ck_call *call) {
    caskit_client *client = call->client;
    if (!is_due(client, CATCH_UP_EVERY_US)) {
        return;
    }
    caskit_error own_error = call->error;
    ck_census census = census_for(call);
    (void)survey(&census);
    caskit__census_free(&census);
    client->views.surveyed_at_us = system_now_us(&client->system);
    call->error = own_error;
}

void caskit__cluster_poll(ck_call *call) {
    ck_views *views = &call->client->views;
    int64_t now_us = system_now_us(&call->client->system);
    if (now_us - views->polled_at_us >= CATCH_UP_EVERY_US) {
        views->polled_at_us = now_us;
        caskit__cluster_catch_up(call);
    }
}

/* The record to put back, or NULL. If all members have lost theirs, the last one known will do,
 * unless the client was told to be sure: it may be of servers that have since been retired. */
static const ck_view *choose_record(const ck_census *census) {
    const caskit_client *client = census->call->client;
    const ck_view *current = client_view(client);
    const ck_view *newest = census->newest;
    if (caskit__census_has_witness(census, CK_MEMBER) && newest->layout.id == current->layout.id) {
        return newest->layout.epoch >= current->layout.epoch ? newest : NULL;
    }
    bool may_revive =
        !client->options.cluster && current->layout.id != 0 && is_calm(current->layout.phase);
    return may_revive && is_forgotten(census, &current->layout) ? current : NULL;
}

static bool is_counted_on(const ck_view *view, size_t server) {
    const ck_listed *listed = view ? caskit__layout_find(&view->layout, server) : NULL;
    return listed && !(listed->roles & CK_GONE);
}

static void put_back(ck_census *census, size_t server) {
    caskit__census_find(census, server)->chosen = true;
    if (caskit__census_reserve(census) != CASKIT_OK) {
        return;
    }
    adopt(census);
    const ck_view *view = choose_record(census);
    ck_holding *holding = caskit__census_find(census, server);
    if (holding->reserved && is_counted_on(view, server)) {
        holding->chosen = true;
        /* With no changer's ID, so that one at work notices the loss, and starts over. */
        (void)caskit__census_write(census, view, 0);
    }
}

static const char *mend(ck_census *census, size_t server) {
    caskit__census_add(census, server);
    if (survey(census) != CASKIT_OK) {
        return CK_CAUSE_NO_MEMORY;
    }
    const ck_view *current = client_view(census->call->client);
    const ck_holding *holding = caskit__census_find(census, server);
    bool is_plain = current->layout.id == 0 && !census->call->client->options.cluster;
    if (is_plain || !is_counted_on(current, server) || !has_answered(holding)) {
        return NULL;
    }
    if (holding->result.status == CASKIT_OK) {
        return holding->record.view->layout.id == current->layout.id
                   ? NULL
                   : "it belongs to another cluster";
    }
    if (choose_record(census)) {
        put_back(census, server);
        return caskit__census_find(census, server)->is_full ? CK_CAUSE_FULL : NULL;
    }
    /* A placeholder shows that someone else is about to store one. */
    return holding->reserved ? NULL
           : is_forgotten(census, &current->layout)
               ? "no server has a record of the cluster; run `caskit cluster init`"
               : "it has no record of the cluster, and no member that has one answers";
}

const char *caskit__cluster_mend(ck_call *call, size_t server) {
    caskit_error own_error = call->error;
    ck_census census = census_for(call);
    const char *obstacle = mend(&census, server);
    caskit__census_free(&census);
    call->error = own_error;
    return obstacle;
}
