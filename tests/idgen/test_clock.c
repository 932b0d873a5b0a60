#include "id_case.h"

#include <harness/storm.h>
#include <harness/tap.h>

#include <stdlib.h>

static test_clock clock;

static caskit_client *fresh_clock_client(void) {
    clock = TEST_CLOCK();
    return test_client(NULL, &clock);
}

static int64_t time_of(uint64_t id, uint64_t bits) {
    int64_t time_ms = 0;
    assert_ok(caskit_idgen_time_ms(id, bits, &time_ms, &fixture.error));
    return time_ms;
}

static void a_new_name_waits_one_skew_and_starts_two_ahead(void **state) {
    caskit_idgen *ids = OPEN_IDS(fresh_clock_client(), );
    uint64_t id = next_id(ids);
    assert_int_equal(clock.now_us / 1000, TEST_CLOCK_START_MS + 501);
    assert_int_equal(id, (uint64_t)(TEST_CLOCK_START_MS + 1000 - CASKIT_IDGEN_EPOCH_MS) << 20);
    assert_int_equal(time_of(id, 0), TEST_CLOCK_START_MS + 1000);
    assert_int_equal(next_id(ids), id + 1);
    assert_int_equal(server_ttl(&fixture.servers[0], ORDERS_KEY), -1);
}

static void the_guards_wait_is_outside_the_time_out(void **state) {
    clock = TEST_CLOCK();
    require(next_id(OPEN_IDS(test_client(NULL, &clock), .max_skew_ms = 600000)) > 0);
}

static void blocks_grow_with_demand(void **state) {
    caskit_client *client = fresh_clock_client();
    caskit_idgen *ids = OPEN_IDS(client, );
    uint64_t last = 0;
    for (int i = 0; i < 300000; i++) {
        uint64_t id = next_id(ids);
        require(id > last);
        last = id;
    }
    assert_in_range(counts_of(client).round_trips, 1, by_transport(12, 24));
}

static void an_idle_handle_drops_its_block(void **state) {
    caskit_idgen *ids = OPEN_IDS(fresh_clock_client(), );
    uint64_t first = next_id(ids);
    test_clock_advance_ms(&clock, 999);
    assert_int_equal(next_id(ids), first + 1);
    test_clock_advance_ms(&clock, 1);
    assert_int_equal(time_of(next_id(ids), 63), clock.now_us / 1000);
}

static void an_idle_block_is_dropped_on_the_real_clock_too(void **state) {
    caskit_idgen *ids = OPEN_IDS(fixture.client, .max_skew_ms = 1);
    uint64_t first = next_id(ids);
    sleep_ms(1050);
    require(time_of(next_id(ids), 63) - time_of(first, 63) >= 1000);
}

static void a_batch_rises_and_keeps_to_the_53_bit_rate(void **state) {
    caskit_idgen *ids = OPEN_IDS(fresh_clock_client(), .bits = 53, .max_skew_ms = 10);
    static uint64_t batch[4096 * 100];
    assert_ok(caskit_idgen_next_many(ids, batch, COUNT(batch), &fixture.error));
    for (size_t i = 1; i < COUNT(batch); i++) {
        require(batch[i] > batch[i - 1] && batch[i] < UINT64_C(1) << 53);
    }
    assert_int_equal(clock.now_us / 1000, TEST_CLOCK_START_MS + 10 + 100);
    assert_int_equal(time_of(batch[COUNT(batch) - 1], 53), clock.now_us / 1000 + 9);
}

/* The fast host takes all that its clock allows, and the slow one comes at the same moment. */
static void the_floor_clears_a_fast_hosts_ids_after_each_loss(void **state) {
    caskit_client *client = fresh_clock_client();
    static uint64_t batch[4096 * 30];
    uint64_t seed = 1;
    for (int round = 0; round < 4; round++) {
        clock.wall_skew_us = 10000;
        caskit_idgen *fast = OPEN_IDS(client, .bits = 53, .max_skew_ms = 10);
        assert_ok(caskit_idgen_next_many(fast, batch, COUNT(batch), &fixture.error));
        strike_server(&fixture.servers[0], &seed);
        clock.wall_skew_us = 0;
        assert_int_equal(next_id(OPEN_IDS(client, .bits = 53, .max_skew_ms = 10)),
                         batch[COUNT(batch) - 1] + 1);
    }
}

/* While the `add` is on its way, a rival takes IDs and the server loses them. */
static tap_action delay_the_add(void *rival_id, const tap_step *step) {
    if (step->command && step->command->verb == CK_ADD) {
        test_clock_advance_ms(&clock, 5000);
        *(uint64_t *)rival_id = next_id(OPEN_IDS(test_client(NULL, &clock), ));
        server_flush(&fixture.servers[0]);
    }
    return TAP_PASS;
}

static void an_add_that_lands_late_sets_no_floor(void **state) {
    uint64_t rival_id = 0;
    uint64_t id = next_id(OPEN_IDS(tap_client(fresh_clock_client(), delay_the_add, &rival_id), ));
    require(rival_id > 0 && time_of(id, 63) > time_of(rival_id, 63));
}

static tap_action flush_during_each_wait(void *last_us, const tap_step *step) {
    if (*(int64_t *)last_us != clock.now_us) {
        *(int64_t *)last_us = clock.now_us;
        server_flush(&fixture.servers[0]);
    }
    return TAP_PASS;
}

static void losses_without_end_fail_the_call_in_bounded_time(void **state) {
    int64_t last_us = 0;
    caskit_client *client = tap_client(fresh_clock_client(), flush_during_each_wait, &last_us);
    assert_fails(refusal_of(OPEN_IDS(client, .max_skew_ms = 5000)), CASKIT_CONTENTION,
                 "keeps losing");
    require(clock.now_us / 1000 - TEST_CLOCK_START_MS <= 2 * 5000 + 20000);
}

static void a_dead_server_fails_once_the_block_is_used(void **state) {
    caskit_idgen *ids = OPEN_IDS(fresh_clock_client(), .max_block = 3);
    uint64_t first = next_id(ids);
    server_kill(&fixture.servers[0]);
    uint64_t batch[4] = {9, 9, 9, 9};
    assert_status(caskit_idgen_next_many(ids, batch, 4, &fixture.error), CASKIT_UNAVAILABLE);
    assert_memory_equal(batch, ((uint64_t[]){first + 1, first + 2, 0, 0}), sizeof batch);
    server_restart(&fixture.servers[0]);
    test_clock_advance_ms(&clock, 1000);
    require(next_id(ids) > first + 2);
}

static void a_clock_far_behind_or_out_of_range_is_an_error(void **state) {
    caskit_client *client = fresh_clock_client();
    caskit_idgen *ids = OPEN_IDS(client, .bits = 53, .max_jump_ms = CASKIT_MAX_DURATION_MS);
    next_id(ids);
    clock.wall_skew_us = -60000000;
    assert_fails(refusal_of(ids), CASKIT_MISMATCH, "clocks differ");
    server_flush(&fixture.servers[0]);
    assert_fails(refusal_of(ids), CASKIT_MISMATCH, "clocks differ");
    clock.wall_skew_us = -clock.now_us;
    assert_fails(refusal_of(ids), CASKIT_OVER_LIMIT, "before the year 2025");

    const int64_t start_of_last_day_us = INT64_C(3934656000000000); /* 2094-09-07 */
    clock.wall_skew_us = start_of_last_day_us - clock.now_us;
    require(next_id(ids) < UINT64_C(1) << 53);
    test_clock_advance_ms(&clock, 86400000);
    assert_fails(refusal_of(ids), CASKIT_OVER_LIMIT, "past the last day");
}

static void handles_that_disagree_are_a_mismatch(void **state) {
    caskit_client *client = fresh_clock_client();
    _Atomic uint64_t counter = 1;
    next_id(OPEN_IDS(client, ));
    assert_fails(refusal_of(OPEN_IDS(client, .bits = 53)), CASKIT_MISMATCH, "63 bits");
    assert_fails(refusal_of(OPEN_IDS(client, .max_skew_ms = 9)), CASKIT_MISMATCH, "500 ms");
    assert_fails(
        refusal_of(OPEN_IDS(client, .take_range = take_from_counter, .range_context = &counter)),
        CASKIT_MISMATCH, "clock guard");
    assert_int_equal(counter, 1);
}

static void a_foreign_value_is_refused_and_left(void **state) {
    server_set(&fixture.servers[0], ORDERS_KEY, "17", 2);
    assert_fails(refusal_of(OPEN_IDS(fixture.client, )), CASKIT_CORRUPT_VALUE, ORDERS_KEY);
    size_t size;
    char *value = server_get(&fixture.servers[0], ORDERS_KEY, &size);
    assert_string_equal(value, "17");
    free(value);
}

static void bad_input_is_refused(void **state) {
    const struct {
        caskit_idgen_options options;
        const char *cause;
    } cases[] = {
        {CASKIT_IDGEN_OPTIONS(.bits = 64), "63 or 53"},
        {CASKIT_IDGEN_OPTIONS(.max_skew_ms = UINT64_MAX), "over 1 hour"},
        {CASKIT_IDGEN_OPTIONS(.max_block = UINT64_MAX), "size is over"},
        {CASKIT_IDGEN_OPTIONS(.start = 5), "only with a state file"},
        {CASKIT_IDGEN_OPTIONS(.range_size = 5), "only with a state file or"},
        {CASKIT_IDGEN_OPTIONS(.state_file = ""), "path is empty"},
        {CASKIT_IDGEN_OPTIONS(.state_file = "f", .max_skew_ms = 1), "does not apply"},
        {CASKIT_IDGEN_OPTIONS(.state_file = "f", .take_range = take_from_counter), "not both"},
        {CASKIT_IDGEN_OPTIONS(.state_file = "f", .bits = 53, .start = UINT64_C(1) << 53),
         "53 bits"},
    };
    caskit_idgen *ids = NULL;
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_fails(
            caskit_idgen_open(&ids, fixture.client, "a", &cases[i].options, &fixture.error),
            CASKIT_INVALID_ARGUMENT, cases[i].cause);
    }
    assert_fails(refusal_of(NULL), CASKIT_INVALID_ARGUMENT, "handle is NULL");
    assert_fails(caskit_idgen_time_ms(UINT64_C(1) << 53, 53, &(int64_t){0}, &fixture.error),
                 CASKIT_INVALID_ARGUMENT, "not an ID of 53 bits");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ID_TEST(a_new_name_waits_one_skew_and_starts_two_ahead),
        ID_TEST(the_guards_wait_is_outside_the_time_out),
        ID_TEST(blocks_grow_with_demand),
        ID_TEST(an_idle_handle_drops_its_block),
        ID_TEST(an_idle_block_is_dropped_on_the_real_clock_too),
        ID_TEST(a_batch_rises_and_keeps_to_the_53_bit_rate),
        ID_TEST(the_floor_clears_a_fast_hosts_ids_after_each_loss),
        ID_TEST(an_add_that_lands_late_sets_no_floor),
        ID_TEST(losses_without_end_fail_the_call_in_bounded_time),
        ID_TEST(a_dead_server_fails_once_the_block_is_used),
        ID_TEST(a_clock_far_behind_or_out_of_range_is_an_error),
        ID_TEST(handles_that_disagree_are_a_mismatch),
        ID_TEST(a_foreign_value_is_refused_and_left),
        ID_TEST(bad_input_is_refused),
    };
    return RUN_TESTS(tests, 1);
}
