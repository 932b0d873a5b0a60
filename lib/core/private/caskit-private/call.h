/* One public call: its deadline, its connections, and the plain commands that it can send. */
#ifndef CASKIT_PRIVATE_CALL_H
#define CASKIT_PRIVATE_CALL_H

#include <caskit-private/buffer.h>
#include <caskit-private/store.h>

/* Keys in one request. Each further chunk of a batch gets a deadline of its own. */
#define CK_CHUNK_KEYS 1000

#define CK_ANY_SERVER SIZE_MAX

#define CK_CAS_IS_DISABLED "CAS is disabled; start memcached without -C"

/* Why a read cannot settle a write whose reply was lost. */
#define CK_CAUSE_NO_TRACE "the value shows no trace of a write in flight"
#define CK_CAUSE_UNTRACEABLE "too many others wrote after a write in flight"

typedef struct ck_call {
    caskit_client *client;
    int64_t deadline_us; /* On the monotonic clock. */
    int64_t began_us;
    int64_t set_aside_us; /* Taken off the deadline for now. */
    size_t only_server;   /* All requests go there directly, unless it is CK_ANY_SERVER. */
    struct ck_scope *scope;
    struct ck_session *session; /* Taken from the scope at first need. */
    uint64_t
        connections_before; /* A connection with a higher ID was opened since the deadline began. */
    bool one_deadline;      /* Set it to make caskit__call_renew do nothing. */
    bool contended; /* Other callers have cost it time: they won a race, or were served first. */
    bool queued;    /* It has waited behind other callers, so its time-out proves nothing. */
    bool timed_out; /* A request has run out of time. */
    caskit_error error; /* Why the last step failed. */
} ck_call;

CASKIT_API void caskit__call_begin(ck_call *call, caskit_client *client);

/* Returns `status`, and on failure passes the call's message to `error`. */
CASKIT_API caskit_status caskit__call_end(ck_call *call, caskit_status status, caskit_error *error);

/* That of a call which begins now. */
CASKIT_API int64_t caskit__deadline_us(const caskit_client *client);

/* Starts the deadline again, for the next chunk of a batch. */
CASKIT_API void caskit__call_renew(ck_call *call);
CASKIT_API int64_t caskit__call_left_us(const ck_call *call);

/* Keeps some time for later steps, in case a server is silent. A wait for a key that is moving to
 * another server may still use it. */
CASKIT_API void caskit__call_set_aside(ck_call *call, int64_t duration_us);
CASKIT_API void caskit__call_take_back(ck_call *call);

/* Says that a rival has won a race for a value. */
CASKIT_API void caskit__call_note_conflict(ck_call *call);

/* Puts the key and its server in front of the message. */
CASKIT_API void caskit__blame_key(const caskit_client *client, const ck_key *key,
                                  caskit_error *error);

/* Pauses before attempt number `attempt`, from 1. CASKIT_CONTENTION if the attempts or the time
 * for one are spent. */
CASKIT_API caskit_status caskit__call_back_off(ck_call *call, uint64_t attempt);

/* Whether enough of the deadline is left to begin something that must not end in doubt. */
CASKIT_API bool caskit__call_has_time(const ck_call *call);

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

/*
 * Sends a list of requests, each once, and waits for all replies. On the pipelined transport that
 * is one round trip, over any number of servers. memcached carries out its requests in order, but a
 * proxy may not: a read that goes out with a write never proves that the write did not land.
 */
CASKIT_API void caskit__execute_many(ck_call *call, ck_request *batch);

/* The same with half of the time that is left, so that a lost reply can still be settled. */
CASKIT_API void caskit__execute_leaving_time(ck_call *call, ck_request *batch);

/* Sends writes that nothing depends on, with no wait. The call must have read before. */
CASKIT_API void caskit__send_unawaited(ck_call *call, ck_request *writes);

/*
 * CASKIT_OK if the reply is CK_DONE, CK_EXISTS, CK_MISSING, CK_NOT_NUMERIC or CK_STALE_TOKEN.
 * A write whose reply was lost is CASKIT_OUTCOME_UNKNOWN. Ask before the call sends
 * anything more, which may replace the cause.
 */
CASKIT_API caskit_status caskit__request_status(const ck_call *call, const ck_request *request,
                                                caskit_error *error);

/* Set `key` and zero the rest. An item can be read again. Free `value` at the end. */
typedef struct ck_item {
    const ck_key *key;
    caskit_status status; /* The fields below count only if this is CASKIT_OK. */
    bool found;
    uint32_t flags;
    ck_token token;
    ck_buffer value;
    ck_request request;
} ck_item;

/* The request that reads the item, and taking in its reply. A failure goes to the call's error. */
CASKIT_API ck_request *caskit__item_request(ck_item *item);
CASKIT_API void caskit__item_take(ck_call *call, ck_item *item);

/* Reads from all servers in one wait a chunk. Returns the first failure among the items. */
CASKIT_API caskit_status caskit__read(ck_call *call, ck_item *items, size_t count);

/* The same, with a list of writes sent ahead of the first chunk. Each gets its own status in
 * `on_written`, with the cause in the call's error. */
typedef void (*ck_written_fn)(void *context, const ck_request *write, caskit_status status);
CASKIT_API caskit_status caskit__write_and_read(ck_call *call, ck_request *writes,
                                                ck_written_fn on_written, void *context,
                                                ck_item *items, size_t count);

typedef struct ck_answer {
    ck_reply reply;  /* With CASKIT_OK: as for caskit__request_status. */
    uint64_t number; /* incr, decr */
} ck_answer;

/* A batch of one. */
CASKIT_API caskit_status caskit__execute(ck_call *call, const ck_command *command,
                                         ck_answer *answer);

/* Below CK_MAX_KNOWN_SERVERS. In a cluster, it can change from one moment to the next. */
CASKIT_API size_t caskit__server_of(const caskit_client *client, const ck_key *key);

/* The servers that hold the keys at present. It lasts as long as the client. */
typedef struct ck_members {
    size_t count;
    const uint16_t *servers;
} ck_members;
CASKIT_API ck_members caskit__members(const caskit_client *client);

/* Whether more commands in a batch cost no more waits. */
CASKIT_API bool caskit__call_pipelines(const ck_call *call);

/* Whether the key's server has timed out, and not answered since. */
CASKIT_API bool caskit__key_is_down(const caskit_client *client, const ck_key *key);

typedef void (*ck_stat_fn)(void *context, caskit_bytes name, caskit_bytes value);

/* Reports each line of the reply to a `stats` request. */
CASKIT_API void caskit__stats_each(caskit_bytes lines, ck_stat_fn on_stat, void *context);

/* Reports each line of `stats [group]`. */
CASKIT_API caskit_status caskit__server_stats(ck_call *call, size_t server, const char *group,
                                              ck_stat_fn on_stat, void *context);

#endif
