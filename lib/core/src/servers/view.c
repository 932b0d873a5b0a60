#include "servers/view.h"

#include "servers/cluster_format.h"

#include <caskit-private/checks.h>

#include <stdlib.h>
#include <string.h>

enum {
    /* A change makes about six. Without a limit, a peer could use up all memory. */
    MAX_VIEWS = 16384
};

static void free_view(ck_view *view) {
    caskit__ring_free(view->now->owns_ring ? view->now->ring : NULL);
    caskit__ring_free(view->next->owns_ring ? view->next->ring : NULL);
    free(view);
}

static bool borrow_ring(ck_placement *placement, const ck_placement *from) {
    bool same = placement->count == from->count &&
                memcmp(placement->servers, from->servers, from->count * sizeof *from->servers) == 0;
    placement->ring = same ? from->ring : NULL;
    return same;
}

static bool place(const caskit_client *client, ck_view *view, ck_placement *placement,
                  unsigned role) {
    const ck_address *addresses[CASKIT_MAX_SERVERS];
    for (size_t i = 0; i < view->layout.count; i++) {
        const ck_listed *listed = &view->layout.listed[i];
        if (listed->roles & role) {
            addresses[placement->count] = &client_server(client, listed->server)->address;
            placement->servers[placement->count++] = listed->server;
        }
    }
    bool done =
        placement->count == 1 || (placement == view->next && borrow_ring(placement, view->now));
    for (const ck_view *other = view->older; other && !done; other = other->older) {
        done = borrow_ring(placement, other->now) || borrow_ring(placement, other->next);
    }
    if (!done) {
        placement->ring = caskit__ring_new(addresses, placement->count);
        placement->owns_ring = true;
    }
    return done || placement->ring;
}

caskit_status caskit__view_of(caskit_client *client, const ck_layout *layout, const ck_view **view,
                              caskit_error *error) {
    ck_view *latest = servers_of(client)->views.latest_made;
    for (*view = latest; *view; *view = (*view)->older) {
        if (caskit__layout_equal(&(*view)->layout, layout)) {
            return CASKIT_OK;
        }
    }
    if (latest && latest->number == MAX_VIEWS) {
        return CK_FAIL(error, CASKIT_OVER_LIMIT,
                       "this client has seen over %d records of a cluster; make a new one",
                       MAX_VIEWS);
    }
    ck_view *made = calloc(1, sizeof *made);
    if (!made) {
        return CK_NO_MEMORY(error);
    }
    made->older = latest;
    made->layout = *layout;
    if (!place(client, made, made->now, CK_MEMBER) ||
        !place(client, made, made->next, CK_NEXT_MEMBER)) {
        free_view(made);
        return CK_NO_MEMORY(error);
    }
    do {
        made->number = made->older ? made->older->number + 1 : 0;
    } while (
        !atomic_compare_exchange_weak(&servers_of(client)->views.latest_made, &made->older, made));
    *view = made;
    return CASKIT_OK;
}

caskit_status caskit__views_begin(caskit_client *client, const ck_layout *plain,
                                  caskit_error *error) {
    ck_views *views = &servers_of(client)->views;
    /* As long as CK_IDLE_KEY, for the same reason. */
    CK_TRY(caskit__key_family(&views->record_key, client, &(ck_kind){.name = "cluster"},
                              caskit_str("record"), error));
    CK_TRY(caskit__view_of(client, plain, &views->plain, error));
    views->current = views->plain;
    return CASKIT_OK;
}

ck_key caskit__side_key(const caskit_client *client, ck_side_key which) {
    ck_key key = servers_of(client)->views.record_key;
    caskit__key_add_number(&key, which);
    return key;
}

void caskit__views_free(ck_views *views) {
    for (ck_view *view = views->latest_made, *older; view; view = older) {
        older = view->older;
        free_view(view);
    }
}

void caskit__view_offer(caskit_client *client, const ck_view *view) {
    const ck_view *current = client_view(client);
    while ((current->layout.id == 0 || current->layout.id == view->layout.id) &&
           caskit__layout_is_newer(&view->layout, &current->layout) &&
           !atomic_compare_exchange_weak(&servers_of(client)->views.current, &current, view)) {
    }
}

static size_t locate(const ck_placement *placement, const ck_key *key) {
    return placement->servers[placement->ring ? caskit__ring_locate(placement->ring, key) : 0];
}

size_t caskit__view_owner(const ck_view *view, const ck_key *key) {
    return locate(view->now, key);
}

size_t caskit__view_next_owner(const ck_view *view, const ck_key *key) {
    return locate(view->next, key);
}

/* Both rings are asked for every key, since some keys move between two servers that stay. */
ck_standing caskit__view_standing(const ck_view *view, size_t server, const ck_key *key) {
    const ck_layout *layout = &view->layout;
    bool owns = locate(view->now, key) == server;
    bool loses = owns && !is_calm(layout->phase) && locate(view->next, key) != server;
    return (ck_standing){layout->id, layout->epoch, layout->phase, owns, loses};
}

static caskit_status find_server(caskit_client *client, caskit_bytes name, size_t *server,
                                 caskit_error *error) {
    ck_address address;
    return caskit__address_from_name(&address, name)
               ? caskit__known_servers_find(&servers_of(client)->known, &address, server, error)
               : CK_FAIL(error, CASKIT_CORRUPT_VALUE, CK_CAUSE_BAD_RECORD);
}

caskit_status caskit__view_decode(caskit_client *client, caskit_bytes stored,
                                  ck_known_record *record, caskit_error *error) {
    ck_cluster_record decoded;
    if (!caskit__cluster_record_decode(&decoded, stored)) {
        return CK_FAIL(error, CASKIT_CORRUPT_VALUE, CK_CAUSE_BAD_RECORD);
    }
    for (size_t i = 0, server; i < decoded.layout.count; i++) {
        CK_TRY(find_server(client, decoded.names[i], &server, error));
        decoded.layout.listed[i].server = (uint16_t)server;
    }
    record->changer = decoded.changer;
    CK_TRY(find_server(client, decoded.self, &record->self, error));
    return caskit__view_of(client, &decoded.layout, &record->view, error);
}

void caskit__view_encode(const caskit_client *client, ck_buffer *out,
                         const ck_known_record *record) {
    ck_cluster_record named = {.layout = record->view->layout,
                               .self = caskit_str(caskit_client_server_name(client, record->self)),
                               .changer = record->changer};
    for (size_t i = 0; i < named.layout.count; i++) {
        named.names[i] =
            caskit_str(caskit_client_server_name(client, named.layout.listed[i].server));
    }
    caskit__cluster_record_encode(out, &named);
}

size_t caskit__server_of(const caskit_client *client, const ck_key *key) {
    return caskit__view_owner(client_view(client), key);
}

ck_members caskit__members(const caskit_client *client) {
    const ck_placement *placement = client_view(client)->now;
    return (ck_members){placement->count, placement->servers};
}

void caskit__blame_key(const caskit_client *client, const ck_key *key, caskit_error *error) {
    const char *server = caskit_client_server_name(client, caskit__server_of(client, key));
    caskit__describe(error, error->status, "%s: key %s: %s", server, key->text, error->message);
}
