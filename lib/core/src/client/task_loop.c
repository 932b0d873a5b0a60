#include "client/task_loop.h"

#include "exchange/session.h"

#include <caskit-private/checks.h>

#include <stdlib.h>

caskit_status caskit__task_loop_new(ck_task_loop **loop, caskit_client *client,
                                    ck_task_loop_settings settings, caskit_error *error) {
    ck_task_loop *self = *loop = calloc(1, sizeof *self);
    if (!self) {
        return CK_NO_MEMORY(error);
    }
    caskit__scheduler_begin(&self->scheduler, client, &self->scope);
    self->scope = pipelined_scope(client);
    self->scope.addresses = &self->addresses;
    self->scope.on_socket = settings.on_socket;
    self->scope.socket_context = settings.context;
    self->skips_lookups = settings.skips_lookups;
    self->addresses.client = client;
    self->addresses.on_lookup = settings.on_lookup;
    self->addresses.context = settings.context;
    return caskit__address_book_begin(&self->addresses, !settings.skips_lookups, error);
}

void caskit__task_loop_free(ck_task_loop *loop) {
    if (loop) {
        caskit__scheduler_free(&loop->scheduler);
        caskit__scope_free(&loop->scope, loop->scheduler.client);
        caskit__address_book_free(&loop->addresses);
        free(loop);
    }
}

/* NULL until a call has needed them. */
static ck_connection_set *connections_of(ck_task_loop *loop) {
    return caskit__scope_connections(&loop->scope, loop->scheduler.client);
}

/* All tasks run before anything is written, so that their requests share a system call. Only a task
 * that has enough requests of its own cuts that short. */
void caskit__task_loop_progress(ck_task_loop *loop, const struct pollfd *ready, size_t count) {
    ck_connection_set *connections = connections_of(loop);
    if (connections) {
        caskit__connection_set_serve(connections, ready, count);
    }
    int64_t now_us = client_now_us(loop->scheduler.client);
    /* If the program itself was held up, replies may be waiting that it has not yet reported. */
    if (connections && caskit__scheduler_has_due(&loop->scheduler, now_us)) {
        caskit__connection_set_poll(connections, 0);
    }
    for (bool all_have_run = false; !all_have_run;) {
        all_have_run = caskit__scheduler_run(&loop->scheduler, now_us);
        connections = connections_of(loop);
        if (connections) {
            caskit__connection_set_flush(connections);
        }
    }
}

void caskit__task_loop_poll(ck_task_loop *loop, int64_t timeout_us) {
    if (!loop->skips_lookups) {
        caskit__address_book_look_up(&loop->addresses);
    }
    const ck_system *system = &runtime_of(loop->scheduler.client)->system;
    ck_connection_set *connections = connections_of(loop);
    int64_t own_us = caskit__scheduler_timeout_us(&loop->scheduler);
    timeout_us = own_us < 0 ? timeout_us : CK_MIN(timeout_us, own_us);
    bool has_work = !TAILQ_EMPTY(&loop->scheduler.ready);
    if (!has_work && connections) {
        caskit__connection_set_poll(connections, timeout_us);
    } else if (!has_work) {
        system->ops->poll(system->self, NULL, 0, timeout_us);
    }
    caskit__task_loop_progress(loop, NULL, 0);
}
