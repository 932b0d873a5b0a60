/* Lets a caller wait for another, whether both are threads or tasks of one loop. */
#ifndef CASKIT_RUNTIME_SLEEPER_H
#define CASKIT_RUNTIME_SLEEPER_H

#include "runtime/scheduler.h"
#include "system/system.h"

#include <semaphore.h>

/* A caller that waits for a silent server ends just after its deadline. Those that queue behind it
 * stay this much longer to learn that, or they would report contention. */
#define CK_QUEUE_GRACE_US 25000

typedef struct ck_sleeper {
    ck_task *task;
    sem_t wakes;
} ck_sleeper;

/* By the caller that will sleep. */
void caskit__sleeper_begin(ck_sleeper *self);
void caskit__sleeper_end(ck_sleeper *self);

/* Returns whether it took a wake, which may have come before. It may also return early. */
bool caskit__sleeper_wait(ck_sleeper *self, const ck_system *system, int64_t timeout_us);
/* The sleeper may be gone once this returns. */
void caskit__sleeper_wake(ck_sleeper *self);

#endif
