#include "client/link_set.h"

#include "client/address_book.h"

#include <caskit-private/checks.h>
#include <caskit-private/task.h>

#include <stdlib.h>

ck_link_set *caskit__link_set_new(const caskit_client *client, const ck_scope *scope,
                                  caskit_error *error) {
    const ck_system *system = &client->system;
    ck_link_set *set = calloc(1, sizeof *set);
    if (!set) {
        (void)CK_NO_MEMORY(error);
        return NULL;
    }
    bool threads_share_it = scope->transport.ops->watch && !scope->addresses;
    set->bell = threads_share_it ? system->ops->bell_open(system->self) : -1;
    if (threads_share_it && set->bell < 0) {
        ck_fault fault;
        caskit__fault_errno(&fault, -set->bell);
        caskit__describe(error, CASKIT_UNAVAILABLE, "cannot connect: %s", fault.cause);
        free(set);
        return NULL;
    }
    set->scope = scope;
    set->system = system;
    pthread_mutex_init(&set->mutex, NULL);
    return set;
}

void caskit__link_set_free(ck_link_set *set) {
    for (ck_link *link = set->links, *next; link; link = next) {
        next = link->next;
        caskit__link_retire(set, link);
    }
    if (set->bell >= 0) {
        set->system->ops->close(set->system->self, set->bell);
    }
    pthread_mutex_destroy(&set->mutex);
    free(set);
}

static bool find_endpoints(ck_link_set *set, size_t server, const ck_address *address,
                           ck_endpoints *endpoints, ck_fault *fault) {
    const ck_transport *transport = &set->scope->transport;
    if (set->scope->addresses) {
        return caskit__address_book_find(set->scope->addresses, server, endpoints, fault);
    }
    if (!transport->ops->resolve) {
        return true;
    }
    pthread_mutex_unlock(&set->mutex);
    bool found = transport->ops->resolve(address, endpoints, fault);
    pthread_mutex_lock(&set->mutex);
    return found;
}

static void call_on_socket(void *argument) {
    const ck_link *link = argument;
    const ck_scope *scope = link->set->scope;
    scope->on_socket(scope->socket_context, link->told.fd, link->told.events);
}

void caskit__link_tell(ck_link *link, struct pollfd wanted) {
    if (wanted.fd < 0) {
        wanted = (struct pollfd){.fd = link->told.fd};
    }
    if (link->set->scope->on_socket && wanted.events != link->told.events) {
        link->told = wanted;
        caskit__call_back(call_on_socket, link);
    }
}

static void stop_watching(void *link) {
    caskit__link_tell(link, (struct pollfd){.fd = -1});
}

ck_link *caskit__link_open(ck_link_set *set, caskit_client *client, size_t server,
                           ck_fault *fault) {
    const ck_transport *transport = &set->scope->transport;
    ck_endpoints endpoints;
    ck_server *known = client_server(client, server);
    if (!find_endpoints(set, server, &known->address, &endpoints, fault) || set->current[server]) {
        return set->current[server];
    }
    ck_link *link = malloc(sizeof *link);
    if (!link) {
        caskit__fault(fault, CK_CAUSE_NO_MEMORY);
        return NULL;
    }
    /* Before the connect, since the server's clock is known to be right only from then on. */
    *link = (ck_link){.set = set,
                      .server = server,
                      .clock.opened = moment_now(set->system),
                      .next = set->links,
                      .watched.fd = -1};
    link->handle = transport->ops->open(
        transport->self,
        &(ck_link_order){&known->address, &known->first_endpoint, &endpoints, stop_watching, link},
        fault);
    if (!link->handle) {
        free(link);
        return NULL;
    }
    link->id = atomic_fetch_add(&client->last_link_id, 1) + 1;
    link->used_at_us = link->clock.opened.monotonic_us;
    return set->links = set->current[server] = link;
}

void caskit__link_retire(ck_link_set *set, ck_link *link) {
    if (set->current[link->server] == link) {
        set->current[link->server] = NULL;
    }
    if (link->users > 0) {
        return;
    }
    ck_link **place = &set->links;
    while (*place != link) {
        place = &(*place)->next;
    }
    *place = link->next;
    set->scope->transport.ops->close(link->handle);
    free(link);
}

void caskit__link_release(ck_link_set *set, ck_link *link, bool retires) {
    link->users--;
    if (retires || set->current[link->server] != link) {
        caskit__link_retire(set, link);
    }
}
