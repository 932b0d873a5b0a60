/* The usual recipe, with no caskit: get the cart, change it, set it. */
#include "demo.h"

#include <libmemcached-1.0/memcached.h>
#include <stdlib.h>
#include <string.h>

enum {
    ADDS = 500
};

static memcached_st *connect_plainly(const arena *shared) {
    memcached_st *handle = memcached_create(NULL);
    memcached_server_add_unix_socket(handle, shared->socket);
    return handle;
}

static uint64_t get_quantity(memcached_st *handle) {
    size_t size = 0;
    uint32_t flags;
    memcached_return_t code;
    uint64_t quantity = 0;
    char *value = memcached_get(handle, "cart", 4, &size, &flags, &code);
    if (value && size == sizeof quantity) {
        memcpy(&quantity, value, size);
    }
    free(value);
    return quantity;
}

static void add_plainly(const arena *shared, size_t process) {
    (void)process;
    memcached_st *handle = connect_plainly(shared);
    for (int i = 0; i < ADDS; i++) {
        uint64_t quantity = get_quantity(handle) + 1;
        memcached_set(handle, "cart", 4, (const char *)&quantity, sizeof quantity, 0, 0);
    }
    memcached_free(handle);
}

static uint64_t count_plainly(const arena *shared) {
    memcached_st *handle = connect_plainly(shared);
    uint64_t quantity = get_quantity(handle);
    memcached_free(handle);
    return quantity;
}

const race plain_cart_race = {"Plain get/set cart: items", (uint64_t)PROCESSES *ADDS, add_plainly,
                              count_plainly, true};
