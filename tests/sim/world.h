/* The inside of the simulation, which its files share. Scenarios use sim.h alone. */
#ifndef TESTS_WORLD_H
#define TESTS_WORLD_H

#include "sim.h"

#include <caskit-private/store.h>

#define SIM_START_US INT64_C(1800000000000000)

enum {
    SIM_MAX_SERVERS = 3,
    SIM_FAULT_COUNT = 11,
};

/* The store of one client. */
typedef struct sim_process {
    struct sim_process *next;
    caskit_client *client;
    int64_t skew_us;
    int64_t booted_at_us;
    bool crashed;
} sim_process;

/* world.c: one seed, its chance and its processes. */
void world_run(const sim_scenario *scenario, uint64_t seed, bool traced);
/* Of every order of magnitude alike, from 100 microseconds. */
int64_t world_duration_us(int64_t most_us);
size_t world_server_count(void);

/* faults.c: which faults are on, and when they strike. */
void faults_draw(const sim_scenario *scenario);
void faults_allow(bool allowed);
bool fault_strikes(sim_fault fault);
void fault_count(sim_fault fault);
int64_t faults_draw_skew_us(void);
/* A chance for the faults of an actor, and for those of a server. `key` may be NULL. */
void faults_visit_actor(sim_process *process);
void faults_visit_server(size_t server, const ck_key *key);

/* schedule.c: time, events and actors. */
void schedule_begin(void);
void schedule_at(int64_t time_us, void (*happen)(void *argument), void *argument);
void schedule_spawn(sim_process *process, sim_actor_fn function, void *context, size_t index);
/* Until no event is left. */
void schedule_drain(void);
/* Waits briefly, and longer each time in a row. */
void schedule_yield(void);

/* servers.c: what memcached does with a request. */
void servers_begin(void);
void servers_end(void);
/* The time at which all are up and have room. */
int64_t servers_healthy_at_us(void);
bool servers_up(size_t server);
/* Rises with each restart. */
uint64_t servers_life(size_t server);
/* `found` borrows until the next change. */
bool servers_get(size_t server, const ck_key *key, ck_found *found);
ck_reply servers_execute(size_t server, const ck_command *command, uint64_t *number);
void servers_stats(size_t server, const char *group, ck_stat_fn on_stat, void *context);
/* NULL for any key. */
void servers_evict(size_t server, const ck_key *key);
void servers_flush(size_t server);
void servers_restart(size_t server, int64_t down_us);
void servers_fill(size_t server, int64_t duration_us);

/* network.c: the store that a client sees. */
extern const ck_store_ops network_ops;
void network_begin(void);

#endif
