#include "heap.h"

#include <support/process.h>

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker sets the names
#define WRAPPED(type, name, ...)                                                                   \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

enum {
    MAX_BLOCKS = 1 << 16
};

static _Thread_local bool watching;
static void *blocks[MAX_BLOCKS];
static size_t block_count;

static _Thread_local struct {
    bool armed;
    bool for_good;
    bool failed;
    size_t successes_left;
} plan;

static bool must_fail(void) {
    if (!plan.armed) {
        return false;
    }
    if (plan.successes_left > 0) {
        plan.successes_left--;
        return false;
    }
    plan.armed = plan.for_good;
    plan.failed = true;
    errno = ENOMEM;
    return true;
}

static void *note(void *block) {
    if (watching && block) {
        if (block_count == MAX_BLOCKS) {
            die("too many blocks to watch");
        }
        blocks[block_count++] = block;
    }
    return block;
}

/* Most blocks die young, so the search begins at the newest. */
static bool forget(const void *block) {
    for (size_t i = watching && block ? block_count : 0; i-- > 0;) {
        if (blocks[i] == block) {
            blocks[i] = blocks[--block_count];
            return true;
        }
    }
    return false;
}

WRAPPED(void *, malloc, size_t size) {
    return must_fail() ? NULL : note(__real_malloc(size));
}

WRAPPED(void *, calloc, size_t count, size_t size) {
    return must_fail() ? NULL : note(__real_calloc(count, size));
}

WRAPPED(void *, aligned_alloc, size_t alignment, size_t size) {
    return must_fail() ? NULL : note(__real_aligned_alloc(alignment, size));
}

WRAPPED(void *, realloc, void *block, size_t size) {
    if (must_fail()) {
        return NULL;
    }
    bool watched = !block || forget(block);
    void *moved = __real_realloc(block, size);
    return watched ? note(moved) : moved;
}

WRAPPED(char *, strdup, const char *text) {
    return must_fail() ? NULL : note(__real_strdup(text));
}

WRAPPED(void *, mmap64, void *place, size_t size, int access, int flags, int fd, off_t offset) {
    return must_fail() ? MAP_FAILED : __real_mmap64(place, size, access, flags, fd, offset);
}

WRAPPED(void, free, void *block) {
    forget(block);
    __real_free(block);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

void heap_watch(void) {
    watching = true;
    block_count = 0;
}

size_t heap_reclaim(void) {
    watching = false;
    for (size_t i = 0; i < block_count; i++) {
        free(blocks[i]);
    }
    return block_count;
}

void heap_fail_after(size_t count, bool for_good) {
    plan.armed = true;
    plan.for_good = for_good;
    plan.failed = false;
    plan.successes_left = count;
}

bool heap_recover(void) {
    plan.armed = false;
    return plan.failed;
}
