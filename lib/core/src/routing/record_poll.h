/* Reads the records of many servers at once, and writes them. */
#ifndef CASKIT_ROUTING_RECORD_POLL_H
#define CASKIT_ROUTING_RECORD_POLL_H

#include "exchange/exchange.h"

#include <caskit-private/call.h>

/* One server's record. */
typedef struct ck_server_record {
    size_t server;
    bool asked;
    bool chosen; /* For the next read or write. */
    /* CASKIT_OK with a record, CASKIT_NOT_FOUND with none, or why that is not known. */
    caskit_error result;
    ck_known_record record;
    bool reserved;   /* It has a placeholder in place of a record. */
    bool is_full;    /* It had no room for one. */
    bool is_stopped; /* It has refused the connection. */
    bool has_misled; /* Its record was wrong, and is being replaced. */
    ck_token token;
    ck_request request;
    ck_buffer value;
} ck_server_record;

/* Set the first four fields, and zero the rest. */
typedef struct ck_record_poll {
    ck_call *call;
    int64_t patience_us; /* For each wait. */
    bool renews;         /* Each wait starts the call's deadline again. */
    const ck_key *key;   /* NULL for the record's own. */

    ck_server_record *at; /* They move when one is added. */
    size_t count;
    ck_buffer storage;
    /* Among the records of the client's cluster, or else of any. NULL if there is none. */
    const ck_view *newest;
} ck_record_poll;

static inline bool has_answered(const ck_server_record *server_record) {
    return server_record->result.status == CASKIT_OK ||
           server_record->result.status == CASKIT_NOT_FOUND;
}

/* A lack of memory shows in the next read. */
void caskit__record_poll_add(ck_record_poll *records, size_t server);
void caskit__record_poll_add_listed(ck_record_poll *records, const ck_layout *layout);
ck_server_record *caskit__record_poll_find(const ck_record_poll *records, size_t server);
/* Of any cluster if `id` is 0. NULL if there is none. */
const ck_view *caskit__record_poll_newest_of(const ck_record_poll *records, uint64_t id);
void caskit__record_poll_free(ck_record_poll *records);

/* These fail only for lack of memory. Each server's own fate is in its server record. */

/* Reads those that are chosen, and those that were never asked. */
caskit_status caskit__record_poll_read(ck_record_poll *records);

/* The same, and goes on to the servers that the newest record lists, until it lists no more. */
caskit_status caskit__record_poll_follow(ck_record_poll *records);

/*
 * Gives each chosen server that has no record a placeholder, reads its token, and only then reads
 * the other servers again. A record that is stored by that token is therefore not out of date,
 * however late it lands: a change in between would have replaced the placeholder.
 */
caskit_status caskit__record_poll_reserve(ck_record_poll *records);

/* Deletes the record of each chosen server, unless it has changed, and reads it again. */
caskit_status caskit__record_poll_remove(ck_record_poll *records);

/* Whether some server that `newest` gives one of these roles holds a record of that cluster that is
 * not outdated. A record on a removed server only points the way, and may be many changes old. */
bool caskit__record_poll_has_current(const ck_record_poll *records, unsigned roles);

/* Whether `newest` no longer lists the server, whose outdated record still calls it a member. */
bool caskit__record_poll_is_former_member(const ck_record_poll *records,
                                          const ck_server_record *server_record);

/* Stores the view on each chosen server, by the token that was read. CASKIT_CONTENTION if a record
 * has changed meanwhile. */
caskit_status caskit__record_poll_write(ck_record_poll *records, const ck_view *view,
                                        uint64_t changer);

#endif
