/* Time moves only from one event to the next. Events are handled on the thread's own stack. */
#include "world.h"

#include "runtime/coroutine.h"

#include <caskit-private/checks.h>

enum {
    /* Place 0 is the scenario itself, on the thread's own stack. */
    MAX_ACTORS = 65,
    STACK_SIZE = 512 << 10,
    MAX_EVENTS = 1 << 16,
    MAX_EVENTS_IN_A_SEED = 5000000,
    LEAST_LULL_US = 2000,
    FIRST_YIELD_US = 40,
    MOST_YIELD_US = 10000,
};

typedef struct event {
    int64_t time_us;
    uint64_t number; /* Orders events of one time. */
    void (*happen)(void *argument);
    void *argument;
} event;

typedef struct actor {
    sim_process *process; /* NULL while the place is free. */
    sim_actor_fn function;
    void *context;
    size_t index;
    int64_t yield_us;
    uint64_t alarm; /* The number of the event that is to wake it. Earlier ones are void. */
    bool polls;
    bool parked; /* Its coroutine has ended its last function, and can take another. */
} actor;

static int64_t now_us;
static uint64_t events_made;
static event events[MAX_EVENTS]; /* A binary heap. */
static size_t event_count;
static actor actors[MAX_ACTORS];
static ck_coroutine *coroutines[MAX_ACTORS];
static size_t current;
static size_t last_place; /* Of those that are in use. */

static bool precedes(const event *a, const event *b) {
    return a->time_us != b->time_us ? a->time_us < b->time_us : a->number < b->number;
}

void schedule_at(int64_t time_us, void (*happen)(void *argument), void *argument) {
    sim_check(event_count < MAX_EVENTS && events_made < MAX_EVENTS_IN_A_SEED,
              "the scenario does not come to an end");
    event added = {time_us, events_made++, happen, argument};
    size_t place = event_count++;
    for (; place > 0 && precedes(&added, &events[(place - 1) / 2]); place = (place - 1) / 2) {
        events[place] = events[(place - 1) / 2];
    }
    events[place] = added;
}

static void wake(void *argument) {
    actor *sleeper = argument;
    if (!sleeper->process->crashed) {
        current = (size_t)(sleeper - actors);
        caskit__coroutine_resume(coroutines[current]);
        current = 0;
    }
}

static void set_alarm(actor *sleeper, int64_t time_us) {
    sleeper->alarm = events_made;
    schedule_at(time_us, wake, sleeper);
}

static void handle_next_event(void) {
    event next = events[0];
    event last = events[--event_count];
    size_t place = 0;
    for (size_t child = 1; child < event_count; child = 2 * place + 1) {
        child += child + 1 < event_count && precedes(&events[child + 1], &events[child]);
        if (!precedes(&events[child], &last)) {
            break;
        }
        events[place] = events[child];
        place = child;
    }
    events[place] = last;
    if (next.happen == wake && ((actor *)next.argument)->alarm != next.number) {
        return;
    }
    now_us = CK_MAX(now_us, next.time_us);
    next.happen(next.argument);
}

void schedule_begin(void) {
    now_us = SIM_START_US;
    events_made = 1;
}

int64_t sim_now_us(void) {
    return now_us;
}

size_t schedule_current(void) {
    return current;
}

void schedule_abandon(void) {
    caskit__coroutine_yield(coroutines[current]);
}

static void act(void *argument) {
    for (actor *self = argument;;) {
        self->parked = false;
        /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): a parked actor wakes with a new one
         */
        self->function(self->context, self->index);
        *self = (actor){.parked = true};
        schedule_abandon();
    }
}

static void start(void *argument) {
    actor *newcomer = argument;
    ck_coroutine **coroutine = &coroutines[newcomer - actors];
    *coroutine = *coroutine ? *coroutine : caskit__coroutine_new(STACK_SIZE);
    sim_check(*coroutine, "out of memory");
    if (!newcomer->parked) {
        caskit__coroutine_reset(*coroutine, act, newcomer);
    }
    wake(newcomer);
}

static actor spawned[MAX_ACTORS];
static size_t spawned_count;

static void place_actor(actor wanted) {
    size_t place = 1;
    while (place < MAX_ACTORS && actors[place].process) {
        place++;
    }
    sim_check(place < MAX_ACTORS, "too many actors");
    wanted.parked = actors[place].parked;
    actors[place] = wanted;
    last_place = CK_MAX(last_place, place);
    schedule_at(now_us + (int64_t)sim_random(0, 200), start, &actors[place]);
}

void schedule_spawn(sim_process *process, sim_actor_fn function, void *context, size_t index) {
    actor wanted = {.process = process, .function = function, .context = context, .index = index};
    if (current != 0) {
        place_actor(wanted);
        return;
    }
    /* Held back, or a call that the scenario makes before its run would start them. */
    sim_check(spawned_count < MAX_ACTORS, "too many actors");
    spawned[spawned_count++] = wanted;
}

static void act_as_task(void *argument) {
    const actor *self = argument;
    sim_sleep_us((int64_t)sim_random(0, 200));
    self->function(self->context, self->index);
}

static void run_loop(void *context, size_t index) {
    sim_process *process = context;
    while (process->loop->scheduler.task_count > 0) {
        caskit__task_loop_poll(process->loop, INT64_MAX);
    }
}

static void place_task(actor wanted) {
    sim_process *process = wanted.process;
    if (!process->loop) {
        sim_ok(caskit__task_loop_new(&process->loop, process->client, (ck_task_loop_settings){0},
                                     NULL));
    }
    if (process->loop->scheduler.task_count == 0) {
        place_actor((actor){.process = process, .function = run_loop, .context = process});
    }
    actor *kept = sim_alloc(sizeof *kept);
    *kept = wanted;
    sim_check(caskit__task_start(&process->loop->scheduler, act_as_task, kept), "out of memory");
}

void schedule_drain(void) {
    sim_check(current == 0, "an actor cannot start a run");
    for (size_t i = 0; i < spawned_count; i++) {
        (spawned[i].process->style == SIM_TASKS ? place_task : place_actor)(spawned[i]);
    }
    spawned_count = 0;
    while (event_count > 0) {
        handle_next_event();
    }
    for (size_t i = 0; i < MAX_ACTORS; i++) {
        actors[i].process = NULL;
        actors[i].polls = false;
    }
    last_place = 0;
}

static void wait_until(int64_t until_us) {
    if (caskit__task_current()) {
        caskit__task_wait(caskit__task_current(), until_us - now_us);
        return;
    }
    if (current != 0) {
        set_alarm(&actors[current], until_us);
        schedule_abandon();
        return;
    }
    while (event_count > 0 && events[0].time_us <= until_us) {
        handle_next_event();
    }
    now_us = until_us;
}

void sim_sleep_us(int64_t duration_us) {
    actors[current].yield_us = 0;
    wait_until(now_us + CK_MAX(duration_us, 0));
    /* Servers also fail while nobody asks them. */
    if (duration_us > LEAST_LULL_US) {
        faults_visit_server(sim_random(0, world_server_count() - 1), NULL);
    }
}

void schedule_yield(void) {
    actor *self = &actors[current];
    self->yield_us = CK_MIN(self->yield_us + self->yield_us / 2 + FIRST_YIELD_US, MOST_YIELD_US);
    wait_until(now_us + self->yield_us);
}

void schedule_wait_for(bool (*holds)(void *argument), void *argument, int64_t timeout_us) {
    int64_t until_us = now_us + timeout_us;
    actors[current].yield_us = 0;
    while (!holds(argument) && now_us < until_us) {
        if (current != 0) {
            actors[current].polls = true;
            wait_until(until_us);
            actors[current].polls = false;
        } else if (event_count > 0 && events[0].time_us <= until_us) {
            handle_next_event();
        } else {
            now_us = until_us;
        }
    }
}

void schedule_notify(const sim_process *process) {
    for (actor *each = &actors[1]; each <= &actors[last_place]; each++) {
        if (each->polls && each->process == process) {
            each->polls = false;
            set_alarm(each, now_us);
        }
    }
}
