/*
 * State that belongs to one process, such as connections, buffered adds and their mutex. A forked
 * child gets a fresh copy at first use. It never touches or frees the inherited one, which another
 * thread may have been changing at the fork.
 */
#ifndef CASKIT_PRIVATE_PROCESS_LOCAL_H
#define CASKIT_PRIVATE_PROCESS_LOCAL_H

#include <caskit/client.h>

#include <pthread.h>
#include <stdatomic.h>

/* The first member of the state. The rest begins as zeros. */
typedef struct ck_process_state {
    pthread_mutex_t mutex;
    uint64_t process;
} ck_process_state;

/* Zeroed is valid. */
typedef struct ck_process_local {
    _Atomic(ck_process_state *) state;
} ck_process_local;

/* This process's state of `size` bytes, or NULL when out of memory. */
CASKIT_API void *caskit__process_local_get(ck_process_local *local, const caskit_client *client,
                                           size_t size);

/* This process's state, or NULL if it has made none. */
CASKIT_API void *caskit__process_local_find(ck_process_local *local, const caskit_client *client);

/* Free what the state points to first. */
CASKIT_API void caskit__process_local_free(ck_process_local *local, const caskit_client *client);

#endif
