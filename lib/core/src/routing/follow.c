#include "routing/follow.h"

#include "connection/connection_set.h"
#include "routing/last_record.h"
#include "routing/owner_check.h"
#include "servers/server_health.h"

#include <caskit-private/checks.h>

enum {
    LOOK_EVERY_US = 1000000,
    CATCH_UP_EVERY_US = 25000,
    MOST_PATIENCE_US = 1000000,
};

#define CURE "run `caskit cluster init` on all members, which may be more than a client lists"

static ck_record_poll poll_for(ck_call *call) {
    return (ck_record_poll){
        .call = call, .patience_us = CK_MIN(caskit__call_left_us(call) / 3, MOST_PATIENCE_US)};
}

static bool is_counted_on(const ck_view *view, size_t server) {
    const ck_listed *listed = caskit__layout_find(&view->layout, server);
    return listed && !(listed->roles & CK_GONE);
}

/* What a poll has shown of one server, with regard to the client's cluster. */
enum {
    HAS_NONE = 1,
    HAS_OTHER = 2, /* Its record is outdated, or another cluster's. */
    IS_STOPPED = 4,
    MAY_HAVE_IT = 8,
};

static unsigned state_of(const ck_server_record *server_record, const ck_layout *layout) {
    if (!server_record || !has_answered(server_record)) {
        return server_record && server_record->is_stopped ? IS_STOPPED : MAY_HAVE_IT;
    }
    if (server_record->result.status != CASKIT_OK) {
        return HAS_NONE;
    }
    const ck_layout *held = &server_record->record.view->layout;
    return held->id != layout->id || caskit__layout_is_outdated(held, layout) ? HAS_OTHER
                                                                              : MAY_HAVE_IT;
}

/* Whether every server that the layout counts on is in one of these states. */
static bool are_all(const ck_record_poll *records, const ck_layout *layout, unsigned states) {
    for (const ck_listed *each = layout->listed; each < layout->listed + layout->count; each++) {
        if (!(each->roles & CK_GONE) &&
            !(state_of(caskit__record_poll_find(records, each->server), layout) & states)) {
            return false;
        }
    }
    return true;
}

static bool is_forgotten(const ck_record_poll *records, const ck_layout *layout) {
    return are_all(records, layout, HAS_NONE | HAS_OTHER);
}

/* The cluster that `init` has made in place of the client's, or NULL. A server that was removed in
 * a change which the client missed may be stopped for good, or still have the old one's record. */
static const ck_view *find_successor(const ck_record_poll *records, const ck_view *current) {
    for (const ck_server_record *each = records->at; each < records->at + records->count; each++) {
        if (each->result.status == CASKIT_OK && is_counted_on(current, each->server) &&
            each->record.view->layout.id != current->layout.id &&
            are_all(records, &current->layout, HAS_NONE | HAS_OTHER | IS_STOPPED)) {
            return caskit__record_poll_newest_of(records, each->record.view->layout.id);
        }
    }
    return NULL;
}

/* It may go back a phase: the only record that announced a change can have been lost. */
static void adopt(const ck_record_poll *records) {
    caskit_client *client = records->call->client;
    const ck_view *current = client_view(client);
    const ck_view *found = records->newest;
    if (!found) {
        return;
    }
    bool replaces = found->layout.id == current->layout.id
                        ? found != current && found->layout.epoch >= current->layout.epoch
                        : current->layout.id == 0 || is_forgotten(records, &current->layout);
    found = replaces ? found : find_successor(records, current);
    if (found &&
        !atomic_compare_exchange_strong(&servers_of(client)->views.current, &current, found)) {
        caskit__view_offer(client, found);
    }
}

/* Whether the client can prove that it has missed no change. None can end while a reading is fresh.
 */
static bool is_surely_current(const caskit_client *client) {
    const ck_views *views = &servers_of(client)->views;
    ck_record_reading last = {.view = client_view(client),
                              .sent = {views->proved_at_us, views->proved_wall_us}};
    return caskit__reading_is_fresh(&last, moment_now(&runtime_of(client)->system));
}

static void renew_proof(caskit_client *client, ck_moment sent) {
    ck_views *views = &servers_of(client)->views;
    if (sent.monotonic_us >= views->proved_at_us) {
        views->proved_at_us = sent.monotonic_us;
        views->proved_wall_us = sent.wall_us;
    }
}

void caskit__cluster_note_reading(caskit_client *client, const ck_known_record *record,
                                  ck_moment sent) {
    const ck_layout *layout = &record->view->layout;
    if (layout->id != 0 && is_calm(layout->phase) &&
        caskit__layout_roles(layout, record->self) & CK_MEMBER) {
        renew_proof(client, sent);
    }
}

/* A changer starts over when a record is lost, so a proof also lasts while no member has one. */
static void note_readings(const ck_record_poll *records, ck_moment sent) {
    caskit_client *client = records->call->client;
    const ck_view *current = client_view(client);
    if (are_all(records, &current->layout, HAS_NONE | IS_STOPPED) && is_surely_current(client)) {
        renew_proof(client, sent);
    }
    for (const ck_server_record *each = records->at; each < records->at + records->count; each++) {
        if (each->result.status == CASKIT_OK && each->record.view == current) {
            caskit__cluster_note_reading(client, &each->record, sent);
        }
    }
}

/* The client's own list comes last, since its names may lead to the cluster's new members. */
static caskit_status survey(ck_record_poll *records) {
    caskit_client *client = records->call->client;
    ck_moment sent = moment_now(&runtime_of(client)->system);
    caskit__record_poll_add_listed(records, &client_view(client)->layout);
    CK_TRY(caskit__record_poll_follow(records));
    if (!caskit__record_poll_has_current(records, CK_MEMBER)) {
        caskit__record_poll_add_listed(records, &servers_of(client)->views.plain->layout);
        CK_TRY(caskit__record_poll_follow(records));
    }
    adopt(records);
    note_readings(records, sent);
    return CASKIT_OK;
}

static bool is_due(const caskit_client *client, int64_t every_us) {
    int64_t last_us =
        atomic_load_explicit(&servers_of(client)->views.surveyed_at_us, memory_order_relaxed);
    return last_us == 0 || client_now_us(client) - last_us >= every_us;
}

/* Calls that begin meanwhile ask too, since none of them may go ahead on the plain list. */
void caskit__cluster_look_for(ck_call *call) {
    caskit_client *client = call->client;
    if (servers_of(client)->known.listed == 1 || !is_due(client, LOOK_EVERY_US)) {
        return;
    }
    caskit_error own_error = call->error;
    ck_record_poll records = {.call = call, .patience_us = caskit__call_left_us(call) / 8};
    for (size_t server = 0; server < servers_of(client)->known.listed; server++) {
        if (!caskit__server_is_down(client, server)) {
            caskit__record_poll_add(&records, server);
        }
    }
    if (caskit__record_poll_read(&records) == CASKIT_OK) {
        adopt(&records);
        servers_of(client)->views.surveyed_at_us = CK_MAX(client_now_us(client), 1);
    }
    caskit__record_poll_free(&records);
    call->error = own_error;
}

void caskit__cluster_catch_up(ck_call *call) {
    caskit_client *client = call->client;
    if (!is_due(client, CATCH_UP_EVERY_US)) {
        return;
    }
    caskit_error own_error = call->error;
    ck_record_poll records = poll_for(call);
    (void)survey(&records);
    caskit__record_poll_free(&records);
    servers_of(client)->views.surveyed_at_us = client_now_us(client);
    call->error = own_error;
}

void caskit__cluster_poll(ck_call *call) {
    ck_views *views = &servers_of(call->client)->views;
    int64_t now_us = client_now_us(call->client);
    if (now_us - views->polled_at_us >= CATCH_UP_EVERY_US) {
        views->polled_at_us = now_us;
        caskit__cluster_catch_up(call);
    }
}

/* Whether a member holds a record of the client's cluster that is not outdated. */
static bool has_source(const ck_record_poll *records) {
    const ck_layout *current = &client_view(records->call->client)->layout;
    return caskit__record_poll_has_current(records, CK_MEMBER) &&
           records->newest->layout.id == current->id &&
           !caskit__layout_is_outdated(&records->newest->layout, current);
}

/* Whether its record is known to be wrong, and keeps a member out of service or a former member in.
 */
static bool misleads(const ck_record_poll *records, const ck_server_record *server_record) {
    const ck_view *current = client_view(records->call->client);
    const ck_known_record *record = &server_record->record;
    if (server_record->result.status != CASKIT_OK || record->self != server_record->server) {
        return false;
    }
    const ck_layout *layout = &record->view->layout;
    return caskit__layout_is_outdated(layout, &current->layout) &&
           (is_counted_on(current, server_record->server) ||
            caskit__layout_roles(layout, server_record->server) & CK_MEMBER);
}

/* A misleading record may also be on the other servers that it lists. */
static caskit_status find_misleading(ck_record_poll *records, bool *any) {
    *any = false;
    for (size_t i = 0, count = records->count; i < count; i++) {
        if (misleads(records, &records->at[i])) {
            *any = true;
            caskit__record_poll_add_listed(records, &records->at[i].record.view->layout);
        }
    }
    return *any ? caskit__record_poll_read(records) : CASKIT_OK;
}

/* The record to put back, or NULL. If all members have lost theirs, the client's own will do if it
 * is surely current, unless the client has the option `cluster`. It always beats an outdated one.
 */
static const ck_view *choose_record(const ck_record_poll *records, bool replaces) {
    const caskit_client *client = records->call->client;
    const ck_view *current = client_view(client);
    if (has_source(records)) {
        return records->newest->layout.epoch < current->layout.epoch ? NULL : records->newest;
    }
    bool may_vouch = !runtime_of(client)->options.cluster && is_surely_current(client);
    bool may_revive = (replaces || may_vouch) && current->layout.id != 0 &&
                      is_calm(current->layout.phase) && is_forgotten(records, &current->layout);
    return may_revive ? current : NULL;
}

/* A misleading record is removed first, so that it is put back with the same care as a lost one. */
static caskit_status put_back(ck_record_poll *records, size_t server, bool replaces) {
    size_t count = records->count;
    for (size_t i = 0; i < count; i++) {
        records->at[i].chosen = records->at[i].has_misled = misleads(records, &records->at[i]);
    }
    CK_TRY(replaces ? caskit__record_poll_remove(records) : CASKIT_OK);
    for (ck_server_record *each = records->at; each < records->at + count; each++) {
        each->chosen = each->has_misled || each->server == server;
    }
    CK_TRY(caskit__record_poll_reserve(records));
    adopt(records);
    const ck_view *view = choose_record(records, replaces);
    if (!view) {
        return CASKIT_OK;
    }
    for (ck_server_record *each = records->at; each < records->at + count; each++) {
        each->chosen = each->reserved && (each->has_misled ||
                                          (each->server == server && is_counted_on(view, server)));
    }
    /* With no changer's ID, so that one at work notices the loss, and starts over. */
    return caskit__record_poll_write(records, view, 0);
}

static const char *explain_lack(const ck_record_poll *records, size_t server, bool replaces) {
    /* A placeholder shows that someone else is about to store a record. */
    if (caskit__record_poll_find(records, server)->reserved) {
        return NULL;
    }
    const ck_layout *known = &client_view(records->call->client)->layout;
    if (!is_forgotten(records, known)) {
        return "it has no record of the cluster, and no member that has one answers; if all have "
               "lost theirs, " CURE;
    }
    if (replaces) {
        return "the servers have an outdated record of the cluster; " CURE;
    }
    return known->id == 0 ? "no server has a record of the cluster; " CURE
                          : "no server has a record of the cluster, and this client may have "
                            "missed a change of its members; " CURE;
}

static const char *restore(ck_record_poll *records, size_t server) {
    caskit_client *client = records->call->client;
    bool is_dissolved = false;
    bool replaces;
    const ck_view *current = client_view(client);
    if ((current->layout.id != 0 &&
         caskit__follow_dissolution(records, current, &is_dissolved) != CASKIT_OK) ||
        find_misleading(records, &replaces) != CASKIT_OK) {
        return CK_CAUSE_NO_MEMORY;
    }
    if (is_dissolved) {
        return NULL;
    }
    if (!choose_record(records, replaces)) {
        return explain_lack(records, server, replaces);
    }
    (void)put_back(records, server, replaces);
    return caskit__record_poll_find(records, server)->is_full ? CK_CAUSE_FULL : NULL;
}

static const char *mend(ck_record_poll *records, size_t server) {
    caskit__record_poll_add(records, server);
    if (survey(records) != CASKIT_OK) {
        return CK_CAUSE_NO_MEMORY;
    }
    const ck_view *current = client_view(records->call->client);
    const ck_server_record *server_record = caskit__record_poll_find(records, server);
    if (misleads(records, server_record)) {
        return restore(records, server);
    }
    bool is_plain = current->layout.id == 0 && !runtime_of(records->call->client)->options.cluster;
    if (is_plain || !is_counted_on(current, server) || !has_answered(server_record)) {
        return NULL;
    }
    if (server_record->result.status != CASKIT_OK) {
        return restore(records, server);
    }
    return server_record->record.view->layout.id == current->layout.id
               ? NULL
               : "it belongs to another cluster";
}

const char *caskit__cluster_mend(ck_call *call, size_t server) {
    caskit_error own_error = call->error;
    ck_record_poll records = poll_for(call);
    const char *obstacle = mend(&records, server);
    caskit__record_poll_free(&records);
    call->error = own_error;
    return obstacle;
}

static ck_cluster_state mend_all(ck_record_poll *records) {
    ck_call *call = records->call;
    ck_cluster_state state = {.is_unproven = true};
    if (survey(records) != CASKIT_OK) {
        return state;
    }
    const ck_view *current = client_view(call->client);
    state.is_unproven = !has_source(records);
    for (size_t i = 0; i < records->count && current->layout.id != 0; i++) {
        const ck_server_record *each = &records->at[i];
        if (!is_counted_on(current, each->server)) {
            continue;
        }
        if (each->result.status == CASKIT_NOT_FOUND && !state.is_unproven) {
            caskit__cluster_mend(call, each->server);
        } else if (each->result.status == CASKIT_OK &&
                   each->record.view->layout.id != current->layout.id) {
            state.rival = each->record.view;
            state.rivals_server = each->server;
        }
    }
    return state;
}

ck_cluster_state caskit__cluster_mend_all(ck_call *call) {
    caskit_error own_error = call->error;
    ck_record_poll records = poll_for(call);
    ck_cluster_state state = mend_all(&records);
    caskit__record_poll_free(&records);
    call->error = own_error;
    return state;
}
