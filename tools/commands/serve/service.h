/* What the parts of a running service share. One thread does all of its work. */
#ifndef TOOLS_SERVE_SERVICE_H
#define TOOLS_SERVE_SERVICE_H

#include "config.h"
#include "http.h"
#include "input/json_record.h"

#include <caskit/loop.h>

#include <sys/queue.h>

typedef struct service {
    caskit_client *client;
    caskit_loop *loop;
    http_server *http;
    serve_config *config;
    bool reload_failed;
    json_record json;              /* Room to parse a body in. */
    LIST_HEAD(, limit_call) calls; /* Those that have started. */

    int64_t quiet_until_ms; /* No failure is logged before then. */
    uint64_t unlogged_failures;
} service;

#endif
