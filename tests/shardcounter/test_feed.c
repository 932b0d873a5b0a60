/* The change feed: when notices go out, and what happens when it is full, damaged or out of reach.
 */
#include "table_case.h"

#include <harness/tap.h>

#include <caskit-private/commands.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The key that writers use at TEST_CLOCK_START_MS. */
#define FIRST_KEY "ck::feed:likes:0"

enum {
    KEYS = 8,
    LONG_NAMES = 400,
    LONG_NAME_SIZE = 60000,
};

static test_clock clock;

/* Each key of the feed exists afterwards, and no sweep is due. */
static caskit_shardcounter *open_syncer(void) {
    clock = TEST_CLOCK();
    caskit_shardcounter *syncer = open_likes(NULL, NULL);
    sync_all(syncer);
    return syncer;
}

static ck_key feed_key(const char *space, size_t index) {
    ck_key key;
    key.size = (uint8_t)snprintf(key.text, sizeof key.text, "ck:%s:feed:likes:%zu", space, index);
    return key;
}

static size_t size_of(const server *holder, ck_key key) {
    size_t size = 0;
    free(server_get(holder ? holder : server_with(key.text), key.text, &size));
    return size;
}

static size_t size_on(const server *holder, size_t index) {
    return size_of(holder, feed_key("", index));
}

static size_t feed_size(const char *space) {
    size_t size = 0;
    for (size_t i = 0; i < KEYS; i++) {
        size += size_of(NULL, feed_key(space, i));
    }
    return size;
}

/* They take the place of the first posts, and a few of them fill a key. */
static void use_long_names(void) {
    static unsigned char letters[LONG_NAMES + LONG_NAME_SIZE];
    static caskit_bytes names[MAX_POSTS + 1];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof letters; i++) {
        letters[i] = (unsigned char)next_random(&seed);
    }
    memcpy(names, table.names, sizeof names);
    for (size_t i = 0; i < LONG_NAMES; i++) {
        names[i] = (caskit_bytes){letters + i, LONG_NAME_SIZE};
    }
    table.names = names;
}

static void add_one(caskit_shardcounter *likes, size_t post) {
    assert_ok(caskit_shardcounter_add(likes, table.names[post], 1, &fixture.error));
}

/* What a tap does to adds and to notices, and what it has seen. */
typedef struct wire {
    tap_action for_adds;
    tap_action for_notices;
    size_t notices;
    ck_verb last_verb;
} wire;

static tap_action watch_wire(void *context, const tap_step *step) {
    wire *self = context;
    if (!step->command) {
        return TAP_PASS;
    }
    self->last_verb = step->command->verb;
    self->notices += self->last_verb == CK_APPEND;
    return self->last_verb == CK_APPEND ? self->for_notices
           : self->last_verb == CK_INCR ? self->for_adds
                                        : TAP_PASS;
}

/* A writer checks a key's size when the low bits of a draw are small, and these never are. */
static uint64_t draw_large_remainders(void *context) {
    static uint64_t seed;
    return next_random(&seed) | 0xf0000;
}

static const wire *drawing_for;

/* A tap fails all that follows a failed step. A writer that checks sizes sends notices after its
 * adds. */
static uint64_t draw_for_wire(void *context) {
    uint64_t drawn = draw_large_remainders(NULL);
    return drawing_for->for_notices == TAP_PASS ? drawn : drawn << 18;
}

static caskit_shardcounter *open_on_wire(wire *self, uint64_t buffer_counters) {
    *self = (wire){0};
    drawing_for = self;
    caskit_client *client = test_client(&CASKIT_CLIENT_OPTIONS(.random = draw_for_wire), &clock);
    return open_likes(tap_client(client, watch_wire, self),
                      OPTIONS(.track_changes = 1, .buffer_counters = buffer_counters));
}

static void a_flush_sends_one_notice_ahead_of_its_adds(void **state) {
    static wire seen;
    caskit_shardcounter *syncer = open_syncer();
    caskit_shardcounter *writer = open_on_wire(&seen, 0);
    add_to_posts(writer, 100, 1);
    assert_int_equal(seen.notices, 1);
    add_to_posts(writer, 0, 1);
    assert_int_equal(seen.notices, 1);
    add(writer, 1);
    assert_int_equal(seen.notices, 2);
    assert_int_equal(sync_all(syncer).written, 101);
}

static tap_action die_after_the_add(void *has_added, const tap_step *step) {
    if (*(bool *)has_added) {
        return TAP_REFUSE;
    }
    *(bool *)has_added = step->command && step->command->verb == CK_INCR;
    return *(bool *)has_added ? TAP_LOSE_REPLY : TAP_PASS;
}

static void a_writer_that_dies_right_after_its_add_has_announced_it(void **state) {
    static bool has_added;
    /* On one server, since the add's may have no key of the feed. */
    caskit_client_options alone = CASKIT_CLIENT_OPTIONS(.servers = fixture.servers[0].address,
                                                        .random = draw_large_remainders);
    caskit_shardcounter *syncer = open_likes(test_client(&alone, NULL), NULL);
    add(syncer, 1);
    sync_all(syncer);
    caskit_client *doomed = test_client(&alone, NULL);
    caskit_shardcounter_add(open_writer(tap_client(doomed, die_after_the_add, &has_added)), POST,
                            10, NULL);
    require(sync_all(syncer).swept == 0 && POST_ROW.total == 11);
}

static void a_notice_covers_20_ms_of_adds(void **state) {
    static wire seen;
    caskit_shardcounter *syncer = open_syncer();
    caskit_shardcounter *writer = open_on_wire(&seen, 0);
    for (int ms = 0; ms < 180; ms++) {
        add(writer, 1);
        test_clock_advance_ms(&clock, 1);
    }
    assert_in_range(seen.notices, 9, 11);
    require(sync_all(syncer).swept == 0 && POST_ROW.total == 180);
}

static tap_action sync_before_a_slow_add(void *syncer, const tap_step *step) {
    if (step->command && step->command->verb == CK_INCR) {
        test_clock_advance_ms(&clock, 21);
        sync_all(syncer);
    }
    return TAP_PASS;
}

/* There are many posts, since a notice is ahead of its add only if both go to one server. */
static void an_add_that_outlasts_its_notice_is_announced_again(void **state) {
    caskit_shardcounter *syncer = open_syncer();
    caskit_shardcounter *writer =
        open_writer(tap_client(test_client(NULL, &clock), sync_before_a_slow_add, syncer));
    for (size_t post = 0; post < 16; post++) {
        add_one(syncer, post);
        add_one(writer, post);
        require(sync_all(syncer).swept == 0 && table.rows[post].total == 2);
    }
}

static void writers_need_no_option_once_the_family_is_synced(void **state) {
    caskit_shardcounter *writer = open_likes(NULL, NULL);
    add(writer, 1);
    require(!server_with(FIRST_KEY));
    caskit_shardcounter *syncer = open_syncer();
    add(writer, 10);
    add_to_posts(open_likes(NULL, NULL), 3, 1);
    caskit_shardcounter_synced synced = sync_all(syncer);
    require(synced.changed == 4 && synced.swept == 0 && POST_ROW.total == 11);
}

/* A recount may have come between the two. */
static void a_like_and_an_unlike_in_one_buffer_are_announced(void **state) {
    caskit_shardcounter *syncer = open_syncer();
    caskit_shardcounter *writer = open_likes(NULL, NULL);
    assert_ok(caskit_shardcounter_add_buffered(writer, POST, 1, &fixture.error));
    assert_ok(caskit_shardcounter_add_buffered(writer, POST, -1, &fixture.error));
    assert_ok(caskit_shardcounter_flush(writer, NULL, &fixture.error));
    require(sync_all(syncer).changed == 1 && !server_with(BASE_KEY));
}

static uint64_t waits_for(caskit_shardcounter *likes, const caskit_client *client, bool flushes) {
    uint64_t before = counts_of(client).round_trips;
    if (flushes) {
        add_to_posts(likes, 20, 1);
    } else {
        add_one(likes, 0);
    }
    return counts_of(client).round_trips - before;
}

static void tracking_costs_no_round_trip(void **state) {
    clock = TEST_CLOCK();
    add_to_posts(open_likes(NULL, NULL), 20, 1);
    for (uint64_t tracks = 0; tracks <= 1; tracks++) {
        if (tracks) {
            open_syncer();
        }
        caskit_client *client =
            test_client(&CASKIT_CLIENT_OPTIONS(.random = draw_large_remainders), &clock);
        caskit_shardcounter *likes = open_likes(client, OPTIONS(.track_changes = tracks));
        /* libmemcached waits twice, unless the add's server holds no key of the feed. */
        assert_in_range(waits_for(likes, client, false), 1, by_transport(1, 2));
        static const int64_t pauses_ms[] = {0, 999, 1};
        for (size_t i = 0; i < COUNT(pauses_ms); i++) {
            test_clock_advance_ms(&clock, pauses_ms[i]);
            uint64_t waits = waits_for(likes, client, true);
            uint64_t least = i == 1 ? 1 : 2;
            assert_in_range(waits, least, by_transport(least, 3 + 20));
        }
    }
}

static void an_add_in_doubt_is_announced(void **state) {
    static wire seen;
    caskit_shardcounter *syncer = open_syncer();
    add(syncer, 1);
    caskit_shardcounter *writer = open_on_wire(&seen, 0);
    seen.for_adds = TAP_REFUSE;
    assert_status(caskit_shardcounter_add(writer, POST, 10, NULL), CASKIT_UNAVAILABLE);
    sync_all(syncer);
    test_clock_advance_ms(&clock, 25);
    seen.for_adds = TAP_LOSE_REPLY;
    assert_fails(caskit_shardcounter_add(writer, POST, 100, &fixture.error), CASKIT_OUTCOME_UNKNOWN,
                 "may or may not");
    sync_all(syncer);
    assert_int_equal(POST_ROW.total, 101);
}

static void untold_notices_go_out_with_the_next_add_or_flush(void **state) {
    static wire seen;
    caskit_shardcounter *syncer = open_syncer();
    caskit_shardcounter *writer = open_on_wire(&seen, 0);
    for (size_t post = 0; post < 2; post++) {
        seen.for_notices = TAP_LOSE_REQUEST;
        add_one(writer, post);
        assert_fails(caskit_shardcounter_flush(writer, NULL, &fixture.error), CASKIT_UNAVAILABLE,
                     "has yet to be told");
        assert_int_equal(sync_all(syncer).changed, 0);
        seen.for_notices = TAP_PASS;
        if (post == 0) {
            add(writer, 1);
        } else {
            assert_ok(caskit_shardcounter_flush(writer, NULL, &fixture.error));
        }
        assert_int_equal(sync_all(syncer).swept, 0);
        assert_int_equal(table.rows[post].total, 1);
    }
}

/* `close` is such a flush, and has no second chance. */
static void a_flush_that_fails_still_sends_untold_notices(void **state) {
    static wire seen;
    caskit_shardcounter *syncer = open_syncer();
    caskit_shardcounter *writer = open_on_wire(&seen, 0);
    seen.for_notices = TAP_REFUSE;
    add(writer, 1);
    seen = (wire){.for_adds = TAP_REFUSE};
    assert_ok(caskit_shardcounter_add_buffered(writer, table.names[0], 1, &fixture.error));
    assert_status(caskit_shardcounter_flush(writer, NULL, NULL), CASKIT_UNAVAILABLE);
    sync_all(syncer);
    assert_int_equal(POST_ROW.total, 1);
}

static void too_many_untold_notices_bring_a_sweep(void **state) {
    static wire seen;
    fill_rows(3);
    caskit_shardcounter *syncer = open_syncer();
    caskit_shardcounter *writer = open_on_wire(&seen, 2);
    seen.for_notices = TAP_REFUSE;
    for (size_t post = 0; post < 3; post++) {
        add_one(writer, post);
    }
    seen.for_notices = TAP_PASS;
    assert_ok(caskit_shardcounter_flush(writer, NULL, &fixture.error));
    caskit_shardcounter_synced synced = sync_all(syncer);
    require(synced.changed == 2 && synced.swept == 3 && table.rows[2].total == 4);
}

static tap_action refuse_the_first_key(void *context, const tap_step *step) {
    return step->command && strcmp(step->key->text, FIRST_KEY) == 0 ? TAP_REFUSE : TAP_PASS;
}

static void a_key_out_of_reach_is_passed_over(void **state) {
    caskit_shardcounter *syncer = open_syncer();
    add(open_writer(tap_client(test_client(NULL, &clock), refuse_the_first_key, NULL)), 1);
    assert_int_equal(sync_all(syncer).changed, 1);
}

static size_t server_of(ck_key key) {
    return caskit__server_of(fixture.client, &key);
}

/* A namespace in which a server holds only the first key, and so has no other for its notices. */
static const char *space_with_a_lone_key(void) {
    static char space[16];
    for (unsigned tried = 0, others = 1; others > 0; tried++) {
        require(tried < 10000);
        snprintf(space, sizeof space, "n%u", tried);
        others = 0;
        for (size_t i = 1; i < KEYS; i++) {
            others += server_of(feed_key(space, i)) == server_of(feed_key(space, 0));
        }
    }
    return space;
}

typedef struct appender {
    caskit_shardcounter *writer;
    const char *space;
    size_t next_post;
} appender;

/* Adds to one new post after another, until one is on the server of the key that is trimmed. */
static tap_action append_before_each_trim(void *context, const tap_step *step) {
    appender *self = context;
    bool is_due =
        step->command && step->command->verb == CK_CAS && strstr(step->key->text, ":feed:");
    while (is_due) {
        require(self->next_post < MAX_POSTS);
        ck_key shard;
        shard.size = (uint8_t)snprintf(shard.text, sizeof shard.text, "ck:%s:count:likes:post%zu:0",
                                       self->space, self->next_post);
        add_one(self->writer, self->next_post++);
        is_due = server_of(shard) != server_of(*step->key);
    }
    return TAP_PASS;
}

/* The writer wins every race for a key that it may use, and the others are trimmed meanwhile. */
static void the_feed_stays_short_among_appenders(void **state) {
    use_long_names();
    clock = TEST_CLOCK();
    const char *space = space_with_a_lone_key();
    caskit_client_options options = CASKIT_CLIENT_OPTIONS(.key_namespace = space);
    caskit_shardcounter *writer = open_writer(test_client(&options, &clock));
    sync_all(open_likes(test_client(&options, NULL), NULL));
    static appender rival;
    rival = (appender){writer, space, LONG_NAMES};
    caskit_shardcounter *syncer =
        open_likes(tap_client(test_client(&options, NULL), append_before_each_trim, &rival), NULL);
    for (size_t step = 1; step <= 60; step++) {
        add_one(writer, 0);
        assert_int_equal(sync_step(syncer, CASKIT_OK).swept, 0);
        assert_int_equal(table.rows[0].total, step);
        assert_in_range(feed_size(space), 0, 4 * LONG_NAME_SIZE + 8192);
        test_clock_advance_ms(&clock, 100);
    }
    sync_all(writer);
    /* Only its notice can have given each of these a row. */
    caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
    size_t post = LONG_NAMES;
    for (; caskit_shardcounter_get(writer, table.names[post], &total, NULL) == CASKIT_OK; post++) {
        assert_int_equal(table.rows[post].total, 1);
    }
    require(post > LONG_NAMES + 30);
}

static void a_full_key_is_compacted_and_loses_no_name(void **state) {
    use_long_names();
    caskit_shardcounter *syncer = open_syncer();
    caskit_shardcounter *writer = open_writer(test_client(NULL, &clock));
    add(writer, 1);
    for (size_t i = 0; i < 60; i++) {
        add_one(writer, i % 2);
    }
    assert_in_range(feed_size("") - size_on(NULL, 0), 0, 200);
    caskit_shardcounter_synced synced = sync_all(syncer);
    require(synced.changed == 3 && synced.swept == 0);
    require(POST_ROW.total == 1 && table.rows[0].total == 30 && table.rows[1].total == 30);
}

static void a_feed_that_is_full_of_distinct_names_is_deleted_and_swept(void **state) {
    use_long_names();
    POST_ROW = (memory_row){.exists = true, .total = 10};
    caskit_shardcounter *syncer = open_syncer();
    caskit_shardcounter *writer = open_writer(test_client(NULL, &clock));
    add(writer, 1);
    for (size_t post = 0; post < 150; post++) {
        add_one(writer, post);
    }
    assert_ok(caskit_shardcounter_flush(writer, NULL, &fixture.error));
    caskit_shardcounter_synced synced = sync_all(syncer);
    assert_in_range(synced.changed, 120, 149);
    require(synced.swept > 0 && POST_ROW.total == 11);
    for (size_t post = 0; post < 150; post++) {
        assert_int_equal(table.rows[post].total, 1);
    }
}

static tap_action count_feed_reads(void *count, const tap_step *step) {
    *(size_t *)count += !step->command && strstr(step->key->text, ":feed:");
    return TAP_PASS;
}

/* Or each writer would fetch and sort megabytes every second for as long as the syncer is away. */
static void a_key_that_cannot_be_compacted_is_not_read_again_and_again(void **state) {
    static size_t reads;
    use_long_names();
    caskit_shardcounter *syncer = open_syncer();
    caskit_client *client =
        test_client(&CASKIT_CLIENT_OPTIONS(.random = draw_large_remainders), &clock);
    caskit_shardcounter *writer = open_writer(tap_client(client, count_feed_reads, &reads));
    size_t post = 0;
    for (; reads < KEYS; post++) {
        require(post < LONG_NAMES / 2);
        add_one(writer, post);
    }
    for (size_t i = 0; i < 4; i++) {
        test_clock_advance_ms(&clock, 1300);
        add_one(writer, post++);
    }
    assert_int_equal(reads, KEYS);

    /* Once it is trimmed, the key is used again. */
    sync_all(syncer);
    sync_all(syncer);
    /* Four rounds of the keys after the start, and one turn. */
    clock.now_us = (TEST_CLOCK_START_MS + 8448) * 1000;
    add_one(writer, post);
    require(size_on(NULL, 1) > LONG_NAME_SIZE);
}

/* A client reads at most 8 MB, so a larger key would stop every syncer for good. */
static void a_key_stays_readable_on_a_server_that_takes_large_items(void **state) {
    use_long_names();
    clock = TEST_CLOCK();
    static server roomy;
    server_start(&roomy, "-m 256 -I 32m");
    caskit_shardcounter *writer =
        open_writer(test_client(&CASKIT_CLIENT_OPTIONS(.servers = roomy.address), &clock));
    for (size_t post = 0; post < 250; post++) {
        add_one(writer, post);
        /* The same key has its turn again. */
        test_clock_advance_ms(&clock, 2048);
    }
    assert_in_range(size_on(&roomy, 0), 1, 8000000);
    sync_all(writer);
    assert_int_equal(table.rows[249].total, 1);
    server_stop(&roomy);
}

static void a_damaged_key_is_replaced_and_swept(void **state) {
    POST_ROW.exists = true;
    const server *holder = &fixture.servers[0];
    caskit_client_options alone = CASKIT_CLIENT_OPTIONS(.servers = holder->address);
    clock = TEST_CLOCK();
    caskit_shardcounter *syncer = open_likes(test_client(&alone, NULL), NULL);
    sync_all(syncer);
    caskit_shardcounter *writer = open_writer(test_client(&alone, &clock));
    for (int64_t cut_header = 0; cut_header <= 1; cut_header++) {
        add(writer, 1);
        size_t size;
        char *value = server_get(holder, FIRST_KEY, &size);
        server_set(holder, FIRST_KEY, value, cut_header ? 3 : size - 1);
        free(value);
        assert_int_equal(sync_all(syncer).swept, 1);
        assert_int_equal(POST_ROW.total, 2 * cut_header + 1);

        test_clock_advance_ms(&clock, 25);
        add(writer, 1);
        caskit_shardcounter_synced synced = sync_all(syncer);
        require(synced.changed == 1 && synced.swept == 0);
        test_clock_advance_ms(&clock, 25);
    }
}

/* As after the database was restored from a backup. */
static void a_cursor_behind_the_trimmed_part_brings_a_sweep(void **state) {
    use_long_names();
    fill_rows(1);
    add(open_writer(NULL), 1);
    caskit_shardcounter *syncer = open_syncer();
    memory_table backup = table;
    memory_row row = table.rows[0];
    add_one(open_writer(NULL), 0);
    sync_all(syncer);
    sync_all(syncer);
    table = backup;
    table.rows[0] = row;
    caskit_shardcounter_synced synced = sync_all(syncer);
    require(synced.changed == 0 && synced.swept == 2 && table.rows[0].total == 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TABLE_TEST(a_flush_sends_one_notice_ahead_of_its_adds),
        TABLE_TEST(a_writer_that_dies_right_after_its_add_has_announced_it),
        TABLE_TEST(a_notice_covers_20_ms_of_adds),
        TABLE_TEST(an_add_that_outlasts_its_notice_is_announced_again),
        TABLE_TEST(writers_need_no_option_once_the_family_is_synced),
        TABLE_TEST(a_like_and_an_unlike_in_one_buffer_are_announced),
        TABLE_TEST(tracking_costs_no_round_trip),
        TABLE_TEST(an_add_in_doubt_is_announced),
        TABLE_TEST(untold_notices_go_out_with_the_next_add_or_flush),
        TABLE_TEST(a_flush_that_fails_still_sends_untold_notices),
        TABLE_TEST(too_many_untold_notices_bring_a_sweep),
        TABLE_TEST(a_key_out_of_reach_is_passed_over),
        TABLE_TEST(the_feed_stays_short_among_appenders),
        TABLE_TEST(a_full_key_is_compacted_and_loses_no_name),
        TABLE_TEST(a_feed_that_is_full_of_distinct_names_is_deleted_and_swept),
        TABLE_TEST(a_key_that_cannot_be_compacted_is_not_read_again_and_again),
        TABLE_TEST(a_key_stays_readable_on_a_server_that_takes_large_items),
        TABLE_TEST(a_damaged_key_is_replaced_and_swept),
        TABLE_TEST(a_cursor_behind_the_trimmed_part_brings_a_sweep),
    };
    return RUN_TESTS(tests, 3);
}
