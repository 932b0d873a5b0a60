/* What the ring and the connections share of libmemcached. */
#ifndef CASKIT_LIBMEMCACHED_HANDLE_H
#define CASKIT_LIBMEMCACHED_HANDLE_H

#include "store/address.h"

#include <libmemcached-1.0/memcached.h>

static inline memcached_return_t add_server(memcached_st *handle, const ck_address *address) {
    return address->port ? memcached_server_add(handle, address->host, address->port)
                         : memcached_server_add_unix_socket(handle, address->host);
}

#endif
