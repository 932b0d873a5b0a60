#include "world.h"

static const struct {
    const char *name;
    uint64_t rarity; /* Those that end much at once strike less often. */
} kinds[SIM_FAULT_COUNT] = {
    {"eviction", 1},   {"flush", 4},        {"restart", 2},    {"lost request", 1},
    {"lost reply", 1}, {"late request", 1}, {"full", 16},      {"pause", 2},
    {"crash", 24},     {"skew", 1},         {"clock step", 2}, {"server pause", 2},
    {"reorder", 1},
};

static struct faults {
    unsigned enabled;
    bool allowed;
    uint64_t max_skew_us;
    uint64_t odds[SIM_FAULT_COUNT];
    uint64_t strikes[SIM_FAULT_COUNT];
} faults;

/* Few faults at a time reach states that many together would never let a run get to. */
void faults_draw(const sim_scenario *scenario) {
    faults = (struct faults){.max_skew_us = (uint64_t)scenario->max_skew_ms * 1000};
    uint64_t eighths_on = sim_random(0, 7);
    for (unsigned i = 0; i < SIM_FAULT_COUNT; i++) {
        faults.odds[i] = kinds[i].rarity << sim_random(3, 8);
        if (sim_random(1, 8) <= eighths_on && scenario->faults & 1U << i) {
            faults.enabled |= 1U << i;
            sim_trace("fault on: %s", kinds[i].name);
        }
    }
}

void faults_allow(bool allowed) {
    faults.allowed = allowed;
}

bool sim_enabled(unsigned wanted) {
    return (faults.enabled & wanted) != 0;
}

uint64_t sim_struck(unsigned wanted) {
    uint64_t total = 0;
    for (unsigned i = 0; i < SIM_FAULT_COUNT; i++) {
        total += wanted & 1U << i ? faults.strikes[i] : 0;
    }
    return total;
}

void fault_count(sim_fault fault) {
    faults.strikes[__builtin_ctz(fault)]++;
    sim_trace("FAULT: %s", kinds[__builtin_ctz(fault)].name);
}

bool fault_strikes(sim_fault fault) {
    bool strikes =
        faults.allowed && sim_enabled(fault) && sim_one_in(faults.odds[__builtin_ctz(fault)]);
    if (strikes) {
        fault_count(fault);
    }
    return strikes;
}

/* Half of the clocks lie at the very ends of the bound. */
int64_t faults_draw_skew_us(void) {
    uint64_t most_us = faults.max_skew_us;
    uint64_t skew_us = sim_one_in(2) ? most_us * sim_random(0, 1) : sim_random(0, most_us);
    fault_count(SIM_SKEW);
    return (int64_t)skew_us - (int64_t)most_us / 2;
}

void faults_visit_actor(sim_process *process) {
    if (fault_strikes(SIM_CLOCK_STEP)) {
        process->skew_us = faults_draw_skew_us();
    }
    if (fault_strikes(SIM_PAUSE)) {
        sim_sleep_us(world_duration_us(16000000));
    }
    if (fault_strikes(SIM_CRASH)) {
        world_crash(process);
        schedule_abandon();
    }
}

void faults_visit_server(size_t server, const ck_key *key) {
    if (fault_strikes(SIM_EVICTION)) {
        servers_evict(server, sim_one_in(2) ? key : NULL);
    }
    if (fault_strikes(SIM_FLUSH)) {
        servers_flush(server);
    }
    if (fault_strikes(SIM_RESTART)) {
        servers_restart(server, sim_one_in(2) ? 0 : world_duration_us(2000000));
    }
    if (fault_strikes(SIM_SERVER_PAUSE)) {
        /* Only a long pause moves the clock past a TTL. */
        int64_t duration_us =
            sim_one_in(2) ? (int64_t)sim_random(2000000, 16000000) : world_duration_us(16000000);
        servers_pause(server, duration_us, sim_one_in(2) ? 1000000 : world_duration_us(1000000));
    }
    if (fault_strikes(SIM_FULL)) {
        servers_fill(server, world_duration_us(1000000));
    }
}
