/* HTTP on libmicrohttpd, with limits on size, time and connections. It knows nothing of limiters.
 */
#ifndef TOOLS_SERVE_HTTP_H
#define TOOLS_SERVE_HTTP_H

#include "http_request.h"

/* Call it before all else. Returns NULL, or why libmicrohttpd cannot be loaded. */
const char *http_load(void);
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

#endif
