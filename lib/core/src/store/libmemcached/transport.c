/* The transport on libmemcached, which works through a shipment one blocking command at a time. */
#include "store/libmemcached/commands.h"
#include "store/transports.h"

#include <caskit-private/checks.h>

#include <stdlib.h>

enum {
    /* memcached closes an idle connection after a second at the soonest. */
    DOUBTFUL_AFTER_US = 250000
};

typedef struct blocking_link {
    ck_connection connection;
    bool connected;
    bool answered; /* The peer has replied as memcached does. */
    bool doubtful; /* It has been idle for long enough to have been closed. */
    ck_shipment *shipment;
    ck_request *next;  /* The first that is not sent. */
    ck_request *asked; /* The reads from here up to `next` await their replies. NULL for none. */
    uint32_t waits;
    int64_t slowest_us; /* Of this shipment's writes. */
} blocking_link;

static void *link_open(void *unused, const ck_link_order *order, ck_fault *fault) {
    (void)unused;
    blocking_link *link = calloc(1, sizeof *link);
    if (!link || !caskit__connection_init(&link->connection, order->address)) {
        free(link);
        caskit__fault(fault, CK_CAUSE_NO_MEMORY);
        return NULL;
    }
    return link;
}

static void link_close(void *opaque) {
    blocking_link *link = opaque;
    caskit__connection_free(&link->connection);
    free(link);
}

/* libmemcached does not show its socket, so only a round trip can tell. */
static bool link_is_open(void *opaque, int64_t idle_us) {
    ((blocking_link *)opaque)->doubtful |= idle_us >= DOUBTFUL_AFTER_US;
    return true;
}

static void link_submit(void *opaque, ck_shipment *shipment) {
    blocking_link *link = opaque;
    link->shipment = shipment;
    link->next = shipment->first;
    link->waits = 0;
    link->slowest_us = 0;
}

static void count_wait(blocking_link *link) {
    link->shipment->extra_waits = link->waits++;
}

static void settle_the_rest(blocking_link *link, ck_reply unsent) {
    for (; link->asked && link->asked != link->next; link->asked = link->asked->next_on_link) {
        ck_settle(link->shipment, link->asked, CK_LOST, NULL);
    }
    link->asked = NULL;
    for (; link->next; link->next = link->next->next_on_link) {
        ck_settle(link->shipment, link->next, unsent, NULL);
    }
}

static void break_off(blocking_link *link) {
    link->shipment->broken = true;
    const ck_connection *connection = &link->connection;
    link->shipment->fault = connection->fault;
    if (link->connected && !link->answered && caskit__connection_was_closed(connection)) {
        caskit__fault(&link->shipment->fault, "%s" CK_HINT_FIRST_REQUEST, connection->fault.cause);
    }
    settle_the_rest(link, CK_UNSENT);
}

static bool collect(blocking_link *link) {
    count_wait(link);
    if (!caskit__connection_collect(&link->connection, link->asked, link->next)) {
        return false;
    }
    for (; link->asked != link->next; link->asked = link->asked->next_on_link) {
        ck_settle(link->shipment, link->asked, link->asked->reply, NULL);
    }
    link->asked = NULL;
    link->doubtful = false;
    link->answered = true;
    return true;
}

static bool needs_read_first(const blocking_link *link, const ck_command *command) {
    if (command->verb == CK_GETS) {
        return false;
    }
    /* The peer may not be memcached, and libmemcached survives more nonsense in reply to a read. */
    if (!link->answered) {
        return true;
    }
    /* A write to a closed connection would end in doubt, but the value's records settle a `cas`. */
    return link->doubtful && command->verb != CK_CAS && command->verb != CK_STATS;
}

static bool clear_doubt(blocking_link *link) {
    static const ck_key key = {sizeof CK_IDLE_KEY - 1, CK_IDLE_KEY};
    if (!needs_read_first(link, &link->next->command)) {
        return true;
    }
    ck_buffer value = {0};
    ck_request read = {.command = {.verb = CK_GETS, .key = &key}, .into = &value};
    ck_request *end;
    /* On a new link it is part of the set-up. */
    if (link->answered) {
        count_wait(link);
    }
    link->doubtful = !caskit__connection_ask(&link->connection, &read, &end) ||
                     !caskit__connection_collect(&link->connection, &read, end);
    link->answered |= !link->doubtful;
    caskit__buffer_free(&value);
    return !link->doubtful;
}

static bool execute_next(blocking_link *link, int64_t now_us) {
    ck_request *request = link->next;
    link->next = request->next_on_link;
    ck_reply reply = caskit__connection_execute(&link->connection, request);
    ck_settle(link->shipment, request, reply, NULL);
    count_wait(link);
    link->doubtful = false;
    link->slowest_us = CK_MAX(link->slowest_us, caskit__connection_now_us() - now_us);
    /* The link's fault would not outlast the next link, which carries the rest. */
    request->cause = reply == CK_FULL      ? CK_CAUSE_FULL
                     : reply == CK_TOO_BIG ? CK_CAUSE_TOO_BIG
                                           : NULL;
    return reply == CK_DONE || reply == CK_EXISTS || reply == CK_MISSING;
}

/* A write whose reply comes too late ends in doubt, and one that is not begun does not. */
static bool has_time_for_next(const blocking_link *link, int64_t left_us) {
    bool is_write = !ck_is_read(link->next->command.verb);
    return left_us > (is_write ? CK_MAX(link->shipment->reserve_us, 2 * link->slowest_us) : 0);
}

/* Stops once a `gets` is out, so that the other servers get theirs before any is waited for. */
static bool send_up_to_a_read(blocking_link *link) {
    while (link->next && !link->asked) {
        if (!clear_doubt(link)) {
            return false;
        }
        int64_t now_us = caskit__connection_now_us();
        bool sound = true;
        if (!has_time_for_next(link, link->connection.deadline_us - now_us)) {
            settle_the_rest(link, CK_POSTPONED);
        } else if (link->next->command.verb == CK_GETS) {
            link->asked = link->next;
            sound = caskit__connection_ask(&link->connection, link->asked, &link->next);
        } else {
            sound = execute_next(link, now_us);
        }
        if (!sound) {
            return false;
        }
    }
    return true;
}

static void link_progress(void *opaque, short ready, int64_t timeout_us) {
    (void)ready;
    blocking_link *link = opaque;
    ck_connection *connection = &link->connection;
    connection->deadline_us = caskit__connection_now_us() + timeout_us;
    link->connected = link->connected || caskit__connection_connect(connection);
    if (!link->connected || (link->asked && !collect(link)) || !send_up_to_a_read(link)) {
        break_off(link);
    }
}

ck_transport caskit__libmemcached_transport(void) {
    static const ck_transport_ops ops = {
        .open = link_open,
        .is_open = link_is_open,
        .submit = link_submit,
        .progress = link_progress,
        .close = link_close,
    };
    return (ck_transport){&ops, NULL};
}
