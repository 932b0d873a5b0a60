/*
 * The store boundary: the least that core needs of memcached. The product has one implementation,
 * on libmemcached; the simulation in tests/ has another.
 *
 * A link is one connection to one server and never reconnects. Core frees it after any reply but
 * CK_DONE, CK_EXISTS or CK_MISSING.
 */
#ifndef CASKIT_PRIVATE_STORE_H
#define CASKIT_PRIVATE_STORE_H

#include <caskit-private/key.h>

typedef enum ck_verb {
    CK_ADD,
    CK_CAS,
    CK_INCR,
    CK_DECR,
    CK_TOUCH,
    CK_DELETE,
} ck_verb;

typedef enum ck_reply {
    CK_DONE,   /* For a blind command: sent. */
    CK_EXISTS, /* `add` met a value, or `cas` a newer one. */
    CK_MISSING,
    CK_NOT_NUMERIC,
    CK_FULL,
    CK_TOO_BIG,
    CK_REFUSED, /* Certainly not applied. */
    CK_LOST,    /* Applied, or not, or yet to be. */
} ck_reply;

/* Tokens begin again when a server restarts, so one is good only on the link that read it. */
typedef struct ck_token {
    uint64_t cas;
    uint64_t link_id;
} ck_token;

typedef struct ck_command {
    ck_verb verb;
    const ck_key *key;
    caskit_bytes value; /* add, cas */
    uint32_t flags;     /* add, cas */
    uint32_t ttl_s;     /* add, cas, touch; 0 has no end */
    ck_token token;     /* cas */
    uint64_t delta;     /* incr, decr */
    bool blind;         /* add, cas: ask for no reply */
} ck_command;

/* The time that one operation may take, and why it failed. */
typedef struct ck_io {
    int64_t timeout_us;
    bool timed_out;
    char cause[160];
} ck_io;

typedef struct ck_found {
    caskit_bytes key;
    caskit_bytes value;
    uint32_t flags;
    uint64_t cas;
} ck_found;

typedef void (*ck_found_fn)(void *context, const ck_found *found);
typedef void (*ck_stat_fn)(void *context, caskit_bytes name, caskit_bytes value);

typedef struct ck_store_ops {
    /* The index of the key's server. */
    size_t (*locate)(void *store, const ck_key *key);
    /* NULL on failure. */
    void *(*connect)(void *store, size_t server, ck_io *io);
    void (*disconnect)(void *link);
    /* `gets` in two halves, so that the waits for several servers overlap. `collect` reports the
     * values in the order of the request, and CK_DONE only if it has seen the whole reply. */
    ck_reply (*request)(void *link, const ck_key *const *keys, size_t count, ck_io *io);
    ck_reply (*collect)(void *link, ck_found_fn on_found, void *context, ck_io *io);
    /* `number` gets the result of incr or decr. */
    ck_reply (*execute)(void *link, const ck_command *command, uint64_t *number, ck_io *io);
    /* `group` is NULL or the argument of `stats`. An empty list counts as a refusal. */
    ck_reply (*stats)(void *link, const char *group, ck_stat_fn on_stat, void *context, ck_io *io);
    void (*free)(void *store);
    /* For a store that runs its callers as coroutines: lets the others run, where a thread would
     * block on another. NULL otherwise. */
    void (*yield)(void *store);
} ck_store_ops;

/* Replaces the store of a client that has made no call yet. */
CASKIT_API void caskit__client_use_store(caskit_client *client, const ck_store_ops *ops,
                                         void *store);

#endif
