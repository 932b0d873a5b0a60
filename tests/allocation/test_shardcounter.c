#include "sweep.h"

#include <shardcounter/memory_table.h>

#include <caskit-private/checks.h>

#define POST CASKIT_STR("post")

static int64_t acknowledged;
static int64_t attempted;

static caskit_status take_merge(void *context, caskit_bytes name,
                                const caskit_shardcounter_total *total) {
    assert_int_equal(total->total, 11);
    return CASKIT_OK;
}

static caskit_status count_likes(caskit_shardcounter *likes) {
    caskit_error *error = &fixture.error;
    CK_TRY(caskit_shardcounter_add(likes, POST, 1, error));
    acknowledged = attempted = 1;
    CK_TRY(caskit_shardcounter_add_buffered(likes, POST, 10, error));
    attempted = 11;
    CK_TRY(caskit_shardcounter_flush(likes, NULL, error));
    acknowledged = 11;
    CK_TRY(caskit_shardcounter_merge_touched(likes, take_merge, NULL, error));
    caskit_bytes names[] = {POST, CASKIT_STR("none")};
    caskit_shardcounter_total totals[2] = {CASKIT_SHARDCOUNTER_TOTAL()};
    CK_TRY(caskit_shardcounter_get_merged(likes, names, 2, totals, error));
    CK_TRY(caskit_shardcounter_get_many(likes, names, 2, totals, error));
    return caskit_shardcounter_restore(likes, POST, 11, 1, 0, NULL, error);
}

static caskit_status use_counter(caskit_client *client) {
    caskit_shardcounter *likes;
    acknowledged = attempted = 0;
    CK_TRY(caskit_shardcounter_open(
        &likes, client, "likes", &CASKIT_SHARDCOUNTER_OPTIONS(.max_touched = 1), &fixture.error));
    caskit_status status = count_likes(likes);
    if (caskit_shardcounter_close(likes, NULL) == CASKIT_OK) {
        acknowledged = attempted;
    }
    return status;
}

static void check_total_is_exact(caskit_client *client, caskit_status status) {
    caskit_shardcounter *likes;
    assert_ok(caskit_shardcounter_open(&likes, client, "likes", NULL, &fixture.error));
    assert_ok(caskit_shardcounter_add(likes, POST, 100, &fixture.error));
    caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
    assert_ok(caskit_shardcounter_merge(likes, POST, &total, &fixture.error));
    assert_int_equal(total.total, acknowledged + 100);
    caskit_shardcounter_close(likes, NULL);
}

static void the_counter_survives_each_failed_allocation(void **state) {
    sweep_allocations(use_counter, check_total_is_exact);
}

/* The first name is long, so that the feed is trimmed. Only the second has a row at first. */
static const char long_name[5000];
static const caskit_bytes posts[] = {{long_name, sizeof long_name}, {"post", 4}};
static memory_row rows[COUNT(posts)];
static memory_table table;
static int64_t added[COUNT(posts)];
static bool all_announced;

static caskit_status read_through(caskit_shardcounter *likes) {
    caskit_shardcounter_database database = memory_database(&table);
    caskit_shardcounter_total totals[COUNT(posts)] = {CASKIT_SHARDCOUNTER_TOTAL()};
    caskit_status status = caskit_shardcounter_get_or_load(likes, &database, posts, COUNT(posts),
                                                           totals, &fixture.error);
    for (size_t i = 0; i < COUNT(posts); i++) {
        require(totals[i].status == CASKIT_OK ? totals[i].total == added[i] + 100 * (int64_t)i
                                              : status != CASKIT_OK);
    }
    return status;
}

static caskit_status sync_all(caskit_shardcounter *likes) {
    caskit_shardcounter_database database = memory_database(&table);
    caskit_shardcounter_synced synced = CASKIT_SHARDCOUNTER_SYNCED();
    do {
        CK_TRY(caskit_shardcounter_sync(likes, &database, NULL, &synced, &fixture.error));
    } while (synced.more);
    assert_int_equal(synced.refused, 0);
    return CASKIT_OK;
}

static caskit_status add_load_and_sync(caskit_shardcounter *likes) {
    for (size_t i = 0; i < COUNT(posts); i++) {
        CK_TRY(caskit_shardcounter_add(likes, posts[i], 1, &fixture.error));
        added[i] = 1;
        CK_TRY(i == 0 ? sync_all(likes) : read_through(likes));
    }
    return sync_all(likes);
}

static caskit_status use_database(caskit_client *client) {
    rows[0] = (memory_row){0};
    rows[1] = (memory_row){.exists = true, .total = 100};
    table = (memory_table){.names = posts, .rows = rows, .size = COUNT(posts)};
    added[0] = added[1] = 0;
    all_announced = true;
    caskit_shardcounter *likes;
    CK_TRY(caskit_shardcounter_open(
        &likes, client, "likes",
        &CASKIT_SHARDCOUNTER_OPTIONS(.track_changes = 1, .buffer_counters = 2), &fixture.error));
    caskit_status status = add_load_and_sync(likes);
    all_announced = caskit_shardcounter_close(likes, NULL) == CASKIT_OK;
    return status;
}

static void check_rows_are_exact(caskit_client *client, caskit_status status) {
    caskit_shardcounter *likes;
    assert_ok(caskit_shardcounter_open(&likes, client, "likes", NULL, &fixture.error));
    assert_ok(sync_all(likes));
    assert_in_range(rows[0].total, 0, added[0]);
    assert_in_range(rows[1].total, 100 + (all_announced ? added[1] : 0), 100 + added[1]);
    assert_ok(read_through(likes));
    caskit_shardcounter_close(likes, NULL);
}

static void tracking_sync_and_loader_survive_each_failed_allocation(void **state) {
    sweep_allocations(use_database, check_rows_are_exact);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_counter_survives_each_failed_allocation),
        TEST(tracking_sync_and_loader_survive_each_failed_allocation),
    };
    return RUN_TESTS(tests, 1);
}
