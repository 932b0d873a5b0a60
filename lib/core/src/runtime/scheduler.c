#include "runtime/scheduler.h"

#include "runtime/coroutine.h"
#include "runtime/runtime.h"

#include <caskit-private/checks.h>
#include <caskit-private/task.h>

#include <stdlib.h>

enum {
    STACK_SIZE = 256 << 10,
    /* Stacks are kept for later tasks, with the pages that they have touched, since making one
     * takes several times as long as a call. Those past the first number stay only while in use. */
    LASTING_SPARE_TASKS = 320,
    MAX_SPARE_TASKS = 4096,
    UNUSED_US = 1000000,
    MOST_FREED_AT_ONCE = 64,
};

struct ck_task {
    ck_alarm alarm; /* Set while it waits. It comes first, so that it leads to its task. */
    ck_scheduler *scheduler;
    struct task_list *list; /* NULL while it runs. */
    TAILQ_ENTRY(ck_task) place;
    ck_coroutine *coroutine;
    void (*function)(void *); /* NULL once it has returned. */
    void *argument;
    void (*callback)(void *); /* What the task has asked its loop to run. */
    void *callback_argument;
    int64_t ended_at_us;
    bool cancelled;
    bool met_other_client;
    bool had_success;
};

/* Lets a call find its task without an argument that every function would have to pass on. */
static _Thread_local ck_task *current_task;

ck_task *caskit__task_current(void) {
    return current_task;
}

ck_scheduler *caskit__scheduler_of(const ck_task *task) {
    return task->scheduler;
}

bool caskit__cancelled(void) {
    return current_task && current_task->cancelled;
}

struct ck_scope *caskit__task_scope(const caskit_client *client) {
    ck_task *task = current_task;
    if (task && task->scheduler->client != client) {
        task->cancelled = task->met_other_client = true;
        return NULL;
    }
    return task ? task->scheduler->scope : NULL;
}

bool caskit__task_met_other_client(const ck_task *task) {
    return task->met_other_client;
}

void caskit__task_note_success(void) {
    if (current_task) {
        current_task->had_success = true;
    }
}

bool caskit__task_had_success(void) {
    return current_task->had_success;
}

void caskit__scheduler_begin(ck_scheduler *scheduler, const caskit_client *client,
                             struct ck_scope *scope) {
    *scheduler = (ck_scheduler){.client = client, .scope = scope};
    TAILQ_INIT(&scheduler->ready);
    TAILQ_INIT(&scheduler->waiting);
    TAILQ_INIT(&scheduler->spare);
}

static void free_task(ck_task *task) {
    caskit__coroutine_free(task->coroutine);
    free(task);
}

static void free_tasks(const struct task_list *list) {
    for (ck_task *task = TAILQ_FIRST(list), *next; task; task = next) {
        next = TAILQ_NEXT(task, place);
        free_task(task);
    }
}

void caskit__scheduler_free(ck_scheduler *scheduler) {
    free_tasks(&scheduler->spare);
    free_tasks(&scheduler->waiting);
    free_tasks(&scheduler->ready);
    caskit__alarms_free(&scheduler->alarms);
}

static void unlist(ck_task *task) {
    if (task->list == &task->scheduler->waiting) {
        caskit__alarms_remove(&task->scheduler->alarms, &task->alarm);
    }
    if (task->list) {
        TAILQ_REMOVE(task->list, task, place);
    }
    task->list = NULL;
}

static void move_to(ck_task *task, struct task_list *list) {
    unlist(task);
    TAILQ_INSERT_TAIL(list, task, place);
    task->list = list;
}

static void run_functions(void *argument) {
    for (ck_task *task = argument;;) {
        // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): each start sets it again
        task->function(task->argument);
        task->function = NULL;
        caskit__coroutine_yield(task->coroutine);
    }
}

/* The stack that was used last is the likeliest to be in the processor's cache. */
static ck_task *take_task(ck_scheduler *scheduler) {
    ck_task *task = TAILQ_LAST(&scheduler->spare, task_list);
    if (task) {
        scheduler->spare_count--;
        return task;
    }
    task = calloc(1, sizeof *task);
    if (!task || !(task->coroutine = caskit__coroutine_new(STACK_SIZE))) {
        free(task);
        return NULL;
    }
    task->scheduler = scheduler;
    caskit__coroutine_reset(task->coroutine, run_functions, task);
    return task;
}

ck_task *caskit__task_start(ck_scheduler *scheduler, void (*function)(void *), void *argument) {
    bool has_room = caskit__alarms_reserve(&scheduler->alarms, scheduler->task_count + 1);
    ck_task *task = has_room ? take_task(scheduler) : NULL;
    if (task) {
        task->function = function;
        task->argument = argument;
        task->cancelled = task->met_other_client = task->had_success = false;
        scheduler->task_count++;
        move_to(task, &scheduler->ready);
    }
    return task;
}

bool caskit__cleanup_task_start(void (*function)(void *), void *argument) {
    return caskit__task_start(current_task->scheduler, function, argument) != NULL;
}

void caskit__task_wait(ck_task *task, int64_t timeout_us) {
    if (task->cancelled) {
        return;
    }
    ck_scheduler *scheduler = task->scheduler;
    move_to(task, &scheduler->waiting);
    caskit__alarms_add(&scheduler->alarms, &task->alarm,
                       client_now_us(scheduler->client) + timeout_us);
    caskit__coroutine_yield(task->coroutine);
}

void caskit__task_wake(ck_task *task) {
    if (task->list == &task->scheduler->waiting) {
        move_to(task, &task->scheduler->ready);
    }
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
    ck_scheduler *scheduler = task->scheduler;
    scheduler->task_count--;
    if (scheduler->spare_count == MAX_SPARE_TASKS) {
        free_task(task);
    } else {
        task->ended_at_us = scheduler->ran_at_us;
        move_to(task, &scheduler->spare);
        scheduler->spare_count++;
    }
}

static void run_until_it_waits(ck_task *task) {
    unlist(task);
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

void caskit__task_cancel(ck_task *task) {
    task->cancelled = true;
    run_until_it_waits(task);
}

void caskit__scheduler_cancel_all(ck_scheduler *scheduler) {
    while (scheduler->task_count > 0) {
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a task leaves its list before it is freed
        caskit__task_cancel(
            TAILQ_FIRST(TAILQ_EMPTY(&scheduler->ready) ? &scheduler->waiting : &scheduler->ready));
    }
}

int64_t caskit__scheduler_timeout_us(const ck_scheduler *scheduler) {
    const ck_alarm *first = first_alarm(&scheduler->alarms);
    if (!TAILQ_EMPTY(&scheduler->ready) || !first) {
        return TAILQ_EMPTY(&scheduler->ready) ? -1 : 0;
    }
    int64_t left_us = first->at_us - client_now_us(scheduler->client);
    return CK_MAX(left_us, 0);
}

bool caskit__scheduler_has_due(const ck_scheduler *scheduler, int64_t now_us) {
    const ck_alarm *first = first_alarm(&scheduler->alarms);
    return first && first->at_us <= now_us;
}

static void free_unused_tasks(ck_scheduler *scheduler) {
    ck_task *task = TAILQ_FIRST(&scheduler->spare);
    for (int i = 0; i < MOST_FREED_AT_ONCE && scheduler->spare_count > LASTING_SPARE_TASKS &&
                    scheduler->ran_at_us - task->ended_at_us >= UNUSED_US;
         i++) {
        ck_task *next = TAILQ_NEXT(task, place);
        unlist(task);
        free_task(task);
        scheduler->spare_count--;
        task = next;
    }
}

bool caskit__scheduler_run(ck_scheduler *scheduler, int64_t now_us) {
    scheduler->ran_at_us = now_us;
    free_unused_tasks(scheduler);
    while (caskit__scheduler_has_due(scheduler, now_us)) {
        caskit__task_wake((ck_task *)first_alarm(&scheduler->alarms));
    }
    scheduler->wants_flush = false;
    while (!TAILQ_EMPTY(&scheduler->ready) && !scheduler->wants_flush) {
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a task leaves its list before it is freed
        run_until_it_waits(TAILQ_FIRST(&scheduler->ready));
    }
    return TAILQ_EMPTY(&scheduler->ready);
}
