/* Plain libmemcached, with no caskit: the least that a call can cost. `size` is in bytes. */
#include "work.h"

#include <libmemcached-1.0/memcached.h>
#include <stdlib.h>
#include <string.h>

#define KEY "key", 3

enum {
    BITS_PER_ITEM = 7,
    FILTER_BITS = 9600000
};

static const char filler[2000] = "0";

/* Not on the heap, where libmemcached would free it at the end of each fetch. */
static memcached_result_st result;

static void connect_plainly(bench_worker *worker) {
    memcached_st *handle = memcached_create(NULL);
    EXPECT(handle);
    memcached_behavior_set(handle, MEMCACHED_BEHAVIOR_SUPPORT_CAS, 1);
    memcached_behavior_set(handle, MEMCACHED_BEHAVIOR_TCP_NODELAY, 1);
    in_port_t port = (in_port_t)strtoul(strchr(worker->servers, ':') + 1, NULL, 10);
    EXPECT(memcached_server_add(handle, "127.0.0.1", port) == MEMCACHED_SUCCESS);
    EXPECT(memcached_set(handle, KEY, filler, worker->row->size, 0, 0) == MEMCACHED_SUCCESS);
    worker->handles[0] = handle;
    memcached_result_create(handle, &result);
}

/* Returns how many were found, and leaves the last one's token. */
static size_t fetch(const bench_worker *worker, const char *const *keys, size_t count,
                    uint64_t *token) {
    size_t sizes[BITS_PER_ITEM];
    for (size_t i = 0; i < count; i++) {
        sizes[i] = strlen(keys[i]);
    }
    EXPECT(memcached_mget(worker->handles[0], keys, sizes, count) == MEMCACHED_SUCCESS);
    size_t found = 0;
    memcached_return_t code;
    for (; memcached_fetch_result(worker->handles[0], &result, &code); found++) {
        *token = memcached_result_cas(&result);
    }
    return found;
}

static uint64_t token_of_key(const bench_worker *worker) {
    uint64_t token = 0;
    EXPECT(fetch(worker, (const char *[]){"key"}, 1, &token) == 1);
    return token;
}

static uint64_t plain_get(bench_worker *worker) {
    return token_of_key(worker) != 0;
}

static uint64_t plain_set(bench_worker *worker) {
    EXPECT(memcached_set(worker->handles[0], KEY, filler, worker->row->size, 0, 0) ==
           MEMCACHED_SUCCESS);
    return 1;
}

static uint64_t plain_add(bench_worker *worker) {
    bench_name key = bench_name_of(worker->turn);
    EXPECT(memcached_add(worker->handles[0], key.text, strlen(key.text), filler, worker->row->size,
                         0, 0) == MEMCACHED_SUCCESS);
    return 1;
}

static uint64_t plain_incr(bench_worker *worker) {
    uint64_t number;
    EXPECT(memcached_increment(worker->handles[0], KEY, 1, &number) == MEMCACHED_SUCCESS &&
           number == worker->turn + 1);
    return 1;
}

static uint64_t plain_cas(bench_worker *worker) {
    EXPECT(memcached_cas(worker->handles[0], KEY, filler, worker->row->size, 0, 0,
                         token_of_key(worker)) == MEMCACHED_SUCCESS);
    return 1;
}

static void name_bits(uint64_t item, bench_name *names, const char **keys) {
    for (size_t i = 0; i < BITS_PER_ITEM; i++) {
        names[i] =
            bench_name_of(bench_pick(&(bench_worker){.turn = item, .index = i}, FILTER_BITS));
        keys[i] = names[i].text;
    }
}

static uint64_t set_bits(bench_worker *worker) {
    bench_name names[BITS_PER_ITEM];
    const char *keys[BITS_PER_ITEM];
    name_bits(worker->turn, names, keys);
    for (size_t i = 0; i < BITS_PER_ITEM; i++) {
        memcached_return_t code =
            memcached_add(worker->handles[0], keys[i], strlen(keys[i]), "", 0, 0, 0);
        EXPECT(code == MEMCACHED_SUCCESS || code == MEMCACHED_NOTSTORED);
    }
    return 1;
}

static void connect_and_set_bits(bench_worker *worker) {
    connect_plainly(worker);
    set_bits(worker);
}

static uint64_t check_bits(bench_worker *worker) {
    bench_name names[BITS_PER_ITEM];
    const char *keys[BITS_PER_ITEM];
    uint64_t token;
    name_bits(0, names, keys);
    EXPECT(fetch(worker, keys, BITS_PER_ITEM, &token) == BITS_PER_ITEM);
    return 1;
}

#define PLAIN(function) (&(const bench_side){.open = connect_plainly, .operate = (function)})

static const bench_side bit_checker = {.open = connect_and_set_bits, .operate = check_bits};

const bench_row floor_rows[] = {
    {"Plain get, 100 bytes", PLAIN(plain_get), .table = FLOOR, .size = 100},
    {"Plain get, 2,000 bytes", PLAIN(plain_get), .table = FLOOR, .size = 2000},
    {"Plain set, 100 bytes", PLAIN(plain_set), .table = FLOOR, .size = 100},
    {"Plain set, 2,000 bytes", PLAIN(plain_set), .table = FLOOR, .size = 2000},
    {"Plain add, 100 bytes", PLAIN(plain_add), .table = FLOOR, .size = 100},
    {"Plain add, 2,000 bytes", PLAIN(plain_add), .table = FLOOR, .size = 2000},
    {"Plain gets and cas, 100 bytes", PLAIN(plain_cas), .table = FLOOR, .size = 100},
    {"Plain gets and cas, 2,000 bytes", PLAIN(plain_cas), .table = FLOOR, .size = 2000},
    {"Plain incr", PLAIN(plain_incr), .table = FLOOR, .size = 1},
    {"Plain key for each Bloom bit, check one", &bit_checker, .table = FLOOR, .size = 1},
    {"Plain key for each Bloom bit, add one", PLAIN(set_bits), .table = FLOOR, .size = 1},
    {0},
};
