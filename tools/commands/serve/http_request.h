/* Reading a request that has arrived, and answering it. */
#ifndef TOOLS_SERVE_HTTP_REQUEST_H
#define TOOLS_SERVE_HTTP_REQUEST_H

#include "http_types.h"

#include <caskit/base.h>

#include <stdbool.h>
#include <stdio.h>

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
