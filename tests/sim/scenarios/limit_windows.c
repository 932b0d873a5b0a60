/* The counting windows that Python's `limits` uses. */
#include <sim/sim.h>

#include <caskit/ratelimit_windows.h>

#define KEY CASKIT_STR("ann")
/* No run sees the end of such a window. */
#define LONG_MS (CASKIT_MAX_DURATION_MS / 2)

enum {
    PROCESSES = 4,
    THREADS = 2,
    MOST_ADDS = 20,
    LIMIT = 25,
    RIVAL_ADDS = 158,
};

typedef struct story {
    caskit_client *clients[PROCESSES];
    caskit_ratelimit_windows *handles[PROCESSES];
    bool slides;
    int64_t delay_us;
    int64_t begun;
    int64_t added;
    int64_t refused;
    bool was_given[PROCESSES * THREADS * MOST_ADDS + 1];
} story;

static caskit_ratelimit_windows *open_windows(caskit_client *client) {
    caskit_ratelimit_windows *windows;
    sim_ok(caskit_ratelimit_windows_open(&windows, client, NULL));
    return windows;
}

/* Closes the handles too. */
static int64_t final_count(story *all, caskit_client *client) {
    caskit_ratelimit_windows *windows = open_windows(client);
    caskit_ratelimit_window window = CASKIT_RATELIMIT_WINDOW();
    sim_ok(caskit_ratelimit_window_read(windows, all->slides, KEY, LONG_MS, &window, NULL));
    caskit_ratelimit_windows_close(windows);
    for (size_t i = 0; i < PROCESSES; i++) {
        caskit_ratelimit_windows_close(all->handles[i]);
    }
    return window.count;
}

static void add_to_fixed(story *all, size_t index) {
    int64_t count;
    if (caskit_ratelimit_fixed_add(all->handles[index], KEY, LONG_MS, 1, 0, &count, NULL) ==
        CASKIT_OK) {
        sim_check(count >= 1 && count <= all->begun, "an add counted twice");
        sim_check(!all->was_given[count] || sim_lost("") > 0, "two adds got one count");
        all->was_given[count] = true;
        all->added++;
    }
}

static void add_to_sliding(story *all, size_t index) {
    uint32_t added;
    if (caskit_ratelimit_sliding_add(all->handles[index], KEY, LONG_MS, 1, LIMIT, &added, NULL) ==
        CASKIT_OK) {
        all->added += added;
        all->refused += !added;
        sim_check(all->added <= LIMIT || sim_lost("") > 0, "the limit was passed");
    }
}

static void worker(void *context, size_t index) {
    story *all = context;
    for (uint64_t left = sim_random(1, MOST_ADDS); left > 0; left--) {
        all->begun++;
        (all->slides ? add_to_sliding : add_to_fixed)(all, index);
    }
}

SIM_SCENARIO(windows_count_each_add_once, .faults = SIM_ALL, .max_skew_ms = 100) {
    story *all = sim_alloc(sizeof *all);
    all->slides = sim_one_in(2);
    for (size_t i = 0; i < PROCESSES; i++) {
        all->clients[i] = sim_client(NULL);
        all->handles[i] = open_windows(all->clients[i]);
        for (size_t thread = 0; thread < THREADS; thread++) {
            sim_spawn(all->clients[i], worker, all, i);
        }
    }
    sim_run();

    int64_t count = final_count(all, sim_client(NULL));
    sim_check(count <= all->begun - all->refused, "an add counted twice");
    if (sim_lost("") == 0) {
        sim_check(count >= all->added, "an add was lost");
        sim_check(all->refused == 0 || count == LIMIT, "an add was refused with room left");
    }
}

/* An append cannot extend the TTL that an earlier window gave the value. */
SIM_SCENARIO(windows_outlast_their_first_ttl, .percent_of_seeds = 10) {
    caskit_ratelimit_windows *windows = open_windows(sim_client(NULL));
    int64_t count;
    sim_ok(caskit_ratelimit_fixed_add(windows, KEY, 1000, 5, 0, &count, NULL));
    sim_sleep_us((int64_t)sim_random(2, 140) * 1000000);
    sim_ok(caskit_ratelimit_fixed_add(windows, KEY, 3600000, 1, 0, &count, NULL));
    sim_sleep_us(INT64_C(3500000000));
    sim_ok(caskit_ratelimit_fixed_add(windows, KEY, 3600000, 1, 0, &count, NULL));
    sim_check(count == 2, "the window has %d in place of 2", (int)count);
    caskit_ratelimit_windows_close(windows);
}

static void add_and_read_late(void *context, size_t index) {
    story *all = context;
    add_to_fixed(all, index);
    sim_delay(all->clients[index], 0, "gets", all->delay_us);
    add_to_fixed(all, index);
}

/* Many adds at once, and then a few for some seconds. */
static void add_steadily(void *context, size_t index) {
    for (int i = 0; i < RIVAL_ADDS; i++) {
        add_to_fixed(context, index);
        sim_sleep_us(i < RIVAL_ADDS - 60 ? 1 : 60000);
    }
}

/* By the time of the read, a rival may have folded the record and even dropped its verdict. */
SIM_SCENARIO(windows_are_read_late, .percent_of_seeds = 10) {
    story *all = sim_alloc(sizeof *all);
    all->begun = RIVAL_ADDS + 2;
    all->delay_us = (int64_t)sim_random(1, 4000) * 1000;
    for (size_t i = 0; i < 2; i++) {
        all->clients[i] =
            sim_client(&CASKIT_CLIENT_OPTIONS(.servers = "/sim/0", .timeout_ms = 10000));
        all->handles[i] = open_windows(all->clients[i]);
        sim_spawn(all->clients[i], i ? add_steadily : add_and_read_late, all, i);
    }
    sim_run();
    sim_check(final_count(all, all->clients[0]) == all->begun, "an add did not count once");
    sim_check(all->added == all->begun || all->delay_us > 1500000, "a young verdict was dropped");
}
