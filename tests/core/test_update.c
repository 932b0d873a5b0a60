/* The public update loop while nothing fails. */
#include "tally.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool add_fifty(void *values, size_t index) {
    for (int i = 0; i < 50; i++) {
        if (tally_add(values, "n", NULL) != CASKIT_OK) {
            return false;
        }
    }
    return true;
}

static void racing_writers_lose_nothing(void **state) {
    caskit_values *values = tally_open(fixture.client, NULL);
    assert_int_equal(race_processes(48, add_fifty, values), 0);
    assert_int_equal(race_threads(16, add_fifty, values), 0);
    assert_int_equal(tally_of("n"), 64 * 50);
}

static void threads_share_writes(void **state) {
    caskit_values *values = tally_open(fixture.client, &CASKIT_VALUES_OPTIONS(.share_writes = 1));
    assert_int_equal(race_threads(32, add_fifty, values), 0);
    caskit_counts counts = counts_of(fixture.client);
    assert_int_equal(counts.calls, 32 * 50);
    assert_int_equal(counts.conflicts, 0);
    assert_true(counts.round_trips < counts.calls);
    assert_int_equal(tally_of("n"), 32 * 50);
}

static uint64_t round_trips_for_ten(caskit_client *client) {
    caskit_values *values = tally_open(client, NULL);
    assert_ok(tally_add(values, "n", &fixture.error));
    assert_ok(tally_add(values, "n", &fixture.error));
    uint64_t before = counts_of(client).round_trips;
    for (int i = 0; i < 10; i++) {
        assert_ok(tally_add(values, "n", &fixture.error));
    }
    return counts_of(client).round_trips - before;
}

static void the_last_writer_needs_one_round_trip(void **state) {
    test_clock clock = TEST_CLOCK();
    assert_int_equal(round_trips_for_ten(test_client(NULL, &clock)), by_transport(10, 20));
    test_clock_advance_ms(&clock, 60000);
    caskit_client_options uncached = CASKIT_CLIENT_OPTIONS(.cache_bytes = CASKIT_NO_CACHE);
    assert_int_equal(round_trips_for_ten(test_client(&uncached, &clock)), 20);
    assert_int_equal(tally_of("n"), 24);
}

static void a_stale_cache_is_settled_however_many_have_written(void **state) {
    test_clock clock = TEST_CLOCK();
    caskit_values *values = tally_open(test_client(NULL, &clock), NULL);
    for (int i = 0; i < 3; i++) {
        assert_ok(tally_add(values, "n", &fixture.error));
    }
    for (int i = 0; i < 100; i++) {
        assert_ok(tally_add(tally_open(test_client(NULL, &clock), NULL), "n", &fixture.error));
    }
    uint64_t number;
    assert_ok(tally_add(values, "n", &fixture.error));
    assert_ok(tally_get(values, CASKIT_STR("n"), &number, &fixture.error));
    assert_int_equal(number, 104);
}

static void any_lifetime_works(void **state) {
    static const uint64_t lifetimes_ms[] = {1, 250, 2591990000, 2592001000, 86400000000};
    static const int64_t least_ttls_s[] = {9, 9, 2591998, -1, -1};
    test_clock clock = TEST_CLOCK();
    caskit_values *values = tally_open(test_client(NULL, &clock), NULL);
    for (size_t i = 0; i < COUNT(lifetimes_ms); i++) {
        uint64_t lifetime_ms = lifetimes_ms[i];
        uint64_t number;
        assert_ok(caskit_update(values, CASKIT_STR("n"), tally_increment, &lifetime_ms, NULL,
                                &fixture.error));
        assert_in_range(server_ttl(server_with(TALLY_KEY), TALLY_KEY) - least_ttls_s[i], 0, 2);
        test_clock_advance_ms(&clock, (int64_t)lifetime_ms - 1);
        assert_ok(tally_get(values, CASKIT_STR("n"), &number, &fixture.error));
        assert_int_equal(number, 1);
        test_clock_advance_ms(&clock, 1);
        assert_ok(tally_get(values, CASKIT_STR("n"), &number, &fixture.error));
        assert_int_equal(number, 0);
    }
}

static caskit_status delete_it(void *context, const caskit_value *current, caskit_change *change) {
    caskit_change_delete(change);
    return CASKIT_OK;
}

static caskit_update_result update_n(caskit_values *values, caskit_update_fn update) {
    caskit_update_result result = CASKIT_UPDATE_RESULT();
    assert_ok(caskit_update(values, CASKIT_STR("n"), update, NULL, &result, &fixture.error));
    return result;
}

static void each_creation_is_a_new_incarnation(void **state) {
    caskit_values *values = tally_open(fixture.client, NULL);
    assert_int_equal(update_n(values, delete_it).incarnation, 0);
    assert_null(server_with(TALLY_KEY));
    caskit_update_result first = update_n(values, tally_increment);
    caskit_update_result second = update_n(values, tally_increment);
    assert_int_equal(second.incarnation, first.incarnation);
    assert_int_equal(second.version, 2);
    assert_int_equal(update_n(values, delete_it).incarnation, 0);
    assert_int_equal(tally_of("n"), 0);
    caskit_update_result again = update_n(values, tally_increment);
    assert_int_not_equal(again.incarnation, first.incarnation);
    assert_int_equal(again.version, 1);
}

static caskit_status write_then_fail(void *status, const caskit_value *current,
                                     caskit_change *change) {
    caskit_change_write(change, CASKIT_STR("x"), 0);
    return *(caskit_status *)status;
}

static caskit_status write_zeros(void *size, const caskit_value *current, caskit_change *change) {
    static const char zeros[CASKIT_MAX_VALUE_SIZE + 1];
    caskit_change_write(change, (caskit_bytes){zeros, *(size_t *)size}, 0);
    return CASKIT_OK;
}

static void a_failed_function_or_an_oversized_value_writes_nothing(void **state) {
    caskit_values *values = tally_open(fixture.client, NULL);
    caskit_bytes name = CASKIT_STR("n");
    size_t size = CASKIT_MAX_VALUE_SIZE + 1;
    caskit_status own[] = {CASKIT_MISMATCH, CASKIT_OUTCOME_UNKNOWN};
    for (size_t i = 0; i < COUNT(own); i++) {
        assert_fails(caskit_update(values, name, write_then_fail, &own[i], NULL, &fixture.error),
                     own[i], "update function");
    }
    assert_fails(caskit_update(values, name, write_zeros, &size, NULL, &fixture.error),
                 CASKIT_OVER_LIMIT, "1000001 bytes");
    assert_null(server_with(TALLY_KEY));
    size--;
    assert_ok(caskit_update(values, name, write_zeros, &size, NULL, &fixture.error));
    assert_int_equal(counts_of(fixture.client).errors, 3);
}

static void bad_stored_values_are_refused_and_left(void **state) {
    static const struct {
        caskit_bytes stored;
        const char *cause;
    } cases[] = {
        {{"", 0}, "not a caskit"},
        {{"hello", 5}, "not a caskit"},
        {{"\xdd\xff\xff\xff\xff", 5}, "not a caskit"},
        {{"\x9a\x01\xa4"
          "cart\1\1\1\0\0\0\x90\xc0",
          15},
         "not a caskit 'value'"},
        {{"\x92\x02\xa5value", 8}, "newer format 2"},
        {{"\x9a\x01\xa5value\1\1\1\0\0\0\x90", 15}, "damaged"},
        {{"\x9a\x01\xa5value\1\1\1\0\0\0\x90\xc4\0\0", 18}, "damaged"},
    };
    caskit_values *values = tally_open(fixture.client, NULL);
    assert_ok(tally_add(values, "n", &fixture.error));
    server *holder = server_with(TALLY_KEY);
    for (size_t i = 0; i < COUNT(cases); i++) {
        server_set(holder, TALLY_KEY, cases[i].stored.data, cases[i].stored.size);
        assert_fails(tally_add(values, "n", &fixture.error), CASKIT_CORRUPT_VALUE, cases[i].cause);
        assert_contains(fixture.error.message, holder->address);
        size_t size;
        char *left = server_get(holder, TALLY_KEY, &size);
        assert_int_equal(size, cases[i].stored.size);
        assert_memory_equal(left, cases[i].stored.data, size);
        free(left);
    }
}

enum {
    BATCH_SIZE = 2500
};

typedef struct batch {
    caskit_values *values;
    char texts[BATCH_SIZE][8];
    caskit_bytes names[BATCH_SIZE];
} batch;

static batch *make_batch(void) {
    static batch all;
    all.values = tally_open(fixture.client, &CASKIT_VALUES_OPTIONS(.repeat_after_loss = 1));
    for (size_t i = 0; i < BATCH_SIZE; i++) {
        snprintf(all.texts[i], sizeof all.texts[i], "%zu", i);
        all.names[i] = CASKIT_STR(all.texts[i]);
    }
    return &all;
}

static bool add_to_batch(void *context, size_t index) {
    batch *all = context;
    caskit_status statuses[BATCH_SIZE];
    return caskit_update_many(all->values, all->names, BATCH_SIZE, tally_increment, NULL, statuses,
                              NULL) == CASKIT_OK;
}

static caskit_status mark_if_at_five(void *marks, const caskit_value *current,
                                     caskit_change *change) {
    ((bool *)marks)[current->index] = current->version == 5;
    return CASKIT_OK;
}

static void a_batch_takes_two_waits_a_chunk_and_survives_rivals(void **state) {
    batch *all = make_batch();
    assert_true(add_to_batch(all, 0));
    assert_int_equal(counts_of(fixture.client).round_trips, by_transport(6, 6 + BATCH_SIZE));
    for (size_t i = 0; i < fixture.server_count; i++) {
        assert_in_range(server_stat(&fixture.servers[i], "cmd_set"), BATCH_SIZE / 6, UINT32_MAX);
    }
    assert_int_equal(race_processes(4, add_to_batch, all), 0);
    bool at_five[BATCH_SIZE] = {0};
    caskit_status statuses[BATCH_SIZE];
    assert_ok(caskit_update_many(all->values, all->names, BATCH_SIZE, mark_if_at_five, at_five,
                                 statuses, &fixture.error));
    assert_null(memchr(at_five, false, sizeof at_five));
}

static caskit_status keep(void *context, const caskit_value *current, caskit_change *change) {
    return CASKIT_OK;
}

static void a_batch_reads_cached_and_other_values_in_one_wait(void **state) {
    caskit_values *values =
        tally_open(fixture.client, &CASKIT_VALUES_OPTIONS(.repeat_after_loss = 1));
    for (int i = 0; i < 3; i++) {
        assert_ok(tally_add(values, "n", &fixture.error));
    }
    uint64_t waits = counts_of(fixture.client).round_trips;
    caskit_bytes names[] = {CASKIT_STR("n"), CASKIT_STR("m")};
    caskit_status statuses[2];
    assert_ok(caskit_update_many(values, names, 2, keep, NULL, statuses, &fixture.error));
    assert_int_equal(counts_of(fixture.client).round_trips, waits + 1);
}

static void a_batch_refuses_a_name_given_twice(void **state) {
    caskit_bytes names[] = {CASKIT_STR("n"), CASKIT_STR("m"), CASKIT_STR("n")};
    caskit_status statuses[3];
    assert_fails(caskit_update_many(tally_open(fixture.client, NULL), names, 3, tally_increment,
                                    NULL, statuses, &fixture.error),
                 CASKIT_INVALID_ARGUMENT, "twice");
    assert_int_equal(statuses[1], CASKIT_INVALID_ARGUMENT);
    assert_int_equal(tally_of("m"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(racing_writers_lose_nothing),
        TEST(threads_share_writes),
        TEST(the_last_writer_needs_one_round_trip),
        TEST(a_stale_cache_is_settled_however_many_have_written),
        TEST(any_lifetime_works),
        TEST(each_creation_is_a_new_incarnation),
        TEST(a_failed_function_or_an_oversized_value_writes_nothing),
        TEST(bad_stored_values_are_refused_and_left),
        TEST(a_batch_takes_two_waits_a_chunk_and_survives_rivals),
        TEST(a_batch_reads_cached_and_other_values_in_one_wait),
        TEST(a_batch_refuses_a_name_given_twice),
    };
    return RUN_TESTS(tests, 3);
}
