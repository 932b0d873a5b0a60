/* Runs a caskit_loop on libuv. Copy this file and adapter.c into your program. */
#ifndef LIBUV_ADAPTER_H
#define LIBUV_ADAPTER_H

#include <caskit/loop.h>

#include <uv.h>

typedef struct uv_caskit {
    caskit_client *client;
    caskit_loop *calls;
    void (*on_done)(caskit_call *call); /* It must finish the call, and may start others. */
    uv_timer_t timer;
    struct watched_socket *sockets;
} uv_caskit;

caskit_status uv_caskit_open(uv_caskit *self, uv_loop_t *loop, caskit_client *client,
                             void (*on_done)(caskit_call *call), caskit_error *error);

/* Call it after you start or cancel calls. */
void uv_caskit_wake(uv_caskit *self);

/* Cancels the calls that are left. `self` must stay until uv_run has nothing left to do. */
void uv_caskit_close(uv_caskit *self);

#endif
