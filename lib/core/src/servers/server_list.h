/* Parses a server list. Pure. */
#ifndef CASKIT_SERVERS_SERVER_LIST_H
#define CASKIT_SERVERS_SERVER_LIST_H

#include <caskit/client.h>

#include <stdbool.h>

typedef struct ck_address {
    char host[256]; /* A name, an address (IPv6 in brackets) or a socket's path. */
    uint16_t port;  /* 0 for a socket. */
    bool tls;
    char name[262]; /* For messages. */
} ck_address;

typedef struct ck_server_list {
    size_t count;
    bool uses_tls;
    ck_address addresses[CASKIT_MAX_SERVERS];
} ck_server_list;

caskit_status caskit__servers_parse(ck_server_list *list, const char *text, caskit_error *error);

/* Takes exactly what `name` holds for some address. */
bool caskit__address_from_name(ck_address *address, caskit_bytes name);

/* The host without an IPv6 address's brackets. `host` has as much room as the address's. */
void caskit__bare_host(char *host, const ck_address *address);

#endif
