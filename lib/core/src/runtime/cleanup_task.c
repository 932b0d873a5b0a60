#include "client/task.h"

#include <caskit-private/cleanup_task.h>

bool caskit__cleanup_task_start(void (*function)(void *), void *argument) {
    ck_task_loop *loop = caskit__task_loop_of(caskit__task_current());
    return caskit__task_start(loop, function, argument) != NULL;
}
