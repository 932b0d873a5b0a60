/* One connection of the pipelined transport: setting it up, and moving a conversation's bytes. */
#include "store/pipelined/conversation.h"
#include "store/pipelined/transport.h"

#include <caskit-private/checks.h>

#include <errno.h>
#include <stdlib.h>

enum {
    READ_SIZE = 64 << 10,
    /* Bounds one progress, so that a peer which never pauses cannot hold up a deadline. */
    MAX_READS = 16,
    MAX_TLS_WRITES = 64,
    /* A look for a closed connection costs a system call, so one in steady use is spared it. */
    LOOK_AFTER_IDLE_US = 1000,
};

/* No request is written before READY, so a connection that fails to get there leaves none in doubt.
 */
typedef enum connection_stage {
    CONNECTING,
    SHAKING_HANDS,
    GREETING,
    READY,
} connection_stage;

typedef struct pipelined_connection {
    ck_pipelined *transport;
    ck_connection_order order;
    connection_stage stage;
    ck_endpoints endpoints;
    size_t first_endpoint;
    size_t endpoints_tried;
    int fd;
    ck_tls *tls;
    short tls_wants;          /* The event that TLS last had to wait for. */
    int64_t waiting_since_us; /* INT64_MAX while the server owes nothing. */

    ck_conversation greeting;
    ck_wire_batch hello;
    ck_request hello_request;
    ck_buffer hello_value;

    ck_conversation talk; /* Its `broken` and `fault` stand for the connection's. */
} pipelined_connection;

static const ck_address *address_of(const pipelined_connection *connection) {
    return connection->order.address;
}

static ck_conversation *current_talk(pipelined_connection *connection) {
    return connection->stage == GREETING ? &connection->greeting : &connection->talk;
}

/* A server hangs up on what it does not speak or accept, so the stage is the best clue. */
static const char *hint_for(const pipelined_connection *connection) {
    if (connection->stage == SHAKING_HANDS) {
        return ", in the TLS handshake; the server may not speak TLS, or may want a client "
               "certificate that it trusts";
    }
    if (connection->greeting.has_replied || connection->talk.has_replied) {
        return "";
    }
    if (connection->tls) {
        return ", right after the TLS handshake; the server may want a client certificate that it "
               "trusts, or SASL";
    }
    return connection->transport->login.size > 0
               ? ", during authentication; the server may want TLS (tls://) or SASL"
               : CK_HINT_FIRST_REQUEST;
}

static void break_off(pipelined_connection *connection, const ck_fault *fault, const char *hint) {
    caskit__fault(&connection->talk.fault, "%s%s", fault->cause, hint);
    connection->talk.fault.refused = fault->refused;
    caskit__conversation_break(&connection->talk, CK_LOST);
}

/* Goes through the name's addresses until a connect has begun. `cause` is why the last failed. */
static bool connect_next(pipelined_connection *connection, int cause, ck_fault *fault) {
    const ck_system *system = connection->transport->system;
    const ck_endpoints *endpoints = &connection->endpoints;
    while (connection->endpoints_tried < endpoints->count) {
        size_t i = (connection->first_endpoint + connection->endpoints_tried++) % endpoints->count;
        int fd = system->ops->connect(system->self, (const struct sockaddr *)&endpoints->at[i],
                                      endpoints->sizes[i]);
        if (fd >= 0) {
            connection->fd = fd;
            return true;
        }
        cause = -fd;
    }
    return caskit__fault_errno(fault, cause);
}

static void close_socket(pipelined_connection *connection) {
    if (connection->fd >= 0 && connection->order.before_close) {
        connection->order.before_close(connection->order.context);
    }
    if (connection->fd >= 0) {
        connection->transport->system->ops->close(connection->transport->system->self,
                                                  connection->fd);
    }
    connection->fd = -1;
}

static void *connection_open(void *transport, const ck_connection_order *order, ck_fault *fault) {
    pipelined_connection *connection = calloc(1, sizeof *connection);
    if (!connection) {
        caskit__fault(fault, CK_CAUSE_NO_MEMORY);
        return NULL;
    }
    connection->transport = transport;
    connection->order = *order;
    connection->endpoints = *order->endpoints;
    connection->first_endpoint = *order->first_endpoint;
    connection->waiting_since_us = system_now_us(connection->transport->system);
    connection->greeting.discreet = connection->talk.discreet =
        connection->transport->login.size > 0;
    if (!connect_next(connection, EADDRNOTAVAIL, fault)) {
        free(connection);
        return NULL;
    }
    return connection;
}

static void connection_close(void *opaque) {
    pipelined_connection *connection = opaque;
    caskit__tls_free(connection->tls);
    close_socket(connection);
    caskit__conversation_free(&connection->greeting);
    caskit__conversation_free(&connection->talk);
    caskit__buffer_free(&connection->hello_value);
    free(connection);
}

/* A harmless read goes ahead of any write, which would end in doubt if the peer is not the server
 * that we take it for. TLS 1.3, too, refuses a client's certificate only after the handshake. */
static void greet(pipelined_connection *connection) {
    static const ck_key key = {sizeof CK_IDLE_KEY - 1, CK_IDLE_KEY};
    caskit_bytes login = caskit__buffer_bytes(&connection->transport->login);
    if (login.size == 0 && !connection->tls &&
        !caskit__conversation_has_writes(&connection->talk)) {
        connection->stage = READY;
        return;
    }
    connection->stage = GREETING;
    connection->hello_request = (ck_request){
        .command = {.verb = login.size > 0 ? CK_LOGIN : CK_GETS, .key = &key, .value = login},
        .into = &connection->hello_value};
    connection->hello = (ck_wire_batch){.first = &connection->hello_request, .pending = 1};
    caskit__conversation_submit(&connection->greeting, &connection->hello);
}

static void finish_greeting(pipelined_connection *connection) {
    const ck_request *request = &connection->hello_request;
    /* Only a server that needs no login looks for room to store it. */
    bool admitted = request->reply == CK_DONE || request->reply == CK_FULL;
    if (connection->greeting.broken) {
        break_off(connection, &connection->greeting.fault, "");
    } else if (request->reply == CK_OUT_OF_MEMORY) {
        break_off(connection, &(ck_fault){.cause = CK_CAUSE_NO_MEMORY}, "");
    } else if (request->command.verb == CK_LOGIN && !admitted) {
        break_off(connection, &(ck_fault){.cause = CK_CAUSE_LOGIN_FAILED}, request->cause);
    } else {
        connection->stage = READY;
    }
}

static void finish_connecting(pipelined_connection *connection) {
    const ck_system *system = connection->transport->system;
    ck_fault fault;
    int result = system->ops->connect_result(system->self, connection->fd);
    if (result < 0) {
        close_socket(connection);
        if (!connect_next(connection, -result, &fault)) {
            break_off(connection, &fault, "");
        }
    } else if (!address_of(connection)->tls) {
        greet(connection);
    } else {
        char host[sizeof address_of(connection)->host];
        caskit__bare_host(host, address_of(connection));
        connection->tls = caskit__tls_new(connection->transport->tls, system, connection->fd, host);
        connection->stage = SHAKING_HANDS;
        if (!connection->tls) {
            break_off(connection, &(ck_fault){.cause = CK_CAUSE_NO_MEMORY}, "");
        }
    }
}

static void shake_hands(pipelined_connection *connection) {
    ck_fault fault;
    ssize_t result = caskit__tls_handshake(connection->tls, &connection->tls_wants, &fault);
    if (result > 0) {
        connection->tls_wants = 0;
        greet(connection);
    } else if (result != -EAGAIN) {
        break_off(connection, &fault, result == -EKEYREJECTED ? "" : hint_for(connection));
    }
}

/* Returns whether the socket took or gave bytes. A failure breaks the connection. */
static bool check_transfer(pipelined_connection *connection, ssize_t result, ck_fault *fault) {
    if (result > 0 || result == -EAGAIN) {
        return result > 0;
    }
    if (result == 0) {
        caskit__fault(fault, "the connection was closed");
    } else if (!connection->tls) {
        caskit__fault_errno(fault, (int)-result);
    }
    break_off(connection, fault, hint_for(connection));
    return false;
}

/* Takes all that has arrived, and returns whether there was any. */
static bool read_replies(pipelined_connection *connection) {
    const ck_system *system = connection->transport->system;
    ck_conversation *talk = current_talk(connection);
    char bytes[READ_SIZE];
    ck_fault fault;
    connection->tls_wants = 0;
    int reads = 0;
    /* TLS gives one record at a time, and bounds its reads of the socket by itself. */
    for (bool has_more = true; has_more && !talk->broken;) {
        ssize_t size = connection->tls ? caskit__tls_read(connection->tls, bytes, sizeof bytes,
                                                          &connection->tls_wants, &fault)
                                       : system->ops->receive(system->self, connection->fd, bytes,
                                                              sizeof bytes);
        if (!check_transfer(connection, size, &fault)) {
            break;
        }
        caskit__conversation_receive(talk, (caskit_bytes){bytes, (size_t)size});
        /* After a short read the socket is empty, and asking again would waste a system call. */
        reads++;
        has_more = connection->tls || ((size_t)size == sizeof bytes && reads < MAX_READS);
    }
    return reads > 0;
}

static void write_requests(pipelined_connection *connection) {
    const ck_system *system = connection->transport->system;
    ck_conversation *talk = current_talk(connection);
    ck_fault fault;
    for (int writes = 0; writes < (connection->tls ? MAX_TLS_WRITES : 1) && !talk->broken;
         writes++) {
        /* memcached before 1.6.39 forgets the rest of a record that it has read in part, and
         * hangs. It reads a record whole if that has whole commands, or a part of only one. */
        caskit_bytes bytes = connection->tls ? caskit__conversation_piece(talk, CK_TLS_RECORD_SIZE)
                                             : caskit__conversation_output(talk);
        if (bytes.size == 0) {
            return;
        }
        ssize_t size =
            connection->tls
                ? caskit__tls_write(connection->tls, bytes, &connection->tls_wants, &fault)
                : system->ops->send(system->self, connection->fd, bytes.data, bytes.size);
        caskit__conversation_wrote(talk, (size_t)CK_MAX(size, 0), connection->tls ? bytes.size : 0);
        if (size <= 0 && size != -EAGAIN) {
            /* Replies that came before the failure still count, and may say why it came. */
            read_replies(connection);
        }
        if (talk->broken || connection->talk.broken || !check_transfer(connection, size, &fault)) {
            return;
        }
    }
}

static void note_waiting(pipelined_connection *connection, bool has_heard) {
    const ck_conversation *talk = &connection->talk;
    bool is_owed =
        connection->stage != READY ||
        (conversation_awaited(talk) > 0 && conversation_next(talk)->starts_at < talk->committed);
    if (!is_owed || talk->broken) {
        connection->waiting_since_us = INT64_MAX;
    } else if (has_heard || connection->waiting_since_us == INT64_MAX) {
        connection->waiting_since_us = system_now_us(connection->transport->system);
    }
}

/* Reading comes first, since a server whose replies nobody reads stops reading too. */
static void connection_progress(void *opaque, short ready, int64_t timeout_us) {
    (void)timeout_us;
    pipelined_connection *connection = opaque;
    const ck_conversation *talk = &connection->talk;
    bool readable = (ready & ~POLLOUT) != 0 || (ready & connection->tls_wants) != 0;
    bool has_heard = readable || (ready && connection->stage == CONNECTING);
    if (connection->stage >= GREETING && readable && !talk->broken) {
        read_replies(connection);
    }
    if (connection->stage == CONNECTING && ready && !talk->broken) {
        finish_connecting(connection);
    }
    if (connection->stage == SHAKING_HANDS && ready && !talk->broken) {
        shake_hands(connection);
    }
    if (connection->stage == GREETING && !talk->broken) {
        write_requests(connection);
    }
    if (connection->stage == GREETING && connection->hello.pending == 0 && !talk->broken) {
        finish_greeting(connection);
    }
    if (connection->stage == READY) {
        write_requests(connection);
    }
    note_waiting(connection, has_heard);
}

static int64_t connection_waiting_since_us(const void *connection) {
    return ((const pipelined_connection *)connection)->waiting_since_us;
}

static struct pollfd connection_watch(const void *opaque) {
    const pipelined_connection *connection = opaque;
    const ck_conversation *talk =
        connection->stage == GREETING ? &connection->greeting : &connection->talk;
    int events = connection->tls_wants;
    if (connection->stage == CONNECTING) {
        events = POLLOUT;
    } else if (connection->stage >= GREETING) {
        events |= POLLIN | (caskit__conversation_output(talk).size > 0 ? POLLOUT : 0);
    }
    return (struct pollfd){.fd = connection->talk.broken ? -1 : connection->fd,
                           .events = (short)events};
}

static bool connection_is_open(void *opaque, int64_t idle_us) {
    pipelined_connection *connection = opaque;
    if (connection->stage == READY && idle_us >= LOOK_AFTER_IDLE_US && read_replies(connection)) {
        /* The end of the stream may lie behind the reply to a write that nobody waited for. */
        read_replies(connection);
        note_waiting(connection, true);
    }
    return !connection->talk.broken;
}

static void connection_submit(void *connection, ck_wire_batch *wire_batch) {
    caskit__conversation_submit(&((pipelined_connection *)connection)->talk, wire_batch);
}

static void connection_withdraw(void *opaque, ck_wire_batch *wire_batch) {
    static const char *const stages[] = {" while connecting", " in the TLS handshake",
                                         " while setting up the connection", ""};
    pipelined_connection *connection = opaque;
    caskit__conversation_withdraw(&connection->talk, wire_batch);
    caskit__fault(&wire_batch->fault, "timed out%s", stages[connection->stage]);
    if (connection->stage == CONNECTING) {
        *connection->order.first_endpoint =
            (unsigned)(connection->first_endpoint + connection->endpoints_tried);
    }
}

static void connection_abandon(void *connection, ck_wire_batch *wire_batch) {
    caskit__conversation_abandon(&((pipelined_connection *)connection)->talk, wire_batch);
}

ck_transport caskit__pipelined_transport(ck_pipelined *pipelined) {
    static const ck_transport_ops ops = {
        .resolve = caskit__pipelined_resolve,
        .open = connection_open,
        .is_open = connection_is_open,
        .submit = connection_submit,
        .progress = connection_progress,
        .watch = connection_watch,
        .waiting_since_us = connection_waiting_since_us,
        .withdraw = connection_withdraw,
        .abandon = connection_abandon,
        .close = connection_close,
    };
    return (ck_transport){&ops, pipelined};
}
