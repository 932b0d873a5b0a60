#include "adapter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_ADDRESSES = 6 /* What caskit_loop_set_addresses takes. */
};

typedef struct watched_socket {
    uv_poll_t poll;
    int socket;
    struct watched_socket *next;
} watched_socket;

typedef struct lookup {
    uv_getaddrinfo_t request;
    size_t server;
} lookup;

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

static void on_looked_up(uv_getaddrinfo_t *request, int status, struct addrinfo *found) {
    uv_caskit *self = request->data;
    char addresses[MAX_ADDRESSES * (INET6_ADDRSTRLEN + 1)] = "";
    const struct addrinfo *each = found;
    for (size_t i = 0, size = 0; each && i < MAX_ADDRESSES; i++, each = each->ai_next) {
        char address[INET6_ADDRSTRLEN] = "";
        uv_ip_name(each->ai_addr, address, sizeof address);
        size += (size_t)snprintf(addresses + size, sizeof addresses - size, "%s%s", i ? "," : "",
                                 address);
    }
    if (status == 0 && self->calls) {
        caskit_loop_set_addresses(self->calls, ((lookup *)request)->server, addresses, NULL);
        uv_caskit_wake(self);
    }
    uv_freeaddrinfo(found);
    free(request);
}

/* For a host that a cluster's record names. After a failure, the library asks again. */
static void look_up(void *context, size_t server) {
    uv_caskit *self = context;
    const char *name = caskit_client_server_name(self->client, server);
    char host[256];
    snprintf(host, sizeof host, "%.*s", (int)strcspn(name, ":"), name);
    lookup *asked = malloc(sizeof *asked);
    if (asked) {
        *asked = (lookup){.request.data = self, .server = server};
        if (uv_getaddrinfo(self->timer.loop, &asked->request, on_looked_up, host, NULL,
                           &(struct addrinfo){.ai_socktype = SOCK_STREAM}) != 0) {
            free(asked);
        }
    }
}

caskit_status uv_caskit_open(uv_caskit *self, uv_loop_t *loop, caskit_client *client,
                             void (*on_done)(caskit_call *call), caskit_error *error) {
    *self = (uv_caskit){.client = client, .on_done = on_done};
    caskit_loop_options options =
        CASKIT_LOOP_OPTIONS(.on_socket = watch_socket, .on_lookup = look_up, .context = self);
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
