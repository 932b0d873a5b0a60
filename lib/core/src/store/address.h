/* Where a server is. */
#ifndef CASKIT_STORE_ADDRESS_H
#define CASKIT_STORE_ADDRESS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct ck_address {
    char host[256]; /* A name, an address (IPv6 in brackets) or a socket's path. */
    uint16_t port;  /* 0 for a socket. */
    bool tls;
    char name[262]; /* For messages. */
} ck_address;

/* The host without an IPv6 address's brackets. `host` has as much room as the address's. */
void caskit__bare_host(char *host, const ck_address *address);

#endif
