/* How a module gives a blocking call its `_start` form. */
#ifndef CASKIT_PRIVATE_START_H
#define CASKIT_PRIVATE_START_H

#include <caskit/loop.h>

/* Makes the blocking call. `arguments` is a copy of what the start was given. */
typedef caskit_status (*ck_run_fn)(const void *arguments, caskit_error *error);

typedef struct ck_start {
    /* That of the call's handle. NULL if the handle is, which the call itself then reports. */
    const caskit_client *client;
    ck_run_fn run;
    const void *arguments;
    size_t size;
} ck_start;

CASKIT_API caskit_status caskit__start(caskit_call **call, caskit_loop *loop, ck_start start,
                                       caskit_error *error);

#endif
