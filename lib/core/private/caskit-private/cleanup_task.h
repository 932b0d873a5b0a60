/* Tidying up after a call that was cancelled, and so can no longer reach a server itself. */
#ifndef CASKIT_PRIVATE_CLEANUP_TASK_H
#define CASKIT_PRIVATE_CLEANUP_TASK_H

#include <caskit/base.h>

#include <stdbool.h>

/* Only for a task. Runs the function as another task of the same loop, which nobody waits for. It
 * may outlive every handle, and is cancelled when the loop is freed. False when out of memory. */
CASKIT_API bool caskit__cleanup_task_start(void (*function)(void *), void *argument);

#endif
