#include "id_case.h"

#include <harness/shell.h>
#include <harness/tap.h>

#include <stdlib.h>

enum {
    SPARES = 500,
    THREAD_COUNT = 4,
    IDS_OF_A_THREAD = 5000,
};

static test_clock clock;

static caskit_client *fresh_clock_client(void) {
    clock = TEST_CLOCK();
    return test_client(NULL, &clock);
}

/* Returns the last of them. */
static uint64_t take_rising(caskit_idgen *ids, uint64_t last, size_t count, int64_t gap_ms) {
    for (size_t i = 0; i < count; i++) {
        test_clock_advance_ms(&clock, gap_ms);
        uint64_t id = next_id(ids);
        require(id > last);
        last = id;
    }
    return last;
}

static void ride_out_a_restart(caskit_idgen *ids, caskit_idgen *rival) {
    uint64_t last = take_rising(ids, 0, 40, 100);
    server_kill(&fixture.servers[0]);
    last = take_rising(ids, last, SPARES, 100);
    server_restart(&fixture.servers[0]);
    test_clock_advance_ms(&clock, 1000);
    require(next_id(rival) > last);
    take_rising(ids, last, 2 * (size_t)SPARES, 100);
}

static void spare_clock_ids_outlast_an_outage(void **state) {
    caskit_client *client = fresh_clock_client();
    ride_out_a_restart(OPEN_IDS(client, .spare_ids = SPARES), OPEN_IDS(client, ));
}

static void spare_durable_ids_outlast_an_outage(void **state) {
    caskit_client *client = fresh_clock_client();
    ride_out_a_restart(OPEN_IDS(client, .state_file = "ids", .spare_ids = SPARES),
                       OPEN_IDS(client, .state_file = "ids"));
}

static void calls_fail_once_the_spares_are_used(void **state) {
    caskit_idgen *ids = OPEN_IDS(fresh_clock_client(), .max_block = 1, .spare_ids = 3);
    uint64_t first = next_id(ids);
    server_kill(&fixture.servers[0]);
    uint64_t batch[4];
    assert_status(caskit_idgen_next_many(ids, batch, 4, &fixture.error), CASKIT_UNAVAILABLE);
    assert_memory_equal(batch, ((uint64_t[]){first + 1, first + 2, first + 3, 0}), sizeof batch);
}

static void old_spares_are_not_used_while_memcached_answers(void **state) {
    caskit_idgen *ids = OPEN_IDS(fresh_clock_client(), .spare_ids = SPARES);
    next_id(ids);
    test_clock_advance_ms(&clock, 60000);
    int64_t time_ms = 0;
    assert_ok(caskit_idgen_time_ms(next_id(ids), 63, &time_ms, &fixture.error));
    assert_int_equal(time_ms, clock.now_us / 1000);
}

static void with_no_outage_durable_spares_leave_no_gap(void **state) {
    caskit_idgen *ids = OPEN_IDS(fixture.client, .state_file = "ids", .range_size = 100000,
                                 .max_block = 7, .spare_ids = 20);
    for (uint64_t number = 1; number <= 1000; number++) {
        assert_int_equal(next_id(ids), number);
    }
}

typedef struct outage {
    bool has_begun;
    size_t attempts;
} outage;

static tap_action refuse_in_outage(void *context, const tap_step *step) {
    outage *self = context;
    self->attempts += self->has_begun;
    return self->has_begun ? TAP_REFUSE : TAP_PASS;
}

static void a_failing_server_is_asked_twice_a_second_and_not_for_each_id(void **state) {
    outage cut = {0};
    caskit_client *client = tap_client(fresh_clock_client(), refuse_in_outage, &cut);
    caskit_idgen *ids = OPEN_IDS(client, .max_block = 1, .spare_ids = SPARES);
    uint64_t last = next_id(ids);
    cut.has_begun = true;
    last = take_rising(ids, last, 1, 0);
    size_t of_one_refill = cut.attempts;
    last = take_rising(ids, last, 49, 10);
    assert_int_equal(cut.attempts, of_one_refill);
    take_rising(ids, last, 1, 10);
    require(cut.attempts > of_one_refill);
}

static void spares_do_not_hide_a_mismatch(void **state) {
    caskit_client *client = fresh_clock_client();
    caskit_idgen *ids = OPEN_IDS(client, .max_block = 1, .spare_ids = SPARES);
    next_id(ids);
    server_flush(&fixture.servers[0]);
    next_id(OPEN_IDS(client, .bits = 53));
    assert_fails(refusal_of(ids), CASKIT_MISMATCH, "53 bits");
}

static uint64_t taken[THREAD_COUNT][IDS_OF_A_THREAD];

static bool take_in_thread(void *ids, size_t index) {
    bool right = true;
    for (size_t i = 0; right && i < IDS_OF_A_THREAD; i++) {
        right = caskit_idgen_next(ids, &taken[index][i], NULL) == CASKIT_OK &&
                (i == 0 || taken[index][i] > taken[index][i - 1]);
    }
    return right;
}

static int compare_ids(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static void threads_share_no_spare(void **state) {
    caskit_idgen *ids = OPEN_IDS(fixture.client, .max_skew_ms = 5, .max_block = 3, .spare_ids = 9);
    assert_int_equal(race_threads(THREAD_COUNT, take_in_thread, ids), 0);
    uint64_t *all = (uint64_t *)taken;
    size_t count = (size_t)THREAD_COUNT * IDS_OF_A_THREAD;
    qsort(all, count, sizeof *all, compare_ids);
    for (size_t i = 1; i < count; i++) {
        require(all[i] > all[i - 1]);
    }
}

static bool gets_no_id(void *ids, size_t index) {
    return caskit_idgen_next(ids, &(uint64_t){0}, NULL) == CASKIT_UNAVAILABLE;
}

static void a_forked_child_inherits_no_spares(void **state) {
    caskit_idgen *ids = OPEN_IDS(fresh_clock_client(), .spare_ids = SPARES);
    next_id(ids);
    server_kill(&fixture.servers[0]);
    assert_int_equal(race_processes(1, gets_no_id, ids), 0);
}

static void the_command_reserves_spares_and_refuses_too_many(void **state) {
    assert_prints(shell("caskit id next orders --state-file ids --spare-ids 50 --timeout 20s; "
                        "caskit id show orders | cut -f4"),
                  0, "1\n52\n");
    assert_warns(shell("caskit id next events --bits 53 --spare-ids 512001"), 2,
                 "room for only 512000 spare IDs");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ID_TEST(spare_clock_ids_outlast_an_outage),
        ID_TEST(spare_durable_ids_outlast_an_outage),
        ID_TEST(calls_fail_once_the_spares_are_used),
        ID_TEST(old_spares_are_not_used_while_memcached_answers),
        ID_TEST(with_no_outage_durable_spares_leave_no_gap),
        ID_TEST(a_failing_server_is_asked_twice_a_second_and_not_for_each_id),
        ID_TEST(spares_do_not_hide_a_mismatch),
        ID_TEST(threads_share_no_spare),
        ID_TEST(a_forked_child_inherits_no_spares),
        ID_TEST(the_command_reserves_spares_and_refuses_too_many),
    };
    return RUN_TESTS(tests, 1);
}
