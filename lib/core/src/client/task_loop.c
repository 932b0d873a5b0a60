#include "client/task.h"
#include "exchange/session.h"
#include "runtime/alarms.h"
#include "runtime/coroutine.h"
#include "servers/address_book.h"

#include <caskit-private/checks.h>

#include <stdlib.h>
#include <sys/queue.h>

enum {
    STACK_SIZE = 256 << 10,
    /* Stacks that are kept for later tasks, with the pages that they have touched. */
    MAX_SPARE_TASKS = 256,
};

TAILQ_HEAD(task_list, ck_task);

struct ck_task {
    ck_alarm alarm; /* Set while it waits. It comes first, so that it leads to its task. */
    ck_task_loop *loop;
    struct task_list *list; /* NULL while it runs. */
    TAILQ_ENTRY(ck_task) place;
    ck_coroutine *coroutine;
    void (*function)(void *); /* NULL once it has returned. */
    void *argument;
    void (*callback)(void *); /* What the task has asked its loop to run. */
    void *callback_argument;
    bool cancelled;
    bool met_other_client;
};

struct ck_task_loop {
    caskit_client *client;
    ck_scope scope;
    size_t task_count;
    size_t spare_count;
    struct task_list ready;
    struct task_list waiting;
    struct task_list spare;
    ck_alarms alarms;
    bool skips_lookups;
    ck_address_book addresses;
};

/* Lets a call find its task without an argument that every function would have to pass on. */
static _Thread_local ck_task *current_task;

ck_task *caskit__task_current(void) {
    return current_task;
}

ck_task_loop *caskit__task_loop_of(const ck_task *task) {
    return task->loop;
}

bool caskit__cancelled(void) {
    return current_task && current_task->cancelled;
}

ck_scope *caskit__scope_of_caller(caskit_client *client) {
    ck_task *task = current_task;
    if (task && task->loop->client == client) {
        return &task->loop->scope;
    }
    if (task) {
        task->cancelled = task->met_other_client = true;
    }
    return &client->blocking;
}

bool caskit__task_met_other_client(const ck_task *task) {
    return task->met_other_client;
}

caskit_status caskit__task_loop_new(ck_task_loop **loop, caskit_client *client,
                                    ck_task_loop_settings settings, caskit_error *error) {
    ck_task_loop *self = *loop = calloc(1, sizeof *self);
    if (!self) {
        return CK_NO_MEMORY(error);
    }
    self->client = client;
    self->scope = (ck_scope){.transport = caskit__pipelined_transport(client->pipelined),
                             .max_connection_sets = 1,
                             .addresses = &self->addresses,
                             .on_socket = settings.on_socket,
                             .socket_context = settings.context};
    TAILQ_INIT(&self->ready);
    TAILQ_INIT(&self->waiting);
    TAILQ_INIT(&self->spare);
    self->skips_lookups = settings.skips_lookups;
    self->addresses.client = client;
    self->addresses.on_lookup = settings.on_lookup;
    self->addresses.context = settings.context;
    return caskit__address_book_begin(&self->addresses, !settings.skips_lookups, error);
}

ck_endpoints *caskit__task_loop_endpoints(ck_task_loop *loop, size_t server) {
    ck_address_entry *entry = caskit__address_book_entry(&loop->addresses, server);
    return entry ? &entry->endpoints : NULL;
}

size_t caskit__task_count(const ck_task_loop *loop) {
    return loop->task_count;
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

void caskit__task_loop_free(ck_task_loop *loop) {
    if (loop) {
        free_tasks(&loop->spare);
        free_tasks(&loop->waiting);
        free_tasks(&loop->ready);
        caskit__alarms_free(&loop->alarms);
        caskit__scope_free(&loop->scope, loop->client);
        caskit__address_book_free(&loop->addresses);
        free(loop);
    }
}

static void unlist(ck_task *task) {
    if (task->list == &task->loop->waiting) {
        caskit__alarms_remove(&task->loop->alarms, &task->alarm);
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
static ck_task *take_task(ck_task_loop *loop) {
    ck_task *task = TAILQ_LAST(&loop->spare, task_list);
    if (task) {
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

ck_task *caskit__task_start(ck_task_loop *loop, void (*function)(void *), void *argument) {
    bool has_room = caskit__alarms_reserve(&loop->alarms, loop->task_count + 1);
    ck_task *task = has_room ? take_task(loop) : NULL;
    if (task) {
        task->function = function;
        task->argument = argument;
        task->cancelled = task->met_other_client = false;
        loop->task_count++;
        move_to(task, &loop->ready);
    }
    return task;
}

void caskit__task_wait(ck_task *task, int64_t timeout_us) {
    if (task->cancelled) {
        return;
    }
    ck_task_loop *loop = task->loop;
    move_to(task, &loop->waiting);
    caskit__alarms_add(&loop->alarms, &task->alarm,
                       system_now_us(&loop->client->system) + timeout_us);
    caskit__coroutine_yield(task->coroutine);
}

void caskit__task_wake(ck_task *task) {
    if (task->list == &task->loop->waiting) {
        move_to(task, &task->loop->ready);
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
    ck_task_loop *loop = task->loop;
    loop->task_count--;
    if (loop->spare_count == MAX_SPARE_TASKS) {
        free_task(task);
    } else {
        move_to(task, &loop->spare);
        loop->spare_count++;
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

void caskit__task_loop_cancel_all(ck_task_loop *loop) {
    while (loop->task_count > 0) {
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a task leaves its list before it is freed
        caskit__task_cancel(TAILQ_FIRST(TAILQ_EMPTY(&loop->ready) ? &loop->waiting : &loop->ready));
    }
}

int64_t caskit__task_loop_timeout_us(const ck_task_loop *loop) {
    const ck_alarm *first = first_alarm(&loop->alarms);
    if (!TAILQ_EMPTY(&loop->ready) || !first) {
        return TAILQ_EMPTY(&loop->ready) ? -1 : 0;
    }
    int64_t left_us = first->at_us - system_now_us(&loop->client->system);
    return CK_MAX(left_us, 0);
}

/* If the program itself was held up, replies may be waiting that it has not yet reported. */
static void wake_those_due(ck_task_loop *loop, ck_connection_set *connections) {
    int64_t now_us = system_now_us(&loop->client->system);
    ck_alarm *first = first_alarm(&loop->alarms);
    if (first && first->at_us <= now_us && connections) {
        caskit__connection_set_poll(connections, 0);
    }
    while ((first = first_alarm(&loop->alarms)) && first->at_us <= now_us) {
        caskit__task_wake((ck_task *)first);
    }
}

/* All tasks run before anything is written, so that their requests share a system call. */
void caskit__task_loop_progress(ck_task_loop *loop, const struct pollfd *ready, size_t count) {
    ck_connection_set *connections = caskit__scope_connections(&loop->scope, loop->client);
    if (connections) {
        caskit__connection_set_serve(connections, ready, count);
    }
    wake_those_due(loop, connections);
    while (!TAILQ_EMPTY(&loop->ready)) {
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a task leaves its list before it is freed
        run_until_it_waits(TAILQ_FIRST(&loop->ready));
    }
    connections = caskit__scope_connections(&loop->scope, loop->client);
    if (connections) {
        caskit__connection_set_flush(connections);
    }
}

void caskit__task_loop_poll(ck_task_loop *loop, int64_t timeout_us) {
    if (!loop->skips_lookups) {
        caskit__address_book_look_up(&loop->addresses);
    }
    const ck_system *system = &loop->client->system;
    ck_connection_set *connections = caskit__scope_connections(&loop->scope, loop->client);
    int64_t own_us = caskit__task_loop_timeout_us(loop);
    timeout_us = own_us < 0 ? timeout_us : CK_MIN(timeout_us, own_us);
    bool has_work = !TAILQ_EMPTY(&loop->ready);
    if (!has_work && connections) {
        caskit__connection_set_poll(connections, timeout_us);
    } else if (!has_work) {
        system->ops->poll(system->self, NULL, 0, timeout_us);
    }
    caskit__task_loop_progress(loop, NULL, 0);
}
