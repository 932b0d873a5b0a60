/* An HTTP server, its options and its requests. */
#ifndef TOOLS_SERVE_HTTP_TYPES_H
#define TOOLS_SERVE_HTTP_TYPES_H

#include <stdint.h>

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

#endif
