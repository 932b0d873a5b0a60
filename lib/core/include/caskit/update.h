/*
 * The update loop, on which you can build a structure of your own.
 *
 * Promises. It reads a value, calls your function, and writes the result only if nobody else has
 * written meanwhile; otherwise it backs off and starts again. A change applies exactly once, also
 * when a reply is lost. Where that cannot be settled, the status is CASKIT_OUTCOME_UNKNOWN. A
 * failed read is an error and never "missing". Your function may run several times, and only its
 * last run counts, so it should change nothing but its own context.
 *
 * Eviction and restart. A lost value is missing, like one that never existed. Each creation has
 * an incarnation of its own, by which you can tell.
 *
 * Threads and fork. A handle serves any number of threads, and both sides of a fork.
 *
 * Round trips. One to read and one to write; one in all for a value that this client keeps
 * writing. A batch takes two for each 1,000 values, and one more for each value that it creates
 * (but see `repeat_after_loss`).
 */
#ifndef CASKIT_UPDATE_H
#define CASKIT_UPDATE_H

#include <caskit/client.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The largest value, which leaves room for the envelope within memcached's default 1 MiB. */
#define CASKIT_MAX_VALUE_SIZE 1000000

/* A family of named values. */
typedef struct caskit_values caskit_values;

/* Where your function puts its answer. Left alone, it means "keep". */
typedef struct caskit_change caskit_change;

typedef struct caskit_values_options {
    size_t struct_size;
    /* 1 lets threads that update one value share one write. Your function then runs on any of
     * their threads. */
    uint32_t share_writes;
    /* 1 says that a change has no effect outside its value. If memcached loses the value while
     * the change is in flight, your function then runs again on what is there, in place of
     * CASKIT_OUTCOME_UNKNOWN, and a batch creates its values in one round trip. */
    uint32_t repeat_after_loss;
} caskit_values_options;
#define CASKIT_VALUES_OPTIONS(...) CASKIT_STRUCT(caskit_values_options, __VA_ARGS__)

/* What your function sees. It is lent until the function returns. */
typedef struct caskit_value {
    size_t struct_size;
    size_t index;         /* The name's place in a batch. */
    caskit_bytes bytes;   /* Empty if missing. */
    uint64_t incarnation; /* 0 if missing. */
    uint64_t version;     /* Rises with each write; 0 if missing. */
    int64_t now_ms;       /* The wall clock, read after the value. */
} caskit_value;

/* Any status but CASKIT_OK ends the update with that status, and nothing is written. */
typedef caskit_status (*caskit_update_fn)(void *context, const caskit_value *current,
                                          caskit_change *change);

typedef struct caskit_update_result {
    size_t struct_size;
    uint64_t incarnation; /* After the update; 0 if there is no value. */
    uint64_t version;
} caskit_update_result;
#define CASKIT_UPDATE_RESULT() CASKIT_STRUCT(caskit_update_result, )

CASKIT_API caskit_status caskit_values_open(caskit_values **values, caskit_client *client,
                                            const char *family,
                                            const caskit_values_options *options,
                                            caskit_error *error);
CASKIT_API void caskit_values_close(caskit_values *values);

/* Answers "write", with a copy of `bytes`. A lifetime of 0 has no end. A value or a lifetime past
 * its limit fails the update. */
CASKIT_API void caskit_change_write(caskit_change *change, caskit_bytes bytes,
                                    uint64_t lifetime_ms);
CASKIT_API void caskit_change_delete(caskit_change *change);

/* To read a value, pass a function that keeps it. `result` may be NULL. */
CASKIT_API caskit_status caskit_update(caskit_values *values, caskit_bytes name,
                                       caskit_update_fn update, void *context,
                                       caskit_update_result *result, caskit_error *error);

/* Updates `count` different names, each atomically and apart from the others. `statuses` gets one
 * for each. The call returns CASKIT_OUTCOME_UNKNOWN if any has it, or else the first failure. */
CASKIT_API caskit_status caskit_update_many(caskit_values *values, const caskit_bytes *names,
                                            size_t count, caskit_update_fn update, void *context,
                                            caskit_status *statuses, caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
