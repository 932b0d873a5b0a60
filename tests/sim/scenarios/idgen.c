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
    HOUR_MS = 3600000,
    /* The simulated servers' clocks are up to an hour off. */
    MAX_JUMP_MS = HOUR_MS + 60000,
    /* So many broken connections in a row pass for a proxy that tells no time. */
    HANG_UPS_OF_A_PROXY = 3,
};

typedef struct story {
    caskit_idgen_options options;
    caskit_idgen *handles[CLIENT_COUNT];
    uint64_t highest[CLIENT_COUNT];
    uint64_t database;
    uint64_t ids[ACTOR_COUNT * CALLS * MAX_BATCH];
    size_t id_count;

    caskit_idgen *on_a_wrong_clock;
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

static void check_time(const story *all, uint64_t id, int64_t began_us) {
    int64_t time_ms = 0;
    sim_ok(caskit_idgen_time_ms(id, JSON_BITS, &time_ms, NULL));
    time_ms -= (int64_t)all->options.clock_offset_ms;
    sim_check(time_ms <= sim_now_us() / 1000 + INT64_C(2) * MAX_SKEW_MS, "an ID is too far ahead");
    sim_check(time_ms >= began_us / 1000 - 1001 - MAX_SKEW_MS ||
                  sim_enabled(SIM_ALL & ~SIM_CLOCKS) || all->options.spare_ids != 0,
              "an ID is too old");
}

static bool may_be_spoilt(const story *all) {
    return all->on_a_wrong_clock && sim_struck(SIM_NETWORK | SIM_RESTART) >= HANG_UPS_OF_A_PROXY;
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
        sim_check(status != CASKIT_STATE_LOST, "%s", error.message);
        sim_check(status != CASKIT_MISMATCH || may_be_spoilt(all), "%s", error.message);
        for (size_t i = 0; i < count && (status == CASKIT_OK || batch[i] != 0); i++) {
            note(all, handle, batch[i], i > 0 ? batch[i - 1] : above);
            if (!all->options.take_range) {
                check_time(all, batch[i], began_us);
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

static story *clock_story(void) {
    story *all = sim_alloc(sizeof *all);
    all->options = CASKIT_IDGEN_OPTIONS(.bits = JSON_BITS, .max_skew_ms = MAX_SKEW_MS,
                                        .max_jump_ms = MAX_JUMP_MS);
    return all;
}

static story *durable_story(void) {
    story *all = sim_alloc(sizeof *all);
    all->database = 1000;
    all->options = CASKIT_IDGEN_OPTIONS(.take_range = take_range, .range_context = all,
                                        .range_size = sim_random(1, 60));
    return all;
}

SIM_SCENARIO(clock_ids_never_repeat, .faults = SIM_ALL, .max_skew_ms = MAX_SKEW_MS) {
    race(clock_story());
}

SIM_SCENARIO(durable_ids_never_repeat, .faults = SIM_ALL, .max_skew_ms = HOUR_MS) {
    race(durable_story());
}

/* Among all faults, few seeds lose both a reply and then the range that it was about. */
SIM_SCENARIO(a_lost_range_is_not_stored_again,
             .faults = SIM_LOST_REPLY | SIM_EVICTION | SIM_FLUSH) {
    story *all = durable_story();
    all->options.range_size = sim_random(8, 24);
    race(all);
}

SIM_SCENARIO(spare_ids_never_repeat, .faults = SIM_ALL, .max_skew_ms = MAX_SKEW_MS) {
    story *all = sim_one_in(2) ? clock_story() : durable_story();
    all->options.spare_ids = sim_random(1, sim_one_in(3) ? 20000 : 20);
    race(all);
}

/* Whatever came before, a handle that has just given an ID with no fault has its spares. */
SIM_SCENARIO(spare_ids_outlast_an_outage, .faults = 0) {
    story *all = sim_one_in(2) ? clock_story() : durable_story();
    all->options.spare_ids = sim_random(1, 40);
    all->options.max_block = sim_random(1, 8);
    caskit_idgen *ids = NULL;
    sim_ok(caskit_idgen_open(&ids, sim_client(NULL), "orders", &all->options, NULL));
    uint64_t before_outage = sim_random(1, 60);
    for (uint64_t call = 0; call < before_outage + all->options.spare_ids; call++) {
        if (call == before_outage) {
            sim_pause_servers(INT64_C(1000) * HOUR_MS);
        }
        uint64_t id = 0;
        sim_ok(caskit_idgen_next(ids, &id, NULL));
        note(all, 0, id, all->highest[0]);
        sim_sleep_us((int64_t)sim_random(0, sim_one_in(8) ? 3000000 : 3000));
    }
    caskit_idgen_close(ids);
}

/* Few faults may strike, so none is to be spent on the check of its list. */
static caskit_client *client_far_ahead(void) {
    caskit_client *client = sim_client(&CASKIT_CLIENT_OPTIONS(.skip_list_check = 1));
    sim_set_skew_us(client, (int64_t)sim_random(3, sim_one_in(2) ? 4 : 100000) * HOUR_MS * 1000);
    return client;
}

static void try_on_a_wrong_clock(void *context, size_t index) {
    story *all = context;
    for (int call = 0; call < CALLS; call++) {
        uint64_t id = 0;
        caskit_idgen_next(all->on_a_wrong_clock, &id, NULL);
        sim_check(id == 0 || may_be_spoilt(all), "a clock that is far off got an ID");
        sim_sleep_us((int64_t)sim_random(0, 20000));
    }
}

static void race_beside(caskit_client *wrong) {
    story *all = clock_story();
    sim_ok(caskit_idgen_open(&all->on_a_wrong_clock, wrong, "orders", &all->options, NULL));
    sim_spawn(wrong, try_on_a_wrong_clock, all, 0);
    race(all);
    caskit_idgen_close(all->on_a_wrong_clock);
}

SIM_SCENARIO(a_clock_far_ahead_spoils_no_ids, .faults = SIM_ALL & ~SIM_CLOCK_STEP,
             .max_skew_ms = MAX_SKEW_MS) {
    race_beside(client_far_ahead());
}

SIM_SCENARIO(a_clock_far_behind_sets_no_floor, .faults = SIM_ALL & ~SIM_CLOCK_STEP,
             .max_skew_ms = MAX_SKEW_MS) {
    caskit_client *client = sim_client(NULL);
    sim_set_skew_us(client, -(int64_t)sim_random(3, 1000) * HOUR_MS * 1000);
    race_beside(client);
}

/* It is short, and few seeds break just the question for the time. */
SIM_SCENARIO(one_broken_connection_excuses_no_clock, .faults = SIM_LOST_REQUEST | SIM_LOST_REPLY,
             .percent_of_seeds = 1000) {
    story *all = clock_story();
    caskit_client *client = client_far_ahead();
    sim_ok(caskit_idgen_open(&all->on_a_wrong_clock, client, "orders", &all->options, NULL));
    sim_spawn(client, try_on_a_wrong_clock, all, 0);
    sim_run();
    caskit_idgen_close(all->on_a_wrong_clock);
}

/* Returns the last ID of a host that is far ahead and makes no check. */
static uint64_t spoil(story *all) {
    caskit_idgen_options unchecked = all->options;
    unchecked.max_jump_ms = CASKIT_MAX_DURATION_MS;
    unchecked.max_block = sim_random(1, 8);
    caskit_idgen *ids = NULL;
    sim_ok(caskit_idgen_open(&ids, client_far_ahead(), "orders", &unchecked, NULL));
    uint64_t id = 0;
    for (uint64_t calls = sim_random(1, CALLS); calls > 0; calls--) {
        sim_ok(caskit_idgen_next(ids, &id, NULL));
    }
    caskit_idgen_close(ids);
    return id;
}

SIM_SCENARIO(an_offset_gets_past_the_ids_of_a_wrong_clock, .faults = SIM_ALL,
             .max_skew_ms = MAX_SKEW_MS) {
    story *all = clock_story();
    uint64_t last_wrong_id = spoil(all);
    caskit_idgen *ids = NULL;
    caskit_idgen_info info = CASKIT_IDGEN_INFO();
    sim_ok(caskit_idgen_open(&ids, sim_client(NULL), "orders", &all->options, NULL));
    sim_check(caskit_idgen_next(ids, &(uint64_t){0}, NULL) == CASKIT_MISMATCH, "it is not spoilt");
    sim_ok(caskit_idgen_inspect(ids, &info, NULL));
    caskit_idgen_close(ids);

    all->options.clock_offset_ms = info.ahead_ms;
    for (size_t i = 0; i < CLIENT_COUNT; i++) {
        all->highest[i] = last_wrong_id;
    }
    if (sim_one_in(2)) {
        sim_evict("orders");
    }
    race(all);
}
