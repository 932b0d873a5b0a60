#include <sim/sim.h>

#include <caskit/idgen.h>

#include <inttypes.h>

enum {
    CLIENT_COUNT = 3,
    ACTOR_COUNT = 4,
    CALLS = 15,
    MAX_BATCH = 6,
    MAX_SKEW_MS = 50,
    JSON_BITS = 53,
};

typedef struct story {
    caskit_idgen_options options;
    caskit_idgen *handles[CLIENT_COUNT];
    uint64_t highest[CLIENT_COUNT];
    uint64_t database;
    uint64_t ids[ACTOR_COUNT * CALLS * MAX_BATCH];
    size_t id_count;
} story;

/* A slow database, which sometimes commits and then fails. */
static caskit_status take_range(void *context, uint64_t count, uint64_t *first,
                                caskit_error *error) {
    story *all = context;
    sim_sleep_us((int64_t)sim_random(0, 2000));
    *first = all->database;
    all->database += count;
    sim_sleep_us((int64_t)sim_random(0, 2000));
    return sim_enabled(SIM_LOST_REPLY) && sim_one_in(10) ? CASKIT_OUTCOME_UNKNOWN : CASKIT_OK;
}

static void note(story *all, size_t handle, uint64_t id, uint64_t above) {
    sim_check(id > above, "ID %" PRIu64 " came after %" PRIu64 " in one handle", id, above);
    for (size_t i = 0; i < all->id_count; i++) {
        sim_check(all->ids[i] != id, "ID %" PRIu64 " came twice", id);
    }
    all->ids[all->id_count++] = id;
    all->highest[handle] = id > all->highest[handle] ? id : all->highest[handle];
}

static void check_time(uint64_t id, int64_t began_us) {
    int64_t time_ms = 0;
    sim_ok(caskit_idgen_time_ms(id, JSON_BITS, &time_ms, NULL));
    sim_check(time_ms <= sim_now_us() / 1000 + INT64_C(2) * MAX_SKEW_MS, "an ID is too far ahead");
    sim_check(time_ms >= began_us / 1000 - 1001 - MAX_SKEW_MS || sim_enabled(SIM_ALL & ~SIM_CLOCKS),
              "an ID is too old");
}

static void take_ids(void *context, size_t index) {
    story *all = context;
    size_t handle = index % CLIENT_COUNT;
    for (int call = 0; call < CALLS; call++) {
        uint64_t batch[MAX_BATCH];
        size_t count = sim_random(1, MAX_BATCH);
        uint64_t above = all->highest[handle];
        int64_t began_us = sim_now_us();
        caskit_error error = {0};
        caskit_status status = caskit_idgen_next_many(all->handles[handle], batch, count, &error);
        sim_check(status == CASKIT_OK || sim_enabled(SIM_ALL & ~SIM_CLOCKS), "%s", error.message);
        sim_check(status != CASKIT_MISMATCH && status != CASKIT_STATE_LOST, "%s", error.message);
        for (size_t i = 0; i < count && (status == CASKIT_OK || batch[i] != 0); i++) {
            note(all, handle, batch[i], i > 0 ? batch[i - 1] : above);
            if (!all->options.take_range) {
                check_time(batch[i], began_us);
            }
        }
        sim_sleep_us((int64_t)sim_random(0, sim_one_in(15) ? 1500000 : 3000));
    }
}

static void race(story *all) {
    caskit_client *clients[CLIENT_COUNT];
    for (size_t i = 0; i < CLIENT_COUNT; i++) {
        clients[i] = sim_client(NULL);
        all->options.max_block = sim_random(1, sim_one_in(3) ? 20000 : 8);
        sim_ok(caskit_idgen_open(&all->handles[i], clients[i], "orders", &all->options, NULL));
    }
    for (size_t i = 0; i < ACTOR_COUNT; i++) {
        sim_spawn(clients[i % CLIENT_COUNT], take_ids, all, i);
    }
    sim_run();
    for (size_t i = 0; i < CLIENT_COUNT; i++) {
        caskit_idgen_close(all->handles[i]);
    }
}

SIM_SCENARIO(clock_ids_never_repeat, .faults = SIM_ALL, .max_skew_ms = MAX_SKEW_MS) {
    story *all = sim_alloc(sizeof *all);
    all->options = CASKIT_IDGEN_OPTIONS(.bits = JSON_BITS, .max_skew_ms = MAX_SKEW_MS);
    race(all);
}

SIM_SCENARIO(durable_ids_never_repeat, .faults = SIM_ALL, .max_skew_ms = 3600000) {
    story *all = sim_alloc(sizeof *all);
    all->database = 1000;
    all->options = CASKIT_IDGEN_OPTIONS(.take_range = take_range, .range_context = all,
                                        .range_size = sim_random(1, 60));
    race(all);
}
