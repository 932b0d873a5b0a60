/* Every wait for a server ends up here. */
#include "connection/connection_set.h"
#include "runtime/sleeper.h"

#include <caskit-private/checks.h>

enum {
    /* A server needs longer for so many writes than a pause takes, with the system's slack. */
    MANY_WRITES = 300,
    PAUSE_US = 40,
};

/* A call that sleeps while another polls. It leaves the list when it is woken. */
typedef struct ck_waiter {
    LIST_ENTRY(ck_waiter) place;
    bool is_listed;
    const ck_server_batch *server_batches;
    ck_sleeper sleeper;
} ck_waiter;

static const ck_transport_ops *ops_of(const ck_connection_set *set) {
    return set->scope->transport.ops;
}

static bool are_complete(const ck_server_batch *server_batches) {
    while (server_batches && server_batches->wire_batch.pending == 0) {
        server_batches = server_batches->next;
    }
    return !server_batches;
}

static int64_t left_us(const ck_connection_set *set, int64_t until_us) {
    int64_t now_us = system_now_us(set->system);
    return CK_MAX(until_us - now_us, 0);
}

static void unlist(ck_waiter *waiter) {
    if (waiter->is_listed) {
        LIST_REMOVE(waiter, place);
    }
    waiter->is_listed = false;
}

static void wake(ck_waiter *waiter) {
    unlist(waiter);
    caskit__sleeper_wake(&waiter->sleeper);
}

static void wake_the_complete(ck_connection_set *set) {
    for (ck_waiter *waiter = LIST_FIRST(&set->waiters), *next; waiter; waiter = next) {
        next = LIST_NEXT(waiter, place);
        if (are_complete(waiter->server_batches)) {
            wake(waiter);
        }
    }
}

/* Connections past the limit are old ones that have already timed out once. A task loop also
 * watches idle connections, which may have requests to write that nobody waits for. */
static size_t list_watched(ck_connection_set *set, struct pollfd watched[CK_MAX_WATCHED]) {
    size_t count = 0;
    for (ck_connection *connection = set->connections; connection; connection = connection->next) {
        bool counts =
            (connection->users > 0 || set->scope->addresses) && count < (size_t)CK_MAX_WATCHED;
        connection->watched =
            counts ? ops_of(set)->watch(connection->handle) : (struct pollfd){.fd = -1};
        if (connection->watched.fd >= 0) {
            watched[count++] = connection->watched;
        }
    }
    return count;
}

void caskit__connection_set_serve(ck_connection_set *set, const struct pollfd *ready,
                                  size_t count) {
    for (size_t i = 0; i < count; i++) {
        ck_connection *connection = ready[i].revents ? set->connections : NULL;
        while (connection && connection->watched.fd != ready[i].fd) {
            connection = connection->next;
        }
        if (connection) {
            ops_of(set)->progress(connection->handle, ready[i].revents, 0);
        }
    }
    wake_the_complete(set);
}

void caskit__connection_set_poll(ck_connection_set *set, int64_t timeout_us) {
    struct pollfd watched[CK_MAX_WATCHED];
    size_t count = list_watched(set, watched);
    set->system->ops->poll(set->system->self, watched, count, timeout_us);
    caskit__connection_set_serve(set, watched, count);
}

void caskit__connection_set_flush(ck_connection_set *set) {
    bool any_broke = false;
    for (ck_connection *connection = set->connections; connection; connection = connection->next) {
        ops_of(set)->progress(connection->handle, 0, 0);
        connection->watched = ops_of(set)->watch(connection->handle);
        caskit__connection_tell(connection, connection->watched);
        any_broke |= connection->watched.fd < 0;
    }
    if (any_broke) {
        wake_the_complete(set);
    }
}

/* The connection of a batch that has only writes, and awaits many replies. NULL if there is none.
 */
static ck_connection *busy_with_writes(const ck_server_batch *server_batches) {
    for (const ck_server_batch *each = server_batches; each; each = each->next) {
        const ck_request *request =
            each->wire_batch.pending >= MANY_WRITES ? each->wire_batch.first : NULL;
        for (; request && !ck_is_read(request->command.verb);
             request = request->next_on_connection) {
            if (!request->next_on_connection) {
                return each->connection;
            }
        }
    }
    return NULL;
}

static size_t count_pending(const ck_server_batch *server_batches) {
    size_t count = 0;
    for (; server_batches; server_batches = server_batches->next) {
        count += server_batches->wire_batch.pending;
    }
    return count;
}

/* If `busy` is not NULL, this is a short pause in which that connection's replies may pile up. */
static void poll_for_all(ck_connection_set *set, const ck_connection *busy, int64_t timeout_us) {
    const ck_system *system = set->system;
    struct pollfd watched[CK_MAX_WATCHED + 1];
    size_t count = list_watched(set, watched);
    for (size_t i = 0; i < count && busy && timeout_us > PAUSE_US; i++) {
        if (watched[i].fd == busy->watched.fd) {
            watched[i].events &= ~POLLIN;
            timeout_us = PAUSE_US;
        }
    }
    watched[count] = (struct pollfd){.fd = set->wakeup, .events = POLLIN};
    set->polling = true;
    pthread_mutex_unlock(&set->mutex);
    system->ops->poll(system->self, watched, count + 1, timeout_us);
    pthread_mutex_lock(&set->mutex);
    set->polling = false;
    if (watched[count].revents) {
        system->ops->wakeup_clear(system->self, set->wakeup);
    }
    caskit__connection_set_serve(set, watched, count);
}

static void sleep_while_another_polls(ck_connection_set *set, const ck_server_batch *server_batches,
                                      int64_t timeout_us) {
    ck_waiter self = {.is_listed = true, .server_batches = server_batches};
    caskit__sleeper_begin(&self.sleeper);
    LIST_INSERT_HEAD(&set->waiters, &self, place);
    pthread_mutex_unlock(&set->mutex);
    caskit__sleeper_wait(&self.sleeper, set->system, timeout_us);
    pthread_mutex_lock(&set->mutex);
    unlist(&self);
    caskit__sleeper_end(&self.sleeper);
}

/* For progress that was made outside `poll`, which the waiters would not hear of. */
static void tell_waiters(ck_connection_set *set) {
    if (set->polling) {
        set->system->ops->wakeup_signal(set->system->self, set->wakeup);
    } else {
        wake_the_complete(set);
    }
}

void caskit__connection_look(ck_connection *connection) {
    ck_connection_set *set = connection->set;
    struct pollfd watched = ops_of(set)->watch(connection->handle);
    short ready = set->system->ops->ready(set->system->self, watched);
    if (ready) {
        ops_of(set)->progress(connection->handle, ready, 0);
        tell_waiters(set);
    }
}

/* Writes at once, and tells the thread that polls if it now has more to look at. */
static void write_requests(ck_connection_set *set, const ck_server_batch *server_batches) {
    bool changed = false;
    for (; server_batches; server_batches = server_batches->next) {
        const ck_connection *connection = server_batches->connection;
        if (connection) {
            ops_of(set)->progress(connection->handle, 0, 0);
            struct pollfd wanted = ops_of(set)->watch(connection->handle);
            changed |= wanted.fd != connection->watched.fd ||
                       (wanted.events & ~connection->watched.events);
        }
    }
    if (changed) {
        tell_waiters(set);
    }
}

/* Each turn gives every connection one step, so that the servers work side by side. */
static void take_turns(const ck_connection_set *set, const ck_server_batch *server_batches,
                       int64_t until_us) {
    while (!are_complete(server_batches)) {
        for (const ck_server_batch *each = server_batches; each; each = each->next) {
            if (each->wire_batch.pending > 0) {
                ops_of(set)->progress(each->connection->handle, 0, left_us(set, until_us));
            }
        }
    }
}

void caskit__connection_set_send(ck_connection_set *set, ck_server_batch *server_batches,
                                 int64_t until_us) {
    if (!ops_of(set)->watch) {
        take_turns(set, server_batches, until_us);
        return;
    }
    if (!set->scope->addresses) {
        write_requests(set, server_batches);
    }
    for (ck_server_batch *each = server_batches; each; each = each->next) {
        if (each->wire_batch.pending > 0) {
            ops_of(set)->abandon(each->connection->handle, &each->wire_batch);
        }
    }
}

void caskit__connection_set_await(ck_connection_set *set, const ck_server_batch *server_batches,
                                  int64_t until_us) {
    bool has_loop = set->scope->addresses != NULL;
    if (!ops_of(set)->watch) {
        take_turns(set, server_batches, until_us);
        return;
    }
    if (!has_loop) {
        write_requests(set, server_batches);
    }
    const ck_connection *busy = NULL;
    /* A caller that was held up past its time still looks once, since its replies may be there. */
    for (int64_t timeout_us = 1; timeout_us > 0 && !are_complete(server_batches);) {
        timeout_us = caskit__cancelled() ? 0 : left_us(set, until_us);
        if (has_loop && timeout_us == 0) {
            break;
        }
        if (set->polling || has_loop) {
            sleep_while_another_polls(set, server_batches, timeout_us);
        } else {
            /* memcached answers writes twenty at a time, and would spend a fifth of its time on
             * waking us for each packet. */
            size_t pending = count_pending(server_batches);
            poll_for_all(set, busy, timeout_us);
            busy =
                count_pending(server_batches) < pending ? busy_with_writes(server_batches) : NULL;
        }
    }
    if (!has_loop && !set->polling && !LIST_EMPTY(&set->waiters)) {
        wake(LIST_FIRST(&set->waiters));
    }
}
