/* One public call: its deadline, its connections, and the plain commands that it can send. */
#ifndef CASKIT_PRIVATE_CALL_H
#define CASKIT_PRIVATE_CALL_H

#include <caskit-private/buffer.h>
#include <caskit-private/store.h>

/* Keys in one request. Each further chunk of a batch gets a deadline of its own. */
#define CK_CHUNK_KEYS 1000

typedef struct ck_call {
    caskit_client *client;
    int64_t deadline_us;        /* On the monotonic clock. */
    struct ck_session *session; /* Taken from the pool at first need. */
    bool contended;             /* A write of this call, or one that it queued behind, has lost. */
    caskit_error error;         /* Why the last step failed. */
} ck_call;

CASKIT_API void caskit__call_begin(ck_call *call, caskit_client *client);

/* Returns `status`, and on failure passes the call's message to `error`. */
CASKIT_API caskit_status caskit__call_end(ck_call *call, caskit_status status, caskit_error *error);

/* Starts the deadline again, for the next chunk of a batch. */
CASKIT_API void caskit__call_renew(ck_call *call);
CASKIT_API int64_t caskit__call_left_us(const ck_call *call);

/* Pauses before attempt number `attempt`, from 1. CASKIT_CONTENTION if the attempts or the time
 * for one are spent. */
CASKIT_API caskit_status caskit__call_back_off(ck_call *call, uint64_t attempt);

/* Set `key` and zero the rest. An item can be read again. Free `value` at the end. */
typedef struct ck_item {
    const ck_key *key;
    caskit_status status; /* The fields below count only if this is CASKIT_OK. */
    bool found;
    uint32_t flags;
    ck_token token;
    ck_buffer value;
} ck_item;

/* Reads from all servers in one wait a chunk. Returns the first failure among the items. */
CASKIT_API caskit_status caskit__read(ck_call *call, ck_item *items, size_t count);

typedef struct ck_answer {
    ck_reply reply;  /* With CASKIT_OK: CK_DONE, CK_EXISTS, CK_MISSING or CK_NOT_NUMERIC. */
    uint64_t number; /* incr, decr */
} ck_answer;

/* Sends one command, once. A lost reply is CASKIT_OUTCOME_UNKNOWN. A `cas` whose token came from
 * an earlier connection is not sent, and answers CK_EXISTS. */
CASKIT_API caskit_status caskit__execute(ck_call *call, const ck_command *command,
                                         ck_answer *answer);

CASKIT_API size_t caskit__server_of(const caskit_client *client, const ck_key *key);

/* Reports each line of `stats [group]`. */
CASKIT_API caskit_status caskit__server_stats(ck_call *call, size_t server, const char *group,
                                              ck_stat_fn on_stat, void *context);

#endif
