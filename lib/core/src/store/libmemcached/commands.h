/*
 * Single commands through libmemcached's text protocol, each of which blocks. docs/architecture.md
 * lists the traps that they avoid.
 */
#ifndef CASKIT_LIBMEMCACHED_COMMANDS_H
#define CASKIT_LIBMEMCACHED_COMMANDS_H

#include "store/libmemcached/handle.h"

#include <caskit-private/store.h>

/* Free it after any failure, since libmemcached may reconnect in silence or be out of step. */
typedef struct ck_connection {
    memcached_st handle;
    memcached_result_st result;
    /* libmemcached copies a reply's key, which is part of a line of up to 350 bytes, into the end
     * of the result without a check. */
    char room_for_long_key[1024];
    memcached_realloc_fn unbounded_realloc;
    memcached_free_fn plain_free;
    int64_t deadline_us; /* Of the command in hand, by caskit__connection_now_us. */
    ck_fault fault;      /* Why the last one failed. */
} ck_connection;

int64_t caskit__connection_now_us(void);

/* False when out of memory. */
bool caskit__connection_init(ck_connection *self, const ck_address *address);
void caskit__connection_free(ck_connection *self);

/* Sends nothing, so a failure here is never in doubt. */
bool caskit__connection_connect(ck_connection *self);

/* Whether the last command failed because the peer hung up. */
bool caskit__connection_was_closed(const ck_connection *self);

/* `gets` in two halves, so that the waits for several servers overlap. The first sends as many of
 * the reads from `first` on as fit one line, and sets `*end` to the request after them. The second
 * fills in their results, which count only if it returns true. */
bool caskit__connection_ask(ck_connection *self, ck_request *first, ck_request **end);
bool caskit__connection_collect(ck_connection *self, ck_request *first, const ck_request *end);

/* Any command but `gets`. */
ck_reply caskit__connection_execute(ck_connection *self, ck_request *request);

#endif
