/* The socket addresses of servers, for a task loop, whose calls must not look up a name. */
#ifndef CASKIT_SERVERS_ADDRESS_BOOK_H
#define CASKIT_SERVERS_ADDRESS_BOOK_H

#include "servers/servers.h"

typedef struct ck_address_entry {
    ck_endpoints endpoints;
    bool wanted; /* A call is waiting for it. */
    int64_t ask_again_us;
} ck_address_entry;

/* Set the first three fields, and zero the rest. */
typedef struct ck_address_book {
    const caskit_client *client;
    void (*on_lookup)(void *context, size_t server); /* May be NULL. */
    void *context;

    bool any_wanted;
    ck_address_entry *entries[CK_MAX_KNOWN_SERVERS];
} ck_address_book;

/* Fills in the servers that the client knows by now. */
caskit_status caskit__address_book_begin(ck_address_book *book, bool may_look_up,
                                         caskit_error *error);
void caskit__address_book_free(ck_address_book *book);

/* NULL when out of memory. */
ck_address_entry *caskit__address_book_entry(ck_address_book *book, size_t server);

bool caskit__address_book_find(ck_address_book *book, size_t server, ck_endpoints *endpoints,
                               ck_fault *fault);

/* Whether a call should wait for the name of a server that a cluster's record has brought up. It
 * then asks for it. */
bool caskit__address_book_awaits(ck_address_book *book, size_t server);

/* Looks up the names that calls are waiting for, which may block. */
void caskit__address_book_look_up(ck_address_book *book);

#endif
