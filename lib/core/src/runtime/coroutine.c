/*
 * Switches stacks with siglongjmp, since each use of a context makes a system call for the signal
 * mask. A context is used only to get onto a new stack. The sanitizers run this same code.
 */

/* The fortified longjmp takes a jump to another stack for a fault. */
#undef _FORTIFY_SOURCE

#include "runtime/coroutine.h"

#include "system/sanitizers.h"

#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>

#if CK_WITH_ASAN
#include <sanitizer/asan_interface.h>
#elif CK_WITH_TSAN
#include <sanitizer/tsan_interface.h>
#endif

enum {
    /* Larger than any of our frames, so that an overflow cannot step over it. */
    GUARD_SIZE = 128 << 10
};

/* One end of a switch. The sanitizers must be told of each, or they lose track of the stack. */
typedef struct side {
    sigjmp_buf left_at;
    const void *stack;
    size_t stack_size;
    void *sanitizer_state;
} side;

/* Lies above its stack, in the same mapping. */
struct ck_coroutine {
    side own;
    side resumer;
    bool has_begun;
    ucontext_t beginning;
    void (*entry)(void *);
    void *argument;
};

static size_t mapping_size(size_t stack_size) {
    return GUARD_SIZE + stack_size + sizeof(ck_coroutine);
}

ck_coroutine *caskit__coroutine_new(size_t stack_size) {
    size_t size = mapping_size(stack_size);
    char *guard = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (guard == MAP_FAILED) {
        return NULL;
    }
    char *stack = guard + GUARD_SIZE;
    if (mprotect(stack, size - GUARD_SIZE, PROT_READ | PROT_WRITE) != 0) {
        munmap(guard, size);
        return NULL;
    }
    ck_coroutine *self = (void *)(stack + stack_size);
    self->own.stack = stack;
    self->own.stack_size = stack_size;
    return self;
}

static void forget_frames(side *own) {
#if CK_WITH_ASAN
    __asan_unpoison_memory_region(own->stack, own->stack_size);
#elif CK_WITH_TSAN
    if (own->sanitizer_state) {
        __tsan_destroy_fiber(own->sanitizer_state);
    }
#endif
    own->sanitizer_state = NULL;
}

void caskit__coroutine_free(ck_coroutine *self) {
    if (self) {
        forget_frames(&self->own);
        munmap((char *)self->own.stack - GUARD_SIZE, mapping_size(self->own.stack_size));
    }
}

static void announce_arrival(side *here, side *left) {
#if CK_WITH_ASAN
    __sanitizer_finish_switch_fiber(here->sanitizer_state, &left->stack, &left->stack_size);
#else
    (void)here, (void)left;
#endif
}

/* makecontext passes only ints. */
static void begin(unsigned high, unsigned low) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    ck_coroutine *self = (ck_coroutine *)(uintptr_t)((uint64_t)high << 32 | low);
    announce_arrival(&self->own, &self->resumer);
    self->entry(self->argument);
}

void caskit__coroutine_reset(ck_coroutine *self, void (*entry)(void *), void *argument) {
    self->entry = entry;
    self->argument = argument;
    self->has_begun = false;
    forget_frames(&self->own);
#if CK_WITH_TSAN
    self->own.sanitizer_state = __tsan_create_fiber(0);
#endif
}

/* Goes on where the other side left, or at `beginning` if that is not NULL. */
static void switch_sides(side *from, side *to, const ucontext_t *beginning) {
    if (sigsetjmp(from->left_at, 0) != 0) {
        announce_arrival(from, to);
        return;
    }
#if CK_WITH_ASAN
    __sanitizer_start_switch_fiber(&from->sanitizer_state, to->stack, to->stack_size);
#elif CK_WITH_TSAN
    from->sanitizer_state = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(to->sanitizer_state, 0);
#endif
    if (beginning) {
        setcontext(beginning);
    }
    siglongjmp(to->left_at, 1);
}

/* Made only now, since a context also sets the signal mask, which the program may have changed. */
static const ucontext_t *make_beginning(ck_coroutine *self) {
    uint64_t address = (uintptr_t)self;
    getcontext(&self->beginning);
    self->beginning.uc_stack =
        (stack_t){.ss_sp = (void *)self->own.stack, .ss_size = self->own.stack_size};
    makecontext(&self->beginning, (void (*)(void))begin, 2, (unsigned)(address >> 32),
                (unsigned)address);
    self->has_begun = true;
    return &self->beginning;
}

void caskit__coroutine_resume(ck_coroutine *self) {
    switch_sides(&self->resumer, &self->own, self->has_begun ? NULL : make_beginning(self));
}

void caskit__coroutine_yield(ck_coroutine *self) {
    switch_sides(&self->own, &self->resumer, NULL);
}
