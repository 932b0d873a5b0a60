#include "adapter.h"

#include <stdlib.h>

typedef struct watched_socket {
    uv_poll_t poll;
    int socket;
    struct watched_socket *next;
} watched_socket;

static void make_progress(uv_caskit *self, int socket, uint32_t events) {
    caskit_loop_progress(self->calls, socket, events);
    for (caskit_call *call; (call = caskit_loop_take_done(self->calls));) {
        self->on_done(call);
    }
    uv_caskit_wake(self);
}

static void on_time(uv_timer_t *timer) {
    make_progress(timer->data, CASKIT_NO_SOCKET, 0);
}

static void on_ready(uv_poll_t *poll, int status, int events) {
    make_progress(poll->data, ((watched_socket *)poll)->socket,
                  (status < 0 || events & UV_READABLE ? CASKIT_READABLE : 0) |
                      (status < 0 || events & UV_WRITABLE ? CASKIT_WRITABLE : 0));
}

void uv_caskit_wake(uv_caskit *self) {
    int64_t timeout_ms = caskit_loop_timeout_ms(self->calls);
    if (timeout_ms < 0) {
        uv_timer_stop(&self->timer);
    } else {
        uv_timer_start(&self->timer, on_time, (uint64_t)timeout_ms, 0);
    }
}

static void free_handle(uv_handle_t *handle) {
    free(handle);
}

/* NULL on failure. The calls on that socket then move on only as their times come. */
static watched_socket *add_socket(uv_caskit *self, int socket) {
    watched_socket *watched = calloc(1, sizeof *watched);
    if (!watched || uv_poll_init(self->timer.loop, &watched->poll, socket) != 0) {
        free(watched);
        return NULL;
    }
    watched->poll.data = self;
    watched->socket = socket;
    /* The timer keeps uv_run going while calls are in flight. An idle connection should not. */
    uv_unref((uv_handle_t *)&watched->poll);
    return watched;
}

static void watch_socket(void *context, int socket, uint32_t events) {
    uv_caskit *self = context;
    watched_socket **place = &self->sockets;
    while (*place && (*place)->socket != socket) {
        place = &(*place)->next;
    }
    if (events == 0 && *place) {
        uv_close((uv_handle_t *)&(*place)->poll, free_handle);
        *place = (*place)->next;
    } else if (events != 0 && (*place || (*place = add_socket(self, socket)))) {
        uv_poll_start(&(*place)->poll,
                      (events & CASKIT_READABLE ? UV_READABLE : 0) |
                          (events & CASKIT_WRITABLE ? UV_WRITABLE : 0),
                      on_ready);
    }
}

caskit_status uv_caskit_open(uv_caskit *self, uv_loop_t *loop, caskit_client *client,
                             void (*on_done)(caskit_call *call), caskit_error *error) {
    *self = (uv_caskit){.on_done = on_done};
    caskit_loop_options options = CASKIT_LOOP_OPTIONS(.on_socket = watch_socket, .context = self);
    caskit_status status = caskit_loop_new(&self->calls, client, &options, error);
    if (status == CASKIT_OK) {
        uv_timer_init(loop, &self->timer);
        self->timer.data = self;
    }
    return status;
}

void uv_caskit_close(uv_caskit *self) {
    caskit_loop_free(self->calls);
    self->calls = NULL;
    uv_close((uv_handle_t *)&self->timer, NULL);
}
