/* The public loop: each call is a task that runs the blocking form. */
#include "client/task_loop.h"
#include "store/endpoints.h"

#include <caskit-private/checks.h>
#include <caskit-private/start.h>

#include <inttypes.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#define OTHER_CLIENT "the handle and the loop are on different clients"

enum {
    DEFAULT_MAX_CALLS = 4096
};

TAILQ_HEAD(call_list, caskit_call);

struct caskit_call {
    caskit_loop *loop;
    struct call_list *list;
    TAILQ_ENTRY(caskit_call) place;
    ck_task *task; /* NULL once it is done. */
    ck_run_fn run;
    void *context;
    caskit_status status;
    caskit_error error;
    alignas(max_align_t) unsigned char arguments[];
};

struct caskit_loop {
    caskit_client *client;
    caskit_loop_options options;
    ck_process_local owner; /* Has a state only in the process that made the loop. */
    ck_task_loop *tasks;
    size_t call_count;
    struct call_list running, done, taken;
};

static bool is_usable(caskit_loop *loop) {
    return loop && caskit__process_local_find(&loop->owner, loop->client);
}

static caskit_status check_loop(caskit_loop *loop, caskit_error *error) {
    return is_usable(loop) ? CASKIT_OK
                           : CK_INVALID(error, "the loop %s",
                                        loop ? "belongs to the parent process" : "is NULL");
}

static void tell_program(void *context, int fd, short events) {
    const caskit_loop *loop = context;
    loop->options.on_socket(loop->options.context, fd,
                            (events & POLLIN ? CASKIT_READABLE : 0) |
                                (events & POLLOUT ? CASKIT_WRITABLE : 0));
}

static void ask_program(void *context, size_t server) {
    const caskit_loop *loop = context;
    loop->options.on_lookup(loop->options.context, server);
}

static caskit_status set_up(caskit_loop *loop, const caskit_loop_options *given,
                            caskit_error *error) {
    caskit_loop_options *options = &loop->options;
    CK_TRY(caskit__struct_in(options, sizeof *options, given, error));
    if (options->max_calls > CASKIT_LOOP_MAX_CALLS) {
        return CK_INVALID(error, "max_calls is over %d", CASKIT_LOOP_MAX_CALLS);
    }
    ck_set_default(&options->max_calls, DEFAULT_MAX_CALLS);
    if (!caskit__process_local_get(&loop->owner, loop->client, sizeof(ck_process_state))) {
        return CK_NO_MEMORY(error);
    }
    ck_task_loop_settings settings = {
        .on_socket = options->on_socket ? tell_program : NULL,
        .on_lookup = options->on_lookup ? ask_program : NULL,
        .context = loop,
        .skips_lookups = options->skip_lookups != 0,
    };
    return caskit__task_loop_new(&loop->tasks, loop->client, settings, error);
}

caskit_status caskit_loop_new(caskit_loop **loop, caskit_client *client,
                              const caskit_loop_options *options, caskit_error *error) {
    if (loop) {
        *loop = NULL;
    }
    if (!loop || !client) {
        return CK_INVALID(error, "the client or the place for the loop is NULL");
    }
    caskit_loop *made = calloc(1, sizeof *made);
    if (!made) {
        return CK_NO_MEMORY(error);
    }
    made->client = client;
    TAILQ_INIT(&made->running);
    TAILQ_INIT(&made->done);
    TAILQ_INIT(&made->taken);
    caskit_status status = set_up(made, options, error);
    if (status == CASKIT_OK) {
        *loop = made;
    } else {
        caskit_loop_free(made);
    }
    return status;
}

static void cancel_all(const struct call_list *list) {
    for (caskit_call *call = TAILQ_FIRST(list), *next; call; call = next) {
        next = TAILQ_NEXT(call, place);
        caskit_call_cancel(call, NULL);
    }
}

void caskit_loop_free(caskit_loop *loop) {
    if (!loop) {
        return;
    }
    cancel_all(&loop->running);
    cancel_all(&loop->done);
    cancel_all(&loop->taken);
    if (loop->tasks && is_usable(loop)) {
        caskit__scheduler_cancel_all(&loop->tasks->scheduler);
    }
    caskit__task_loop_free(loop->tasks);
    caskit__process_local_free(&loop->owner, loop->client);
    free(loop);
}

caskit_status caskit_loop_set_addresses(caskit_loop *loop, size_t index, const char *addresses,
                                        caskit_error *error) {
    CK_TRY(check_loop(loop, error));
    if (!addresses || index >= servers_of(loop->client)->known.count) {
        return CK_INVALID(error, "the client has no server %zu, or the addresses are NULL", index);
    }
    ck_address_entry *entry = caskit__address_book_entry(&loop->tasks->addresses, index);
    return entry ? caskit__endpoints_parse(&entry->endpoints,
                                           &client_server(loop->client, index)->address, addresses,
                                           error)
                 : CK_NO_MEMORY(error);
}

int64_t caskit_loop_timeout_ms(caskit_loop *loop) {
    int64_t timeout_us =
        is_usable(loop) ? caskit__scheduler_timeout_us(&loop->tasks->scheduler) : -1;
    return timeout_us < 0 ? -1 : (timeout_us + 999) / 1000;
}

void caskit_loop_progress(caskit_loop *loop, int socket, uint32_t events) {
    struct pollfd ready = {.fd = socket,
                           .revents = (short)((events & CASKIT_READABLE ? POLLIN : 0) |
                                              (events & CASKIT_WRITABLE ? POLLOUT : 0))};
    if (is_usable(loop)) {
        caskit__task_loop_progress(loop->tasks, &ready, socket >= 0);
    }
}

void caskit_loop_wait(caskit_loop *loop, int64_t timeout_ms) {
    if (!is_usable(loop)) {
        return;
    }
    const ck_system *system = &runtime_of(loop->client)->system;
    bool endless = timeout_ms < 0 || (uint64_t)timeout_ms > CASKIT_MAX_DURATION_MS;
    int64_t until_us = endless ? INT64_MAX : system_now_us(system) + timeout_ms * 1000;
    for (int64_t left_us = 1;
         left_us > 0 && TAILQ_EMPTY(&loop->done) && !TAILQ_EMPTY(&loop->running);) {
        left_us = until_us - system_now_us(system);
        caskit__task_loop_poll(loop->tasks, CK_MAX(left_us, 0));
    }
}

static void move_to(caskit_call *call, struct call_list *list) {
    if (call->list) {
        TAILQ_REMOVE(call->list, call, place);
    }
    TAILQ_INSERT_TAIL(list, call, place);
    call->list = list;
}

static void run_call(void *argument) {
    caskit_call *call = argument;
    call->status = call->run(call->arguments, &call->error);
    if (caskit__task_met_other_client(call->task)) {
        call->status = CK_INVALID(&call->error, OTHER_CLIENT);
    }
    call->task = NULL;
    move_to(call, &call->loop->done);
}

caskit_status caskit__start(caskit_call **place, caskit_loop *loop, ck_start start,
                            caskit_error *error) {
    CK_TRY(ck_check_given(place, "place for the call", error));
    *place = NULL;
    CK_TRY(check_loop(loop, error));
    if (start.client && start.client != loop->client) {
        return CK_INVALID(error, OTHER_CLIENT);
    }
    if (loop->call_count == loop->options.max_calls) {
        return CK_FAIL(error, CASKIT_OVER_LIMIT, "the loop has its most calls in flight, %" PRIu64,
                       loop->options.max_calls);
    }
    caskit_call *call = malloc(sizeof *call + start.size);
    if (call) {
        *call = (caskit_call){.loop = loop, .run = start.run};
        memcpy(call->arguments, start.arguments, start.size);
        call->task = caskit__task_start(&loop->tasks->scheduler, run_call, call);
    }
    if (!call || !call->task) {
        free(call);
        return CK_NO_MEMORY(error);
    }
    move_to(call, &loop->running);
    loop->call_count++;
    *place = call;
    return CASKIT_OK;
}

/* A cancelled task finds its deadline past, and ends as after a time-out. */
static bool is_cut_short(caskit_status status) {
    return status == CASKIT_UNAVAILABLE || status == CASKIT_CONTENTION;
}

typedef struct program_function {
    caskit_call_fn function;
    void *context;
} program_function;

static caskit_status run_program_function(const void *arguments, caskit_error *error) {
    const program_function *given = arguments;
    caskit_status status = given->function(given->context, error);
    if (caskit__cancelled() && is_cut_short(status) && caskit__task_had_success()) {
        return CASKIT_OUTCOME_UNKNOWN;
    }
    if (status != CASKIT_OK && error->status != status) {
        caskit__describe(error, status, "the call's function returned %s",
                         caskit_status_name(status));
    }
    return status;
}

caskit_status caskit_call_start(caskit_call **call, caskit_loop *loop, caskit_call_fn function,
                                void *context, caskit_error *error) {
    program_function given = {function, context};
    if (call && !function) {
        *call = NULL;
        return CK_INVALID(error, "the function is NULL");
    }
    return caskit__start(call, loop, (ck_start){NULL, run_program_function, &given, sizeof given},
                         error);
}

caskit_call *caskit_loop_take_done(caskit_loop *loop) {
    caskit_call *call = is_usable(loop) ? TAILQ_FIRST(&loop->done) : NULL;
    if (call) {
        move_to(call, &loop->taken);
    }
    return call;
}

void caskit_call_set_context(caskit_call *call, void *context) {
    if (call) {
        call->context = context;
    }
}

void *caskit_call_context(const caskit_call *call) {
    return call ? call->context : NULL;
}

caskit_status caskit_call_finish(caskit_call *call, caskit_error *error) {
    if (!call || call->task) {
        return CK_INVALID(error, "the call is %s", call ? "not done" : "NULL");
    }
    caskit_status status = call->status;
    /* Also after CASKIT_OK, with which a degraded decision has a message. */
    if (error && call->error.status != CASKIT_OK) {
        *error = call->error;
    }
    TAILQ_REMOVE(call->list, call, place);
    call->loop->call_count--;
    free(call);
    return status;
}

static void cut_short(caskit_call *call) {
    if (is_usable(call->loop)) {
        caskit__task_cancel(call->task);
    } else {
        call->task = NULL;
        call->status = CASKIT_OUTCOME_UNKNOWN;
    }
    if (is_cut_short(call->status)) {
        call->status = CK_FAIL(&call->error, CASKIT_CANCELLED, "the call was cancelled");
    } else if (call->status == CASKIT_OUTCOME_UNKNOWN) {
        caskit__describe(&call->error, call->status,
                         "the call was cancelled; its change may or may not have been applied");
    }
}

caskit_status caskit_call_cancel(caskit_call *call, caskit_error *error) {
    if (call && call->task) {
        cut_short(call);
    }
    return caskit_call_finish(call, error);
}
