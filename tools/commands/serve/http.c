/* Connections: accepting them, reading their requests, and ending those that misbehave. */
#include "http.h"

#include "cli/clock.h"
#include "http_state.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_BODY_SIZE = 64 << 10,
    /* For a request's headers, libmicrohttpd's copy of its cookies, and the answer's headers. */
    CONNECTION_MEMORY = 64 << 10,
    /* Longer than proxies keep a connection, so that they never use one that we are closing. */
    IDLE_MS = 150000,
    SWEEP_EVERY_MS = 200,
    /* Room to accept a newcomer while the connection that gives way to it is being closed. */
    SPARE_CONNECTIONS = 32,
};

static int socket_of(const http_request *self) {
    return mhd.MHD_get_connection_info(self->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
        ->connect_fd;
}

/* libmicrohttpd can answer only between the parts of a request, so this writes to the socket.
 * Closing that with input unread would reset it, and the client could lose the answer. */
static void refuse(http_request *self, unsigned status, const char *cause) {
    char text[400];
    int size = snprintf(text, sizeof text,
                        "HTTP/1.1 %u %s\r\nConnection: close\r\nContent-Type: " HTTP_JSON
                        "\r\nContent-Length: %zu\r\n\r\n{\"error\":\"%s\"}\n",
                        status, mhd.MHD_get_reason_phrase_for(status),
                        strlen("{\"error\":\"\"}\n") + strlen(cause), cause);
    (void)send(socket_of(self), text, (size_t)size, MSG_NOSIGNAL | MSG_DONTWAIT);
    shutdown(socket_of(self), SHUT_WR);
    self->server->answers[status]++;
    enter(self, REFUSED);
}

/* libmicrohttpd then finds the socket closed, and frees the connection. */
static void end_connection(http_request *self, unsigned status, const char *cause) {
    if (self->state == NEW || self->state == READING) {
        refuse(self, status, cause);
    }
    shutdown(socket_of(self), SHUT_RDWR);
    self->server->open_count--;
    enter(self, CLOSING);
}

static bool waits_for_client(const http_request *self) {
    return self->state != WORKING && self->state != CLOSING && !self->response;
}

/* A client that drips bytes would pass any time-out that counts only silence. */
static void end_slow_connections(http_server *self) {
    http_request *each;
    LIST_FOREACH(each, &self->connections, place) {
        int64_t allowed_ms =
            each->state == IDLE ? IDLE_MS : (int64_t)self->options.request_timeout_ms;
        if (waits_for_client(each) && self->now_ms - each->since_ms > allowed_ms) {
            end_connection(each, MHD_HTTP_REQUEST_TIMEOUT, "the request did not arrive in time");
        }
    }
}

/* The one that has kept us waiting longest gives way, so stalled clients cannot shut others out. */
static void make_room(http_server *self, http_request *newcomer) {
    http_request *oldest = newcomer, *each;
    LIST_FOREACH(each, &self->connections, place) {
        if (waits_for_client(each) && each->since_ms <= oldest->since_ms) {
            oldest = each;
        }
    }
    end_connection(oldest, MHD_HTTP_SERVICE_UNAVAILABLE, "there are too many connections");
}

static http_request *new_connection(http_server *server, struct MHD_Connection *connection) {
    http_request *self = calloc(1, sizeof *self);
    if (!self) {
        return NULL;
    }
    self->server = server;
    self->connection = connection;
    enter(self, NEW);
    const struct sockaddr *peer =
        mhd.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    if (peer && peer->sa_family != AF_UNIX) {
        socket_address_text(peer, self->peer);
    }
    LIST_INSERT_HEAD(&server->connections, self, place);
    if (++server->open_count > server->options.max_connections) {
        make_room(server, self);
    }
    return self;
}

static void forget_request(http_request *self) {
    buffer_free(&self->body);
    if (self->response) {
        mhd.MHD_destroy_response(self->response);
        self->response = NULL;
    }
}

static void on_connection(void *server, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode event) {
    http_request *self = *context;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *context = new_connection(server, connection);
    } else if (self) {
        self->server->open_count -= self->state != CLOSING;
        LIST_REMOVE(self, place);
        forget_request(self);
        free(self);
    }
}

static http_request *request_of(struct MHD_Connection *connection) {
    return mhd.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
        ->socket_context;
}

static void *on_first_line(void *server, const char *uri, struct MHD_Connection *connection) {
    (void)server, (void)uri;
    http_request *self = request_of(connection);
    if (self && self->state == IDLE) {
        enter(self, READING);
    } else if (self && self->state == NEW) {
        self->state = READING;
    }
    return NULL;
}

static void on_finished(void *server, struct MHD_Connection *connection, void **context,
                        enum MHD_RequestTerminationCode cause) {
    (void)server, (void)context, (void)cause;
    http_request *self = request_of(connection);
    if (self && self->state == SENDING) {
        forget_request(self);
        enter(self, IDLE);
    }
}

static void check_body_size(http_request *self, uint64_t size) {
    if (self->state == READING && size > MAX_BODY_SIZE) {
        refuse(self, MHD_HTTP_CONTENT_TOO_LARGE, "the body is over 65536 bytes");
    }
}

static enum MHD_Result send_answer(http_request *self) {
    enum MHD_Result result =
        self->state == SENDING && self->response
            ? mhd.MHD_queue_response(self->connection, self->status, self->response)
            : MHD_NO;
    forget_request(self);
    return result;
}

/* It is called for the headers, for each piece of the body, at its end, and after a resume. */
static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *piece,
                                  size_t *piece_size, void **context) {
    (void)server, (void)version;
    http_request *self = request_of(connection);
    if (!self || self->state == CLOSING) {
        return MHD_NO;
    }
    if (!*context) {
        *context = self;
        const char *size =
            mhd.MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Length");
        check_body_size(self, size ? strtoull(size, NULL, 10) : 0);
        return MHD_YES;
    }
    if (*piece_size > 0) {
        check_body_size(self, self->body.size + *piece_size);
        buffer_append(&self->body, piece, self->state == READING ? *piece_size : 0);
        *piece_size = 0;
        return self->body.failed ? MHD_NO : MHD_YES;
    }
    if (self->state == READING) {
        enter(self, WORKING);
        self->server->options.on_request(self->server->options.context, self, method, path);
    }
    if (self->state != WORKING) {
        return send_answer(self);
    }
    self->is_suspended = true;
    mhd.MHD_suspend_connection(connection);
    return MHD_YES;
}

microhttpd mhd;

const char *http_load(void) {
    return LIBRARY_LOAD(&mhd, "libmicrohttpd.so.12", MICROHTTPD_FUNCTIONS);
}

http_server *http_start(http_options options) {
    http_server *self = calloc(1, sizeof *self);
    if (!self) {
        return NULL;
    }
    self->options = options;
    self->output = open_memstream(&self->output_data, &self->output_size);
    /* It closes its socket when it stops, unless it has been told to stop listening before. */
    self->daemon =
        !self->output
            ? NULL
            : mhd.MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
                                   on_request, self, MHD_OPTION_LISTEN_SOCKET, options.listener,
                                   MHD_OPTION_CONNECTION_LIMIT,
                                   (unsigned)options.max_connections + SPARE_CONNECTIONS,
                                   MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
                                   MHD_OPTION_NOTIFY_CONNECTION, on_connection, self,
                                   MHD_OPTION_URI_LOG_CALLBACK, on_first_line, self,
                                   MHD_OPTION_NOTIFY_COMPLETED, on_finished, self, MHD_OPTION_END);
    if (!self->daemon) {
        http_free(self);
        return NULL;
    }
    return self;
}

void http_drain(http_server *self) {
    if (!self->is_draining) {
        self->is_draining = true;
        mhd.MHD_quiesce_daemon(self->daemon);
    }
}

bool http_is_busy(const http_server *self) {
    const http_request *each;
    LIST_FOREACH(each, &self->connections, place) {
        if (each->state == READING || each->state == WORKING || each->state == SENDING) {
            return true;
        }
    }
    return false;
}

static void turn_away(void *context, http_request *request, const char *method, const char *path) {
    (void)context, (void)method, (void)path;
    http_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the service is stopping");
}

void http_free(http_server *self) {
    if (!self) {
        return;
    }
    if (self->daemon) {
        http_drain(self);
        /* libmicrohttpd aborts if it is stopped while a request is suspended. */
        self->options.on_request = turn_away;
        while (http_timeout_ms(self) == 0) {
            http_run(self); /* Sends the last answers. */
        }
        mhd.MHD_stop_daemon(self->daemon);
    }
    if (self->output) {
        (void)fclose(self->output);
    }
    free(self->output_data);
    buffer_free(&self->header_value);
    buffer_free(&self->headers);
    free(self);
}

int http_descriptor(const http_server *self) {
    return mhd.MHD_get_daemon_info(self->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

int64_t http_timeout_ms(http_server *self) {
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    if (self->has_resumed ||
        (mhd.MHD_get_timeout(self->daemon, &timeout_ms) == MHD_YES && timeout_ms == 0)) {
        return 0;
    }
    return LIST_EMPTY(&self->connections) ? -1 : SWEEP_EVERY_MS;
}

void http_run(http_server *self) {
    self->now_ms = monotonic_ms();
    self->has_resumed = false;
    mhd.MHD_run(self->daemon);
    if (self->now_ms >= self->sweep_at_ms) {
        self->sweep_at_ms = self->now_ms + SWEEP_EVERY_MS;
        end_slow_connections(self);
    }
}

void http_write_metrics(const http_server *self, FILE *out) {
    fprintf(out,
            "# HELP caskit_serve_connections Open HTTP connections.\n"
            "# TYPE caskit_serve_connections gauge\ncaskit_serve_connections %" PRIu64 "\n"
            "# HELP caskit_serve_responses_total HTTP responses, by their status.\n"
            "# TYPE caskit_serve_responses_total counter\n",
            self->open_count);
    for (unsigned status = 0; status < STATUS_END; status++) {
        if (self->answers[status] > 0) {
            fprintf(out, "caskit_serve_responses_total{code=\"%u\"} %" PRIu64 "\n", status,
                    self->answers[status]);
        }
    }
}
