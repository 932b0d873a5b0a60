/* Reserved permits and remembered refusals. */
#include "limiter_case.h"

#define RESERVING (&CASKIT_RATELIMIT_OPTIONS(.reserve_permits = 100, .reserve_ms = 100))

static void a_hot_subject_needs_few_round_trips_and_gets_the_whole_limit(void **state) {
    limiter_case api;
    limiter_open(&api, "10000/1m", RESERVING);
    assert_int_equal(limiter_count_allowed(&api, 10100), 10000);
    assert_in_range(counts_of(api.client).round_trips, 100, by_transport(400, 800));
    limiter_close(&api);
}

static void a_cool_subject_wastes_no_permits(void **state) {
    limiter_case api;
    limiter_open(&api, "1000/1h", RESERVING);
    for (int i = 0; i < 50; i++) {
        assert_true(limiter_hit(&api, 1).allowed);
        test_clock_advance_ms(&api.clock, 150);
    }
    assert_int_equal(limiter_peek(&api, 1).remaining, 950);
    limiter_close(&api);
}

static void permits_lapse_and_count_from_their_end(void **state) {
    limiter_case api;
    limiter_open(&api, "1000/1s", RESERVING);
    assert_int_equal(limiter_count_allowed(&api, 20), 20);
    uint64_t calls = counts_of(api.client).calls;
    test_clock_advance_ms(&api.clock, 99);
    limiter_hit(&api, 1);
    assert_int_equal(counts_of(api.client).calls, calls);
    test_clock_advance_ms(&api.clock, 999);
    assert_false(limiter_peek(&api, 1000).allowed);
    test_clock_advance_ms(&api.clock, 3);
    assert_true(limiter_hit(&api, 1000).allowed);
    assert_false(limiter_hit(&api, 1).allowed);
    limiter_close(&api);
}

typedef struct crowd {
    limiter_case api;
    _Atomic size_t *allowed;
} crowd;

static bool hit_until_refused(void *context, size_t index) {
    crowd *all = context;
    for (;;) {
        caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
        caskit_error error;
        caskit_status status = caskit_ratelimit_hit(all->api.limiter, all->api.policy,
                                                    CASKIT_STR("user"), 1, &decision, &error);
        *all->allowed += decision.allowed;
        if (status == CASKIT_OK && !decision.allowed) {
            return true;
        }
        if (status != CASKIT_OK) {
            print_error("%s\n", error.message);
            return false;
        }
    }
}

static bool hit_on_four_threads(void *context, size_t index) {
    return race_threads(4, hit_until_refused, context) == 0;
}

static void forked_children_do_not_inherit_permits(void **state) {
    crowd all = {.allowed = shared_memory(sizeof *all.allowed)};
    limiter_open(&all.api, "20000/1h", RESERVING);
    *all.allowed = limiter_count_allowed(&all.api, 150);
    assert_int_equal(race_processes(8, hit_on_four_threads, &all), 0);
    assert_true(hit_until_refused(&all, 0));
    assert_in_range(*all.allowed, 16000, 20000);
    limiter_close(&all.api);
}

static void a_remembered_refusal_costs_memcached_nothing_and_ends_in_time(void **state) {
    limiter_case api;
    limiter_open(&api, "1/150ms", &CASKIT_RATELIMIT_OPTIONS(.remember_refusal_ms = 100));
    assert_int_equal(limiter_count_allowed(&api, 1000), 1);
    assert_int_equal(counts_of(api.client).calls, 2);
    test_clock_advance_ms(&api.clock, 100);
    assert_int_equal(limiter_hit(&api, 1).retry_after_ms, 50);
    test_clock_advance_ms(&api.clock, 50);
    assert_int_equal(limiter_count_allowed(&api, 10), 1);

    limiter_set_policy(&api, "2/150ms");
    assert_int_equal(limiter_count_allowed(&api, 10), 1);
    assert_ok(caskit_ratelimit_reset(api.limiter, CASKIT_STR("user"), &fixture.error));
    assert_int_equal(limiter_count_allowed(&api, 10), 2);
    limiter_close(&api);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_hot_subject_needs_few_round_trips_and_gets_the_whole_limit),
        TEST(a_cool_subject_wastes_no_permits),
        TEST(permits_lapse_and_count_from_their_end),
        TEST(forked_children_do_not_inherit_permits),
        TEST(a_remembered_refusal_costs_memcached_nothing_and_ends_in_time),
    };
    return RUN_TESTS(tests, 1);
}
