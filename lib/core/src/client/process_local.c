#include "client/client.h"

#include <caskit-private/checks.h>

#include <stdlib.h>
#include <sys/mman.h>

/* A wiped page shows a fork without a system call, a global handler or trust in process IDs. */
caskit_status caskit__process_mark_new(ck_process_mark **mark, caskit_error *error) {
    void *page =
        mmap(NULL, sizeof **mark, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) {
        return CK_NO_MEMORY(error);
    }
    *mark = page;
    if (madvise(page, sizeof **mark, MADV_WIPEONFORK) != 0) {
        return CK_FAIL(error, CASKIT_IO_ERROR,
                       "the kernel lacks MADV_WIPEONFORK: caskit needs Linux 4.14 or later");
    }
    return CASKIT_OK;
}

void caskit__process_mark_free(ck_process_mark *mark) {
    if (mark) {
        munmap(mark, sizeof *mark);
    }
}

/* A number that differs from that of every ancestor. */
static uint64_t this_process(const caskit_client *client) {
    uint64_t process = atomic_load(&client->mark->process);
    if (process == 0) {
        uint64_t fresh = atomic_fetch_add(&((caskit_client *)client)->last_process, 1) + 1;
        if (atomic_compare_exchange_strong(&client->mark->process, &process, fresh)) {
            process = fresh;
        }
    }
    return process;
}

static bool is_ours(const ck_process_state *state, const caskit_client *client) {
    return state && state->process == this_process(client);
}

static void free_state(ck_process_state *state) {
    pthread_mutex_destroy(&state->mutex);
    free(state);
}

void *caskit__process_local_get(ck_process_local *local, const caskit_client *client, size_t size) {
    ck_process_state *state = atomic_load(&local->state);
    if (is_ours(state, client)) {
        return state;
    }
    ck_process_state *fresh = calloc(1, size);
    if (!fresh) {
        return NULL;
    }
    pthread_mutex_init(&fresh->mutex, NULL);
    fresh->process = this_process(client);
    if (atomic_compare_exchange_strong(&local->state, &state, fresh)) {
        return fresh;
    }
    free_state(fresh);
    return state;
}

void *caskit__process_local_find(ck_process_local *local, const caskit_client *client) {
    ck_process_state *state = atomic_load(&local->state);
    return is_ours(state, client) ? state : NULL;
}

void caskit__process_local_free(ck_process_local *local, const caskit_client *client) {
    ck_process_state *state = caskit__process_local_find(local, client);
    if (state) {
        free_state(state);
    }
}
