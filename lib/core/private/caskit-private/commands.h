/* The plain commands that a call can send. */
#ifndef CASKIT_PRIVATE_COMMANDS_H
#define CASKIT_PRIVATE_COMMANDS_H

#include <caskit-private/call.h>
#include <caskit-private/server_report.h>

/* Keys in one request. Each further chunk of a batch gets a deadline of its own. */
#define CK_CHUNK_KEYS 1000

/* Why a read cannot settle a write whose reply was lost. */
#define CK_CAUSE_NO_TRACE "the value shows no trace of a write in flight"
#define CK_CAUSE_UNTRACEABLE "too many others wrote after a write in flight"

/*
 * Sends a list of requests, each once, and waits for all replies. That is one round trip, over any
 * number of servers. memcached carries out its requests in order, but a
 * proxy may not: a read that goes out with a write never proves that the write did not land.
 */
CASKIT_API void caskit__execute_many(ck_call *call, ck_request *batch);

/* The same with half of the time that is left, so that a lost reply can still be settled. */
CASKIT_API void caskit__execute_leaving_time(ck_call *call, ck_request *batch);

/* Sends writes that nothing depends on, with no wait. The call must have read before. */
CASKIT_API void caskit__send_unawaited(ck_call *call, ck_request *writes);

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
CASKIT_API void caskit__items_free(ck_item *items, size_t count);

/* Reads from all servers in one wait a chunk. Returns the first failure among the items. */
CASKIT_API caskit_status caskit__read(ck_call *call, ck_item *items, size_t count);

/* The same, with a list of writes sent ahead of the first chunk. Each gets its own status in
 * `on_written`, unless that is NULL, with the cause in the call's error. */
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

/* Combine these with `|`. */
enum {
    CK_STATS_PLAIN = 1,
    CK_STATS_SETTINGS = 2,
    CK_STATS_SLABS = 4,
    CK_STATS_ITEMS = 8,
    CK_STATS_OF_SLABS = CK_STATS_PLAIN | CK_STATS_SETTINGS | CK_STATS_SLABS,
};

/* Each group is a round trip with a deadline of its own. A peer that declines, as a proxy does,
 * tells nothing. */
CASKIT_API caskit_status caskit__server_stats(ck_call *call, size_t server, unsigned groups,
                                              ck_server_report *report);

#endif
