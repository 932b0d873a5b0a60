/*
 * The store boundary: "submit these commands" and "make progress", with a reply for each command.
 * Two transports lie behind it, in src/store. Modules see only its requests and replies.
 */
#ifndef CASKIT_PRIVATE_STORE_H
#define CASKIT_PRIVATE_STORE_H

#include <caskit-private/buffer.h>
#include <caskit-private/key.h>

#include <poll.h>
#include <sys/socket.h>

enum {
    /* Hosted services refuse a request line of about 16 KB. */
    CK_MAX_LINE_SIZE = 15999,
    /* Far above any value of ours. A peer that announces more is not believed. */
    CK_MAX_REPLY_SIZE = 8 << 20,
    CK_MAX_ENDPOINTS = 6,
    /* The servers that one client can come to know, through all changes of its cluster. */
    CK_MAX_KNOWN_SERVERS = 1024,
    /* memcached takes a longer TTL for a date. */
    CK_MAX_TTL_S = 2592000,
    /* As a plain TTL, this is a date in 1970. */
    CK_EXPIRED_TTL_S = CK_MAX_TTL_S + 1,
};

typedef enum ck_verb {
    CK_ADD,
    CK_CAS,
    CK_APPEND,
    CK_INCR,
    CK_DECR,
    CK_TOUCH,
    CK_DELETE,
    CK_GETS,
    CK_STATS,
    CK_DUMP,  /* Lists all keys. Only on the pipelined transport, and alone on its connection. */
    CK_LOGIN, /* Only inside the pipelined transport. */
} ck_verb;

static inline bool ck_is_read(ck_verb verb) {
    return verb == CK_GETS || verb == CK_STATS || verb == CK_DUMP;
}

typedef enum ck_reply {
    CK_PENDING,

    /* The server's answers. */
    CK_DONE,
    CK_EXISTS,  /* `add` met a value, `cas` a newer one, or a dump another dump. */
    CK_MISSING, /* For `append` also: the result is too big, or the server is full. */
    CK_NOT_NUMERIC,
    CK_FULL,
    CK_TOO_BIG,

    CK_REFUSED, /* Certainly not applied. */
    CK_LOST,    /* Applied, or not, or yet to be. */

    /* No byte of the command was written, because: */
    CK_UNSENT,        /* its connection failed or timed out; */
    CK_POSTPONED,     /* too little time was left to wait for its reply; */
    CK_STALE_TOKEN,   /* its token is from another connection; */
    CK_NO_TOKEN,      /* the server issues no tokens; */
    CK_OTHER_LIST,    /* other clients place keys differently; */
    CK_OUT_OF_MEMORY, /* this process is out of memory; */
    CK_HELD,          /* the cluster's record does not allow it yet. Only inside routing. */
} ck_reply;

static inline bool ck_is_answer(ck_reply reply) {
    return reply >= CK_DONE && reply <= CK_TOO_BIG;
}

/* Tokens begin again when a server restarts, so one is good only on the connection that read it. */
typedef struct ck_token {
    uint64_t cas;
    uint64_t connection_id;
} ck_token;

typedef struct ck_command {
    ck_verb verb;
    const ck_key *key;  /* NULL for stats. */
    caskit_bytes value; /* add, cas, append; for stats its argument as a C string, if any */
    uint32_t flags;     /* add, cas */
    /* add, cas, touch; 0 has no end. It is rounded down to seconds and the server's clock is
     * coarse, so the value can go up to 3 s sooner. A pause of the server takes nothing off. */
    uint32_t ttl_ms;
    ck_token token; /* cas */
    uint64_t delta; /* incr, decr */
    bool plain_ttl; /* Send the TTL as it is, and not as a date. */
    /* Its value holds the time. After a long wait for its key to move, it is CK_POSTPONED. */
    bool is_dated;
} ck_command;

/* A delete that happens only if the value still has that token. */
static inline ck_command ck_removal(const ck_key *key, ck_token token) {
    return (ck_command){.verb = CK_CAS,
                        .key = key,
                        .value = {"", 0},
                        .ttl_ms = CK_EXPIRED_TTL_S * UINT32_C(1000),
                        .plain_ttl = true,
                        .token = token};
}

/* Such a command is never sent, since it would put every later reply out of step. */
static inline bool ck_lacks_token(const ck_command *command) {
    return command->verb == CK_CAS && command->token.cas == 0;
}

/* Takes each line of a dump as it comes, without its line end. It must not wait. */
typedef struct ck_line_sink {
    void (*take)(struct ck_line_sink *self, caskit_bytes line);
} ck_line_sink;

/* A command on its way. Set the first three fields, and `server` if it has no key or is direct. */
typedef struct ck_request {
    struct ck_request *next; /* In the caller's batch. */
    ck_command command;
    ck_buffer *into;     /* gets: the value; stats: "name value" lines, each ending in LF */
    ck_line_sink *lines; /* For a dump. */
    bool direct;         /* It goes to `server`, whoever owns its key. */
    bool checks_first;   /* Its connection must be seen to be open, even if that takes a wait. */
    bool goes_alone; /* A read with a line of its own. A proxy fails a whole line for one key. */
    bool unjudged;   /* Sent, and yet to be checked against the cluster's record. */

    ck_reply reply;
    uint32_t flags;         /* gets */
    uint64_t number;        /* incr and decr: the result; gets: the CAS token */
    uint64_t connection_id; /* Of the connection that carried it. */
    const char *cause; /* Of a failure. A transport leaves it NULL for the connection's fault. */

    uint32_t server;
    uint32_t exptime; /* The TTL as the protocol has it. */
    struct ck_request *next_on_connection;
} ck_request;

/* Whether its key decides where it goes. Any other request names its server. */
static inline bool ck_goes_by_key(const ck_request *request) {
    return request->command.key && !request->direct;
}

/* For one server, whoever owns the key. */
static inline ck_request ck_direct(size_t to, ck_command command, ck_buffer *into) {
    return (ck_request){.command = command, .into = into, .direct = true, .server = (uint32_t)to};
}

/* A batch that is being put together. Zeroed is empty. */
typedef struct ck_request_list {
    ck_request *first;
    ck_request *last;
} ck_request_list;

static inline void ck_list_add(ck_request_list *list, ck_request *request) {
    request->next = NULL;
    *(list->first ? &list->last->next : &list->first) = request;
    list->last = request;
}

/* Why a connection failed. */
typedef struct ck_fault {
    bool timed_out;
    bool refused;      /* Nothing listens at the server's address. */
    bool server_error; /* The peer said SERVER_ERROR, as a proxy does for a server that is down. */
    char cause[254];
} ck_fault;

/* One caller's requests for one connection. memcached carries them out in order. */
typedef struct ck_wire_batch {
    ck_request *first;
    size_t pending;     /* Requests without a reply. */
    int64_t reserve_us; /* A write is postponed if it would begin with less time than this. */

    uint32_t extra_waits; /* Round trips that the transport needed beyond one. */
    bool broken;          /* The connection is of no further use, and `fault` says why. */
    ck_fault fault;
} ck_wire_batch;

/* Gives a pending request its reply. `cause` must outlive the request. */
static inline void ck_settle(ck_wire_batch *wire_batch, ck_request *request, ck_reply reply,
                             const char *cause) {
    bool is_cut_short = reply == CK_DONE && request->into && request->into->failed;
    request->reply = is_cut_short ? CK_OUT_OF_MEMORY : reply;
    request->cause = cause;
    wire_batch->pending--;
}

/* The socket addresses that a server's name stands for. */
typedef struct ck_endpoints {
    size_t count;
    socklen_t sizes[CK_MAX_ENDPOINTS];
    struct sockaddr_storage at[CK_MAX_ENDPOINTS];
} ck_endpoints;

/* What a new connection is for. */
typedef struct ck_connection_order {
    const struct ck_address *address;
    /* Raised when a connect times out, so that the next begins with the name's next address. */
    _Atomic unsigned *first_endpoint;
    const ck_endpoints *endpoints; /* From `resolve`. */
    /* Called before a socket that `watch` may have named is closed. May be NULL. */
    void (*before_close)(void *context);
    void *context;
} ck_connection_order;

/* A connection is one connection to one server, and never reconnects. One thread uses it at a time.
 */
typedef struct ck_transport_ops {
    /* Looks up the server's name, which may block. NULL in a transport that does so by itself. */
    bool (*resolve)(const struct ck_address *address, ck_endpoints *endpoints, ck_fault *fault);
    /* Does not wait. NULL on failure. */
    void *(*open)(void *transport, const ck_connection_order *order, ck_fault *fault);
    /* For a connection that has no wire batch. False if it is known to be closed. */
    bool (*is_open)(void *connection, int64_t idle_us);
    /* Does not wait. The wire batch must stay until nothing of it is pending. */
    void (*submit)(void *connection, ck_wire_batch *wire_batch);
    /* Does what it can. `ready` has the events that `poll` reported, if any. */
    void (*progress)(void *connection, short ready, int64_t timeout_us);
    /* What to wait for before the next progress. A transport without these four does its waiting
     * in `progress`, for `timeout_us` at most, and has one wire batch at a time. */
    struct pollfd (*watch)(const void *connection);
    /* Since when the server has owed an answer and sent nothing; INT64_MAX if it owes none. */
    int64_t (*waiting_since_us)(const void *connection);
    /* Gives up: each pending request becomes CK_UNSENT or CK_LOST, and the fault gets a cause. */
    void (*withdraw)(void *connection, ck_wire_batch *wire_batch);
    /* Makes each pending request CK_LOST. The connection still writes them, and drops their
     * replies. */
    void (*abandon)(void *connection, ck_wire_batch *wire_batch);
    void (*close)(void *connection);
    bool waits_for_each_write; /* What follows a write is sent only after its reply. */
} ck_transport_ops;

typedef struct ck_transport {
    const ck_transport_ops *ops;
    void *self;
} ck_transport;

#endif
