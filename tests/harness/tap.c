#include "tap.h"

#include "exchange/exchange.h"

#include <support/process.h>

#include <stdlib.h>

enum {
    MAX_TAPS = 8192,
    PATIENCE_US = 20000000,
};

typedef struct tap {
    ck_transport inner;
    tap_fn on_step;
    void *context;
    bool sees_notes;
    _Atomic size_t steps;
} tap;

typedef struct tap_connection {
    tap *owner;
    void *inner;
    ck_wire_batch *wire_batch;
} tap_connection;

static void *tap_open(void *opaque, const ck_connection_order *order, ck_fault *fault) {
    tap *self = opaque;
    const ck_transport_ops *ops = self->inner.ops;
    ck_endpoints endpoints;
    if (ops->resolve && !ops->resolve(order->address, &endpoints, fault)) {
        return NULL;
    }
    void *inner = ops->open(
        self->inner.self,
        &(ck_connection_order){order->address, order->first_endpoint, .endpoints = &endpoints},
        fault);
    tap_connection *connection = inner ? malloc(sizeof *connection) : NULL;
    if (connection) {
        *connection = (tap_connection){.owner = self, .inner = inner};
    }
    return connection;
}

static void tap_close(void *opaque) {
    tap_connection *connection = opaque;
    connection->owner->inner.ops->close(connection->inner);
    free(connection);
}

/* The idle time would let a busy machine add a step. */
static bool tap_is_open(void *connection, int64_t idle_us) {
    return true;
}

static void tap_submit(void *connection, ck_wire_batch *wire_batch) {
    ((tap_connection *)connection)->wire_batch = wire_batch;
}

static void carry_out(const tap_connection *connection, ck_wire_batch *step) {
    const ck_transport_ops *ops = connection->owner->inner.ops;
    ops->submit(connection->inner, step);
    ops->progress(connection->inner, 0, PATIENCE_US);
    while (step->pending > 0) {
        struct pollfd watched = ops->watch ? ops->watch(connection->inner) : (struct pollfd){0};
        if (ops->watch && poll(&watched, 1, PATIENCE_US / 1000) == 0) {
            die("waiting for a tapped server");
        }
        ops->progress(connection->inner, watched.revents, PATIENCE_US);
    }
}

/* One command, or all reads that follow each other. They are cut off from the rest. */
static ck_request *take_step(ck_wire_batch *step, ck_request *first) {
    ck_request *last = first;
    *step = (ck_wire_batch){.first = first, .pending = 1};
    while (first->command.verb == CK_GETS && last->next_on_connection &&
           last->next_on_connection->command.verb == CK_GETS &&
           last->next_on_connection->direct == first->direct) {
        last = last->next_on_connection;
        step->pending++;
    }
    return last;
}

/* When a client reads a server's clock or the cluster's record depends on the time. */
static tap_action consult(tap *self, const ck_request *request) {
    const ck_command *command = &request->command;
    if (command->verb == CK_STATS || (request->direct && !self->sees_notes)) {
        return TAP_PASS;
    }
    return self->on_step(self->context, &(tap_step){self->steps++, command->key,
                                                    command->verb == CK_GETS ? NULL : command});
}

static void run_step(const tap_connection *connection, ck_wire_batch *step) {
    ck_request *first = step->first;
    tap_action action = consult(connection->owner, first);
    if (action == TAP_PASS || action == TAP_LOSE_REPLY) {
        carry_out(connection, step);
    }
    for (ck_request *request = first; request && action != TAP_PASS;
         request = request->next_on_connection) {
        request->reply = action == TAP_REFUSE ? CK_REFUSED : CK_LOST;
        step->broken = true;
        caskit__fault(&step->fault, "cut by the test");
    }
}

static void tap_progress(void *opaque, short ready, int64_t timeout_us) {
    const tap_connection *connection = opaque;
    ck_wire_batch *whole = connection->wire_batch;
    ck_request *next = whole->first;
    for (size_t waits = 0; next && !whole->broken;) {
        ck_wire_batch step;
        ck_request *last = take_step(&step, next);
        next = last->next_on_connection;
        last->next_on_connection = NULL;
        run_step(connection, &step);
        last->next_on_connection = next;
        whole->broken = step.broken;
        whole->fault = step.fault;
        if (!connection->owner->inner.ops->watch && !step.first->direct) {
            whole->extra_waits = (uint32_t)waits++;
        }
    }
    for (; next; next = next->next_on_connection) {
        next->reply = CK_UNSENT;
    }
    for (ck_request *request = whole->first; request; request = request->next_on_connection) {
        request->cause = request->reply == CK_FULL ? CK_CAUSE_FULL : NULL;
    }
    whole->pending = 0;
}

caskit_client *tap_client(caskit_client *client, tap_fn on_step, void *context) {
    static const ck_transport_ops ops = {
        .open = tap_open,
        .is_open = tap_is_open,
        .submit = tap_submit,
        .progress = tap_progress,
        .close = tap_close,
    };
    /* A tap must outlast its client, which tells it nothing of its end. */
    static tap taps[MAX_TAPS];
    static _Atomic size_t tap_count;
    tap *self = &taps[tap_count++ % MAX_TAPS];
    *self = (tap){exchange_of(client)->blocking.transport, on_step, context, false, 0};
    exchange_of(client)->blocking.transport = (ck_transport){&ops, self};
    exchange_of(client)->blocking.max_connection_sets = SIZE_MAX;
    return client;
}

caskit_client *tap_client_and_notes(caskit_client *client, tap_fn on_step, void *context) {
    tap *self = exchange_of(tap_client(client, on_step, context))->blocking.transport.self;
    self->sees_notes = true;
    return client;
}
