/*
 * A connection to each server, which any number of calls may use at once. Of the threads that wait
 * on it, one polls for all and the others sleep. A task loop does the polling for its own set.
 * connection_set.c keeps the connections, and waiting.c has the waits.
 */
#ifndef CASKIT_CONNECTION_CONNECTION_SET_H
#define CASKIT_CONNECTION_CONNECTION_SET_H

#include "servers/server_clock.h"
#include "servers/view.h"

#include <sys/queue.h>

/* A connection to each server before and after a change, and some that are being given up. */
#define CK_MAX_WATCHED (3 * CASKIT_MAX_SERVERS)

/* The calls that share connections and writes: a client's blocking calls, or one loop's tasks. */
typedef struct ck_scope {
    ck_transport transport;
    size_t max_connection_sets;
    /* Only a task loop has this: it resolves names ahead, and does all I/O. */
    struct ck_address_book *addresses;
    /* Tells the program's event loop what to watch; NULL if there is none to tell. */
    void (*on_socket)(void *context, int fd, short events);
    void *socket_context;
    ck_process_local sessions;
    ck_process_local queues;
    ck_process_local turnstiles;
} ck_scope;

/* What a server's record of the cluster said, as read on one connection. */
typedef struct ck_record_reading {
    const ck_view *view; /* NULL for none. The plain view if the server had no record. */
    size_t self;         /* Whom the record names as its holder. */
    ck_moment sent;
} ck_record_reading;

/* State that a higher layer keeps here. It comes first in that layer's struct. */
typedef struct ck_attachment {
    void (*free)(struct ck_attachment *self);
} ck_attachment;

/* One call's requests for one server, and how they fared in the last round. */
typedef struct ck_server_batch {
    struct ck_server_batch *next;
    struct ck_connection *connection; /* NULL while the wire batch is not on its way. */
    ck_wire_batch wire_batch;
    size_t server;
    ck_request **end;
    bool has_ttls;
    bool wants_clock; /* Its connection's clock is to be asked for after this round. */
    bool reused;      /* The connection was open before, so it may have died unnoticed. */
    bool failed;      /* In this round, for the cause in `fault`. */
    ck_fault fault;
    bool broke;      /* It failed after it was submitted. */
    bool any_answer; /* To a request of the caller's. */
    ck_attachment *owner_check;
} ck_server_batch;

typedef enum ck_clock_stage {
    CK_CLOCK_UNNEEDED, /* The connection has carried no TTL. */
    CK_CLOCK_NEEDED,
    CK_CLOCK_ASKED,
    CK_CLOCK_DONE,
} ck_clock_stage;

/* The request for the server's clock. It is the connection's own, so no caller's time-out ends it.
 */
typedef struct ck_clock_question {
    ck_clock_stage stage;
    ck_server_batch server_batch;
    ck_request request;
    ck_buffer lines;
} ck_clock_question;

typedef struct ck_connection {
    struct ck_connection_set *set;
    void *handle;
    uint64_t id; /* Never used twice in a client. */
    size_t server;
    size_t users; /* Wire batches on their way. */
    int64_t used_at_us;
    int64_t last_wait_us;     /* Of the last wire batch that got through. */
    int64_t overdue_since_us; /* 0, or when callers began to give up on it. */
    ck_server_clock clock;
    ck_clock_question clock_question;
    ck_record_reading reading; /* Of the cluster's record. */
    bool has_served;  /* A wire batch has got through. Until then it is new to all who share it. */
    bool told_record; /* Its server has answered a read of the cluster's record on it. */

    struct ck_connection *next;
    struct pollfd watched; /* As the present `poll` has it; the descriptor is -1 if it does not. */
    struct pollfd told;    /* Likewise for the program's event loop. */
} ck_connection;

typedef struct ck_connection_set {
    struct ck_connection_set *next;
    const ck_scope *scope;
    const ck_system *system;
    pthread_mutex_t mutex;      /* Guards the connections and all below. */
    ck_connection *connections; /* All that are open, the latest first. */
    LIST_HEAD(, ck_waiter) waiters;
    bool polling;
    int wakeup; /* Ends that `poll`; -1 if no other thread can need to. */
    /* NULL for none. A connection that is no longer here ends with its last user. */
    ck_connection *current[CK_MAX_KNOWN_SERVERS];
} ck_connection_set;

/* NULL on failure, with the cause in `error`. */
ck_connection_set *caskit__connection_set_new(const caskit_client *client, const ck_scope *scope,
                                              caskit_error *error);
void caskit__connection_set_free(ck_connection_set *set);

/* These need the mutex. */

/* Makes a new connection the server's current one, unless another thread has meanwhile. It lets go
 * of the mutex while it looks up a name. NULL on failure. */
ck_connection *caskit__connection_open(ck_connection_set *set, caskit_client *client, size_t server,
                                       ck_fault *fault);
/* No later wire batch takes this connection. */
void caskit__connection_retire(ck_connection_set *set, ck_connection *connection);
void caskit__connection_set_retire(ck_connection_set *set);
void caskit__connection_release(ck_connection_set *set, ck_connection *connection, bool retires);
/* Takes what has arrived on it, with no wait. */
void caskit__connection_look(ck_connection *connection);
/* Returns when each server batch is complete or the system's clock says `until_us`. */
void caskit__connection_set_await(ck_connection_set *set, const ck_server_batch *server_batches,
                                  int64_t until_us);
/* The same for writes whose replies it does not wait for. */
void caskit__connection_set_send(ck_connection_set *set, ck_server_batch *server_batches,
                                 int64_t until_us);

/* For a task loop, which needs no mutex: waiting, taking what the program's own wait has found,
 * and writing what the tasks have submitted. */
void caskit__connection_set_poll(ck_connection_set *set, int64_t timeout_us);
void caskit__connection_set_serve(ck_connection_set *set, const struct pollfd *ready, size_t count);
void caskit__connection_set_flush(ck_connection_set *set);

/* Tells the program's event loop, if there is one, that the connection is to be watched like this.
 */
void caskit__connection_tell(ck_connection *connection, struct pollfd wanted);

static inline ck_moment moment_now(const ck_system *system) {
    return (ck_moment){system_now_us(system), system->ops->wall_us(system->self)};
}

#endif
