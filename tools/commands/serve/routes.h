/* Checks who asks, and hands each request to the part that answers its path. */
#ifndef TOOLS_SERVE_ROUTES_H
#define TOOLS_SERVE_ROUTES_H

#include "http.h"

/* `context` is the service. */
void route(void *context, http_request *request, const char *method, const char *path);

#endif
