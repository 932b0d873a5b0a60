#include "runtime/sleeper.h"

#include "system/sanitizers.h"

#include <time.h>

#if CK_WITH_TSAN
#include <sanitizer/tsan_interface.h>
#endif

void caskit__sleeper_begin(ck_sleeper *self) {
    self->task = caskit__task_current();
    sem_init(&self->wakes, 0, 0);
}

void caskit__sleeper_end(ck_sleeper *self) {
    sem_destroy(&self->wakes);
}

static bool block(sem_t *wakes, int64_t timeout_us) {
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    int64_t nanoseconds = until.tv_nsec + timeout_us * 1000;
    until.tv_sec += nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    bool woken = sem_clockwait(wakes, CLOCK_MONOTONIC, &until) == 0;
#if CK_WITH_TSAN
    /* ThreadSanitizer knows sem_post, and not this way to wait. */
    __tsan_acquire(wakes);
#endif
    return woken;
}

bool caskit__sleeper_wait(ck_sleeper *self, const ck_system *system, int64_t timeout_us) {
    if (sem_trywait(&self->wakes) == 0) {
        return true;
    }
    if (self->task) {
        caskit__task_wait(self->task, timeout_us);
    } else if (system->ops->yield) {
        system->ops->yield(system->self);
    } else {
        return block(&self->wakes, timeout_us);
    }
    return sem_trywait(&self->wakes) == 0;
}

void caskit__sleeper_wake(ck_sleeper *self) {
    if (self->task) {
        caskit__task_wake(self->task);
    }
    sem_post(&self->wakes);
}
