#include "golden.h"

#include "sync/checkpoint.h"
#include "sync/cursor.h"

#include <harness/tap.h>
#include <shardcounter/memory_table.h>

#include <caskit/shardcounter.h>

#include <caskit-private/commands.h>

#include <stdio.h>
#include <string.h>

#define POST CASKIT_STR("post42")
#define KEY "ck::count:likes:post42"
#define LONG_NAME "https://example.org/posts/2024/a-title-that-is-too-long-to-be-part-of-a-key"
#define LONG_KEY "ck::count:likes:#dc14cb17edbdc1f5d81660af14e65a9a390d6bc2782703f88a6ad0fdc3473d3b"
#define FEED_KEY "ck::feed:likes:0"
#define MARK 0xfb32555eU
#define FIRST_ADD_MARK 0xee42c90bU

static test_clock clock;

static caskit_shardcounter *open_likes(caskit_client *client) {
    caskit_shardcounter *likes = NULL;
    assert_ok(caskit_shardcounter_open(&likes, client, "likes",
                                       &CASKIT_SHARDCOUNTER_OPTIONS(.lifetime_ms = 60000),
                                       &fixture.error));
    return likes;
}

/* The first `cas` is the one that lists the shard. */
static tap_action look_at_the_birth(void *context, const tap_step *step) {
    bool *seen = context;
    if (!*seen && step->command && step->command->verb == CK_CAS) {
        assert_golden_value("count-blank", KEY);
        assert_golden_value("count-placeholder", KEY ":0");
        *seen = true;
    }
    return TAP_PASS;
}

static void each_state_of_a_counter_is_written_as_released(void **state) {
    static bool seen;
    clock = TEST_CLOCK();
    caskit_shardcounter *likes =
        open_likes(tap_client(golden_client(&clock), look_at_the_birth, &seen));
    assert_ok(caskit_shardcounter_restore(likes, POST, 1000, 2, 0, NULL, &fixture.error));
    require(seen);
    assert_ok(caskit_shardcounter_add(likes, POST, -7, &fixture.error));
    assert_ok(caskit_shardcounter_merge(likes, POST, &CASKIT_SHARDCOUNTER_TOTAL(), &fixture.error));
    assert_ok(caskit_shardcounter_add(likes, POST, 10, &fixture.error));
    assert_golden_value("count-merged", KEY);
    assert_golden_value("count-shard", KEY ":0");
    caskit_shardcounter_close(likes, NULL);
}

/* A shard's mark is in its flags. */
static void plant_shard_at(size_t index, const char *name, uint32_t mark) {
    ck_key key = {sizeof KEY - 1, KEY};
    caskit__key_add_number(&key, index);
    ck_command add = {.verb = CK_ADD, .key = &key, .value = golden_load(name), .flags = mark};
    ck_call call;
    caskit__call_begin(&call, fixture.client);
    assert_ok(caskit__call_end(&call, caskit__execute(&call, &add, &(ck_answer){0}), NULL));
}

static void each_released_state_of_a_counter_is_read(void **state) {
    clock = TEST_CLOCK();
    caskit_shardcounter *likes = open_likes(golden_client(&clock));
    caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
    golden_plant("count-blank", KEY);
    plant_shard_at(0, "count-placeholder", MARK);
    assert_status(caskit_shardcounter_get(likes, POST, &total, NULL), CASKIT_NOT_FOUND);

    server_delete(&fixture.servers[0], KEY ":0");
    golden_plant("count-merged", KEY);
    plant_shard_at(0, "count-shard", MARK);
    assert_ok(caskit_shardcounter_get(likes, POST, &total, &fixture.error));
    require(total.total == 1003 && total.epoch == 2 && total.n == 1 && total.shards == 1);
    assert_int_equal(total.expires_at_ms, TEST_CLOCK_START_MS + 60000);
    caskit_shardcounter_close(likes, NULL);
}

static caskit_shardcounter *open_tracked(caskit_client *client) {
    caskit_shardcounter *likes = NULL;
    assert_ok(caskit_shardcounter_open(
        &likes, client, "likes", &CASKIT_SHARDCOUNTER_OPTIONS(.track_changes = 1), &fixture.error));
    return likes;
}

static const caskit_bytes posts[] = {{"post42", 6}};
static memory_row row;
static memory_table table;

static caskit_shardcounter_synced sync_step(caskit_shardcounter *likes) {
    caskit_shardcounter_database database = memory_database(&table);
    caskit_shardcounter_synced synced = CASKIT_SHARDCOUNTER_SYNCED();
    assert_ok(caskit_shardcounter_sync(likes, &database, NULL, &synced, &fixture.error));
    return synced;
}

static void a_synced_counter_is_written_as_released(void **state) {
    clock = TEST_CLOCK();
    row = (memory_row){.exists = true, .total = 1000};
    table = (memory_table){.names = posts, .rows = &row, .size = 1};
    caskit_shardcounter *likes = open_tracked(golden_client(&clock));
    assert_ok(caskit_shardcounter_add(likes, POST, -7, &fixture.error));
    sync_step(likes);
    assert_golden("sync-cursor-tagged", caskit_str(table.cursor));
    assert_golden_value("sync-binding", "ck::feed:likes:table");
    assert_golden("sync-checkpoint-bound", caskit_str(row.checkpoint));
    assert_ok(caskit_shardcounter_add(likes, POST, 10, &fixture.error));
    assert_golden_value("count-seeded-trimmed", KEY);
    assert_golden_value("count-shard", KEY ":0");
    assert_golden_value("feed-one-notice", FEED_KEY);
    caskit_shardcounter_close(likes, NULL);
}

static void load_text(char *text, size_t size, const char *name) {
    caskit_bytes bytes = golden_load(name);
    snprintf(text, size, "%.*s", (int)bytes.size, (const char *)bytes.data);
}

/* Of the feed's two notices, the cursor has passed the first. */
static void go_on_from(const char *cursor, const char *checkpoint, const char *base) {
    clock = TEST_CLOCK();
    row = (memory_row){.exists = true, .total = 993};
    table = (memory_table){.names = posts, .rows = &row, .size = 1};
    load_text(table.cursor, sizeof table.cursor, cursor);
    load_text(row.checkpoint, sizeof row.checkpoint, checkpoint);
    golden_plant(base, KEY);
    plant_shard_at(0, "count-shard", FIRST_ADD_MARK);
    golden_plant("feed", FEED_KEY);
    test_clock_advance_ms(&clock, 250);
    caskit_shardcounter *likes = open_tracked(test_client(NULL, &clock));
    caskit_shardcounter_synced synced = sync_step(likes);
    require(synced.changed == 1 && synced.lost == 0 && synced.lag_ms == 250 + 125);
    assert_int_equal(row.total, 1003);
    require(server_with("ck::feed:likes:table"));
    assert_int_equal(sync_step(likes).swept, 0);
    caskit_shardcounter_close(likes, NULL);
}

static void a_released_feed_cursor_and_checkpoint_are_read(void **state) {
    go_on_from("sync-cursor-2", "sync-checkpoint-2", "count-seeded-once");
}

static void a_released_tag_and_its_binding_are_read(void **state) {
    sync_cursor cursor;
    ck_buffer bytes = {0};
    require(caskit__cursor_decode(&cursor, golden_load("sync-cursor-bound"), &bytes));
    require(cursor.family != 0 && cursor.tag.id == 0);
    require(caskit__cursor_decode(&cursor, golden_load("sync-cursor-tagged"), &bytes));
    table_tag bound = caskit__binding_decode(golden_load("sync-binding"));
    require(bound.id != 0 && bound.id == cursor.tag.id);
    require(bound.rank == cursor.tag.rank && bound.rank == -(TEST_CLOCK_START_MS + 125));
    caskit__buffer_free(&bytes);
}

static void the_first_formats_of_a_cursor_and_a_checkpoint_are_read(void **state) {
    go_on_from("sync-cursor", "sync-checkpoint", "count-seeded");
}

static void a_base_keeps_a_name_that_its_key_hides(void **state) {
    static const caskit_bytes name = {LONG_NAME, sizeof LONG_NAME - 1};
    clock = TEST_CLOCK();
    caskit_shardcounter *likes = NULL;
    assert_ok(caskit_shardcounter_open(&likes, golden_client(&clock), "likes", NULL, NULL));
    assert_ok(caskit_shardcounter_add(likes, name, 3, &fixture.error));
    assert_golden_value("count-named-trimmed", LONG_KEY);
    server_delete(&fixture.servers[0], LONG_KEY);
    golden_plant("count-named", LONG_KEY);
    row = (memory_row){0};
    table = (memory_table){.names = &name, .rows = &row, .size = 1};
    sync_step(likes);
    assert_int_equal(row.total, 3);
    caskit_shardcounter_close(likes, NULL);
}

static void a_new_base_a_deleted_one_and_a_cursor_with_recounts_keep_their_form(void **state) {
    ck_buffer bytes = {0};
    counter_base base = {.blank = true, .own_mark = MARK};
    caskit__base_encode(&bytes, &base, (caskit_bytes){0});
    assert_golden("count-body-own-mark", caskit__buffer_bytes(&bytes));
    require(caskit__base_decode(&base, golden_load("count-body-own-mark"), &(caskit_bytes){0}));
    require(base.blank && base.own_mark == MARK && base.lost == 0);

    caskit__buffer_clear(&bytes);
    base =
        (counter_base){.shard_count = 1, .slots = {{.mark = MARK, .retired = true, .reading = 3}}};
    caskit__base_encode(&bytes, &base, (caskit_bytes){0});
    assert_golden("count-body-deleted", caskit__buffer_bytes(&bytes));
    require(caskit__base_decode(&base, golden_load("count-body-deleted"), &(caskit_bytes){0}));
    require(base.slots[0].retired && base.slots[0].mark == MARK && base.slots[0].reading == 3);

    caskit__buffer_clear(&bytes);
    sync_cursor cursor = {
        .version = 1, .sweep = {.id = 3, .in_source = true, .spent_ms = 4}, .recount_due_ms = 5};
    caskit__cursor_encode(&bytes, &cursor);
    assert_golden("sync-cursor-recounting", caskit_str((const char *)bytes.data));
    require(caskit__cursor_decode(&cursor, golden_load("sync-cursor-recounting"), &bytes));
    require(cursor.sweep.in_source && cursor.sweep.spent_ms == 4 && cursor.recount_due_ms == 5);
    caskit__buffer_free(&bytes);
}

/* States that take a thousand rows, or a megabyte of notices, to reach through the API. */
static void a_sweep_and_a_compacted_feed_keep_their_form(void **state) {
    sync_cursor cursor = {.version = 1,
                          .family = 2,
                          .sweep = {.id = 3, .again = true, .after = POST},
                          .positions[7] = {4, 5}};
    ck_buffer bytes = {0};
    caskit__cursor_encode(&bytes, &cursor);
    assert_golden("sync-cursor-sweeping-2", caskit_str((const char *)bytes.data));
    require(caskit__cursor_decode(&cursor, golden_load("sync-cursor-sweeping-2"), &bytes));
    require(cursor.sweep.id == 3 && cursor.sweep.again && cursor.positions[7].offset == 5);
    assert_memory_equal(cursor.sweep.after.data, "post42", 6);
    /* The first format gives up its positions, which starts another sweep. */
    require(caskit__cursor_decode(&cursor, golden_load("sync-cursor-sweeping"), &bytes));
    require(cursor.sweep.id == 3 && cursor.sweep.again && cursor.positions[7].origin == 0);
    assert_memory_equal(cursor.sweep.after.data, "post42", 6);

    caskit__buffer_clear(&bytes);
    caskit__cursor_encode(&bytes, &(sync_cursor){.version = 1, .family = 2, .witnesses = 6});
    assert_golden("sync-cursor-witnesses-2", caskit_str((const char *)bytes.data));
    require(caskit__cursor_decode(&cursor, golden_load("sync-cursor-witnesses-2"), &bytes));
    assert_int_equal(cursor.witnesses, 6);
    require(caskit__cursor_decode(&cursor, golden_load("sync-cursor-witnesses"), &bytes));
    assert_int_equal(cursor.witnesses, 6);

    ck_buffer notices = {0};
    caskit__notice_encode(&notices, 20, posts, 1);
    caskit__notice_encode(&notices, 10, posts, 1);
    caskit__notice_encode(&notices, 30, NULL, 0);
    caskit__buffer_clear(&bytes);
    caskit__feed_compact(&bytes, &(feed_value){7, 100, 100, caskit__buffer_bytes(&notices)});
    assert_golden("feed-compacted", caskit__buffer_bytes(&bytes));
    feed_value feed;
    feed_news news = {0};
    require(caskit__feed_decode(&feed, golden_load("feed-compacted")));
    require(caskit__feed_read(&feed, (feed_position){7, 110}, &news));
    require(feed.since == 100 && feed.start == 122);
    require(news.names.count == 1 && news.incomplete && news.oldest_ms == 10);
    caskit__names_free(&news.names);
    caskit__buffer_free(&notices);
    caskit__buffer_free(&bytes);
}

static void what_a_table_lacks_keeps_its_form(void **state) {
    sync_cursor cursor = {.version = 1,
                          .family = 2,
                          .unsearched = CASKIT_STR("why"),
                          .untaken = CASKIT_STR("which"),
                          .refused = CASKIT_STR("\xc4\x01z"),
                          .unlisted_due_ms = 9};
    ck_buffer bytes = {0};
    caskit__cursor_encode(&bytes, &cursor);
    assert_golden("sync-cursor-lacking", caskit_str((const char *)bytes.data));
    require(caskit__cursor_decode(&cursor, golden_load("sync-cursor-lacking"), &bytes));
    require(cursor.unsearched.size == 3 && cursor.untaken.size == 5 && cursor.refused.size == 3);
    assert_int_equal(cursor.unlisted_due_ms, 9);

    counter_checkpoint checkpoint = {
        .incarnation = 5, .has_gaps = true, .count = 1, .shards = {{7, 0}}};
    caskit__buffer_clear(&bytes);
    caskit__checkpoint_encode(&bytes, &checkpoint);
    assert_golden("sync-checkpoint-gaps", caskit_str((const char *)bytes.data));
    require(caskit__checkpoint_decode(&checkpoint, golden_load("sync-checkpoint-gaps")));
    require(checkpoint.has_gaps && checkpoint.count == 1 && checkpoint.shards[0].id == 7);
    caskit__buffer_free(&bytes);
}

static uint64_t draw_from(void *seed) {
    return next_random(seed);
}

static bool is_on_second_server(const caskit_client *client, const char *text) {
    ck_key key = {.size = (uint8_t)strlen(text)};
    memcpy(key.text, text, key.size);
    return caskit__server_of(client, &key) == 1;
}

/* Its second server is down, and has the key of the last shard that a new counter looks for. */
static caskit_client *new_client_with_a_server_down(uint64_t *seed) {
    for (int attempt = 0;; attempt++) {
        char servers[300];
        snprintf(servers, sizeof servers, "%s,%s/%d", fixture.server_list, fixture.directory,
                 attempt);
        caskit_client_options options = test_client_options(
            &CASKIT_CLIENT_OPTIONS(.servers = servers, .random = draw_from, .hook_context = seed),
            NULL);
        caskit_client *client = NULL;
        assert_ok(caskit_client_new(&client, &options, &fixture.error));
        if (!is_on_second_server(client, KEY) && !is_on_second_server(client, KEY ":0") &&
            is_on_second_server(client, KEY ":f")) {
            *seed = 1;
            return client;
        }
        caskit_client_free(client);
    }
}

static void a_base_with_keys_yet_to_search_is_written_as_released(void **state) {
    uint64_t seed = 1;
    caskit_client *client = new_client_with_a_server_down(&seed);
    caskit_shardcounter *likes = NULL;
    assert_ok(caskit_shardcounter_open(&likes, client, "likes", NULL, &fixture.error));
    assert_ok(caskit_shardcounter_add(likes, POST, 3, &fixture.error));
    assert_golden_value("count-unsearched", KEY);
    caskit_shardcounter_close(likes, NULL);
    caskit_client_free(client);
}

static void a_released_base_with_keys_yet_to_search_is_read(void **state) {
    caskit_shardcounter *likes = open_tracked(fixture.client);
    caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
    golden_plant("count-unsearched", KEY);
    plant_shard_at(0, "count-shard", FIRST_ADD_MARK);
    assert_ok(caskit_shardcounter_get(likes, POST, &total, &fixture.error));
    require(total.total == 3 && total.shards == 1);
    plant_shard_at(15, "count-shard", MARK);
    assert_status(caskit_shardcounter_get(likes, POST, &total, NULL), CASKIT_STATE_LOST);
    require(total.total == 6 && total.lost == CASKIT_SHARDCOUNTER_LOST_BASE);
    caskit_shardcounter_close(likes, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_state_of_a_counter_is_written_as_released),
        TEST(each_released_state_of_a_counter_is_read),
        TEST(a_synced_counter_is_written_as_released),
        TEST(a_released_feed_cursor_and_checkpoint_are_read),
        TEST(a_released_tag_and_its_binding_are_read),
        TEST(the_first_formats_of_a_cursor_and_a_checkpoint_are_read),
        TEST(a_base_keeps_a_name_that_its_key_hides),
        TEST(a_new_base_a_deleted_one_and_a_cursor_with_recounts_keep_their_form),
        TEST(a_sweep_and_a_compacted_feed_keep_their_form),
        TEST(what_a_table_lacks_keeps_its_form),
        TEST(a_base_with_keys_yet_to_search_is_written_as_released),
        TEST(a_released_base_with_keys_yet_to_search_is_read),
    };
    return RUN_TESTS(tests, 1);
}
