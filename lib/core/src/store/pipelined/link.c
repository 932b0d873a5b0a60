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

/* No request is written before READY, so a link that fails to get there leaves none in doubt. */
typedef enum link_stage {
    CONNECTING,
    SHAKING_HANDS,
    GREETING,
    READY,
} link_stage;

typedef struct pipelined_link {
    ck_pipelined *transport;
    ck_link_order order;
    link_stage stage;
    ck_endpoints endpoints;
    size_t first_endpoint;
    size_t endpoints_tried;
    int fd;
    ck_tls *tls;
    short tls_wants; /* The event that TLS last had to wait for. */

    ck_conversation greeting;
    ck_shipment hello;
    ck_request hello_request;
    ck_buffer hello_value;

    ck_conversation talk; /* Its `broken` and `fault` stand for the link's. */
} pipelined_link;

static const ck_address *address_of(const pipelined_link *link) {
    return link->order.address;
}

static ck_conversation *current_talk(pipelined_link *link) {
    return link->stage == GREETING ? &link->greeting : &link->talk;
}

/* A server hangs up on what it does not speak or accept, so the stage is the best clue. */
static const char *hint_for(const pipelined_link *link) {
    if (link->stage == SHAKING_HANDS) {
        return ", in the TLS handshake; the server may not speak TLS, or may want a client "
               "certificate that it trusts";
    }
    if (link->greeting.has_replied || link->talk.has_replied) {
        return "";
    }
    if (link->tls) {
        return ", right after the TLS handshake; the server may want a client certificate that it "
               "trusts, or SASL";
    }
    return link->transport->login.size > 0
               ? ", during authentication; the server may want TLS (tls://) or SASL"
               : CK_HINT_FIRST_REQUEST;
}

static void break_off(pipelined_link *link, const ck_fault *fault, const char *hint) {
    caskit__fault(&link->talk.fault, "%s%s", fault->cause, hint);
    caskit__conversation_break(&link->talk, CK_LOST);
}

/* Goes through the name's addresses until a connect has begun. `cause` is why the last failed. */
static bool connect_next(pipelined_link *link, int cause, ck_fault *fault) {
    const ck_system *system = link->transport->system;
    const ck_endpoints *endpoints = &link->endpoints;
    while (link->endpoints_tried < endpoints->count) {
        size_t i = (link->first_endpoint + link->endpoints_tried++) % endpoints->count;
        int fd = system->ops->connect(system->self, (const struct sockaddr *)&endpoints->at[i],
                                      endpoints->sizes[i]);
        if (fd >= 0) {
            link->fd = fd;
            return true;
        }
        cause = -fd;
    }
    return caskit__fault_errno(fault, cause);
}

static void close_socket(pipelined_link *link) {
    if (link->fd >= 0 && link->order.before_close) {
        link->order.before_close(link->order.context);
    }
    if (link->fd >= 0) {
        link->transport->system->ops->close(link->transport->system->self, link->fd);
    }
    link->fd = -1;
}

static void *link_open(void *transport, const ck_link_order *order, ck_fault *fault) {
    pipelined_link *link = calloc(1, sizeof *link);
    if (!link) {
        caskit__fault(fault, CK_CAUSE_NO_MEMORY);
        return NULL;
    }
    link->transport = transport;
    link->order = *order;
    link->endpoints = *order->endpoints;
    link->first_endpoint = *order->first_endpoint;
    link->greeting.discreet = link->talk.discreet = link->transport->login.size > 0;
    if (!connect_next(link, EADDRNOTAVAIL, fault)) {
        free(link);
        return NULL;
    }
    return link;
}

static void link_close(void *opaque) {
    pipelined_link *link = opaque;
    caskit__tls_free(link->tls);
    close_socket(link);
    caskit__conversation_free(&link->greeting);
    caskit__conversation_free(&link->talk);
    caskit__buffer_free(&link->hello_value);
    free(link);
}

/* A harmless read goes ahead of any write, which would end in doubt if the peer is not the server
 * that we take it for. TLS 1.3, too, refuses a client's certificate only after the handshake. */
static void greet(pipelined_link *link) {
    static const ck_key key = {sizeof CK_IDLE_KEY - 1, CK_IDLE_KEY};
    caskit_bytes login = caskit__buffer_bytes(&link->transport->login);
    if (login.size == 0 && !link->tls && !caskit__conversation_has_writes(&link->talk)) {
        link->stage = READY;
        return;
    }
    link->stage = GREETING;
    link->hello_request = (ck_request){
        .command = {.verb = login.size > 0 ? CK_LOGIN : CK_GETS, .key = &key, .value = login},
        .into = &link->hello_value};
    link->hello = (ck_shipment){.first = &link->hello_request, .pending = 1};
    caskit__conversation_submit(&link->greeting, &link->hello);
}

static void finish_greeting(pipelined_link *link) {
    const ck_request *request = &link->hello_request;
    /* Only a server that needs no login looks for room to store it. */
    bool admitted = request->reply == CK_DONE || request->reply == CK_FULL;
    if (link->greeting.broken) {
        break_off(link, &link->greeting.fault, "");
    } else if (request->reply == CK_STARVED) {
        break_off(link, &(ck_fault){.cause = CK_CAUSE_NO_MEMORY}, "");
    } else if (request->command.verb == CK_LOGIN && !admitted) {
        break_off(link, &(ck_fault){.cause = CK_CAUSE_LOGIN_FAILED}, request->cause);
    } else {
        link->stage = READY;
    }
}

static void finish_connecting(pipelined_link *link) {
    const ck_system *system = link->transport->system;
    ck_fault fault;
    int result = system->ops->connect_result(system->self, link->fd);
    if (result < 0) {
        close_socket(link);
        if (!connect_next(link, -result, &fault)) {
            break_off(link, &fault, "");
        }
    } else if (!address_of(link)->tls) {
        greet(link);
    } else {
        char host[sizeof address_of(link)->host];
        caskit__bare_host(host, address_of(link));
        link->tls = caskit__tls_new(link->transport->tls, system, link->fd, host);
        link->stage = SHAKING_HANDS;
        if (!link->tls) {
            break_off(link, &(ck_fault){.cause = CK_CAUSE_NO_MEMORY}, "");
        }
    }
}

static void shake_hands(pipelined_link *link) {
    ck_fault fault;
    ssize_t result = caskit__tls_handshake(link->tls, &link->tls_wants, &fault);
    if (result > 0) {
        link->tls_wants = 0;
        greet(link);
    } else if (result != -EAGAIN) {
        break_off(link, &fault, result == -EKEYREJECTED ? "" : hint_for(link));
    }
}

/* Returns whether the socket took or gave bytes. A failure breaks the link. */
static bool check_transfer(pipelined_link *link, ssize_t result, ck_fault *fault) {
    if (result > 0 || result == -EAGAIN) {
        return result > 0;
    }
    if (result == 0) {
        caskit__fault(fault, "the connection was closed");
    } else if (!link->tls) {
        caskit__fault_errno(fault, (int)-result);
    }
    break_off(link, fault, hint_for(link));
    return false;
}

static void read_replies(pipelined_link *link) {
    const ck_system *system = link->transport->system;
    ck_conversation *talk = current_talk(link);
    char bytes[READ_SIZE];
    ck_fault fault;
    link->tls_wants = 0;
    for (int reads = 0; reads < MAX_READS && !talk->broken; reads++) {
        ssize_t size =
            link->tls ? caskit__tls_read(link->tls, bytes, sizeof bytes, &link->tls_wants, &fault)
                      : system->ops->receive(system->self, link->fd, bytes, sizeof bytes);
        if (!check_transfer(link, size, &fault)) {
            return;
        }
        caskit__conversation_receive(talk, (caskit_bytes){bytes, (size_t)size});
        /* After a short read the socket is empty, and asking again would waste a system call. */
        if ((size_t)size < (link->tls ? CK_TLS_RECORD_SIZE : sizeof bytes)) {
            return;
        }
    }
}

static void write_requests(pipelined_link *link) {
    const ck_system *system = link->transport->system;
    ck_conversation *talk = current_talk(link);
    ck_fault fault;
    for (int writes = 0; writes < (link->tls ? MAX_TLS_WRITES : 1) && !talk->broken; writes++) {
        /* memcached before 1.6.39 forgets the rest of a record that it has read in part, and
         * hangs. It reads a record whole if that has whole commands, or a part of only one. */
        caskit_bytes bytes = link->tls ? caskit__conversation_piece(talk, CK_TLS_RECORD_SIZE)
                                       : caskit__conversation_output(talk);
        if (bytes.size == 0) {
            return;
        }
        ssize_t size = link->tls
                           ? caskit__tls_write(link->tls, bytes, &link->tls_wants, &fault)
                           : system->ops->send(system->self, link->fd, bytes.data, bytes.size);
        caskit__conversation_wrote(talk, (size_t)CK_MAX(size, 0), link->tls ? bytes.size : 0);
        if (size <= 0 && size != -EAGAIN) {
            /* Replies that came before the failure still count, and may say why it came. */
            read_replies(link);
        }
        if (talk->broken || link->talk.broken || !check_transfer(link, size, &fault)) {
            return;
        }
    }
}

/* Reading comes first, since a server whose replies nobody reads stops reading too. */
static void link_progress(void *opaque, short ready, int64_t timeout_us) {
    (void)timeout_us;
    pipelined_link *link = opaque;
    const ck_conversation *talk = &link->talk;
    bool readable = (ready & ~POLLOUT) != 0 || (ready & link->tls_wants) != 0;
    if (link->stage >= GREETING && readable && !talk->broken) {
        read_replies(link);
    }
    if (link->stage == CONNECTING && ready && !talk->broken) {
        finish_connecting(link);
    }
    if (link->stage == SHAKING_HANDS && ready && !talk->broken) {
        shake_hands(link);
    }
    if (link->stage == GREETING && !talk->broken) {
        write_requests(link);
    }
    if (link->stage == GREETING && link->hello.pending == 0 && !talk->broken) {
        finish_greeting(link);
    }
    if (link->stage == READY) {
        write_requests(link);
    }
}

static struct pollfd link_watch(const void *opaque) {
    const pipelined_link *link = opaque;
    const ck_conversation *talk = link->stage == GREETING ? &link->greeting : &link->talk;
    int events = link->tls_wants;
    if (link->stage == CONNECTING) {
        events = POLLOUT;
    } else if (link->stage >= GREETING) {
        events |= POLLIN | (caskit__conversation_output(talk).size > 0 ? POLLOUT : 0);
    }
    return (struct pollfd){.fd = link->talk.broken ? -1 : link->fd, .events = (short)events};
}

static bool link_is_open(void *opaque, int64_t idle_us) {
    pipelined_link *link = opaque;
    if (link->stage == READY && idle_us >= LOOK_AFTER_IDLE_US) {
        read_replies(link);
    }
    return !link->talk.broken;
}

static void link_submit(void *link, ck_shipment *shipment) {
    caskit__conversation_submit(&((pipelined_link *)link)->talk, shipment);
}

static void link_withdraw(void *opaque, ck_shipment *shipment) {
    static const char *const stages[] = {" while connecting", " in the TLS handshake",
                                         " while setting up the connection", ""};
    pipelined_link *link = opaque;
    caskit__conversation_withdraw(&link->talk, shipment);
    caskit__fault(&shipment->fault, "timed out%s", stages[link->stage]);
    if (link->stage == CONNECTING) {
        *link->order.first_endpoint = (unsigned)(link->first_endpoint + link->endpoints_tried);
    }
}

static void link_abandon(void *link, ck_shipment *shipment) {
    caskit__conversation_abandon(&((pipelined_link *)link)->talk, shipment);
}

ck_transport caskit__pipelined_transport(ck_pipelined *pipelined) {
    static const ck_transport_ops ops = {
        .resolve = caskit__pipelined_resolve,
        .open = link_open,
        .is_open = link_is_open,
        .submit = link_submit,
        .progress = link_progress,
        .watch = link_watch,
        .withdraw = link_withdraw,
        .abandon = link_abandon,
        .close = link_close,
    };
    return (ck_transport){&ops, pipelined};
}
