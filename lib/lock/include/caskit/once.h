/*
 * Doing a thing once for each key: claim the key, do the work, and mark it done for a time.
 *
 * Promises. Until `keep_ms` after a key was marked done, nobody is told CASKIT_ONCE_YOURS for it
 * again, nor while another has claimed it. Only a key that was marked is ever called done, so no
 * work is skipped. A claim that is neither marked, given back nor renewed lapses after `lease_ms`
 * by the wall clocks, and the next is CASKIT_ONCE_MAYBE_DONE.
 *
 * Eviction and restart. No call waits. A key that is missing is CASKIT_ONCE_MAYBE_DONE unless its
 * server shows that it has lost nothing for `keep_ms`: see docs/formats/losses.md. A server that
 * has not been up for so long cannot, and neither can a proxy. All users should give one `keep_ms`.
 *
 * Threads and fork. A handle serves any number of threads, and both sides of a fork.
 *
 * Round trips. One to claim a new key, and one to mark it within 5 s; otherwise two each. A batch
 * takes as many for each 1,000 keys, and its claim one more for each server.
 */
#ifndef CASKIT_ONCE_H
#define CASKIT_ONCE_H

#include <caskit/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/* 29 days, for `keep_ms` and `lease_ms` together. */
#define CASKIT_ONCE_MAX_MS UINT64_C(2505600000)
#define CASKIT_ONCE_DEFAULT_KEEP_MS 86400000
#define CASKIT_ONCE_DEFAULT_LEASE_MS 30000

/* A named set of keys. */
typedef struct caskit_once caskit_once;

typedef struct caskit_once_options {
    size_t struct_size;
    uint64_t keep_ms;  /* How long a key stays done, plus 3 s at most. Default a day. */
    uint64_t lease_ms; /* How long a claim lasts unless it is renewed. Default 30,000. */
} caskit_once_options;
#define CASKIT_ONCE_OPTIONS(...) CASKIT_STRUCT(caskit_once_options, __VA_ARGS__)

typedef enum caskit_once_answer {
    CASKIT_ONCE_UNKNOWN = 0, /* The call has failed for this key. It is not yours. */
    CASKIT_ONCE_YOURS = 1,
    /* It is yours too, but the work may have been done before, or even be under way. */
    CASKIT_ONCE_MAYBE_DONE = 2,
    CASKIT_ONCE_BUSY = 3, /* Another is at it, and may yet fail. Ask again later. */
    CASKIT_ONCE_DONE = 4,
} caskit_once_answer;

/* Makes no round trip. */
CASKIT_API caskit_status caskit_once_open(caskit_once **once, caskit_client *client,
                                          const char *name, const caskit_once_options *options,
                                          caskit_error *error);
CASKIT_API void caskit_once_close(caskit_once *once);

/* `ticket` gets what renewing and giving back need. It may be NULL. */
CASKIT_API caskit_status caskit_once_claim(caskit_once *once, caskit_bytes key,
                                           caskit_once_answer *answer, uint64_t *ticket,
                                           caskit_error *error);

/* Says that the work is done, whoever has the claim by now. */
CASKIT_API caskit_status caskit_once_done(caskit_once *once, caskit_bytes key, caskit_error *error);

/* Ends a claim whose work has failed, so that another can try at once. With `maybe_done` 1, that
 * one is told CASKIT_ONCE_MAYBE_DONE. A claim that is no longer yours is left as it is. */
CASKIT_API caskit_status caskit_once_give_back(caskit_once *once, caskit_bytes key, uint64_t ticket,
                                               uint32_t maybe_done, caskit_error *error);

/* Makes the claim last a lease from now, and puts it back if memcached has lost it.
 * CASKIT_STATE_LOST means that another has claimed the key since, or has marked it done. */
CASKIT_API caskit_status caskit_once_renew(caskit_once *once, caskit_bytes key, uint64_t ticket,
                                           caskit_error *error);

/* Claims nothing. `done` gets 1 or 0. */
CASKIT_API caskit_status caskit_once_is_done(caskit_once *once, caskit_bytes key, uint32_t *done,
                                             caskit_error *error);

/* The same for many keys, under one ticket. Of equal keys, the later ones are busy if the first is
 * yours. A failure concerns some of the keys: go by `answers` even then. */
CASKIT_API caskit_status caskit_once_claim_many(caskit_once *once, const caskit_bytes *keys,
                                                size_t count, caskit_once_answer *answers,
                                                uint64_t *ticket, caskit_error *error);
/* After a failure, these three can be repeated whole. */
CASKIT_API caskit_status caskit_once_done_many(caskit_once *once, const caskit_bytes *keys,
                                               size_t count, caskit_error *error);
CASKIT_API caskit_status caskit_once_give_back_many(caskit_once *once, const caskit_bytes *keys,
                                                    size_t count, uint64_t ticket,
                                                    uint32_t maybe_done, caskit_error *error);
CASKIT_API caskit_status caskit_once_renew_many(caskit_once *once, const caskit_bytes *keys,
                                                size_t count, uint64_t ticket, caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
