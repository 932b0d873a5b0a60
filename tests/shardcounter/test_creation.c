/* The first add to a counter: its round trips, and what it does while a server is down. */
#include "counter_case.h"

#include <harness/tap.h>

#include <caskit-private/commands.h>

#include <stdio.h>

enum {
    NEW_COUNTERS = 90,
    BASE = -1,
};

static const ck_key *key_of(size_t post, int shard) {
    static ck_key key;
    key.size = (uint8_t)snprintf(key.text, sizeof key.text, BASE_KEY "%zu", post);
    if (shard != BASE) {
        caskit__key_add_number(&key, (uint64_t)shard);
    }
    return &key;
}

static bool is_on_first_server(size_t post, int shard) {
    return caskit__server_of(fixture.client, key_of(post, shard)) == 0;
}

static bool needs_first_server(size_t post) {
    return is_on_first_server(post, BASE) || is_on_first_server(post, 0);
}

/* One whose shard 1 is on the first server, and neither its base nor its shard 0. */
static size_t post_with_a_distant_shard(void) {
    size_t post = 0;
    while (needs_first_server(post) || !is_on_first_server(post, 1)) {
        require(++post < MAX_POSTS);
    }
    return post;
}

static caskit_status add_to(caskit_shardcounter *likes, size_t post, int64_t delta) {
    return caskit_shardcounter_add(likes, many_posts()[post], delta, &fixture.error);
}

static caskit_shardcounter_total total_of(size_t post, bool merged) {
    caskit_shardcounter *likes = NULL;
    caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
    assert_ok(caskit_shardcounter_open(&likes, fixture.client, "likes", NULL, &fixture.error));
    (merged ? caskit_shardcounter_get_merged
            : caskit_shardcounter_get_many)(likes, &many_posts()[post], 1, &total, NULL);
    caskit_shardcounter_close(likes, NULL);
    return total;
}

static void a_first_add_takes_the_stated_round_trips(void **state) {
    static test_clock clock;
    clock = TEST_CLOCK();
    caskit_client *client = test_client(NULL, &clock);
    /* The first use of a server can take a wait of its own. */
    get(open_likes(client, OPTIONS(.max_shards = 64)));
    size_t on_one_server = 0;
    for (size_t shards = 1, post = 1; shards <= 64; shards *= 8) {
        caskit_shardcounter *likes = open_likes(client, OPTIONS(.shards = shards));
        for (size_t i = 0; i < (shards == 1 ? NEW_COUNTERS : 3); i++, post++) {
            size_t home = caskit__server_of(client, key_of(post, BASE));
            bool in_order = shards == 1 && caskit__server_of(client, key_of(post, 0)) == home;
            on_one_server += in_order;
            uint64_t before = counts_of(client).round_trips;
            assert_ok(add_to(likes, post, 7));
            uint64_t least = 3U - in_order + (i == 0);
            assert_in_range(counts_of(client).round_trips - before, least,
                            by_transport(least, 9 + 2 * shards));
            assert_total(total_of(post, false), CASKIT_OK, 7);
        }
    }
    require(on_one_server > 0);
    uint64_t before = counts_of(client).round_trips;
    assert_ok(add_to(open_likes(client, OPTIONS(.lifetime_ms = 60000)), 0, 7));
    assert_in_range(counts_of(client).round_trips - before, 1, by_transport(8, 12));
}

static tap_action refuse_to_list(void *context, const tap_step *step) {
    bool lists = step->command && step->command->verb == CK_CAS && step->command->flags == 0;
    return lists ? TAP_REFUSE : TAP_PASS;
}

/* As when a proxy passes on the shard's write and not the base's. */
static void a_shard_that_is_active_before_it_is_listed_is_no_survivor(void **state) {
    size_t post = 0;
    while (caskit__server_of(fixture.client, key_of(post, BASE)) !=
           caskit__server_of(fixture.client, key_of(post, 0))) {
        post++;
    }
    for (int loses_shard = 0; loses_shard <= 1; loses_shard++) {
        flush_servers();
        require(add_to(open_likes(tap_client(test_client(NULL, NULL), refuse_to_list, NULL), NULL),
                       post, 1) != CASKIT_OK);
        ck_item shard = {.key = key_of(post, 0)};
        ck_call call;
        caskit__call_begin(&call, fixture.client);
        assert_ok(caskit__read(&call, &shard, 1));
        ck_command activation = {CK_CAS, shard.key, caskit_str("4611686018427387909"), shard.flags,
                                 .token = shard.token};
        assert_ok(
            caskit__call_end(&call, caskit__execute(&call, &activation, &(ck_answer){0}), NULL));
        caskit__items_free(&shard, 1);
        caskit_shardcounter_total before = total_of(post, false);
        assert_total(before, CASKIT_OK, 5);
        require(!loses_shard || evict(key_of(post, 0)->text));
        assert_ok(add_to(open_likes(NULL, NULL), post, 1));
        caskit_shardcounter_total after = total_of(post, false);
        assert_total(after, CASKIT_OK, loses_shard ? 1 : 6);
        require((after.incarnation != before.incarnation) == loses_shard);
    }
}

static void create_each_by(uint64_t shards, bool flushes) {
    flush_servers();
    server_kill(&fixture.servers[0]);
    caskit_shardcounter *likes = open_likes(NULL, OPTIONS(.shards = shards, .buffer_ms = 600000));
    size_t possible = 0;
    for (size_t post = 0; post < NEW_COUNTERS; post++) {
        possible += !needs_first_server(post);
        if (flushes) {
            assert_ok(caskit_shardcounter_add_buffered(likes, many_posts()[post], 1, NULL));
        } else {
            assert_status(add_to(likes, post, 1),
                          needs_first_server(post) ? CASKIT_UNAVAILABLE : CASKIT_OK);
        }
    }
    caskit_shardcounter_flushed flushed = CASKIT_SHARDCOUNTER_FLUSHED();
    caskit_shardcounter_flush(likes, &flushed, NULL);
    require(!flushes || (flushed.sent == possible && flushed.kept == NEW_COUNTERS - possible));
    print_message("%zu of %d counters were made\n", possible, NEW_COUNTERS);

    server_restart(&fixture.servers[0]);
    assert_ok(caskit_shardcounter_flush(likes, NULL, &fixture.error));
    for (size_t post = 0; post < NEW_COUNTERS; post++) {
        bool made = flushes || !needs_first_server(post);
        assert_total(total_of(post, false), made ? CASKIT_OK : CASKIT_NOT_FOUND, made);
    }
}

static void a_counter_needs_only_the_servers_of_its_base_and_shard_0(void **state) {
    for (int i = 0; i < 4; i++) {
        create_each_by(i < 2 ? 1 : 4, i % 2);
    }
}

static void a_silent_server_leaves_time_to_do_without_it(void **state) {
    size_t post = post_with_a_distant_shard();
    caskit_shardcounter *likes =
        open_likes(test_client(&CASKIT_CLIENT_OPTIONS(.timeout_ms = 3000), NULL), NULL);
    server_pause(&fixture.servers[0]);
    caskit_status status = add_to(likes, post, 1);
    server_resume(&fixture.servers[0]);
    assert_ok(status);
    assert_total(total_of(post, false), CASKIT_OK, 1);
}

__attribute__((format(printf, 1, 2))) static bool is_key_on_first_server(const char *format, ...) {
    ck_key key;
    va_list arguments;
    va_start(arguments, format);
    key.size = (uint8_t)vsnprintf(key.text, sizeof key.text, format, arguments);
    va_end(arguments);
    return caskit__server_of(fixture.client, &key) == 0;
}

/* The first server has all keys of the feed there, and neither POST's base nor its shard 0. */
static const char *space_with_a_distant_feed(void) {
    static char space[16];
    for (unsigned tried = 0;; tried++) {
        require(tried < 10000000);
        snprintf(space, sizeof space, "n%u", tried);
        int feed_keys = 0;
        while (feed_keys < 8 && is_key_on_first_server("ck:%s:feed:likes:%d", space, feed_keys)) {
            feed_keys++;
        }
        if (feed_keys == 8 && !is_key_on_first_server("ck:%s:count:likes:post", space) &&
            !is_key_on_first_server("ck:%s:count:likes:post:0", space)) {
            return space;
        }
    }
}

static void so_does_a_silent_server_that_has_the_feed(void **state) {
    caskit_client_options options =
        CASKIT_CLIENT_OPTIONS(.key_namespace = space_with_a_distant_feed(), .timeout_ms = 3000);
    caskit_shardcounter *likes = open_likes(test_client(&options, NULL), NULL);
    server_pause(&fixture.servers[0]);
    caskit_status status = caskit_shardcounter_add(likes, POST, 1, &fixture.error);
    server_resume(&fixture.servers[0]);
    assert_ok(status);
    options.timeout_ms = 0;
    assert_total(get(open_likes(test_client(&options, NULL), NULL)), CASKIT_OK, 1);
}

/* Leaves 50 in shard 1 of a counter that has lost all else, and 1 in the counter that follows. */
static size_t create_beside_a_hidden_survivor(void) {
    size_t post = post_with_a_distant_shard();
    caskit_shardcounter *likes = open_likes(NULL, OPTIONS(.shards = 2));
    assert_ok(add_to(likes, post, 50));
    assert_ok(add_to(likes, post, 50));
    require(evict(key_of(post, BASE)->text) && evict(key_of(post, 0)->text));

    hide_server(&fixture.servers[0]);
    likes = open_likes(NULL, NULL);
    caskit_status added = add_to(likes, post, 1);
    caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
    const caskit_bytes *name = &many_posts()[post];
    caskit_status live = caskit_shardcounter_get(likes, *name, &total, NULL);
    caskit_status merged = caskit_shardcounter_get_merged(likes, name, 1, &total, NULL);
    show_server(&fixture.servers[0]);
    assert_ok(added);
    require(live == CASKIT_UNAVAILABLE && merged == CASKIT_UNAVAILABLE);
    return post;
}

static void a_survivor_on_the_server_that_returns_is_flagged(void **state) {
    size_t post = create_beside_a_hidden_survivor();
    assert_total(total_of(post, true), CASKIT_STATE_LOST, 50);
    assert_total(total_of(post, false), CASKIT_STATE_LOST, 51);
    caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
    caskit_shardcounter_merge(open_likes(NULL, NULL), many_posts()[post], &total, NULL);
    assert_total(total, CASKIT_STATE_LOST, 51);
    require(total.lost == CASKIT_SHARDCOUNTER_LOST_BASE && total.shards == 2);
}

static void a_server_that_returns_empty_is_no_loss_and_hides_none(void **state) {
    size_t post = create_beside_a_hidden_survivor();
    server_restart(&fixture.servers[0]);
    caskit_shardcounter_total total = total_of(post, false);
    assert_total(total, CASKIT_OK, 1);
    assert_int_equal(total.shards, 1);
    require(evict(key_of(post, 0)->text));
    assert_total(total_of(post, false), CASKIT_STATE_LOST, 0);
}

static void a_listed_shard_that_goes_down_with_its_server_is_flagged(void **state) {
    size_t post = post_with_a_distant_shard();
    caskit_shardcounter *likes = open_likes(NULL, OPTIONS(.shards = 2));
    assert_ok(add_to(likes, post, 50));
    assert_ok(add_to(likes, post, 50));
    server_kill(&fixture.servers[0]);
    assert_ok(caskit_shardcounter_add_buffered(likes, many_posts()[post], 1, &fixture.error));
    assert_ok(caskit_shardcounter_flush(likes, NULL, &fixture.error));
    server_restart(&fixture.servers[0]);
    assert_total(total_of(post, false), CASKIT_STATE_LOST, 51);
}

static void a_loss_during_the_outage_adds_no_shards(void **state) {
    size_t post = post_with_a_distant_shard();
    server_kill(&fixture.servers[0]);
    caskit_shardcounter *likes = open_likes(NULL, OPTIONS(.max_shards = 1));
    assert_ok(add_to(likes, post, 1));
    require(evict(key_of(post, 0)->text));
    assert_fails(add_to(likes, post, 10), CASKIT_UNAVAILABLE, "a server that is down");
    server_restart(&fixture.servers[0]);
    assert_ok(add_to(likes, post, 100));
    caskit_shardcounter_total total = total_of(post, false);
    assert_total(total, CASKIT_STATE_LOST, 100);
    assert_int_equal(total.shards, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        COUNTER_TEST(a_first_add_takes_the_stated_round_trips),
        COUNTER_TEST(a_shard_that_is_active_before_it_is_listed_is_no_survivor),
        COUNTER_TEST(a_counter_needs_only_the_servers_of_its_base_and_shard_0),
        COUNTER_TEST(a_silent_server_leaves_time_to_do_without_it),
        COUNTER_TEST(so_does_a_silent_server_that_has_the_feed),
        COUNTER_TEST(a_survivor_on_the_server_that_returns_is_flagged),
        COUNTER_TEST(a_server_that_returns_empty_is_no_loss_and_hides_none),
        COUNTER_TEST(a_listed_shard_that_goes_down_with_its_server_is_flagged),
        COUNTER_TEST(a_loss_during_the_outage_adds_no_shards),
    };
    return RUN_TESTS(tests, 3);
}
