/* The HTTP side: one limiter call for each request, and its headers on the response.
 * /metrics is for Prometheus, and needs no API key. */
#ifndef API_SERVER_API_H
#define API_SERVER_API_H

#include "plans.h"

#include <microhttpd.h>

typedef struct api {
    plan_book book;
    caskit_client *client;
    caskit_ratelimit *limiter;
} api;

/* Listens on loopback, on threads of its own. NULL on failure. */
struct MHD_Daemon *api_start(api *self, uint16_t port);

#endif
