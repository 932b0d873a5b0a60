/*
 * What a scenario sees of the simulation. docs/testing.md shows how to write one.
 *
 * A scenario's function makes clients, spawns actors on them and calls sim_run. Each client stands
 * for a process, and its actors for threads. An actor runs undisturbed until it waits for a server
 * or sleeps. Faults strike only inside sim_run, so the scenario's own calls meet none.
 */
#ifndef TESTS_SIM_H
#define TESTS_SIM_H

#include <caskit/core.h>

#include <stdbool.h>

typedef enum sim_fault {
    SIM_EVICTION = 1 << 0,
    SIM_FLUSH = 1 << 1,
    SIM_RESTART = 1 << 2, /* Empty, down for up to 2 s, and with tokens that begin again. */
    SIM_LOST_REQUEST = 1 << 3,
    SIM_LOST_REPLY = 1 << 4,
    SIM_LATE_REQUEST = 1 << 5, /* By up to 16 s, so also after its call has ended. */
    SIM_FULL = 1 << 6,         /* A server refuses to store for up to 1 s. */
    SIM_PAUSE = 1 << 7,        /* An actor stands still for up to 16 s, around a request. */
    SIM_CRASH = 1 << 8,        /* All actors of a client stop for good, wherever they are. */
    SIM_SKEW = 1 << 9,         /* Wall clocks differ by up to the scenario's `max_skew_ms`. */
    SIM_CLOCK_STEP = 1 << 10,  /* A wall clock jumps either way, within the same bound. */
    /* A server stands still for up to 16 s, and then serves on its old clock for up to 1 s. */
    SIM_SERVER_PAUSE = 1 << 11,
    /* A write is carried out after the requests that came with it, as by a proxy that has several
     * connections to its server. The replies keep their order. */
    SIM_REORDER = 1 << 12,

    SIM_DATA_LOSS = SIM_EVICTION | SIM_FLUSH | SIM_RESTART,
    SIM_NETWORK = SIM_LOST_REQUEST | SIM_LOST_REPLY | SIM_LATE_REQUEST,
    SIM_CLOCKS = SIM_SKEW | SIM_CLOCK_STEP,
    SIM_ALL = (1 << 13) - 1,
} sim_fault;

typedef struct sim_scenario {
    const char *name;
    void (*run)(void);
    unsigned faults; /* Those that it tolerates. Each seed turns some on, or none. */
    int64_t max_skew_ms;
    uint64_t percent_of_seeds; /* For one that is slow, or leaves little to chance. Default 100. */
} sim_scenario;

/* Defines a scenario: SIM_SCENARIO(cart_adds, .faults = SIM_ALL) { ... } */
#define SIM_SCENARIO(function, ...)                                                                \
    static void function(void);                                                                    \
    __attribute__((constructor)) static void enlist_##function(void) {                             \
        sim_enlist((sim_scenario){.name = #function, .run = function, __VA_ARGS__});               \
    }                                                                                              \
    static void function(void)
void sim_enlist(sim_scenario scenario);

/* Ends the run, and prints the message with the scenario and its seed. */
_Noreturn void sim_fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define sim_check(condition, ...)                                                                  \
    ((condition) ? (void)0 : sim_fail(__FILE__, __LINE__, __VA_ARGS__))
#define sim_ok(call) sim_check_ok(call, __FILE__, __LINE__)
void sim_check_ok(caskit_status status, const char *file, int line);

/* Adds a line to what SIM_SEED prints. */
void sim_trace(const char *format, ...) __attribute__((format(printf, 1, 2)));

uint64_t sim_random(uint64_t least, uint64_t most);
bool sim_one_in(uint64_t odds);

/* Zeroed, and freed after the seed. */
void *sim_alloc(size_t size);

/* A process, with its own clocks, on the seed's 1 to 3 servers, unless `options` lists some of
 * "/sim/0" to "/sim/3"; only a path's last digit counts. `options` may be NULL. It is freed
 * after the seed; close your own handles, also those of a client that has crashed. */
caskit_client *sim_client(const caskit_client_options *options);

/* Up to 64 at a time. They start at the next run. */
typedef void (*sim_actor_fn)(void *context, size_t index);
void sim_spawn(caskit_client *client, sim_actor_fn actor, void *context, size_t index);

/* Runs under the seed's faults until each actor has ended or crashed. Then it lets late requests
 * arrive and servers recover, which may take many seconds. Skew stays. */
void sim_run(void);
/* The same with no new fault. */
void sim_run_calmly(void);

/* True time since 1970, which no client sees. */
int64_t sim_now_us(void);
void sim_sleep_us(int64_t duration_us);

/* Whether the seed has turned on any of these faults, and how often they have struck so far. */
bool sim_enabled(unsigned faults);
uint64_t sim_struck(unsigned faults);
bool sim_crashed(const caskit_client *client);

/* How many values whose key contains `part` have been lost to a fault so far; "" counts all. */
uint64_t sim_lost(const char *part);

/* Faults on demand. sim_evict loses each value whose key contains `part`. */
void sim_evict(const char *part);
void sim_evict_from(size_t server, const char *key);
void sim_flush_servers(void);
/* From now on, the servers lose each claim of a server list, so that no list is refused. */
void sim_drop_claims(void);
void sim_restart_servers(void);
/* It comes back empty. */
void sim_stop_server(size_t server, int64_t duration_us);
/* For `duration_us`, after which their clocks stay behind for a second. */
void sim_pause_servers(int64_t duration_us);
/* The next time that the client sends `text` to server `index`, that and all behind it are late.
 */
void sim_delay(caskit_client *client, size_t index, const char *text, int64_t delay_us);
void sim_set_skew_us(caskit_client *client, int64_t skew_us);

/* What really happens on the servers, at the moment that it does. Notes of lists are left out. */
typedef struct sim_change {
    size_t server;
    const char *key;
    caskit_bytes before; /* `data` is NULL if there was no value. */
    caskit_bytes after;  /* `data` is NULL if the value was lost or deleted. */
    bool lost;           /* To a fault. The end of a TTL is not reported. */
} sim_change;

/* The watcher must not call a client or sleep. */
typedef void (*sim_watch_fn)(void *context, const sim_change *change);
void sim_watch(sim_watch_fn watcher, void *context);

#endif
