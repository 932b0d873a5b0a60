#include "runtime/runtime.h"

#include <caskit-private/checks.h>

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    NO_SUCH_ADVICE = -1
};

/* How many calls of `fork` lie between the first process and this one. */
static _Atomic uint64_t fork_depth;
static pthread_once_t handler_once = PTHREAD_ONCE_INIT;
static bool has_handler;

static void count_fork(void) {
    fork_depth++;
}

static void install_handler(void) {
    has_handler = pthread_atfork(NULL, NULL, count_fork) == 0;
}

caskit_status caskit__fork_watch_begin(ck_fork_watch *watch, caskit_error *error) {
    pthread_once(&handler_once, install_handler);
    size_t size = sizeof *watch->wiped;
    void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) {
        return CK_NO_MEMORY(error);
    }
    watch->wiped = page;
    /* qemu-user says yes to all advice and follows none, which a senseless one reveals. */
    watch->needs_pid = !has_handler || madvise(page, size, NO_SUCH_ADVICE) == 0 ||
                       madvise(page, size, MADV_WIPEONFORK) != 0;
    return CASKIT_OK;
}

void caskit__fork_watch_end(ck_fork_watch *watch) {
    if (watch->wiped) {
        munmap((void *)watch->wiped, sizeof *watch->wiped);
    }
}

/* Each sign of a fork only raises this number, so it differs from that of every ancestor. */
static uint64_t generation(ck_fork_watch *watch) {
    uint64_t serial = atomic_load(watch->wiped);
    if (serial == 0) {
        uint64_t fresh = atomic_fetch_add(&watch->last_serial, 1) + 1;
        if (atomic_compare_exchange_strong(watch->wiped, &serial, fresh)) {
            serial = fresh;
        }
    }
    return serial + fork_depth;
}

static uint64_t this_process(const caskit_client *client) {
    ck_fork_watch *watch = (ck_fork_watch *)&runtime_of(client)->forks;
    return generation(watch) << 32 | (watch->needs_pid ? (uint32_t)getpid() : 0);
}

static bool is_ours(const ck_process_state *state, const caskit_client *client) {
    return state && state->process == this_process(client);
}

static void free_state(ck_process_state *state) {
    pthread_mutex_destroy(&state->mutex);
    free(state);
}

__attribute__((noinline)) static void *find_or_make(ck_process_local *local,
                                                    const caskit_client *client, size_t size) {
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

/* Each ID passes through here, so the usual case calls nothing. A state that is marked with a
 * process ID never matches, and neither does any state while the page is wiped. */
void *caskit__process_local_get(ck_process_local *local, const caskit_client *client, size_t size) {
    ck_process_state *state = atomic_load(&local->state);
    uint64_t serial = atomic_load(runtime_of(client)->forks.wiped);
    bool is_plainly_ours = state && serial != 0 && state->process == (serial + fork_depth) << 32;
    return is_plainly_ours ? state : find_or_make(local, client, size);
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
