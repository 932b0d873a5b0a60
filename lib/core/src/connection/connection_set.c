#include "connection/connection_set.h"

#include "servers/address_book.h"
#include "store/fault.h"

#include <caskit-private/checks.h>
#include <caskit-private/task.h>

#include <stdlib.h>

ck_connection_set *caskit__connection_set_new(const caskit_client *client, const ck_scope *scope,
                                              caskit_error *error) {
    const ck_system *system = &runtime_of(client)->system;
    ck_connection_set *set = calloc(1, sizeof *set);
    if (!set) {
        (void)CK_NO_MEMORY(error);
        return NULL;
    }
    bool threads_share_it = scope->transport.ops->watch && !scope->addresses;
    set->wakeup = threads_share_it ? system->ops->wakeup_open(system->self) : -1;
    if (threads_share_it && set->wakeup < 0) {
        ck_fault fault;
        caskit__fault_errno(&fault, -set->wakeup);
        caskit__describe(error, CASKIT_UNAVAILABLE, "cannot connect: %s", fault.cause);
        free(set);
        return NULL;
    }
    set->scope = scope;
    set->system = system;
    pthread_mutex_init(&set->mutex, NULL);
    return set;
}

void caskit__connection_set_retire(ck_connection_set *set) {
    for (ck_connection *connection = set->connections, *next; connection; connection = next) {
        next = connection->next;
        caskit__connection_retire(set, connection);
    }
}

void caskit__connection_set_free(ck_connection_set *set) {
    caskit__connection_set_retire(set);
    if (set->wakeup >= 0) {
        set->system->ops->close(set->system->self, set->wakeup);
    }
    pthread_mutex_destroy(&set->mutex);
    free(set);
}

static bool find_endpoints(ck_connection_set *set, size_t server, const ck_address *address,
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
    const ck_connection *connection = argument;
    const ck_scope *scope = connection->set->scope;
    scope->on_socket(scope->socket_context, connection->told.fd, connection->told.events);
}

void caskit__connection_tell(ck_connection *connection, struct pollfd wanted) {
    if (wanted.fd < 0) {
        wanted = (struct pollfd){.fd = connection->told.fd};
    }
    if (connection->set->scope->on_socket && wanted.events != connection->told.events) {
        connection->told = wanted;
        caskit__call_back(call_on_socket, connection);
    }
}

static void stop_watching(void *connection) {
    caskit__connection_tell(connection, (struct pollfd){.fd = -1});
}

ck_connection *caskit__connection_open(ck_connection_set *set, caskit_client *client, size_t server,
                                       ck_fault *fault) {
    const ck_transport *transport = &set->scope->transport;
    ck_endpoints endpoints;
    ck_server *known = client_server(client, server);
    if (!find_endpoints(set, server, &known->address, &endpoints, fault) || set->current[server]) {
        return set->current[server];
    }
    ck_connection *connection = malloc(sizeof *connection);
    if (!connection) {
        caskit__fault(fault, CK_CAUSE_NO_MEMORY);
        return NULL;
    }
    /* Before the connect, since the server's clock is known to be right only from then on. */
    *connection = (ck_connection){.set = set,
                                  .server = server,
                                  .clock.opened = moment_now(set->system),
                                  .next = set->connections,
                                  .watched.fd = -1};
    connection->handle =
        transport->ops->open(transport->self,
                             &(ck_connection_order){&known->address, &known->first_endpoint,
                                                    &endpoints, stop_watching, connection},
                             fault);
    if (!connection->handle) {
        free(connection);
        return NULL;
    }
    connection->id = atomic_fetch_add(&servers_of(client)->last_connection_id, 1) + 1;
    connection->used_at_us = connection->clock.opened.monotonic_us;
    return set->connections = set->current[server] = connection;
}

void caskit__connection_retire(ck_connection_set *set, ck_connection *connection) {
    if (set->current[connection->server] == connection) {
        set->current[connection->server] = NULL;
    }
    if (connection->users > 0) {
        return;
    }
    ck_connection **place = &set->connections;
    while (*place != connection) {
        place = &(*place)->next;
    }
    *place = connection->next;
    set->scope->transport.ops->close(connection->handle);
    caskit__buffer_free(&connection->clock_question.lines);
    free(connection);
}

void caskit__connection_release(ck_connection_set *set, ck_connection *connection, bool retires) {
    connection->users--;
    if (retires || set->current[connection->server] != connection) {
        caskit__connection_retire(set, connection);
    }
}
