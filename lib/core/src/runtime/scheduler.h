/* The tasks of one loop, and which of them can run. No I/O. caskit-private/task.h says what a task
 * is. */
#ifndef CASKIT_RUNTIME_SCHEDULER_H
#define CASKIT_RUNTIME_SCHEDULER_H

#include "runtime/alarms.h"

#include <caskit-private/task.h>

#include <sys/queue.h>

typedef struct ck_task ck_task;

TAILQ_HEAD(task_list, ck_task);

typedef struct ck_scheduler {
    const caskit_client *client;
    struct ck_scope *scope; /* What its tasks' calls share. */
    size_t task_count;
    size_t spare_count;
    int64_t ran_at_us;
    struct task_list ready;
    struct task_list waiting;
    struct task_list spare;
    ck_alarms alarms;
    bool wants_flush; /* The running task has asked for its requests to go out at once. */
} ck_scheduler;

void caskit__scheduler_begin(ck_scheduler *scheduler, const caskit_client *client,
                             struct ck_scope *scope);
/* A task that has not ended is dropped, and what it holds is never freed. */
void caskit__scheduler_free(ck_scheduler *scheduler);
void caskit__scheduler_cancel_all(ck_scheduler *scheduler);

/* The longest wait before a task can run; -1 for no limit. */
int64_t caskit__scheduler_timeout_us(const ck_scheduler *scheduler);
/* Whether the wait of some task has ended by `now_us`, on the system's clock. */
bool caskit__scheduler_has_due(const ck_scheduler *scheduler, int64_t now_us);
/* Runs those, and each task that has been woken, until it waits again. Returns false if it has
 * stopped early for a task that wants a flush. */
bool caskit__scheduler_run(ck_scheduler *scheduler, int64_t now_us);

/* The function first runs in caskit__scheduler_run. NULL when out of memory. The task is gone once
 * the function returns. */
ck_task *caskit__task_start(ck_scheduler *scheduler, void (*function)(void *), void *argument);
/* From outside any task. Runs it to its end, with no wait. */
void caskit__task_cancel(ck_task *task);

/* NULL on the thread's own stack. */
ck_task *caskit__task_current(void);
ck_scheduler *caskit__scheduler_of(const ck_task *task);

/* That of the current task, or NULL. A task that uses a client other than its scheduler's gets NULL
 * and is cancelled, since that client could only block. */
struct ck_scope *caskit__task_scope(const caskit_client *client);
bool caskit__task_met_other_client(const ck_task *task);

/* Whether some call of the current task has succeeded, and so may have changed something. */
void caskit__task_note_success(void);
bool caskit__task_had_success(void);

/* Returns to the scheduler, until the time has passed or the task is woken. */
void caskit__task_wait(ck_task *task, int64_t timeout_us);
void caskit__task_wake(ck_task *task);

#endif
