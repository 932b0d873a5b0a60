/*
 * What lies under calls that do not block. A task is a function that makes ordinary calls, on a
 * small stack of its own. Wherever one of them would wait, the task returns to its loop, which
 * tells the program what to wait for. So no call is written twice. All tasks of a loop share one
 * connection to each server, on the pipelined transport. One thread at a time uses a loop.
 */
#ifndef CASKIT_PRIVATE_TASK_H
#define CASKIT_PRIVATE_TASK_H

#include <caskit/client.h>

#include <stdbool.h>

/* Runs a function of the program's on the stack of the thread itself. Python and other runtimes
 * rely on that, and a task's stack is small. */
CASKIT_API void caskit__call_back(void (*function)(void *), void *argument);

/* Whether the caller is a task that must end now. Its deadlines have passed and its sleeps take no
 * time, so only a wait that outlasts deadlines has to ask. */
CASKIT_API bool caskit__cancelled(void);

/* Only for a task, which may have been cancelled and so can no longer reach a server. Runs the
 * function as another task of the same loop, which nobody waits for. It may outlive every handle,
 * and is cancelled when the loop is freed. False when out of memory. */
CASKIT_API bool caskit__cleanup_task_start(void (*function)(void *), void *argument);

#endif
