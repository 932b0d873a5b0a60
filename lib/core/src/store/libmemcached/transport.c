#include "store/libmemcached/transport.h"

#include "store/fault.h"
#include "store/libmemcached/commands.h"

#include <caskit-private/checks.h>

#include <stdlib.h>

enum {
    /* memcached closes an idle connection after a second at the soonest. */
    DOUBTFUL_AFTER_US = 250000
};

typedef struct blocking_connection {
    ck_memcached memcached;
    bool connected;
    bool answered; /* The peer has replied as memcached does. */
    bool doubtful; /* It has been idle for long enough to have been closed. */
    ck_wire_batch *wire_batch;
    ck_request *next;  /* The first that is not sent. */
    ck_request *asked; /* The reads from here up to `next` await their replies. NULL for none. */
    uint32_t waits;
    int64_t slowest_us; /* Of this wire batch's writes. */
} blocking_connection;

static void *connection_open(void *unused, const ck_connection_order *order, ck_fault *fault) {
    (void)unused;
    blocking_connection *connection = calloc(1, sizeof *connection);
    if (!connection || !caskit__memcached_init(&connection->memcached, order->address)) {
        free(connection);
        caskit__fault(fault, CK_CAUSE_NO_MEMORY);
        return NULL;
    }
    return connection;
}

static void connection_close(void *opaque) {
    blocking_connection *connection = opaque;
    caskit__memcached_free(&connection->memcached);
    free(connection);
}

/* libmemcached does not show its socket, so only a round trip can tell. */
static bool connection_is_open(void *opaque, int64_t idle_us) {
    ((blocking_connection *)opaque)->doubtful |= idle_us >= DOUBTFUL_AFTER_US;
    return true;
}

static void connection_submit(void *opaque, ck_wire_batch *wire_batch) {
    blocking_connection *connection = opaque;
    connection->wire_batch = wire_batch;
    connection->next = wire_batch->first;
    connection->doubtful |= wire_batch->first->checks_first;
    connection->waits = 0;
    connection->slowest_us = 0;
}

static void count_wait(blocking_connection *connection) {
    connection->wire_batch->extra_waits = connection->waits++;
}

static void settle_the_rest(blocking_connection *connection, ck_reply unsent) {
    for (; connection->asked && connection->asked != connection->next;
         connection->asked = connection->asked->next_on_connection) {
        ck_settle(connection->wire_batch, connection->asked, CK_LOST, NULL);
    }
    connection->asked = NULL;
    for (; connection->next; connection->next = connection->next->next_on_connection) {
        ck_settle(connection->wire_batch, connection->next, unsent, NULL);
    }
}

static void break_off(blocking_connection *connection) {
    connection->wire_batch->broken = true;
    const ck_memcached *memcached = &connection->memcached;
    connection->wire_batch->fault = memcached->fault;
    if (connection->connected && !connection->answered && caskit__memcached_was_closed(memcached)) {
        caskit__fault(&connection->wire_batch->fault, "%s" CK_HINT_FIRST_REQUEST,
                      memcached->fault.cause);
    }
    settle_the_rest(connection, CK_UNSENT);
}

static bool collect(blocking_connection *connection) {
    count_wait(connection);
    if (!caskit__memcached_collect(&connection->memcached, connection->asked, connection->next)) {
        return false;
    }
    for (; connection->asked != connection->next;
         connection->asked = connection->asked->next_on_connection) {
        ck_settle(connection->wire_batch, connection->asked, connection->asked->reply, NULL);
    }
    connection->asked = NULL;
    connection->doubtful = false;
    connection->answered = true;
    return true;
}

static bool needs_read_first(const blocking_connection *connection, const ck_command *command) {
    if (command->verb == CK_GETS) {
        return false;
    }
    /* The peer may not be memcached, and libmemcached survives more nonsense in reply to a read. */
    if (!connection->answered) {
        return true;
    }
    /* A write to a closed connection would end in doubt, but the value's records settle a `cas`. */
    return connection->doubtful && command->verb != CK_CAS && command->verb != CK_STATS;
}

static bool clear_doubt(blocking_connection *connection) {
    static const ck_key key = {sizeof CK_IDLE_KEY - 1, CK_IDLE_KEY};
    if (!needs_read_first(connection, &connection->next->command)) {
        return true;
    }
    ck_buffer value = {0};
    ck_request read = {.command = {.verb = CK_GETS, .key = &key}, .into = &value};
    ck_request *end;
    /* On a new connection it is part of the set-up. */
    if (connection->answered) {
        count_wait(connection);
    }
    connection->doubtful = !caskit__memcached_ask(&connection->memcached, &read, &end) ||
                           !caskit__memcached_collect(&connection->memcached, &read, end);
    connection->answered |= !connection->doubtful;
    caskit__buffer_free(&value);
    return !connection->doubtful;
}

static bool execute_next(blocking_connection *connection, int64_t now_us) {
    ck_request *request = connection->next;
    connection->next = request->next_on_connection;
    ck_reply reply = caskit__memcached_execute(&connection->memcached, request);
    ck_settle(connection->wire_batch, request, reply, NULL);
    count_wait(connection);
    connection->doubtful = false;
    connection->slowest_us = CK_MAX(connection->slowest_us, caskit__memcached_now_us() - now_us);
    /* The connection's fault would not outlast the next connection, which carries the rest. */
    request->cause = reply == CK_FULL      ? CK_CAUSE_FULL
                     : reply == CK_TOO_BIG ? CK_CAUSE_TOO_BIG
                                           : NULL;
    return reply == CK_DONE || reply == CK_EXISTS || reply == CK_MISSING;
}

/* A write whose reply comes too late ends in doubt, and one that is not begun does not. */
static bool has_time_for_next(const blocking_connection *connection, int64_t left_us) {
    bool is_write = !ck_is_read(connection->next->command.verb);
    return left_us >
           (is_write ? CK_MAX(connection->wire_batch->reserve_us, 2 * connection->slowest_us) : 0);
}

/* Stops once a `gets` is out, so that the other servers get theirs before any is waited for. */
static bool send_up_to_a_read(blocking_connection *connection) {
    while (connection->next && !connection->asked) {
        if (!clear_doubt(connection)) {
            return false;
        }
        int64_t now_us = caskit__memcached_now_us();
        bool sound = true;
        if (!has_time_for_next(connection, connection->memcached.deadline_us - now_us)) {
            settle_the_rest(connection, CK_POSTPONED);
        } else if (connection->next->command.verb == CK_GETS) {
            connection->asked = connection->next;
            sound =
                caskit__memcached_ask(&connection->memcached, connection->asked, &connection->next);
        } else {
            sound = execute_next(connection, now_us);
        }
        if (!sound) {
            return false;
        }
    }
    return true;
}

static void connection_progress(void *opaque, short ready, int64_t timeout_us) {
    (void)ready;
    blocking_connection *connection = opaque;
    ck_memcached *memcached = &connection->memcached;
    memcached->deadline_us = caskit__memcached_now_us() + timeout_us;
    connection->connected = connection->connected || caskit__memcached_connect(memcached);
    if (!connection->connected || (connection->asked && !collect(connection)) ||
        !send_up_to_a_read(connection)) {
        break_off(connection);
    }
}

ck_transport caskit__libmemcached_transport(void) {
    static const ck_transport_ops ops = {
        .open = connection_open,
        .is_open = connection_is_open,
        .submit = connection_submit,
        .progress = connection_progress,
        .close = connection_close,
        .waits_for_each_write = true,
    };
    return (ck_transport){&ops, NULL};
}
