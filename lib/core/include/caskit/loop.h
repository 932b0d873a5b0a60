/*
 * Calls that do not block, for a program with an event loop of its own.
 *
 * caskit_call_start runs any function of blocking calls on a loop, and each module's `_async.h`
 * header has a `_start` form of the common calls. Start a call, wait for the
 * sockets and the time that the loop names, call caskit_loop_progress, and take the calls that are
 * done. After you start or cancel calls, and after each progress, ask for the time again.
 *
 * Promises. A call gives the same answers as its blocking form, within the same deadline, which
 * begins at its first progress. Nothing here waits for a server or looks up a name, but for
 * caskit_loop_new and caskit_loop_wait. A call that uses a local file still waits for the disk. The
 * library starts no thread, and your callbacks run on your own stack.
 *
 * Arguments are borrowed. All that a call is given by pointer, the bytes of a name and the places
 * for its results too, must stay until you finish or cancel it.
 *
 * Threads and fork. One thread at a time may use a loop and its calls, and never from inside a
 * function that the loop has called. Loops and blocking calls may share a client and its handles. A
 * forked child makes a loop of its own: it can only free an inherited one.
 *
 * Round trips. As for the blocking forms on the pipelined transport, which a loop always takes. All
 * its calls share one connection to each server.
 */
#ifndef CASKIT_LOOP_H
#define CASKIT_LOOP_H

#include <caskit/client.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The most for `max_calls`. Each call has a stack of 256 KiB, of which it uses a small part.
 * A loop keeps up to 4,096 for later calls. Past 320, progress frees those unused for 1 s. */
#define CASKIT_LOOP_MAX_CALLS 16384

/* The bits of `events`. */
#define CASKIT_READABLE 1U
#define CASKIT_WRITABLE 2U

/* For caskit_loop_progress, when only the time has come. */
#define CASKIT_NO_SOCKET (-1)

typedef struct caskit_loop caskit_loop;

/* A call from its start until you finish or cancel it. */
typedef struct caskit_call caskit_call;

/* Says what to watch a socket for from now on, level-triggered. With 0, stop watching it before you
 * return: it is about to be closed. Never read, write or close it yourself. */
typedef void (*caskit_socket_fn)(void *context, int socket, uint32_t events);

typedef struct caskit_loop_options {
    size_t struct_size;
    caskit_socket_fn on_socket; /* NULL if you wait with caskit_loop_wait. */
    void *context;
    /* One more start is refused at once, with CASKIT_OVER_LIMIT. Default 4,096. */
    uint64_t max_calls;
    /* 1 looks up no host name. Give each such server its addresses before calls need it. */
    uint64_t skip_lookups;
    /* Told that calls are waiting for the addresses of a host which a cluster's record names, at
     * most once a second for each. Answer with caskit_loop_set_addresses, now or later. Without
     * this, only caskit_loop_wait looks such a name up. */
    void (*on_lookup)(void *context, size_t index);
} caskit_loop_options;
#define CASKIT_LOOP_OPTIONS(...) CASKIT_STRUCT(caskit_loop_options, __VA_ARGS__)

/* Looks up the servers' names, once. A name that fails makes only the calls that need it fail. */
CASKIT_API caskit_status caskit_loop_new(caskit_loop **loop, caskit_client *client,
                                         const caskit_loop_options *options, caskit_error *error);
/* Cancels and frees the calls that are left. Free it before the handles that they use. */
CASKIT_API void caskit_loop_free(caskit_loop *loop);

/* Says what the host of the client's server `index` stands for from now on: up to 6 IP addresses,
 * separated by commas and without ports. Open connections stay, and so does the place of each key.
 */
CASKIT_API caskit_status caskit_loop_set_addresses(caskit_loop *loop, size_t index,
                                                   const char *addresses, caskit_error *error);

/* The longest wait before the next progress: 0 for none, and -1 for no limit. */
CASKIT_API int64_t caskit_loop_timeout_ms(caskit_loop *loop);

/* Does all that can be done now. Report an error on the socket as both events. Calls that were
 * started since the last progress go out together. */
CASKIT_API void caskit_loop_progress(caskit_loop *loop, int socket, uint32_t events);

/* For a program with no event loop: waits until a call is done, for `timeout_ms` at most, or with
 * -1 for no limit. It returns at once if one is done already, or if none is in flight. */
CASKIT_API void caskit_loop_wait(caskit_loop *loop, int64_t timeout_ms);

/* Makes any number of blocking calls, on handles of the loop's client, and returns a status. */
typedef caskit_status (*caskit_call_fn)(void *context, caskit_error *error);

/*
 * Starts a call that runs `function`. Wherever one of its calls would wait, it returns to the loop,
 * so any call of caskit's and any structure of your own can be used without blocking.
 *
 * The function has a stack of 256 KiB of its own. It must not wait in any other way, use the loop,
 * or enter a runtime that checks its stack, such as Python. A handle of another client ends the
 * call with CASKIT_INVALID_ARGUMENT. Once the call is cancelled, all that it still asks of a server
 * fails at once, and the function must return that failure. If one of its calls had succeeded, the
 * cancel gives CASKIT_OUTCOME_UNKNOWN.
 */
CASKIT_API caskit_status caskit_call_start(caskit_call **call, caskit_loop *loop,
                                           caskit_call_fn function, void *context,
                                           caskit_error *error);

/* Gives each call once when it is done, and else NULL. */
CASKIT_API caskit_call *caskit_loop_take_done(caskit_loop *loop);

/* A pointer of your own, by which to know the call again. */
CASKIT_API void caskit_call_set_context(caskit_call *call, void *context);
CASKIT_API void *caskit_call_context(const caskit_call *call);

/* Frees a call that is done, and returns its status. Its results are where you asked for them. A
 * call that is not done gives CASKIT_INVALID_ARGUMENT, and goes on. */
CASKIT_API caskit_status caskit_call_finish(caskit_call *call, caskit_error *error);

/* Ends and frees a call at once, and harms no other. The status is CASKIT_CANCELLED if it changed
 * nothing, and CASKIT_OUTCOME_UNKNOWN if a write of its own was on the way. A call that was done
 * already gives its own status and results, such as a lease that you must then release. */
CASKIT_API caskit_status caskit_call_cancel(caskit_call *call, caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
