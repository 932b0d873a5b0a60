/* The inside of a handle. */
#ifndef CASKIT_RATELIMIT_LIMITER_H
#define CASKIT_RATELIMIT_LIMITER_H

#include <caskit/ratelimit.h>

#include <caskit-private/key.h>
#include <caskit-private/metrics.h>
#include <caskit-private/process_local.h>

struct caskit_ratelimit {
    caskit_client *client;
    caskit_ratelimit_options options;
    ck_key family;
    ck_metric *metrics; /* The client owns these two. */
    ck_metric *loss_metrics;
    ck_process_local shortcuts;
    ck_process_local hints;
    ck_process_local local_table;
};

#endif
