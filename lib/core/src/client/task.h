/* Tasks and their loop, as core sees them. caskit-private/task.h says what they are. */
#ifndef CASKIT_TASK_H
#define CASKIT_TASK_H

#include "client/client.h"

#include <caskit-private/task.h>

typedef struct ck_task_loop ck_task_loop;
typedef struct ck_task ck_task;

typedef struct ck_task_loop_settings {
    /* As caskit_socket_fn, with the events of `poll`. May be NULL. */
    void (*on_socket)(void *context, int fd, short events);
    void (*on_lookup)(void *context, size_t server); /* May be NULL. */
    void *context;
    bool skips_lookups;
} ck_task_loop_settings;

/* Looks up the servers' names, which may block. A name that fails makes its tasks fail. */
caskit_status caskit__task_loop_new(ck_task_loop **loop, caskit_client *client,
                                    ck_task_loop_settings settings, caskit_error *error);
/* A task that has not ended is dropped, and what it holds is never freed. */
void caskit__task_loop_free(ck_task_loop *loop);
void caskit__task_loop_cancel_all(ck_task_loop *loop);
/* NULL when out of memory. */
ck_endpoints *caskit__task_loop_endpoints(ck_task_loop *loop, size_t server);
size_t caskit__task_count(const ck_task_loop *loop);

/* The longest wait before the next progress; -1 for no limit. */
int64_t caskit__task_loop_timeout_us(const ck_task_loop *loop);
/* Takes the sockets that are ready, and runs each task that can go on until it waits again. */
void caskit__task_loop_progress(ck_task_loop *loop, const struct pollfd *ready, size_t count);
/* One wait of at most `timeout_us`, and one progress. */
void caskit__task_loop_poll(ck_task_loop *loop, int64_t timeout_us);

/* The function first runs in a progress, and may use only the loop's client. NULL when out of
 * memory. The task is gone once the function returns. */
ck_task *caskit__task_start(ck_task_loop *loop, void (*function)(void *), void *argument);
/* From outside any task. Runs it to its end, with no wait. */
void caskit__task_cancel(ck_task *task);

/* NULL on the thread's own stack. */
ck_task *caskit__task_current(void);
ck_task_loop *caskit__task_loop_of(const ck_task *task);

/* That of the current task's loop, or else the client's own. A task that uses a client other than
 * its loop's is cancelled, since that client could only block. */
ck_scope *caskit__scope_of_caller(caskit_client *client);
bool caskit__task_met_other_client(const ck_task *task);

/* Returns to the loop, until the time has passed or the task is woken. */
void caskit__task_wait(ck_task *task, int64_t timeout_us);
void caskit__task_wake(ck_task *task);

#endif
