/* The inside of the simulation, which its files share. Scenarios use sim.h alone. */
#ifndef TESTS_WORLD_H
#define TESTS_WORLD_H

#include "sim.h"

#include "client/task_loop.h"

#include <caskit-private/commands.h>

#define SIM_START_US INT64_C(1800000000000000)

enum {
    SIM_MAX_SERVERS = 4,
    SIM_MAX_DRAWN_SERVERS = 3,
    SIM_FAULT_COUNT = 13,
};

/* How the actors of a client reach the servers. Each client draws one. */
typedef enum sim_style {
    SIM_OWN_CONNECTIONS,
    SIM_SHARED_CONNECTIONS,
    SIM_TASKS, /* As tasks of one loop, and not as threads. */
} sim_style;

/* The host of one client. */
typedef struct sim_process {
    struct sim_process *next;
    caskit_client *client;
    sim_style style;
    ck_task_loop *loop; /* SIM_TASKS */
    int64_t skew_us;
    int64_t booted_at_us;
    bool crashed;
    struct {
        size_t server;
        const char *text; /* NULL for none. */
        int64_t duration_us;
    } delay;
} sim_process;

/* world.c: one seed, its chance and its processes. */
void world_run(const sim_scenario *scenario, uint64_t seed, bool traced);
/* Of every order of magnitude alike, from 100 microseconds. */
int64_t world_duration_us(int64_t most_us);
size_t world_server_count(void);
/* Stops all its actors for good. */
void world_crash(sim_process *process);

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
/* The actor whose turn it is; 0 for the scenario itself. */
size_t schedule_current(void);
/* Leaves the current actor where it is, for good. */
void schedule_abandon(void);
/* Until the condition holds or the time has passed. It is asked again after each notice. */
void schedule_wait_for(bool (*holds)(void *argument), void *argument, int64_t timeout_us);
void schedule_notify(const sim_process *process);
/* Waits briefly, and longer each time in a row. */
void schedule_yield(void);

/* One command, or one key of a `gets`. For `stats`, the key is the argument. */
typedef struct sim_request {
    ck_command command;
    ck_key key;
    uint32_t exptime;
    bool has_more_keys;
} sim_request;

typedef struct sim_value {
    caskit_bytes bytes; /* Borrowed until the next change. */
    uint32_t flags;
    uint64_t token;
} sim_value;

/* protocol.c: requests and replies as bytes. The first returns how many bytes the request has, or
 * 0 if they have not all come. */
size_t protocol_read(sim_request *request, caskit_bytes input, bool within_gets);
void protocol_serve(size_t server, const sim_request *request, ck_buffer *reply);

/* servers.c: what memcached does with a request. */
void servers_begin(void);
void servers_end(void);
/* The time at which all are up and have room. */
int64_t servers_healthy_at_us(void);
bool servers_up(size_t server);
/* Rises with each restart. */
uint64_t servers_life(size_t server);
int64_t servers_paused_until_us(size_t server);
/* The thread that accepts a connection also brings the clock up to date. */
void servers_accept(size_t server);
bool servers_get(size_t server, const ck_key *key, sim_value *found);
ck_reply servers_execute(size_t server, const sim_request *request, uint64_t *number);
typedef void (*sim_stat_fn)(void *context, caskit_bytes name, caskit_bytes value);
void servers_stats(size_t server, const char *group, sim_stat_fn on_stat, void *context);
void servers_dump(size_t server, ck_buffer *lines);
/* NULL for any key. */
void servers_evict(size_t server, const ck_key *key);
void servers_flush(size_t server);
void servers_restart(size_t server, int64_t down_us);
void servers_fill(size_t server, int64_t duration_us);
void servers_pause(size_t server, int64_t duration_us, int64_t stale_us);

/* Splits or cuts the first connection that has a byte at this position. */
typedef struct sim_spoiler {
    bool in_reply;
    bool cuts;
    uint64_t position;
} sim_spoiler;

/* network.c: the sockets of ck_system_ops. */
void network_begin(void);
void network_end(void);
void network_spoil(sim_spoiler spoiler);
bool network_has_spoiled(void);
void network_break_connections(size_t server);
int network_connect(void *process, const struct sockaddr *address, socklen_t size);
int network_connect_result(void *process, int fd);
ssize_t network_send(void *process, int fd, const void *bytes, size_t size);
ssize_t network_receive(void *process, int fd, void *bytes, size_t size);
void network_close(void *process, int fd);
void network_poll(void *process, struct pollfd *watched, size_t count, int64_t timeout_us);
short network_ready(void *process, struct pollfd watched);
int network_wakeup_open(void *process);
void network_wakeup_signal(void *process, int fd);
void network_wakeup_clear(void *process, int fd);

#endif
