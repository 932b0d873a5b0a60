/*
 * Calls that do not block. A task is a function that makes ordinary calls, on a small stack of its
 * own. Wherever one of them would wait, the task returns to its loop, which tells the program what
 * to wait for. So no call is written twice. All tasks of a loop share one connection to each
 * server, on the pipelined transport. One thread at a time uses a loop.
 */
#ifndef CASKIT_PRIVATE_TASK_LOOP_H
#define CASKIT_PRIVATE_TASK_LOOP_H

#include <caskit/client.h>

#include <poll.h>

/* A connection to each server, and as many that are being given up. */
#define CK_MAX_WATCHED (2 * CASKIT_MAX_SERVERS)

typedef struct ck_task_loop ck_task_loop;
typedef struct ck_task ck_task;

/* Looks up the servers' names, which may block. A name that fails makes its tasks fail. */
CASKIT_API caskit_status caskit__task_loop_new(ck_task_loop **loop, caskit_client *client,
                                               caskit_error *error);
/* A task that has not ended is dropped, and what it holds is never freed. */
CASKIT_API void caskit__task_loop_free(ck_task_loop *loop);

/* The function first runs in the next progress. It may use only the loop's client. */
CASKIT_API caskit_status caskit__task_start(ck_task_loop *loop, void (*function)(void *),
                                            void *argument, caskit_error *error);
CASKIT_API size_t caskit__task_count(const ck_task_loop *loop);

/* Fills `watched`, and returns how many. `timeout_us` gets the longest wait; -1 for no limit. */
CASKIT_API size_t caskit__task_loop_watch(ck_task_loop *loop, struct pollfd watched[CK_MAX_WATCHED],
                                          int64_t *timeout_us);
/* Takes what `poll` has made of those, and runs each task that can go on until it waits again. */
CASKIT_API void caskit__task_loop_progress(ck_task_loop *loop, const struct pollfd *watched,
                                           size_t count);

/* Runs a function of the program's on the stack of the thread itself. Python and other runtimes
 * rely on that, and a task's stack is small. */
CASKIT_API void caskit__call_back(void (*function)(void *), void *argument);

#endif
