#include "client/session.h"
#include "client/task.h"
#include "system/coroutine.h"

#include <caskit-private/checks.h>

#include <stdlib.h>

enum {
    STACK_SIZE = 256 << 10,
    /* Stacks that are kept for later tasks, with the pages that they have touched. */
    MAX_SPARE_TASKS = 256,
};

#define NOT_WAITING INT64_MAX

struct ck_task {
    ck_task_loop *loop;
    ck_coroutine *coroutine;
    void (*function)(void *); /* NULL once it has returned. */
    void *argument;
    void (*callback)(void *); /* What the task has asked its loop to run. */
    void *callback_argument;
    int64_t wake_at_us;
    ck_task *next;     /* Among the waiting, the ready or the spare. */
    ck_task **pointer; /* What points to it among the waiting. */
};

struct ck_task_loop {
    caskit_client *client;
    ck_scope scope;
    size_t task_count;
    size_t spare_count;
    ck_task *waiting;
    ck_task *spare;
    ck_task *ready;
    ck_task **ready_end;
    ck_endpoints endpoints[];
};

/* Lets a call find its task without an argument that every function would have to pass on. */
static _Thread_local ck_task *current_task;

ck_task *caskit__task_current(void) {
    return current_task;
}

ck_scope *caskit__scope_of_caller(caskit_client *client) {
    return current_task ? &current_task->loop->scope : &client->blocking;
}

caskit_status caskit__task_loop_new(ck_task_loop **loop, caskit_client *client,
                                    caskit_error *error) {
    ck_task_loop *self = *loop =
        calloc(1, sizeof *self + client->servers.count * sizeof(ck_endpoints));
    if (!self) {
        return CK_NO_MEMORY(error);
    }
    ck_transport transport = caskit__pipelined_transport(client->pipelined);
    self->client = client;
    self->scope =
        (ck_scope){.transport = transport, .max_link_sets = 1, .endpoints = self->endpoints};
    self->ready_end = &self->ready;
    for (size_t server = 0; server < client->servers.count; server++) {
        transport.ops->resolve(transport.self, server, &self->endpoints[server], &(ck_fault){0});
    }
    return CASKIT_OK;
}

static void free_tasks(ck_task *task) {
    for (ck_task *next; task; task = next) {
        next = task->next;
        caskit__coroutine_free(task->coroutine);
        free(task);
    }
}

void caskit__task_loop_free(ck_task_loop *loop) {
    if (loop) {
        free_tasks(loop->spare);
        free_tasks(loop->waiting);
        free_tasks(loop->ready);
        caskit__scope_free(&loop->scope, loop->client);
        free(loop);
    }
}

static void make_ready(ck_task *task) {
    task->wake_at_us = NOT_WAITING;
    task->next = NULL;
    *task->loop->ready_end = task;
    task->loop->ready_end = &task->next;
}

static void run_functions(void *argument) {
    for (ck_task *task = argument;;) {
        task->function(task->argument);
        task->function = NULL;
        caskit__coroutine_yield(task->coroutine);
    }
}

static ck_task *take_task(ck_task_loop *loop) {
    ck_task *task = loop->spare;
    if (task) {
        loop->spare = task->next;
        loop->spare_count--;
        return task;
    }
    task = calloc(1, sizeof *task);
    if (!task || !(task->coroutine = caskit__coroutine_new(STACK_SIZE))) {
        free(task);
        return NULL;
    }
    task->loop = loop;
    caskit__coroutine_reset(task->coroutine, run_functions, task);
    return task;
}

caskit_status caskit__task_start(ck_task_loop *loop, void (*function)(void *), void *argument,
                                 caskit_error *error) {
    ck_task *task = take_task(loop);
    if (!task) {
        return CK_NO_MEMORY(error);
    }
    task->function = function;
    task->argument = argument;
    loop->task_count++;
    make_ready(task);
    return CASKIT_OK;
}

size_t caskit__task_count(const ck_task_loop *loop) {
    return loop->task_count;
}

void caskit__task_wait(ck_task *task, int64_t timeout_us) {
    ck_task_loop *loop = task->loop;
    task->wake_at_us = system_now_us(&loop->client->system) + timeout_us;
    task->next = loop->waiting;
    task->pointer = &loop->waiting;
    if (task->next) {
        task->next->pointer = &task->next;
    }
    loop->waiting = task;
    caskit__coroutine_yield(task->coroutine);
}

void caskit__task_wake(ck_task *task) {
    if (task->wake_at_us == NOT_WAITING) {
        return;
    }
    *task->pointer = task->next;
    if (task->next) {
        task->next->pointer = task->pointer;
    }
    make_ready(task);
}

void caskit__call_back(void (*function)(void *), void *argument) {
    ck_task *task = current_task;
    if (!task) {
        function(argument);
        return;
    }
    task->callback = function;
    task->callback_argument = argument;
    caskit__coroutine_yield(task->coroutine);
}

static void retire(ck_task *task) {
    ck_task_loop *loop = task->loop;
    loop->task_count--;
    if (loop->spare_count == MAX_SPARE_TASKS) {
        task->next = NULL;
        free_tasks(task);
        return;
    }
    task->next = loop->spare;
    loop->spare = task;
    loop->spare_count++;
}

static void run_until_it_waits(ck_task *task) {
    for (;;) {
        task->callback = NULL;
        current_task = task;
        caskit__coroutine_resume(task->coroutine);
        current_task = NULL;
        if (!task->callback) {
            break;
        }
        task->callback(task->callback_argument);
    }
    if (!task->function) {
        retire(task);
    }
}

static void run_ready_tasks(ck_task_loop *loop) {
    while (loop->ready) {
        ck_task *task = loop->ready;
        loop->ready = task->next;
        if (!loop->ready) {
            loop->ready_end = &loop->ready;
        }
        run_until_it_waits(task);
    }
}

static void wake_those_due(ck_task_loop *loop) {
    int64_t now_us = system_now_us(&loop->client->system);
    for (ck_task *task = loop->waiting, *next; task; task = next) {
        next = task->next;
        if (task->wake_at_us <= now_us) {
            caskit__task_wake(task);
        }
    }
}

size_t caskit__task_loop_watch(ck_task_loop *loop, struct pollfd watched[CK_MAX_WATCHED],
                               int64_t *timeout_us) {
    int64_t wake_at_us = NOT_WAITING;
    for (const ck_task *task = loop->waiting; task; task = task->next) {
        wake_at_us = CK_MIN(wake_at_us, task->wake_at_us);
    }
    int64_t left_us = CK_MAX(wake_at_us - system_now_us(&loop->client->system), 0);
    *timeout_us = loop->ready ? 0 : loop->waiting ? left_us : -1;
    ck_link_set *links = caskit__scope_links(&loop->scope, loop->client);
    return links ? caskit__link_set_watch(links, watched) : 0;
}

/* All tasks run before anything is written, so that their requests share a system call. */
void caskit__task_loop_progress(ck_task_loop *loop, const struct pollfd *watched, size_t count) {
    ck_link_set *links = caskit__scope_links(&loop->scope, loop->client);
    if (links) {
        caskit__link_set_serve(links, watched, count);
    }
    wake_those_due(loop);
    run_ready_tasks(loop);
    links = caskit__scope_links(&loop->scope, loop->client);
    if (links) {
        caskit__link_set_flush(links);
    }
}
