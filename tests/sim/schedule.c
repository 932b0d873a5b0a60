/* Time moves only from one event to the next. Events are handled on the thread's own stack. */
#include "fiber.h"
#include "world.h"

#include <caskit-private/checks.h>

enum {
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
    bool parked; /* Its fiber has ended its last function, and can take another. */
} actor;

static int64_t now_us;
static uint64_t events_made;
static event events[MAX_EVENTS]; /* A binary heap. */
static size_t event_count;
static actor actors[FIBER_COUNT];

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
    now_us = CK_MAX(now_us, next.time_us);
    next.happen(next.argument);
}

void schedule_begin(void) {
    now_us = SIM_START_US;
    events_made = 0;
}

int64_t sim_now_us(void) {
    return now_us;
}

static void act(void) {
    actor *self = &actors[fiber_current()];
    for (;;) {
        self->parked = false;
        self->function(self->context, self->index);
        *self = (actor){.parked = true};
        fiber_switch(0);
    }
}

static void wake(void *argument) {
    actor *sleeper = argument;
    if (!sleeper->process->crashed) {
        fiber_switch((size_t)(sleeper - actors));
    }
}

static void start(void *argument) {
    actor *newcomer = argument;
    if (!newcomer->parked) {
        fiber_reset((size_t)(newcomer - actors), act);
    }
    wake(newcomer);
}

static actor spawned[FIBER_COUNT];
static size_t spawned_count;

static void place_actor(actor wanted) {
    size_t place = 1;
    while (place < FIBER_COUNT && actors[place].process) {
        place++;
    }
    sim_check(place < FIBER_COUNT, "too many actors");
    wanted.parked = actors[place].parked;
    actors[place] = wanted;
    schedule_at(now_us + (int64_t)sim_random(0, 200), start, &actors[place]);
}

void schedule_spawn(sim_process *process, sim_actor_fn function, void *context, size_t index) {
    actor wanted = {.process = process, .function = function, .context = context, .index = index};
    if (fiber_current() != 0) {
        place_actor(wanted);
        return;
    }
    /* Held back, or a call that the scenario makes before its run would start them. */
    sim_check(spawned_count < FIBER_COUNT, "too many actors");
    spawned[spawned_count++] = wanted;
}

void schedule_drain(void) {
    sim_check(fiber_current() == 0, "an actor cannot start a run");
    for (size_t i = 0; i < spawned_count; i++) {
        place_actor(spawned[i]);
    }
    spawned_count = 0;
    while (event_count > 0) {
        handle_next_event();
    }
    for (size_t i = 0; i < FIBER_COUNT; i++) {
        actors[i].process = NULL;
    }
}

static void wait_until(int64_t until_us) {
    if (fiber_current() != 0) {
        schedule_at(until_us, wake, &actors[fiber_current()]);
        fiber_switch(0);
        return;
    }
    while (event_count > 0 && events[0].time_us <= until_us) {
        handle_next_event();
    }
    now_us = until_us;
}

void sim_sleep_us(int64_t duration_us) {
    actors[fiber_current()].yield_us = 0;
    wait_until(now_us + CK_MAX(duration_us, 0));
    /* Servers also fail while nobody asks them. */
    if (duration_us > LEAST_LULL_US) {
        faults_visit_server(sim_random(0, world_server_count() - 1), NULL);
    }
}

void schedule_yield(void) {
    actor *self = &actors[fiber_current()];
    self->yield_us = CK_MIN(self->yield_us + self->yield_us / 2 + FIRST_YIELD_US, MOST_YIELD_US);
    wait_until(now_us + self->yield_us);
}
