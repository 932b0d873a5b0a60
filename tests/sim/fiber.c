#include "fiber.h"

#include "sanitizers.h"

#include <support/process.h>

#include <sys/mman.h>
#include <ucontext.h>

#if WITH_ASAN
#include <sanitizer/asan_interface.h>
#endif
#if WITH_TSAN
#include <sanitizer/tsan_interface.h>
#endif

enum {
    STACK_SIZE = 512 << 10,
    GUARD_SIZE = 256 << 10,
};

typedef struct fiber {
    ucontext_t context;
    void (*entry)(void);
    const void *stack;
    size_t stack_size;
    void *sanitizer_state;
} fiber;

static fiber fibers[FIBER_COUNT];
static fiber *current = fibers;
static fiber *previous;

static void announce_arrival(void) {
#if WITH_ASAN
    __sanitizer_finish_switch_fiber(current->sanitizer_state, &previous->stack,
                                    &previous->stack_size);
#endif
}

static void begin(void) {
    announce_arrival();
    current->entry();
}

static void *new_stack(void) {
    char *guard =
        mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (guard == MAP_FAILED || mprotect(guard + GUARD_SIZE, STACK_SIZE, PROT_READ | PROT_WRITE)) {
        die("making a stack");
    }
    return guard + GUARD_SIZE;
}

static void clear_sanitizer_state(fiber *self) {
#if WITH_ASAN
    __asan_unpoison_memory_region(self->stack, STACK_SIZE);
#elif WITH_TSAN
    fibers[0].sanitizer_state = __tsan_get_current_fiber();
    if (self->sanitizer_state) {
        __tsan_destroy_fiber(self->sanitizer_state);
    }
    self->sanitizer_state = __tsan_create_fiber(0);
#else
    (void)self;
#endif
}

static void point_at_beginning(fiber *self) {
    getcontext(&self->context);
    self->context.uc_stack = (stack_t){.ss_sp = (void *)self->stack, .ss_size = STACK_SIZE};
    makecontext(&self->context, begin, 0);
}

void fiber_reset(size_t index, void (*entry)(void)) {
    fiber *self = &fibers[index];
    if (!self->stack) {
        self->stack = new_stack();
        self->stack_size = STACK_SIZE;
    }
    self->entry = entry;
    clear_sanitizer_state(self);
    point_at_beginning(self);
}

/* Not swapcontext, at which AddressSanitizer wipes what it knows of the whole stack. */
void fiber_switch(size_t index) {
    volatile bool left = false;
    previous = current;
    current = &fibers[index];
    getcontext(&previous->context);
    if (!left) {
        left = true;
#if WITH_ASAN
        __sanitizer_start_switch_fiber(&previous->sanitizer_state, current->stack,
                                       current->stack_size);
#elif WITH_TSAN
        __tsan_switch_to_fiber(current->sanitizer_state, 0);
#endif
        setcontext(&current->context);
    }
    announce_arrival();
}

size_t fiber_current(void) {
    return (size_t)(current - fibers);
}
