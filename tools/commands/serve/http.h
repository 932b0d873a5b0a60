/* HTTP on libmicrohttpd, with limits on size, time and connections. It knows nothing of limiters.
 */
#ifndef TOOLS_SERVE_HTTP_H
#define TOOLS_SERVE_HTTP_H

#include <caskit/base.h>

#include <stdbool.h>
#include <stdio.h>

typedef struct http_server http_server;

/* A request that has arrived whole. It and all its texts last until it is answered. */
typedef struct http_request http_request;

typedef struct http_options {
    int listener; /* It stays the caller's. */
    uint64_t max_connections;
    uint64_t request_timeout_ms;
    /* It answers at once, or at any later time. */
    void (*on_request)(void *context, http_request *request, const char *method, const char *path);
    void *context;
} http_options;

/* NULL if the system has no resources left. */
http_server *http_start(http_options options);
/* Accepts no more connections, and ends each with its next answer. */
void http_drain(http_server *self);
/* Whether some request has begun, and its answer is not yet sent. */
bool http_is_busy(const http_server *self);
/* Every request must have been answered. */
void http_free(http_server *self);

/* Call http_run when this descriptor is readable, or that time has passed. */
int http_descriptor(const http_server *self);
int64_t http_timeout_ms(http_server *self);
void http_run(http_server *self);

void http_write_metrics(const http_server *self, FILE *out);

caskit_bytes http_body(const http_request *self);
/* With its port. Empty on a unix socket. */
caskit_bytes http_peer(const http_request *self);
/* NULL if the request has no such parameter. */
const char *http_query(const http_request *self, const char *name);
/* A header's values, joined by commas. Its data is NULL if there is none. It lasts until the next
 * call. `count` may be NULL. */
caskit_bytes http_header(http_request *self, const char *name, size_t *count);

/* To answer, add any headers and write any body, and then call http_answer, all with no pause. */
void http_add_header(void *request, const char *name, const char *value);
FILE *http_output(http_request *self);
void http_answer(http_request *self, unsigned status, const char *content_type);

#define HTTP_JSON "application/json"

/* Answers {"error": CAUSE}, and returns false. */
bool http_fail(http_request *self, unsigned status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
