/* The update loop as modules use it, with bodies in msgpack. Its promises: caskit/update.h. */
#ifndef CASKIT_PRIVATE_UPDATE_H
#define CASKIT_PRIVATE_UPDATE_H

#include <caskit-private/commands.h>

/* A stored value as a module sees it. Deleted and expired values do not exist. */
typedef struct ck_value {
    bool exists;
    caskit_bytes body;
    uint64_t incarnation;
    uint64_t version;
    int64_t expires_at_ms; /* 0 for never. */
} ck_value;

/* Opens what caskit__read found. `value->body` borrows from `item`. */
CASKIT_API caskit_status caskit__value_open(ck_call *call, const ck_item *item, const ck_kind *kind,
                                            ck_value *value);

typedef enum ck_action {
    CK_KEEP,
    CK_WRITE,
    CK_ERASE,
} ck_action;

typedef struct ck_step {
    size_t index; /* The key's place in a batch. */
    ck_value current;
    caskit_bytes stored; /* The envelope's `rest`, which an expired or deleted value has too. */
    int64_t now_ms;      /* The wall clock, read after the value. */
    uint64_t next_incarnation; /* What the value will have if this step writes. */
    uint64_t next_version;

    ck_action action;
    ck_buffer *out;          /* CK_WRITE: pack the new body here, as one object. */
    int64_t expires_at_ms;   /* CK_WRITE: begins as the current deadline. */
    uint32_t ttl_ms;         /* CK_WRITE: a server TTL in place of the one the deadline implies. */
    bool begins_incarnation; /* CK_WRITE: as if the value had been deleted first. */
} ck_step;

/*
 * May run several times, on a value that is out of date, and on another caller's thread. If the
 * update succeeds or ends with the step's own status, the last run saw the current value.
 */
typedef caskit_status (*ck_step_fn)(void *context, ck_step *step, caskit_error *error);

typedef struct ck_update {
    const ck_kind *kind;
    ck_step_fn step;
    void *context;
    /* A write has no effect outside its value. So if the key vanishes while the write is in
     * flight, the step may run again, where otherwise the outcome would be unknown. */
    bool repeatable;
    /* With `repeatable`: send the `add` without reading first. The read
     * goes behind it, so the guess costs no round trip if the key exists after all. */
    bool likely_missing;
    /* The size of all values that the caller's batches draw from, or 0. If that is more than the
     * cache holds, a batch reads nothing back. */
    uint64_t working_bytes;
    bool is_last;       /* No further update of the key is likely, so its write is not read back. */
    bool unshared;      /* Never share a write with other threads. */
    size_t max_writers; /* Records to keep, 2 to CK_MAX_WRITERS; 0 for the most. */
    /* With `likely_missing`, for one key: asks in the same round trip whether a miss can be
     * believed. It is answered only if the `add` has succeeded. May be NULL. */
    struct ck_loss_probe *probe;
} ck_update;

CASKIT_API caskit_status caskit__update(ck_call *call, const ck_key *key, const ck_update *update);

/* The keys must differ. Fills `statuses`, and returns CASKIT_OUTCOME_UNKNOWN if any key has it, or
 * else the first failure. */
CASKIT_API caskit_status caskit__update_many(ck_call *call, const ck_key *keys, size_t count,
                                             const ck_update *update, caskit_status *statuses);

/* Answers CK_WRITE with a lifetime from now; 0 has no end. */
CASKIT_API void caskit__step_write(ck_step *step, uint64_t lifetime_ms);

#endif
