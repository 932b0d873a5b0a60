/*
 * Lists the keys of one server. It works on either transport and on a loop, since it gets a
 * connection of its own. It renews the call's deadline, and waits while another dump runs.
 */
#ifndef CASKIT_PRIVATE_KEY_DUMP_H
#define CASKIT_PRIVATE_KEY_DUMP_H

#include <caskit-private/commands.h>

/* For `most_keys`, so that a cache of any size costs a fraction of a second. */
#define CK_MOST_LISTED_KEYS 250000

typedef struct ck_dumped_key {
    uint64_t token;
    uint64_t expires_s; /* A date on that server's clock; 0 for never. */
    uint64_t used_s;    /* About when it was last used, on the same clock. */
    uint64_t size;      /* The item's key, value and header together. */
    ck_key key;         /* Empty for one that the text protocol cannot name, which is not ours. */
} ck_dumped_key;

/* Set the fields up to `context`, and zero the rest. */
typedef struct ck_key_dump {
    size_t server;
    /* Only this key, and those that go on from it with a colon, are reported. NULL for all. */
    const ck_key *prefix;
    const ck_key *except; /* NULL, or another such prefix, whose keys are not reported. */
    /* NULL, or a key that the server has. It is not reported, and a list without it fails with
     * CASKIT_CONTENTION. */
    const ck_key *known_key;
    /* 0, or about how many keys of all applications to go through at most. A server with more lists
     * only the slab classes that fit, largest items first, and may miss keys that are in use. */
    uint64_t most_keys;
    bool never_waits; /* A busy crawler fails the dump at once. */
    /* It must not wait, since the whole server stands still until its list has been read. Put the
     * keys in a spool, and work on them afterwards. */
    void (*on_key)(void *context, const ck_dumped_key *dumped);
    void *context;

    bool is_unsupported; /* With CASKIT_MISMATCH: the server answers, and has no key dump. */
    uint64_t server_s;   /* The server's clock, which was at least this at `read_at_us`. */
    int64_t read_at_us;
} ck_key_dump;

/* After a failure, some keys may have been reported. */
CASKIT_API caskit_status caskit__dump_keys(ck_call *call, ck_key_dump *dump);

/* Tries the dump without listing the server's keys. A server that has none is no failure, and the
 * call's error then says why and what to do. */
CASKIT_API caskit_status caskit__try_key_dump(ck_call *call, size_t server, bool *has_dump);

#endif
