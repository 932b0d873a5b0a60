#include "id_case.h"

#include <harness/storm.h>

#include <unistd.h>

enum {
    RACER_COUNT = 4,
    MAX_SKEW_MS = 20,
};

/* In memory that the racers share. */
typedef struct arena {
    caskit_idgen *shared; /* NULL if each racer opens its own. */
    caskit_idgen_options options;
    size_t share;
    uint64_t *ids;          /* `share` for each racer. */
    _Atomic size_t allowed; /* The racers keep below this, so that faults come all along. */
    _Atomic size_t taken;
} arena;

static arena *new_arena(size_t share) {
    arena *all = shared_memory(sizeof *all);
    all->share = share;
    all->allowed = share;
    all->ids = shared_memory(RACER_COUNT * share * sizeof *all->ids);
    return all;
}

static bool take_share(void *context, size_t index) {
    arena *all = context;
    int64_t skew_us = (int64_t)index * MAX_SKEW_MS * 1000 / RACER_COUNT;
    caskit_idgen *ids =
        all->shared ? all->shared : open_ids(skewed_client(&skew_us), &all->options);
    uint64_t *mine = all->ids + index * all->share;
    for (size_t i = 0, failures = 0; i < all->share;) {
        bool allowed = i < all->allowed;
        if (allowed && caskit_idgen_next(ids, &mine[i], NULL) == CASKIT_OK) {
            if (++i % 1000 == 0) {
                all->taken += 1000;
            }
        } else if (allowed && (all->shared || ++failures > 20000)) {
            return false;
        } else {
            sleep_ms(1);
        }
    }
    return true;
}

/* Merges the racers' lists, which must give one rising list. */
static void assert_rising_and_distinct(const arena *all, uint64_t above) {
    size_t used[RACER_COUNT] = {0};
    for (size_t i = 0; i < RACER_COUNT * all->share; i++) {
        size_t lowest = 0;
        uint64_t id = UINT64_MAX;
        for (size_t racer = 0; racer < RACER_COUNT; racer++) {
            if (used[racer] < all->share && all->ids[racer * all->share + used[racer]] < id) {
                id = all->ids[racer * all->share + used[racer]];
                lowest = racer;
            }
        }
        require(id > above);
        above = id;
        used[lowest]++;
    }
}

static void race_on_one_handle(size_t (*race)(size_t, racer_fn, void *), size_t share) {
    const caskit_idgen_options guards[] = {
        CASKIT_IDGEN_OPTIONS(.max_skew_ms = MAX_SKEW_MS, .max_block = 2000),
        CASKIT_IDGEN_OPTIONS(.state_file = "ids", .max_block = 2000, .range_size = 50000),
    };
    for (size_t i = 0; i < COUNT(guards); i++) {
        server_flush(&fixture.servers[0]);
        arena *all = new_arena(share);
        all->shared = open_ids(fixture.client, &guards[i]);
        next_id(all->shared);
        uint64_t before = next_id(all->shared);
        assert_int_equal(race(RACER_COUNT, take_share, all), 0);
        assert_rising_and_distinct(all, before);
    }
}

static void forked_children_repeat_no_id(void **state) {
    race_on_one_handle(race_processes, 1000);
}

static void threads_of_one_handle_repeat_no_id(void **state) {
    race_on_one_handle(race_threads, 50000);
}

static void race_amid_faults(const caskit_idgen_options *options) {
    size_t rounds = full_scale() ? 100 : 8;
    size_t step = 25000;
    arena *all = new_arena(rounds * step);
    all->options = *options;
    all->allowed = 0;
    pid_t racers = process_fork();
    if (racers == 0) {
        _exit(race_processes(RACER_COUNT, take_share, all) != 0);
    }
    uint64_t seed = 1;
    for (size_t round = 0; round < rounds; round++) {
        all->allowed += step;
        for (int waits = 0; all->taken < RACER_COUNT * step * round + step; waits++) {
            require(waits < 60000);
            sleep_ms(1);
        }
        strike_server(&fixture.servers[0], &seed);
    }
    assert_int_equal(process_wait(racers), 0);
    assert_rising_and_distinct(all, 0);
    print_message("%zu IDs\n", (size_t)all->taken);
}

static void skewed_processes_repeat_no_clock_id_amid_flushes_and_restarts(void **state) {
    race_amid_faults(&CASKIT_IDGEN_OPTIONS(.max_skew_ms = MAX_SKEW_MS, .max_block = 4096));
}

static void skewed_processes_repeat_no_53_bit_id_amid_flushes_and_restarts(void **state) {
    race_amid_faults(&CASKIT_IDGEN_OPTIONS(.max_skew_ms = MAX_SKEW_MS, .bits = 53));
}

static void processes_repeat_no_durable_id_amid_flushes_and_restarts(void **state) {
    race_amid_faults(
        &CASKIT_IDGEN_OPTIONS(.state_file = "ids", .max_block = 4096, .range_size = 20000));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ID_TEST(forked_children_repeat_no_id),
        ID_TEST(threads_of_one_handle_repeat_no_id),
        ID_TEST(skewed_processes_repeat_no_clock_id_amid_flushes_and_restarts),
        ID_TEST(skewed_processes_repeat_no_53_bit_id_amid_flushes_and_restarts),
        ID_TEST(processes_repeat_no_durable_id_amid_flushes_and_restarts),
    };
    return RUN_TESTS(tests, 1);
}
