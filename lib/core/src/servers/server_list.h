/* Parses a server list. Pure. */
#ifndef CASKIT_SERVERS_SERVER_LIST_H
#define CASKIT_SERVERS_SERVER_LIST_H

#include "store/address.h"

#include <caskit/client.h>

#include <stdbool.h>

typedef struct ck_server_list {
    size_t count;
    bool uses_tls;
    ck_address addresses[CASKIT_MAX_SERVERS];
} ck_server_list;

caskit_status caskit__servers_parse(ck_server_list *list, const char *text, caskit_error *error);

/* Takes exactly what `name` holds for some address. */
bool caskit__address_from_name(ck_address *address, caskit_bytes name);

#endif
