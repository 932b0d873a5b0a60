#include "world.h"

#include "exchange/exchange.h"

#include <allocation/heap.h>
#include <harness/harness.h>

#include <caskit-private/checks.h>

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct scratch {
    struct scratch *next;
    max_align_t bytes[];
} scratch;

static struct world {
    uint64_t random_state;
    bool traced;
    size_t server_count;
    sim_process *processes;
    scratch *scratches;
} world;

uint64_t sim_random(uint64_t least, uint64_t most) {
    return most - least == UINT64_MAX ? next_random(&world.random_state)
                                      : random_between(&world.random_state, least, most);
}

bool sim_one_in(uint64_t odds) {
    return sim_random(1, odds) == 1;
}

int64_t world_duration_us(int64_t most_us) {
    uint64_t halvings = (uint64_t)(63 - __builtin_clzll((uint64_t)most_us / 100));
    uint64_t ceiling_us = (uint64_t)most_us >> sim_random(0, halvings);
    return (int64_t)sim_random(ceiling_us / 2, ceiling_us);
}

size_t world_server_count(void) {
    return world.server_count;
}

__attribute__((format(printf, 1, 0))) static void print_line(const char *format,
                                                             va_list arguments) {
    fprintf(stderr, "%10.6f [%zu] ", (double)(sim_now_us() - SIM_START_US) / 1e6,
            schedule_current());
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

void sim_trace(const char *format, ...) {
    if (world.traced) {
        va_list arguments;
        va_start(arguments, format);
        print_line(format, arguments);
        va_end(arguments);
    }
}

void sim_fail(const char *file, int line, const char *format, ...) {
    fprintf(stderr, "%s:%d: ", file, line);
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
    _exit(1);
}

void sim_check_ok(caskit_status status, const char *file, int line) {
    if (status != CASKIT_OK) {
        sim_fail(file, line, "the call failed with %s", caskit_status_name(status));
    }
}

void *sim_alloc(size_t size) {
    scratch *block = calloc(1, sizeof *block + size);
    sim_check(block, "out of memory");
    block->next = world.scratches;
    world.scratches = block;
    return block->bytes;
}

static int64_t read_wall(void *process) {
    return sim_now_us() + ((sim_process *)process)->skew_us;
}

static int64_t read_monotonic(void *process) {
    return sim_now_us() - ((sim_process *)process)->booted_at_us;
}

static void pass_time(void *process, int64_t duration_us) {
    sim_sleep_us(duration_us);
    faults_visit_actor(process);
}

static uint64_t draw_bits(void *process) {
    return next_random(&world.random_state);
}

static void let_others_run(void *process) {
    schedule_yield();
}

static const ck_system_ops simulated_system = {
    .wall_us = read_wall,
    .monotonic_us = read_monotonic,
    .sleep_us = pass_time,
    .connect = network_connect,
    .connect_result = network_connect_result,
    .send = network_send,
    .receive = network_receive,
    .close = network_close,
    .poll = network_poll,
    .ready = network_ready,
    .wakeup_open = network_wakeup_open,
    .wakeup_signal = network_wakeup_signal,
    .wakeup_clear = network_wakeup_clear,
    .yield = let_others_run,
};

/* Its calls stay where they were, so whoever closes its handles must not meet them. */
void world_crash(sim_process *process) {
    process->crashed = true;
    exchange_of(process->client)->blocking.sessions.state = NULL;
}

caskit_client *sim_client(const caskit_client_options *options) {
    static const char *const lists[SIM_MAX_DRAWN_SERVERS] = {"/sim/0", "/sim/0,/sim/1",
                                                             "/sim/0,/sim/1,/sim/2"};
    sim_process *process = sim_alloc(sizeof *process);
    process->skew_us = sim_enabled(SIM_SKEW) ? faults_draw_skew_us() : 0;
    process->booted_at_us = SIM_START_US - (int64_t)sim_random(1, UINT64_C(1) << 40);
    caskit_client_options chosen = options ? *options : CASKIT_CLIENT_OPTIONS();
    chosen.servers = chosen.servers ? chosen.servers : lists[world.server_count - 1];
    process->style = (sim_style)sim_random(SIM_OWN_CONNECTIONS, SIM_TASKS);
    chosen.max_connections = process->style == SIM_SHARED_CONNECTIONS ? 1 : SIZE_MAX;
    chosen.random = draw_bits;
    sim_ok(caskit_client_new(&process->client, &chosen, NULL));
    runtime_of(process->client)->system = (ck_system){&simulated_system, process};
    process->next = world.processes;
    world.processes = process;
    return process->client;
}

static sim_process *process_of(const caskit_client *client) {
    sim_process *process = world.processes;
    while (process && process->client != client) {
        process = process->next;
    }
    sim_check(process, "the client is not from sim_client");
    return process;
}

bool sim_crashed(const caskit_client *client) {
    return process_of(client)->crashed;
}

void sim_set_skew_us(caskit_client *client, int64_t skew_us) {
    process_of(client)->skew_us = skew_us;
}

void sim_delay(caskit_client *client, size_t index, const char *text, int64_t delay_us) {
    sim_process *process = process_of(client);
    process->delay.server = index;
    process->delay.text = text;
    process->delay.duration_us = delay_us;
}

void sim_spawn(caskit_client *client, sim_actor_fn actor, void *context, size_t index) {
    schedule_spawn(process_of(client), actor, context, index);
}

void sim_run_calmly(void) {
    schedule_drain();
}

void sim_run(void) {
    /* A client shuns a server for this long after a time-out. */
    static const int64_t shunned_us = 500000;
    faults_allow(true);
    schedule_drain();
    faults_allow(false);
    if (sim_struck(SIM_NETWORK | SIM_RESTART | SIM_FULL | SIM_PAUSE | SIM_SERVER_PAUSE) > 0) {
        sim_sleep_us(CK_MAX(servers_healthy_at_us() - sim_now_us(), shunned_us));
    }
}

static void clean_up(void) {
    sim_watch(NULL, NULL);
    for (sim_process *process = world.processes; process; process = process->next) {
        caskit__task_loop_free(process->loop);
        caskit_client_free(process->client);
    }
    schedule_drain();
    servers_end();
    network_end();
    while (world.scratches) {
        scratch *block = world.scratches;
        world.scratches = block->next;
        free(block);
    }
}

void world_run(const sim_scenario *scenario, uint64_t seed, bool traced) {
    world = (struct world){.random_state = next_random(&seed), .traced = traced};
    world.server_count = sim_random(1, SIM_MAX_DRAWN_SERVERS);
    heap_watch();
    schedule_begin();
    servers_begin();
    network_begin();
    faults_draw(scenario);
    scenario->run();
    clean_up();
    /* What a crashed process held is no leak. */
    size_t left = heap_reclaim();
    sim_check(left == 0 || sim_struck(SIM_CRASH) > 0, "%zu blocks were not freed", left);
}
