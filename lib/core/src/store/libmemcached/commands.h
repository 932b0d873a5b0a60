/*
 * Single commands through libmemcached's text protocol, each of which blocks. docs/architecture.md
 * lists the traps that they avoid.
 */
#ifndef CASKIT_LIBMEMCACHED_COMMANDS_H
#define CASKIT_LIBMEMCACHED_COMMANDS_H

#include "store/libmemcached/handle.h"

#include <caskit-private/store.h>

/* Free it after any failure, since libmemcached may reconnect in silence or be out of step. */
typedef struct ck_memcached {
    memcached_st handle;
    memcached_result_st result;
    /* libmemcached copies a reply's key, which is part of a line of up to 350 bytes, into the end
     * of the result without a check. */
    char room_for_long_key[1024];
    memcached_realloc_fn unbounded_realloc;
    memcached_free_fn plain_free;
    int64_t deadline_us; /* Of the command in hand, by caskit__memcached_now_us. */
    ck_fault fault;      /* Why the last one failed. */
} ck_memcached;

int64_t caskit__memcached_now_us(void);

/* False when out of memory. */
bool caskit__memcached_init(ck_memcached *self, const ck_address *address);
void caskit__memcached_free(ck_memcached *self);

/* Sends nothing, so a failure here is never in doubt. */
bool caskit__memcached_connect(ck_memcached *self);

/* Whether the last command failed because the peer hung up. */
bool caskit__memcached_was_closed(const ck_memcached *self);

/* `gets` in two halves, so that the waits for several servers overlap. The first sends as many of
 * the reads from `first` on as fit one line, and sets `*end` to the request after them. The second
 * fills in their results, which count only if it returns true. */
bool caskit__memcached_ask(ck_memcached *self, ck_request *first, ck_request **end);
bool caskit__memcached_collect(ck_memcached *self, ck_request *first, const ck_request *end);

/* Any command but `gets`. */
ck_reply caskit__memcached_execute(ck_memcached *self, ck_request *request);

#endif
