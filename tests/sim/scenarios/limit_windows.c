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
};

typedef struct story {
    caskit_client *clients[PROCESSES];
    bool slides;
    int64_t begun;
    int64_t added;
    int64_t refused;
    bool was_given[PROCESSES * THREADS * MOST_ADDS + 1];
} story;

static void add_to_fixed(story *all, caskit_client *client) {
    int64_t count;
    if (caskit_ratelimit_fixed_add(client, KEY, LONG_MS, 1, 0, &count, NULL) == CASKIT_OK) {
        sim_check(count >= 1 && count <= all->begun, "an add counted twice");
        sim_check(!all->was_given[count] || sim_lost("") > 0, "two adds got one count");
        all->was_given[count] = true;
        all->added++;
    }
}

static void add_to_sliding(story *all, caskit_client *client) {
    uint32_t added;
    if (caskit_ratelimit_sliding_add(client, KEY, LONG_MS, 1, LIMIT, &added, NULL) == CASKIT_OK) {
        all->added += added;
        all->refused += !added;
        sim_check(all->added <= LIMIT || sim_lost("") > 0, "the limit was passed");
    }
}

static void worker(void *context, size_t index) {
    story *all = context;
    for (uint64_t left = sim_random(1, MOST_ADDS); left > 0; left--) {
        all->begun++;
        (all->slides ? add_to_sliding : add_to_fixed)(all, all->clients[index]);
    }
}

SIM_SCENARIO(windows_count_each_add_once, .faults = SIM_ALL, .max_skew_ms = 100) {
    story *all = sim_alloc(sizeof *all);
    all->slides = sim_one_in(2);
    for (size_t i = 0; i < PROCESSES; i++) {
        all->clients[i] = sim_client(NULL);
        for (size_t thread = 0; thread < THREADS; thread++) {
            sim_spawn(all->clients[i], worker, all, i);
        }
    }
    sim_run();

    caskit_ratelimit_window window = CASKIT_RATELIMIT_WINDOW();
    sim_ok(
        caskit_ratelimit_window_read(sim_client(NULL), all->slides, KEY, LONG_MS, &window, NULL));
    sim_check(window.count <= all->begun - all->refused, "an add counted twice");
    if (sim_lost("") == 0) {
        sim_check(window.count >= all->added, "an add was lost");
        sim_check(all->refused == 0 || window.count == LIMIT, "an add was refused with room left");
    }
}

/* An append cannot extend the TTL that an earlier window gave the value. */
SIM_SCENARIO(windows_outlast_their_first_ttl, .percent_of_seeds = 10) {
    caskit_client *client = sim_client(NULL);
    int64_t count;
    sim_ok(caskit_ratelimit_fixed_add(client, KEY, 1000, 5, 0, &count, NULL));
    sim_sleep_us((int64_t)sim_random(2, 140) * 1000000);
    sim_ok(caskit_ratelimit_fixed_add(client, KEY, 3600000, 1, 0, &count, NULL));
    sim_sleep_us(INT64_C(3500000000));
    sim_ok(caskit_ratelimit_fixed_add(client, KEY, 3600000, 1, 0, &count, NULL));
    sim_check(count == 2, "the window has %d in place of 2", (int)count);
}

static void add_and_read_late(void *context, size_t index) {
    story *all = context;
    add_to_fixed(all, all->clients[index]);
    sim_delay(all->clients[index], 0, "gets", (int64_t)sim_random(1, 4000) * 1000);
    add_to_fixed(all, all->clients[index]);
}

static void add_steadily(void *context, size_t index) {
    story *all = context;
    for (int i = 0; i < 60; i++) {
        add_to_fixed(all, all->clients[index]);
        sim_sleep_us(60000);
    }
}

/* By the time of the read, a rival may have folded the record and even dropped its verdict. */
SIM_SCENARIO(windows_are_read_late, .percent_of_seeds = 20) {
    story *all = sim_alloc(sizeof *all);
    all->begun = 62;
    for (size_t i = 0; i < 2; i++) {
        all->clients[i] =
            sim_client(&CASKIT_CLIENT_OPTIONS(.servers = "/sim/0", .timeout_ms = 10000));
        sim_spawn(all->clients[i], i ? add_steadily : add_and_read_late, all, i);
    }
    sim_run();
    caskit_ratelimit_window window = CASKIT_RATELIMIT_WINDOW();
    sim_ok(caskit_ratelimit_window_read(all->clients[0], 0, KEY, 0, &window, NULL));
    sim_check(window.count == all->begun, "the count is %d", (int)window.count);
}
