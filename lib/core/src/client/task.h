/* What core's waits need to know of tasks. */
#ifndef CASKIT_TASK_H
#define CASKIT_TASK_H

#include "client/client.h"

#include <caskit-private/task_loop.h>

/* NULL on the thread's own stack. */
ck_task *caskit__task_current(void);

/* That of the current task's loop, or else the client's own. */
ck_scope *caskit__scope_of_caller(caskit_client *client);

/* Returns to the loop, until the time has passed or the task is woken. */
void caskit__task_wait(ck_task *task, int64_t timeout_us);
void caskit__task_wake(ck_task *task);

#endif
