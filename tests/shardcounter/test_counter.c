#include "counter_case.h"

#include <stdlib.h>
#include <string.h>

static uint64_t waits_since(const caskit_client *client, uint64_t *mark) {
    uint64_t before = *mark;
    *mark = counts_of(client).round_trips;
    return *mark - before;
}

static void subtraction_neither_wraps_nor_sticks_at_zero(void **state) {
    caskit_shardcounter *likes = open_likes(NULL, OPTIONS(.shards = 2));
    assert_total(get(likes), CASKIT_NOT_FOUND, 0);
    assert_total(merge(likes), CASKIT_NOT_FOUND, 0);
    require(!server_with(BASE_KEY));
    add(likes, 1);
    add(likes, -1);
    assert_total(get(likes), CASKIT_OK, 0);
    add(likes, -1);
    assert_total(merge(likes), CASKIT_OK, -1);
    add(likes, -CASKIT_SHARDCOUNTER_MAX_DELTA);
    assert_total(get(likes), CASKIT_OK, -CASKIT_SHARDCOUNTER_MAX_DELTA - 1);
    assert_total(get_merged(likes), CASKIT_OK, -1);
}

static bool add_to_each_post(void *context, size_t index) {
    bool worked = true;
    for (size_t i = 0; i < 100; i++) {
        worked &= caskit_shardcounter_add(context, many_posts()[i], 1, NULL) == CASKIT_OK;
    }
    return worked;
}

static void racing_first_adds_all_count(void **state) {
    caskit_shardcounter *likes = open_likes(NULL, NULL);
    const caskit_bytes *posts = many_posts();
    assert_int_equal(race_threads(10, add_to_each_post, likes), 0);
    caskit_shardcounter_total totals[100] = {CASKIT_SHARDCOUNTER_TOTAL()};
    assert_ok(caskit_shardcounter_get_many(likes, posts, 100, totals, &fixture.error));
    for (size_t i = 0; i < 100; i++) {
        assert_total(totals[i], CASKIT_OK, 10);
    }
}

static _Atomic int *adders_left;

static bool add_or_merge(void *context, size_t index) {
    bool worked = true;
    for (size_t i = 0; index < 4 && i < 2500; i++) {
        worked &= caskit_shardcounter_add(context, POST, 1, NULL) == CASKIT_OK;
        worked &=
            i != 1000 || caskit_shardcounter_grow(context, POST, 2 + index, NULL) == CASKIT_OK;
    }
    *adders_left -= index < 4;
    caskit_shardcounter_total last = {0};
    while (index >= 4 && *adders_left > 0) {
        caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
        worked &= caskit_shardcounter_merge(context, POST, &total, NULL) == CASKIT_OK &&
                  total.n > last.n && total.total >= last.total;
        last = total;
    }
    return worked;
}

static void ten_thousand_adds_survive_constant_merges(void **state) {
    caskit_shardcounter *likes = open_likes(NULL, NULL);
    add(likes, 0);
    adders_left = shared_memory(sizeof *adders_left);
    *adders_left = 4;
    assert_int_equal(race_processes(6, add_or_merge, likes), 0);
    assert_total(merge(likes), CASKIT_OK, 10000);
    require(get(likes).shards >= 5);
}

static void an_add_to_a_live_counter_is_one_command(void **state) {
    add(open_likes(NULL, OPTIONS(.shards = 2)), 1);
    static test_clock clock;
    clock = TEST_CLOCK();
    caskit_client *client = stop_system_clock(test_client(NULL, &clock));
    caskit_shardcounter *likes = open_likes(client, NULL);
    uint64_t waits = 0;
    uint64_t others = sum_of_stat("cmd_get") + sum_of_stat("cmd_set") + sum_of_stat("cmd_touch");
    uint64_t increments = sum_of_stat("incr_hits");
    /* The first also looks for a change feed, and a new client for a cluster. On libmemcached
     * that is a second wait if the feed is on the shard's server. */
    add(likes, 1);
    assert_in_range(waits_since(client, &waits), 1, by_transport(1, 2));
    require(sum_of_stat("cmd_get") + sum_of_stat("cmd_set") + sum_of_stat("cmd_touch") > others);
    others = sum_of_stat("cmd_get") + sum_of_stat("cmd_set") + sum_of_stat("cmd_touch");
    add(likes, 1);
    assert_int_equal(waits_since(client, &waits), 1);
    assert_int_equal(sum_of_stat("incr_hits"), increments + 2);
    assert_int_equal(sum_of_stat("cmd_get") + sum_of_stat("cmd_set") + sum_of_stat("cmd_touch"),
                     others);
}

static void a_counter_takes_under_300_bytes(void **state) {
    caskit_bytes name = CASKIT_STR("post-9999999");
    /* Flushed items still count. */
    for (size_t i = 0; i < fixture.server_count; i++) {
        server_restart(&fixture.servers[i]);
    }
    for (size_t i = 0; i < 6; i++) {
        caskit_shardcounter *likes = open_likes(NULL, NULL);
        assert_ok(caskit_shardcounter_add(likes, name, 1000000, &fixture.error));
        assert_ok(
            caskit_shardcounter_merge(likes, name, &CASKIT_SHARDCOUNTER_TOTAL(), &fixture.error));
    }
    for (size_t i = 0; i < fixture.server_count; i++) {
        server_forget_lists(&fixture.servers[i]);
    }
    uint64_t bytes = sum_of_stat("bytes");
    print_message("a merged counter with one shard takes %d bytes\n", (int)bytes);
    assert_in_range(bytes, 200, 299);
}

static void many_totals_take_two_waits_and_merged_ones_one(void **state) {
    caskit_shardcounter *likes = open_likes(fixture.client, OPTIONS(.shards = 3));
    caskit_shardcounter_total totals[50] = {CASKIT_SHARDCOUNTER_TOTAL()};
    for (size_t i = 0; i < 50; i += 2) {
        assert_ok(caskit_shardcounter_add(likes, many_posts()[i], (int64_t)i, &fixture.error));
    }
    uint64_t waits = counts_of(fixture.client).round_trips;
    assert_ok(caskit_shardcounter_get_many(likes, many_posts(), 50, totals, &fixture.error));
    assert_int_equal(waits_since(fixture.client, &waits), 2);
    assert_ok(caskit_shardcounter_merge_many(likes, many_posts(), 50, totals, &fixture.error));
    assert_in_range(waits_since(fixture.client, &waits), 3, by_transport(4, 4 + 25));
    assert_ok(caskit_shardcounter_get_merged(likes, many_posts(), 50, totals, &fixture.error));
    assert_int_equal(waits_since(fixture.client, &waits), 1);
    for (size_t i = 0; i < 50; i++) {
        assert_total(totals[i], i % 2 ? CASKIT_NOT_FOUND : CASKIT_OK, i % 2 ? 0 : (int64_t)i);
    }
}

static void a_name_given_twice_is_merged_once(void **state) {
    caskit_shardcounter *likes = open_likes(NULL, NULL);
    add(likes, 3);
    caskit_bytes names[] = {POST, POST};
    caskit_shardcounter_total totals[2] = {CASKIT_SHARDCOUNTER_TOTAL()};
    assert_ok(caskit_shardcounter_merge_many(likes, names, 2, totals, &fixture.error));
    assert_memory_equal(&totals[0], &totals[1], sizeof totals[0]);
    assert_int_equal(get(likes).n, 1);
}

static void add_for_a_second(caskit_shardcounter *likes, test_clock *clock, int adds) {
    for (int i = 0; i < adds; i++) {
        add(likes, 1);
        test_clock_advance_ms(clock, 1000 / adds);
    }
}

static void shards_grow_with_heat_and_spread_over_the_servers(void **state) {
    test_clock clock = TEST_CLOCK();
    caskit_client *client = test_client(NULL, &clock);
    caskit_shardcounter *fixed = open_likes(client, OPTIONS(.max_shards = 1, .hot_adds_per_s = 20));
    caskit_shardcounter *likes = open_likes(client, OPTIONS(.hot_adds_per_s = 20));
    for (int second = 0; second < 3; second++) {
        add_for_a_second(likes, &clock, 10);
    }
    add_for_a_second(fixed, &clock, 100);
    add_for_a_second(fixed, &clock, 100);
    assert_int_equal(get(fixed).shards, 1);
    /* Its own adds are few, but the shard shows it those of the other handle. */
    add(likes, 1);
    assert_int_equal(get(fixed).shards, 2);
    for (int second = 0; second < 8; second++) {
        add_for_a_second(likes, &clock, 100);
    }
    assert_total(get(likes), CASKIT_OK, 1031);
    assert_int_equal(get(likes).shards, 8);

    uint64_t before[3];
    caskit_shardcounter *wide = open_likes(client, OPTIONS(.shards = 64));
    for (size_t i = 0; i < 3; i++) {
        before[i] = server_stat(&fixture.servers[i], "incr_hits");
    }
    add_for_a_second(wide, &clock, 64);
    for (size_t i = 0; i < 3; i++) {
        require(server_stat(&fixture.servers[i], "incr_hits") > before[i]);
    }
}

static void a_lost_shard_costs_only_its_unmerged_adds(void **state) {
    caskit_shardcounter *likes = open_likes(NULL, OPTIONS(.shards = 2));
    add(likes, 10);
    add(likes, 10);
    caskit_shardcounter_total stored = merge(likes);
    add(likes, 1);
    add(likes, 1);
    require(evict(BASE_KEY ":1"));
    assert_total(get(likes), CASKIT_STATE_LOST, 21);
    assert_contains(fixture.error.message, "lost a shard");
    add(likes, 100);
    add(likes, 100);
    assert_total(merge(likes), CASKIT_STATE_LOST, 221);
    assert_total(get_merged(likes), CASKIT_STATE_LOST, 221);
    assert_total(restore(likes, stored.total, 1, stored.incarnation), CASKIT_OK, 221);
}

static void a_lost_base_is_flagged_and_its_shards_never_count_twice(void **state) {
    caskit_shardcounter *likes = open_likes(NULL, OPTIONS(.shards = 2));
    add(likes, 10);
    add(likes, 10);
    caskit_shardcounter_total stored = merge(likes);
    require(evict(BASE_KEY));
    assert_total(get(likes), CASKIT_STATE_LOST, 20);
    assert_total(get_merged(likes), CASKIT_STATE_LOST, 20);
    assert_int_equal(merge(likes).lost, CASKIT_SHARDCOUNTER_LOST_BASE);
    add(likes, 1);
    assert_total(merge(likes), CASKIT_STATE_LOST, 21);
    assert_total(restore(likes, stored.total, 1, stored.incarnation), CASKIT_OK, 21);

    require(evict(BASE_KEY) && evict(BASE_KEY ":0"));
    assert_int_equal(get(likes).lost, CASKIT_SHARDCOUNTER_LOST_BASE);
    assert_total(restore(likes, 21, 2, 0), CASKIT_OK, 21);
    assert_total(get(likes), CASKIT_OK, 21);
}

static void restore_keeps_later_adds_and_can_be_repeated(void **state) {
    caskit_shardcounter *likes = open_likes(NULL, NULL);
    add(likes, 50);
    caskit_shardcounter_total stored = merge(likes);
    flush_servers();
    add(likes, 2);
    require(get(likes).incarnation != stored.incarnation);
    assert_total(restore(likes, 50, 3, 0), CASKIT_OK, 52);
    assert_total(restore(likes, 50, 3, 0), CASKIT_OK, 52);
    assert_fails(caskit_shardcounter_restore(likes, POST, 9, 2, 0, NULL, &fixture.error),
                 CASKIT_MISMATCH, "epoch is 3");
    stored = merge(likes);
    require(stored.epoch == 3 && stored.n == 1);
    assert_total(restore(likes, stored.total, 4, 0), CASKIT_OK, 52);
}

static void any_lifetime_ends_on_time_and_starts_afresh(void **state) {
    const int64_t lifetimes_ms[] = {500, 3600000, INT64_C(2592001000)};
    for (size_t i = 0; i < COUNT(lifetimes_ms); i++) {
        static test_clock clock;
        clock = TEST_CLOCK();
        caskit_client *client = test_client(NULL, &clock);
        uint64_t lifetime_ms = (uint64_t)lifetimes_ms[i];
        caskit_shardcounter *likes =
            open_likes(client, OPTIONS(.shards = 3, .lifetime_ms = lifetime_ms));
        add(likes, 7);
        require((server_ttl(server_with(BASE_KEY ":2"), BASE_KEY ":2") > 0) == (i < 2));
        for (int life = 0; life < 2; life++) {
            test_clock_advance_ms(&clock, lifetimes_ms[i] - 1);
            caskit_shardcounter_total old = merge(likes);
            assert_total(old, CASKIT_OK, 7);
            test_clock_advance_ms(&clock, 1);
            assert_total(get(likes), CASKIT_NOT_FOUND, 0);
            assert_total(get_merged(likes), CASKIT_NOT_FOUND, 0);
            add(life ? likes : open_likes(client, OPTIONS(.lifetime_ms = lifetime_ms)), 7);
            require(get(likes).incarnation != old.incarnation);
        }
        assert_total(get(likes), CASKIT_OK, 7);
        flush_servers();
    }
}

static void a_sum_past_its_limit_is_refused(void **state) {
    caskit_shardcounter *likes = open_likes(NULL, NULL);
    const int64_t step = CASKIT_SHARDCOUNTER_MAX_DELTA;
    for (int i = 0; i < 2305; i++) {
        add(likes, -step);
    }
    assert_fails(caskit_shardcounter_add(likes, POST, -step, &fixture.error), CASKIT_OVER_LIMIT,
                 "2^61");
    assert_total(merge(likes), CASKIT_OK, -2305 * step);
    flush_servers();
    assert_total(restore(likes, INT64_MAX, 1, 0), CASKIT_OK, INT64_MAX);
    add(likes, 1);
    assert_fails(
        caskit_shardcounter_merge(likes, POST, &CASKIT_SHARDCOUNTER_TOTAL(), &fixture.error),
        CASKIT_OVER_LIMIT, "64 bits");
}

static void a_foreign_value_is_refused_and_left_alone(void **state) {
    caskit_shardcounter *likes = open_likes(NULL, NULL);
    const char *keys[] = {BASE_KEY, BASE_KEY ":0"};
    for (size_t i = 0; i < COUNT(keys); i++) {
        add(likes, 1);
        const server *holder = server_with(keys[i]);
        server_set(holder, keys[i], "junk", 4);
        assert_fails(
            caskit_shardcounter_merge(likes, POST, &CASKIT_SHARDCOUNTER_TOTAL(), &fixture.error),
            CASKIT_CORRUPT_VALUE, keys[i]);
        assert_status(caskit_shardcounter_grow(likes, POST, 2, NULL), CASKIT_CORRUPT_VALUE);
        char *left = server_get(holder, keys[i], &(size_t){0});
        assert_string_equal(left, "junk");
        free(left);
        flush_servers();
    }
}

static void an_add_to_a_foreign_number_is_taken_back_or_in_doubt(void **state) {
    const struct {
        const char *number;
        int64_t delta;
        caskit_status status;
    } cases[] = {
        {"5", 9, CASKIT_OVER_LIMIT},
        {"5", -4, CASKIT_OVER_LIMIT},
        {"5", -9, CASKIT_OUTCOME_UNKNOWN},
        {"18446744073709551615", 9, CASKIT_OUTCOME_UNKNOWN},
    };
    caskit_shardcounter *likes = open_likes(NULL, NULL);
    add(likes, 1);
    const server *holder = server_with(BASE_KEY ":0");
    for (size_t i = 0; i < COUNT(cases); i++) {
        server_set(holder, BASE_KEY ":0", cases[i].number, strlen(cases[i].number));
        assert_status(caskit_shardcounter_add(likes, POST, cases[i].delta, &fixture.error),
                      cases[i].status);
        char *left = server_get(holder, BASE_KEY ":0", &(size_t){0});
        require(cases[i].status == CASKIT_OUTCOME_UNKNOWN || strtoull(left, NULL, 10) == 5);
        free(left);
    }
}

static void a_dead_server_is_an_error_and_never_a_total(void **state) {
    add(open_likes(NULL, OPTIONS(.shards = 64)), 1);
    caskit_shardcounter *likes = open_likes(NULL, OPTIONS(.shards = 64));
    server_kill(server_with(BASE_KEY ":0"));
    /* An add passes over the shards that are certainly down. */
    for (int i = 0; i < 64; i++) {
        add(likes, 1);
    }
    caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
    assert_status(caskit_shardcounter_get(likes, POST, &total, NULL), CASKIT_UNAVAILABLE);
    assert_total(total, CASKIT_UNAVAILABLE, 0);
    assert_status(caskit_shardcounter_merge(likes, POST, &total, NULL), CASKIT_UNAVAILABLE);
}

static void names_of_any_bytes_stay_apart(void **state) {
    static char long_names[2][300];
    long_names[1][299] = 1;
    caskit_bytes names[] = {
        {"a b", 3},           {"a_b", 3},          {"a", 1}, {"a:0", 3},
        {"a\0", 2},           {"\r\n", 2},         {"", 0},  {"\xe5\xa5\xbd", 3},
        {long_names[0], 300}, {long_names[1], 300}};
    caskit_shardcounter *likes = open_likes(NULL, NULL);
    for (size_t i = 0; i < COUNT(names); i++) {
        assert_ok(caskit_shardcounter_add(likes, names[i], (int64_t)i, &fixture.error));
    }
    caskit_shardcounter_total totals[COUNT(names)] = {CASKIT_SHARDCOUNTER_TOTAL()};
    assert_ok(caskit_shardcounter_get_many(likes, names, COUNT(names), totals, &fixture.error));
    for (size_t i = 0; i < COUNT(names); i++) {
        assert_total(totals[i], CASKIT_OK, (int64_t)i);
    }
}

#define assert_invalid(call, cause) assert_fails(call, CASKIT_INVALID_ARGUMENT, cause)

static void bad_input_names_its_cause_and_changes_nothing(void **state) {
    caskit_error *error = &fixture.error;
    caskit_client *client = fixture.client;
    caskit_shardcounter *likes = open_likes(client, NULL);
    caskit_shardcounter *none;
    assert_invalid(caskit_shardcounter_open(&none, client, NULL, NULL, error), "NULL");
    assert_invalid(caskit_shardcounter_open(&none, client, "a", OPTIONS(.shards = 65), error),
                   "at most 64");
    assert_invalid(caskit_shardcounter_add(NULL, POST, 1, error), "NULL");
    assert_invalid(caskit_shardcounter_add(likes, CASKIT_STR(NULL), 1, error), "name is NULL");
    assert_invalid(caskit_shardcounter_add(likes, POST, INT64_MIN, error), "10^15");
    assert_invalid(caskit_shardcounter_add_buffered(likes, POST, INT64_MAX, error), "10^15");
    assert_invalid(caskit_shardcounter_grow(likes, POST, 17, error), "max_shards");
    assert_invalid(caskit_shardcounter_get(likes, POST, NULL, error), "NULL");
    assert_invalid(caskit_shardcounter_get(likes, POST, &(caskit_shardcounter_total){0}, error),
                   "struct_size");
    assert_invalid(caskit_shardcounter_restore(likes, POST, 1, 0, 0, NULL, error), "epoch");
    assert_int_equal(counts_of(client).calls, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        COUNTER_TEST(subtraction_neither_wraps_nor_sticks_at_zero),
        COUNTER_TEST(racing_first_adds_all_count),
        COUNTER_TEST(ten_thousand_adds_survive_constant_merges),
        COUNTER_TEST(an_add_to_a_live_counter_is_one_command),
        COUNTER_TEST(a_counter_takes_under_300_bytes),
        COUNTER_TEST(many_totals_take_two_waits_and_merged_ones_one),
        COUNTER_TEST(a_name_given_twice_is_merged_once),
        COUNTER_TEST(shards_grow_with_heat_and_spread_over_the_servers),
        COUNTER_TEST(a_lost_shard_costs_only_its_unmerged_adds),
        COUNTER_TEST(a_lost_base_is_flagged_and_its_shards_never_count_twice),
        COUNTER_TEST(restore_keeps_later_adds_and_can_be_repeated),
        COUNTER_TEST(any_lifetime_ends_on_time_and_starts_afresh),
        COUNTER_TEST(a_sum_past_its_limit_is_refused),
        COUNTER_TEST(a_foreign_value_is_refused_and_left_alone),
        COUNTER_TEST(an_add_to_a_foreign_number_is_taken_back_or_in_doubt),
        COUNTER_TEST(a_dead_server_is_an_error_and_never_a_total),
        COUNTER_TEST(names_of_any_bytes_stay_apart),
        COUNTER_TEST(bad_input_names_its_cause_and_changes_nothing),
    };
    return RUN_TESTS(tests, 3);
}
