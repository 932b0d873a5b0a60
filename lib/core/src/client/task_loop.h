/* A scheduler with connections of its own, for which it does all I/O. */
#ifndef CASKIT_CLIENT_TASK_LOOP_H
#define CASKIT_CLIENT_TASK_LOOP_H

#include "connection/connection_set.h"
#include "runtime/scheduler.h"
#include "servers/address_book.h"

typedef struct ck_task_loop_settings {
    /* As caskit_socket_fn, with the events of `poll`. May be NULL. */
    void (*on_socket)(void *context, int fd, short events);
    void (*on_lookup)(void *context, size_t server); /* May be NULL. */
    void *context;
    bool skips_lookups;
} ck_task_loop_settings;

typedef struct ck_task_loop {
    ck_scheduler scheduler;
    ck_scope scope;
    bool skips_lookups;
    ck_address_book addresses;
} ck_task_loop;

/* Looks up the servers' names, which may block. A name that fails makes its tasks fail. */
caskit_status caskit__task_loop_new(ck_task_loop **loop, caskit_client *client,
                                    ck_task_loop_settings settings, caskit_error *error);
void caskit__task_loop_free(ck_task_loop *loop);

/* Takes the sockets that are ready, and runs each task that can go on until it waits again. */
void caskit__task_loop_progress(ck_task_loop *loop, const struct pollfd *ready, size_t count);
/* One wait of at most `timeout_us`, and one progress. */
void caskit__task_loop_poll(ck_task_loop *loop, int64_t timeout_us);

#endif
