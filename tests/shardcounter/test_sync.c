/* The syncer: what reaches the table, through losses, rivals and crashes. */
#include "table_case.h"

#include <harness/tap.h>

#include <caskit/shardcounter_async.h>

#include <stdio.h>
#include <string.h>

static caskit_shardcounter *writer;
static caskit_shardcounter *syncer;

/* Leaves POST and its row at `total`, with nothing more to sync. */
static void begin_in_step(int64_t total) {
    writer = open_writer(NULL);
    syncer = open_likes(fixture.client, NULL);
    add(writer, total);
    sync_all(syncer);
    assert_int_equal(POST_ROW.total, total);
}

static void assert_in_step(int64_t total) {
    assert_int_equal(POST_ROW.total, total);
    assert_total(get(writer), CASKIT_OK, total);
}

static void a_step_costs_what_has_changed(void **state) {
    begin_in_step(-3);
    add_to_posts(writer, MAX_POSTS, 7);
    caskit_shardcounter_synced synced = sync_step(syncer, CASKIT_OK);
    require(synced.changed == MAX_POSTS && synced.written == MAX_POSTS);
    require(synced.swept == 0 && synced.lost == 0 && synced.more == 0);

    table.names_loaded = 0;
    add_to_posts(writer, 10, -2);
    add_to_posts(writer, 10, 1);
    synced = sync_step(syncer, CASKIT_OK);
    require(synced.changed == 10 && synced.written == 10 && synced.swept == 0);
    assert_int_equal(table.names_loaded, 10);
    for (size_t i = 0; i < MAX_POSTS; i++) {
        assert_int_equal(table.rows[i].total, i < 10 ? 6 : 7);
    }
}

/* Few counters, since libmemcached takes a wait for each 16,000 bytes of keys. */
static void a_step_takes_the_stated_round_trips(void **state) {
    begin_in_step(1);
    const struct {
        size_t changes;
        uint64_t most_waits;
        size_t loads, commits;
    } steps[] = {{0, 1, 0, 0},
                 {20, by_transport(12, 12 + 2 * 20), 2, 2},
                 {20, by_transport(6, 6 + 20), 1, 2}};
    for (size_t i = 0; i < COUNT(steps); i++) {
        add_to_posts(writer, steps[i].changes, 1);
        memset(table.calls, 0, sizeof table.calls);
        uint64_t before = counts_of(fixture.client).round_trips;
        sync_step(syncer, CASKIT_OK);
        assert_in_range(counts_of(fixture.client).round_trips - before, 1, steps[i].most_waits);
        assert_int_equal(table.calls[BEFORE_LOAD], steps[i].loads);
        assert_int_equal(table.calls[BEFORE_COMMIT], steps[i].commits);
    }
}

static void the_lag_is_the_age_of_the_oldest_change(void **state) {
    test_clock clock = TEST_CLOCK();
    writer = open_writer(test_client(NULL, &clock));
    add(writer, 1);
    test_clock_advance_ms(&clock, 700);
    add(writer, 1);
    test_clock_advance_ms(&clock, 50);
    /* The step itself pauses before its first sweep. */
    assert_int_equal(sync_step(writer, CASKIT_OK).lag_ms, 750 + 125);
    assert_int_equal(sync_step(writer, CASKIT_OK).lag_ms, 0);
}

static void live_adds_count_as_new_to_a_bare_total(void **state) {
    POST_ROW = (memory_row){.exists = true, .total = 100};
    fill_rows(1);
    writer = open_likes(NULL, NULL);
    add(writer, 5);
    merge(writer);
    add(writer, 2);
    assert_int_equal(sync_all(writer).swept, 2);
    assert_in_step(107);
    /* A row that nobody adds to takes no room in memcached. */
    require(table.rows[0].total == 1 && !server_with(BASE_KEY "0"));
}

static void what_others_add_to_a_row_is_kept(void **state) {
    begin_in_step(10);
    POST_ROW.total += 1000;
    add(writer, 1);
    sync_all(syncer);
    assert_in_step(1011);
}

static void flush_and_load(void) {
    flush_servers();
    assert_int_equal(load_post(writer), 10);
}

static void a_row_takes_no_total_from_another_incarnation(void **state) {
    begin_in_step(10);
    add(writer, 5);
    at_moment(BEFORE_COMMIT, flush_and_load);
    sync_step(syncer, CASKIT_OK);
    assert_in_step(15);
    add(writer, 1);
    sync_all(syncer);
    assert_in_step(16);
}

static void add_and_sync_as_a_rival(void) {
    add(writer, 100);
    sync_all(writer);
    assert_int_equal(POST_ROW.total, 115);
}

static void a_slow_syncer_commits_no_old_merge(void **state) {
    begin_in_step(10);
    add(writer, 5);
    at_moment(BEFORE_COMMIT, add_and_sync_as_a_rival);
    assert_int_equal(sync_all(syncer).swept, 0);
    assert_in_step(115);
}

static void a_shard_that_survives_its_base_counts_once(void **state) {
    begin_in_step(10);
    for (int64_t round = 1; round <= 3; round++) {
        add(writer, 5);
        require(evict(BASE_KEY));
        add(writer, 1);
        /* The loader may come first, and clear the flag. */
        require(round != 2 || load_post(writer) == 22);
        assert_int_equal(sync_all(syncer).lost, 1);
        assert_in_step(10 + 6 * round);
    }
}

/* The 5 that only the base has stay out of the row, since their shard might come back. */
static void a_lost_shard_costs_only_its_adds_since_the_last_sync(void **state) {
    begin_in_step(10);
    add(writer, 5);
    merge(writer);
    require(evict(BASE_KEY ":0"));
    add(writer, 1);
    assert_int_equal(sync_all(syncer).lost, 1);
    assert_in_step(11);
}

static void a_row_remembers_its_last_256_shards(void **state) {
    /* On this clock, the pause in each step takes no time. */
    static test_clock clock;
    clock = TEST_CLOCK();
    writer = syncer = open_writer(test_client(NULL, &clock));
    add(writer, 1);
    sync_all(syncer);
    size_t sizes[300];
    for (size_t i = 0; i < COUNT(sizes); i++) {
        require(evict(BASE_KEY ":0"));
        add(writer, 1);
        sync_all(syncer);
        sizes[i] = strlen(POST_ROW.checkpoint);
    }
    assert_in_step(301);
    /* An entry has 12 digits, and fewer for the rare mark that is small. */
    require(sizes[254] > sizes[253] && sizes[299] < sizes[254] + 12);
}

static void a_deleted_row_comes_back_with_the_total_of_its_counter(void **state) {
    begin_in_step(10);
    flush_servers();
    sync_all(syncer);
    POST_ROW = (memory_row){0};
    add(writer, 1);
    sync_all(syncer);
    assert_in_step(11);
}

static void a_vanished_counter_comes_back_unless_it_is_left_to_loaders(void **state) {
    begin_in_step(10);
    flush_servers();
    caskit_shardcounter_synced synced = CASKIT_SHARDCOUNTER_SYNCED();
    assert_ok(caskit_shardcounter_sync(syncer, &database,
                                       &CASKIT_SHARDCOUNTER_SYNC_OPTIONS(.leave_missing = 1),
                                       &synced, &fixture.error));
    assert_int_equal(synced.lost, 1);
    assert_total(get(writer), CASKIT_NOT_FOUND, 0);
    flush_servers();
    assert_int_equal(sync_all(syncer).lost, 0);
    assert_in_step(10);
}

static void each_loss_is_counted_once(void **state) {
    begin_in_step(1);
    for (int64_t total = 2; total <= 3; total++) {
        flush_servers();
        assert_int_equal(sync_all(syncer).lost, 1);
        add(writer, 1);
        assert_int_equal(sync_all(syncer).lost, 0);
        assert_in_step(total);
    }
}

static uint64_t keys_read_by_a_sweep(void) {
    uint64_t before = sum_of_stat("cmd_get");
    caskit_shardcounter_synced synced = CASKIT_SHARDCOUNTER_SYNCED();
    assert_ok(caskit_shardcounter_sync(
        syncer, &database, &CASKIT_SHARDCOUNTER_SYNC_OPTIONS(.sweep = 1), &synced, &fixture.error));
    require(synced.swept + sync_all(syncer).swept == MAX_POSTS);
    return sum_of_stat("cmd_get") - before;
}

static void a_sweep_reads_four_keys_for_an_idle_row(void **state) {
    static test_clock clock;
    clock = TEST_CLOCK();
    syncer = open_likes(stop_system_clock(test_client(NULL, &clock)), OPTIONS(.max_shards = 64));
    sync_all(syncer);
    fill_rows(MAX_POSTS);
    assert_in_range(keys_read_by_a_sweep(), MAX_POSTS, 4 * MAX_POSTS + 100);
    add_to_posts(open_writer(NULL), MAX_POSTS, 1);
    sync_all(syncer);
    assert_in_range(keys_read_by_a_sweep(), MAX_POSTS, 4 * MAX_POSTS + 100);
}

static void a_sweep_finds_a_shard_that_has_outlived_its_base_and_shard_0(void **state) {
    begin_in_step(10);
    caskit_shardcounter *wide = open_likes(NULL, OPTIONS(.shards = 2));
    assert_ok(caskit_shardcounter_grow(wide, POST, 2, &fixture.error));
    add(wide, 5);
    add(wide, 5);
    require(evict(BASE_KEY) && evict(BASE_KEY ":0"));
    for (char key[] = "ck::feed:likes:0"; key[15] < '8'; key[15]++) {
        evict(key);
    }
    sync_all(syncer);
    assert_in_step(15);
}

static size_t steps_until_crash;

static bool has_crashed(void) {
    steps_until_crash -= steps_until_crash > 0;
    return steps_until_crash == 0;
}

static tap_action crash_at_a_request(void *context, const tap_step *step) {
    return has_crashed() ? TAP_REFUSE : TAP_PASS;
}

static caskit_status crash_at_a_query(table_moment moment) {
    return has_crashed() ? CASKIT_IO_ERROR : CASKIT_OK;
}

/* The notice of the last add is lost with the servers, so only a sweep finds it. */
static void a_syncer_may_crash_at_any_step(void **state) {
    static test_clock clock;
    clock = TEST_CLOCK();
    caskit_client *sound = test_client(NULL, &clock);
    caskit_client *doomed = tap_client(test_client(NULL, &clock), crash_at_a_request, NULL);
    size_t crash_at = 0;
    do {
        flush_servers();
        empty_table();
        writer = open_writer(sound);
        add(writer, 10);
        sync_all(writer);
        flush_servers();
        add(open_likes(sound, NULL), 5);

        steps_until_crash = ++crash_at;
        table.on_moment = crash_at_a_query;
        caskit_shardcounter_sync(open_likes(doomed, NULL), &database, NULL, NULL, NULL);
        table.on_moment = NULL;
        require(POST_ROW.total == 10 || POST_ROW.total == 15);
        sync_all(writer);
        assert_in_step(15);
        close_all();
    } while (steps_until_crash == 0);
    require(crash_at > 20);
}

static void a_loss_in_the_middle_of_a_sweep_brings_a_second_one(void **state) {
    fill_rows(MAX_POSTS);
    syncer = open_likes(NULL, NULL);
    caskit_shardcounter_synced synced = sync_step(syncer, CASKIT_OK);
    require(synced.swept == 1000 && synced.more);

    /* No notice tells of these adds, of which the first is to a row that the sweep has passed. */
    flush_servers();
    assert_ok(caskit_shardcounter_add(syncer, table.names[0], 50, &fixture.error));
    assert_ok(caskit_shardcounter_add(syncer, table.names[1500], 50, &fixture.error));
    assert_int_equal(sync_step(syncer, CASKIT_OK).swept, 1000);
    require(table.rows[0].total == 1 && table.rows[1500].total == 1551);
    assert_int_equal(sync_all(open_likes(NULL, NULL)).swept, 500 + MAX_POSTS);
    for (size_t i = 0; i < MAX_POSTS; i++) {
        assert_int_equal(table.rows[i].total, i + 1 + (i % 1500 == 0 ? 50 : 0));
    }
}

static void a_server_that_is_down_holds_back_only_its_own_counters(void **state) {
    begin_in_step(1);
    add_to_posts(writer, 60, 1);
    sync_all(syncer);
    add_to_posts(writer, 60, 1);
    uint64_t written = 0;
    for (size_t i = 0; i < fixture.server_count; i++) {
        hide_server(&fixture.servers[i]);
        caskit_shardcounter_synced synced = CASKIT_SHARDCOUNTER_SYNCED();
        caskit_shardcounter_sync(open_likes(NULL, NULL), &database, NULL, &synced, NULL);
        written += synced.written;
        show_server(&fixture.servers[i]);
    }
    require(written > 0);
    assert_int_equal(sync_all(syncer).swept, 0);
    for (size_t i = 0; i < 60; i++) {
        assert_int_equal(table.rows[i].total, 2);
    }
}

static void note_refusal(void *text, caskit_bytes name, const caskit_error *cause) {
    snprintf(strchr(text, '\0'), 200, "%.*s: %.150s\n", (int)name.size, (const char *)name.data,
             cause->message);
}

static void counters_that_cannot_be_synced_hold_up_no_others(void **state) {
    begin_in_step(1);
    assert_ok(caskit_shardcounter_add(open_likes(NULL, OPTIONS(.lifetime_ms = 600000)),
                                      table.names[0], 1, &fixture.error));
    table.rows[1] = (memory_row){.exists = true, .total = 40, .checkpoint = "9501"};
    table.rows[3] = (memory_row){.exists = true, .total = INT64_MAX};
    add_to_posts(writer, 5, 1);
    server_set(server_with(BASE_KEY "2"), BASE_KEY "2", "junk", 4);
    assert_ok(caskit_shardcounter_add(writer, CASKIT_STR("stranger"), 1, &fixture.error));

    char refusals[1200] = "";
    caskit_shardcounter_synced synced = CASKIT_SHARDCOUNTER_SYNCED();
    assert_ok(caskit_shardcounter_sync(
        syncer, &database,
        &CASKIT_SHARDCOUNTER_SYNC_OPTIONS(.on_refused = note_refusal, .context = refusals), &synced,
        &fixture.error));
    assert_string_equal(refusals, "post0: a counter with a lifetime cannot be kept in a database\n"
                                  "post1: the row's checkpoint is damaged, or of a newer format\n"
                                  "post2: the stored counter is damaged\n"
                                  "post3: the total does not fit 64 bits\n"
                                  "stranger: no such post\n");
    require(synced.refused == 5 && synced.written == 1 && table.rows[4].total == 1);
    require(!table.rows[0].exists && table.rows[1].total == 40 && !table.rows[2].exists);
    assert_int_equal(sync_step(syncer, CASKIT_OK).changed, 0);

    table.rows[1].checkpoint[0] = '\0';
    assert_ok(caskit_shardcounter_add(writer, table.names[1], 1, &fixture.error));
    sync_all(syncer);
    assert_int_equal(table.rows[1].total, 42);
}

static void a_counter_whose_epochs_are_used_up_holds_up_no_others(void **state) {
    begin_in_step(1);
    restore(writer, 50, INT64_MAX, 0);
    add(writer, 1);
    assert_int_equal(sync_all(syncer).refused, 1);
    assert_int_equal(POST_ROW.total, 2);
    assert_int_equal(sync_step(syncer, CASKIT_OK).changed, 0);
}

static void assert_sync_fails(caskit_shardcounter *likes, caskit_status status, const char *cause) {
    size_t commits = table.calls[BEFORE_COMMIT];
    sync_step(likes, status);
    assert_contains(fixture.error.message, cause);
    assert_int_equal(table.calls[BEFORE_COMMIT], commits);
}

static void a_wrong_table_or_handle_is_refused(void **state) {
    begin_in_step(1);
    caskit_shardcounter *other = NULL;
    assert_ok(caskit_shardcounter_open(&other, fixture.client, "views", NULL, &fixture.error));
    assert_sync_fails(other, CASKIT_MISMATCH, "another family");
    assert_contains(fixture.error.message, "setting state to ''");
    caskit_bytes name = POST;
    assert_fails(caskit_shardcounter_get_or_load(other, &database, &name, 1,
                                                 &CASKIT_SHARDCOUNTER_TOTAL(), &fixture.error),
                 CASKIT_MISMATCH, "another family");
    caskit_shardcounter_close(other, NULL);
    caskit_client *elsewhere = test_client(&CASKIT_CLIENT_OPTIONS(.key_namespace = "shop"), NULL);
    assert_sync_fails(open_likes(elsewhere, NULL), CASKIT_MISMATCH, "namespace");

    assert_sync_fails(open_likes(NULL, OPTIONS(.lifetime_ms = 1000)), CASKIT_INVALID_ARGUMENT,
                      "lifetime");
    assert_fails(caskit_shardcounter_open(&other, fixture.client, "likes",
                                          OPTIONS(.lifetime_ms = 1000, .track_changes = 1),
                                          &fixture.error),
                 CASKIT_INVALID_ARGUMENT, "lifetime");
    table.cursor[10] = '\0';
    assert_sync_fails(syncer, CASKIT_CORRUPT_VALUE, "cursor is damaged");
    database.commit = NULL;
    assert_sync_fails(syncer, CASKIT_INVALID_ARGUMENT, "`commit`");
}

#define BINDING_KEY "ck::feed:likes:table"

static memory_row second_row;
static memory_table second_table;
static caskit_shardcounter_database second;

static void begin_with_a_second_table(void) {
    begin_in_step(5);
    second_row = (memory_row){.exists = true, .total = 1000};
    second_table = (memory_table){.names = &table.names[MAX_POSTS], .rows = &second_row, .size = 1};
    second = memory_database(&second_table);
}

static caskit_status sync_second(uint64_t take_over) {
    return caskit_shardcounter_sync(syncer, &second,
                                    &CASKIT_SHARDCOUNTER_SYNC_OPTIONS(.take_over = take_over), NULL,
                                    &fixture.error);
}

static void a_second_table_can_neither_sync_nor_load_nor_delete(void **state) {
    begin_with_a_second_table();
    add(writer, 1);
    assert_fails(sync_second(0), CASKIT_MISMATCH, "another table");
    assert_contains(fixture.error.message, "take_over");
    caskit_bytes name = POST;
    assert_fails(caskit_shardcounter_delete(writer, &second, &name, 1, &fixture.error),
                 CASKIT_MISMATCH, "another table");
    require(sync_all(syncer).changed == 1);
    assert_in_step(6);

    require(evict(BASE_KEY) && evict(BASE_KEY ":0"));
    assert_fails(caskit_shardcounter_get_or_load(writer, &second, &name, 1,
                                                 &CASKIT_SHARDCOUNTER_TOTAL(), &fixture.error),
                 CASKIT_MISMATCH, "another table");
    assert_int_equal(load_post(writer), 6);
    require(second_row.total == 1000 && second_table.calls[BEFORE_COMMIT] == 0);
}

static void the_first_table_gets_its_family_back_after_a_loss(void **state) {
    begin_with_a_second_table();
    flush_servers();
    add(writer, 1);
    assert_ok(sync_second(0));
    sync_all(syncer);
    assert_in_step(6);
    assert_fails(sync_second(0), CASKIT_MISMATCH, "another table");
}

static void a_take_over_outlasts_the_loss_of_its_binding(void **state) {
    begin_with_a_second_table();
    assert_ok(sync_second(1));
    assert_total(get(writer), CASKIT_OK, 1005);
    assert_sync_fails(syncer, CASKIT_MISMATCH, "another table");
    server_set(server_with(BINDING_KEY), BINDING_KEY, "damaged", 7);
    sync_all(syncer);
    assert_ok(sync_second(0));
    assert_sync_fails(syncer, CASKIT_MISMATCH, "another table");
}

static void a_table_that_has_taken_no_add_keeps_no_other_out(void **state) {
    syncer = open_likes(NULL, NULL);
    sync_all(syncer);
    empty_table();
    begin_in_step(1);
}

static void a_step_runs_on_a_loop(void **state) {
    begin_in_step(10);
    flush_servers();
    add(writer, 5);
    caskit_loop *loop = NULL;
    caskit_call *call = NULL;
    caskit_shardcounter_synced synced = CASKIT_SHARDCOUNTER_SYNCED();
    assert_ok(caskit_loop_new(&loop, fixture.client, NULL, &fixture.error));
    assert_ok(caskit_shardcounter_sync_start(&call, loop, syncer, &database, NULL, &synced,
                                             &fixture.error));
    caskit_loop_wait(loop, -1);
    assert_ok(caskit_call_finish(call, &fixture.error));
    caskit_loop_free(loop);
    require(synced.changed == 1 && synced.lost == 1);
    assert_in_step(15);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TABLE_TEST(a_step_costs_what_has_changed),
        TABLE_TEST(a_step_takes_the_stated_round_trips),
        TABLE_TEST(the_lag_is_the_age_of_the_oldest_change),
        TABLE_TEST(live_adds_count_as_new_to_a_bare_total),
        TABLE_TEST(what_others_add_to_a_row_is_kept),
        TABLE_TEST(a_row_takes_no_total_from_another_incarnation),
        TABLE_TEST(a_slow_syncer_commits_no_old_merge),
        TABLE_TEST(a_shard_that_survives_its_base_counts_once),
        TABLE_TEST(a_lost_shard_costs_only_its_adds_since_the_last_sync),
        TABLE_TEST(a_row_remembers_its_last_256_shards),
        TABLE_TEST(a_deleted_row_comes_back_with_the_total_of_its_counter),
        TABLE_TEST(a_vanished_counter_comes_back_unless_it_is_left_to_loaders),
        TABLE_TEST(each_loss_is_counted_once),
        TABLE_TEST(a_sweep_reads_four_keys_for_an_idle_row),
        TABLE_TEST(a_sweep_finds_a_shard_that_has_outlived_its_base_and_shard_0),
        TABLE_TEST(a_syncer_may_crash_at_any_step),
        TABLE_TEST(a_loss_in_the_middle_of_a_sweep_brings_a_second_one),
        TABLE_TEST(a_server_that_is_down_holds_back_only_its_own_counters),
        TABLE_TEST(counters_that_cannot_be_synced_hold_up_no_others),
        TABLE_TEST(a_counter_whose_epochs_are_used_up_holds_up_no_others),
        TABLE_TEST(a_wrong_table_or_handle_is_refused),
        TABLE_TEST(a_second_table_can_neither_sync_nor_load_nor_delete),
        TABLE_TEST(the_first_table_gets_its_family_back_after_a_loss),
        TABLE_TEST(a_take_over_outlasts_the_loss_of_its_binding),
        TABLE_TEST(a_table_that_has_taken_no_add_keeps_no_other_out),
        TABLE_TEST(a_step_runs_on_a_loop),
    };
    return RUN_TESTS(tests, 3);
}
