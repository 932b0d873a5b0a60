/* What http.c and http_request.c share. */
#ifndef TOOLS_SERVE_HTTP_STATE_H
#define TOOLS_SERVE_HTTP_STATE_H

#include "http_types.h"
#include "input/buffer.h"
#include "listener.h"

#include <microhttpd.h>
#include <sys/queue.h>

enum {
    STATUS_END = 600
};

typedef enum connection_state {
    NEW,
    IDLE,
    READING,
    WORKING, /* The handler has the request. */
    SENDING,
    REFUSED, /* We have answered early, and discard what the client still sends. */
    CLOSING,
} connection_state;

/* A connection has one request at a time, so one struct stands for both. */
struct http_request {
    LIST_ENTRY(http_request) place;
    http_server *server;
    struct MHD_Connection *connection;
    connection_state state;
    int64_t since_ms;
    bool is_suspended;
    char peer[ADDRESS_TEXT_SIZE];
    byte_buffer body;
    unsigned status;
    struct MHD_Response *response;
};

struct http_server {
    http_options options;
    struct MHD_Daemon *daemon;
    LIST_HEAD(, http_request) connections;
    uint64_t open_count; /* Less those that are closing. */
    int64_t now_ms;
    int64_t sweep_at_ms;
    bool has_resumed;
    bool is_draining;
    uint64_t answers[STATUS_END];

    byte_buffer header_value; /* What http_header gave last. */
    /* The answer that is being written. Each name and value of its headers ends in NUL. */
    byte_buffer headers;
    FILE *output;
    char *output_data;
    size_t output_size;
};

static inline void enter(http_request *self, connection_state state) {
    self->state = state;
    self->since_ms = self->server->now_ms;
}

#endif
