/* What http.c and http_request.c share. */
#ifndef TOOLS_SERVE_HTTP_STATE_H
#define TOOLS_SERVE_HTTP_STATE_H

#include "cli/library.h"
#include "http_types.h"
#include "input/buffer.h"
#include "listener.h"

#include <microhttpd.h>
#include <sys/queue.h>

/* clang-format off */
#define MICROHTTPD_FUNCTIONS(F)                                                                    \
    F(MHD_add_response_header) F(MHD_create_response_from_buffer) F(MHD_destroy_response)          \
    F(MHD_get_connection_info) F(MHD_get_connection_values) F(MHD_get_daemon_info)                 \
    F(MHD_get_reason_phrase_for) F(MHD_get_timeout) F(MHD_lookup_connection_value)                 \
    F(MHD_queue_response) F(MHD_quiesce_daemon) F(MHD_resume_connection) F(MHD_run)                \
    F(MHD_start_daemon) F(MHD_stop_daemon) F(MHD_suspend_connection)
/* clang-format on */

typedef LIBRARY_OF(MICROHTTPD_FUNCTIONS) microhttpd;
extern microhttpd mhd;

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
