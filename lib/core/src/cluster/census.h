/* Reads the records of many servers at once, and writes them. */
#ifndef CASKIT_CLUSTER_CENSUS_H
#define CASKIT_CLUSTER_CENSUS_H

#include "client/client.h"

#include <caskit-private/call.h>

/* One server's record. */
typedef struct ck_holding {
    size_t server;
    bool asked;
    bool chosen; /* For the next read or write. */
    /* CASKIT_OK with a record, CASKIT_NOT_FOUND with none, or why that is not known. */
    caskit_error result;
    ck_known_record record;
    bool reserved;   /* It has a placeholder in place of a record. */
    bool is_full;    /* It had no room for one. */
    bool has_misled; /* Its record was wrong, and is being replaced. */
    ck_token token;
    ck_request request;
    ck_buffer value;
} ck_holding;

/* Set the first four fields, and zero the rest. */
typedef struct ck_census {
    ck_call *call;
    int64_t patience_us; /* For each wait. */
    bool renews;         /* Each wait starts the call's deadline again. */
    const ck_key *key;   /* NULL for the record's own. */

    ck_holding *at; /* They move when one is added. */
    size_t count;
    ck_buffer storage;
    /* Among the records of the client's cluster, or else of any. NULL if there is none. */
    const ck_view *newest;
    bool is_unconfirmed; /* Some server has it with CK_UNCONFIRMED. */
} ck_census;

static inline bool has_answered(const ck_holding *holding) {
    return holding->result.status == CASKIT_OK || holding->result.status == CASKIT_NOT_FOUND;
}

/* A lack of memory shows in the next read. */
void caskit__census_add(ck_census *census, size_t server);
void caskit__census_add_listed(ck_census *census, const ck_layout *layout);
ck_holding *caskit__census_find(const ck_census *census, size_t server);
/* Of any cluster if `id` is 0. NULL if there is none. */
const ck_view *caskit__census_newest_of(const ck_census *census, uint64_t id);
void caskit__census_free(ck_census *census);

/* These fail only for lack of memory. Each server's own fate is in its holding. */

/* Reads those that are chosen, and those that were never asked. */
caskit_status caskit__census_read(ck_census *census);

/* The same, and goes on to the servers that the newest record lists, until it lists no more. */
caskit_status caskit__census_follow(ck_census *census);

/*
 * Gives each chosen server that has no record a placeholder, reads its token, and only then reads
 * the other servers again. A record that is stored by that token is therefore not out of date,
 * however late it lands: a change in between would have replaced the placeholder.
 */
caskit_status caskit__census_reserve(ck_census *census);

/* Deletes the record of each chosen server, unless it has changed, and reads it again. */
caskit_status caskit__census_remove(ck_census *census);

/* Whether some server that `newest` gives one of these roles holds a record of that cluster that is
 * not outdated. A record on a removed server only points the way, and may be many changes old. */
bool caskit__census_has_witness(const ck_census *census, unsigned roles);

/* Whether `newest` no longer lists the server, whose outdated record still calls it a member. */
bool caskit__census_is_former_member(const ck_census *census, const ck_holding *holding);

/* Stores the view on each chosen server, by the token that was read. CASKIT_CONTENTION if a record
 * has changed meanwhile. */
caskit_status caskit__census_write(ck_census *census, const ck_view *view, uint64_t changer);

#endif
