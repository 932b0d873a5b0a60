/* A filter on a memcached that other programs keep full of small items. */
#include "filter_case.h"

#include <harness/shell.h>
#include <support/process.h>

#include <caskit/bloom_async.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ITEMS = 2000,
    MOST_SERVERS = 3,
};

#define SETTINGS EXACT(.capacity = 20000)
#define CACHE_TEST(function) cmocka_unit_test_setup_teardown(function, fixture_set_up, tear_down)

static server caches[MOST_SERVERS];
static size_t cache_count;
static char list[MOST_SERVERS * (sizeof caches[0].address + 1)];

static int tear_down(void **state) {
    int result = filter_tear_down(state);
    while (cache_count > 0) {
        server_stop(&caches[--cache_count]);
    }
    return result;
}

static caskit_client *start_caches(size_t count, const char *flags) {
    for (char *end = list; cache_count < count; cache_count++) {
        server_start(&caches[cache_count], flags);
        end += sprintf(end, "%s%s", cache_count ? "," : "", caches[cache_count].address);
    }
    return test_client(&CASKIT_CLIENT_OPTIONS(.servers = list), NULL);
}

/* Stores `count` items of each size from `least` on in steps of 32 bytes, up to `most`. */
static void flood(const server *cache, int count, int least, int most) {
    static int serial;
    FILE *stream = fdopen(connect_to(cache->address), "r+");
    require(stream);
    for (int i = 0; i < count; i++) {
        for (int size = least; size <= most; size += 32) {
            fprintf(stream, "set other:%d 0 0 %d noreply\r\n%*s\r\n", serial++, size, size, "");
        }
    }
    fputs("version\r\n", stream);
    require(fflush(stream) == 0 && fgetc(stream) == 'V');
    fclose(stream);
}

static bool is_stored(const char *key) {
    bool stored = false;
    for (size_t i = 0; i < cache_count; i++) {
        char *keys = server_keys(&caches[i]);
        for (char *rest = keys, *each; (each = strsep(&rest, "\n"));) {
            stored |= strcmp(each, key) == 0;
        }
        free(keys);
    }
    return stored;
}

static void evict_the_header(void) {
    for (int round = 0; round < 50 && is_stored(HEADER_KEY); round++) {
        for (size_t i = 0; i < cache_count; i++) {
            flood(&caches[i], 3000, 32, 256);
        }
    }
    require(!is_stored(HEADER_KEY));
}

static void delete_header_and_copies(void) {
    for (size_t i = 0; i < cache_count; i++) {
        server_delete(&caches[i], HEADER_KEY);
        for (unsigned slot = 0; slot < COPY_SLOTS; slot++) {
            char key[32];
            snprintf(key, sizeof key, HEADER_KEY ":0:%x", slot);
            server_delete(&caches[i], key);
        }
    }
}

static caskit_bloom *filled_filter(caskit_client *client, caskit_bloom_settings settings) {
    caskit_bloom *filter = create_filter(client, settings);
    assert_int_equal(add_range(filter, 0, ITEMS).fresh, ITEMS);
    return filter;
}

static caskit_status try_create(caskit_client *client, caskit_bloom_settings settings) {
    return caskit_bloom_create(NULL, client, NAME, &settings, NULL, &fixture.error);
}

static void assert_outlasts_small_items(size_t servers) {
    caskit_client *client = start_caches(servers, "-m 8 -o slab_automove=0");
    for (size_t i = 0; i < servers; i++) {
        flood(&caches[i], 10000, 32, 256);
    }
    filled_filter(client, SETTINGS);
    evict_the_header();
    assert_int_equal(add_range(create_filter(client, SETTINGS), 0, ITEMS).seen, ITEMS);
}

static void a_filter_outlasts_a_flood_of_small_items_on_one_server(void **state) {
    assert_outlasts_small_items(1);
}

static void a_filter_outlasts_a_flood_of_small_items_on_three_servers(void **state) {
    assert_outlasts_small_items(3);
}

static void a_copy_is_as_large_as_a_page(void **state) {
    const caskit_bloom_settings kinds[] = {SETTINGS, EXACT(.capacity = 100), WINDOWED(20000, 1000),
                                           EXACT(.capacity = 20000, .kind = CASKIT_BLOOM_FIXED)};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        const char *page = page_key(create_filter(fixture.client, kinds[i]), 0);
        const char *copy = HEADER_KEY ":0:20";
        size_t page_size, copy_size;
        free(server_get(&fixture.servers[0], page, &page_size));
        free(server_get(&fixture.servers[0], copy, &copy_size));
        assert_int_equal(strlen(copy) + copy_size, strlen(page) + page_size);
        flush_servers();
    }
}

/* The floods evict the header and the first copy, and spare the pages, which have outgrown both. */
static void a_grown_filter_outlasts_floods_of_other_sizes(void **state) {
    caskit_client *client = start_caches(1, "-m 12 -o slab_automove=0");
    caskit_bloom *filter = create_filter(client, SETTINGS);
    size_t new_size;
    free(server_get(&caches[0], page_key(filter, 0), &new_size));
    assert_ok(add_range(filter, 0, 160000).status);
    for (int round = 0; round < 50 && is_stored(HEADER_KEY ":0:20"); round++) {
        flood(&caches[0], 3000, (int)new_size, (int)new_size);
    }
    require(!is_stored(HEADER_KEY ":0:20"));
    evict_the_header();
    assert_int_equal(check_range(create_filter(client, SETTINGS), 0, ITEMS).present, ITEMS);
}

static size_t stored_size(const char *key) {
    size_t size = 0;
    free(is_stored(key) ? server_get(&caches[0], key, &size) : NULL);
    return size ? strlen(key) + size : 0;
}

/* With one server, slots 20 to 23 are the homes of the four sizes. */
static void assert_a_copy_matches_page_0(const caskit_bloom *filter, const char *copy) {
    assert_int_equal(stored_size(copy), stored_size(page_key(filter, 0)));
}

static void each_call_that_meets_grown_pages_leaves_a_copy_of_their_size(void **state) {
    caskit_client *client = start_caches(1, "");
    caskit_bloom *filter = create_filter(client, SETTINGS);
    static const char *const copies[] = {HEADER_KEY ":0:21", HEADER_KEY ":0:22",
                                         HEADER_KEY ":0:23"};
    for (size_t i = 0, items = 40000; i < COUNT(copies); i++, items *= 4) {
        require(!is_stored(copies[i]));
        assert_ok(add_range(filter, 0, items).status);
        assert_a_copy_matches_page_0(filter, copies[i]);
    }
    server_delete(&caches[0], copies[2]);
    check_range(open_filter(client, NULL), 0, 1);
    assert_a_copy_matches_page_0(filter, copies[2]);

    /* A change of servers can make a slot the home of another size. */
    size_t size;
    char *small = server_get(&caches[0], HEADER_KEY ":0:20", &size);
    server_set(&caches[0], copies[2], small, size);
    free(small);
    report_of(open_filter(client, NULL));
    assert_a_copy_matches_page_0(filter, copies[2]);

    assert_ok(caskit_bloom_save(filter, "saved", &fixture.error));
    assert_ok(caskit_bloom_drop(client, NAME, NULL, &fixture.error));
    for (size_t i = 0; i < COUNT(copies); i++) {
        require(stored_size(copies[i]) < size);
    }
    assert_ok(caskit_bloom_load(NULL, client, NAME, "saved", NULL, &fixture.error));
    assert_a_copy_matches_page_0(open_filter(client, NULL), copies[2]);
}

static void assert_new_filter_is_refused(const char *flags, uint64_t capacity) {
    caskit_client *client = start_caches(1, flags);
    caskit_bloom *healthy = filled_filter(client, EXACT(.capacity = 300000));
    assert_ok(caskit_bloom_save(healthy, "saved", &fixture.error));
    flood(&caches[0], 100000, 100, 100);
    require(server_stat(&caches[0], "evictions") > 0);
    assert_fails(caskit_bloom_create(NULL, client, CASKIT_STR("g"), &EXACT(.capacity = capacity),
                                     NULL, &fixture.error),
                 CASKIT_SERVER_FULL, "a smaller --capacity");
    assert_int_equal(report_of(healthy).lost_pages, 0);
    assert_ok(caskit_bloom_create(NULL, client, CASKIT_STR("g"), &SETTINGS, NULL, &fixture.error));
    assert_int_equal(report_of(healthy).lost_pages, 0);
}

static void a_create_that_must_fail_evicts_no_other_filter(void **state) {
    assert_new_filter_is_refused("-m 8 -o slab_automove=0", 600000);
}

static void a_create_that_must_fail_needs_no_list_of_keys_to_see_that(void **state) {
    assert_new_filter_is_refused("-m 8 -X -o slab_automove=0", 600000);
}

static void neither_a_create_nor_a_load_takes_the_room_of_another_filter(void **state) {
    assert_new_filter_is_refused("-m 8 -o slab_automove=0", 200000);
    assert_warns(shell("caskit bloom load h saved --servers %s", list), 3, "more memory (-m)");
    assert_prints(shell("caskit bloom info f --servers %s | grep lost", list), 0,
                  "lost_pages\t0\n");
}

static void a_create_may_evict_the_items_of_other_programs(void **state) {
    caskit_client *client = start_caches(1, "-m 8 -o slab_automove=0");
    flood(&caches[0], 8000, 1500, 1500);
    require(server_stat(&caches[0], "evictions") > 0);
    assert_ok(caskit_bloom_create(NULL, client, CASKIT_STR("g"), &SETTINGS, NULL, &fixture.error));
    filled_filter(client, EXACT(.capacity = 100000));
}

/* memcached moves memory only after it has watched evictions for some of its window. */
static void a_create_waits_until_a_full_cache_has_moved_memory_to_its_pages(void **state) {
    caskit_client *client = start_caches(1, "-m 16 -o slab_automove_window=3");
    flood(&caches[0], 120000, 100, 100);
    require(server_stat(&caches[0], "evictions") > 0);
    /* It takes memory from older items only. */
    sleep_ms(2000);
    caskit_bloom *filter = filled_filter(client, EXACT(.capacity = 200000));
    require(report_of(filter).bytes > 1 << 20 && report_of(filter).lost_pages == 0);
    require(server_stat(&caches[0], "slabs_moved") > 0);
}

/* That is how a flood leaves a filter whose copies have no padding. The cache has
 * more keys than are ever listed. */
static void pages_without_a_header_or_a_copy_are_not_replaced(void **state) {
    caskit_client *client = start_caches(1, "-m 32");
    caskit_bloom *old = filled_filter(client, SETTINGS);
    flood(&caches[0], 350000, 1, 1);
    require(server_stat(&caches[0], "evictions") > 0);
    delete_header_and_copies();
    assert_fails(try_create(client, SETTINGS), CASKIT_STATE_LOST, "drop it");
    assert_warns(shell("echo a | caskit dedup f --create --servers %s", list), 4, "header is lost");
    assert_warns(shell("echo a | caskit bloom repair f --servers %s", list), 4, "header is lost");
    caskit_bloom *none;
    assert_fails(caskit_bloom_open(&none, client, NAME, NULL, &fixture.error), CASKIT_NOT_FOUND,
                 "drop it");
    assert_ok(caskit_bloom_drop(client, NAME, NULL, &fixture.error));
    assert_status(check_range(old, 0, 1).status, CASKIT_NOT_FOUND);
    filled_filter(client, SETTINGS);
}

static void a_load_takes_the_place_of_such_pages(void **state) {
    caskit_client *client = start_caches(3, "");
    assert_ok(caskit_bloom_save(filled_filter(client, SETTINGS), "saved", &fixture.error));
    delete_header_and_copies();
    assert_status(try_create(client, EXACT(.capacity = 9)), CASKIT_STATE_LOST);
    assert_ok(caskit_bloom_load(NULL, client, NAME, "saved", NULL, &fixture.error));
    assert_int_equal(check_range(create_filter(client, SETTINGS), 0, ITEMS).present, ITEMS);
}

static void pages_that_hold_nothing_are_no_obstacle(void **state) {
    create_filter(start_caches(1, ""), SETTINGS);
    delete_header_and_copies();
    test_clock clock = TEST_CLOCK();
    caskit_client *client = test_client(&CASKIT_CLIENT_OPTIONS(.servers = list), &clock);
    filled_filter(client, WINDOWED(ITEMS, 1000));
    delete_header_and_copies();
    assert_status(try_create(client, WINDOWED(ITEMS, 1000)), CASKIT_STATE_LOST);
    test_clock_advance_ms(&clock, 1500);
    assert_ok(try_create(client, WINDOWED(ITEMS, 1000)));
}

static void a_server_that_lists_no_keys_still_takes_a_filter(void **state) {
    caskit_client *client = start_caches(1, "-X");
    filled_filter(client, SETTINGS);
    assert_ok(caskit_bloom_drop(client, NAME, NULL, &fixture.error));
    assert_status(caskit_bloom_drop(client, NAME, NULL, &fixture.error), CASKIT_NOT_FOUND);
}

/* The calls of a loop share a connection, and memcached lists keys only on one that is idle. */
static void a_loop_looks_for_the_pages_beside_other_calls(void **state) {
    caskit_client *client = start_caches(1, "");
    filled_filter(client, SETTINGS);
    delete_header_and_copies();
    caskit_loop *loop;
    assert_ok(caskit_loop_new(&loop, client, NULL, &fixture.error));
    const caskit_bloom_settings settings = SETTINGS;
    static const char names[] = "abcdef";
    caskit_call *calls[sizeof names - 1];
    for (size_t i = 0; i < COUNT(calls); i++) {
        assert_ok(caskit_bloom_create_start(&calls[i], loop, NULL, client,
                                            (caskit_bytes){&names[i], 1}, &settings, NULL,
                                            &fixture.error));
    }
    for (size_t done = 0; done < COUNT(calls); done += caskit_loop_take_done(loop) != NULL) {
        caskit_loop_wait(loop, -1);
    }
    for (size_t i = 0; i < COUNT(calls); i++) {
        assert_status(caskit_call_finish(calls[i], &fixture.error),
                      names[i] == 'f' ? CASKIT_STATE_LOST : CASKIT_OK);
    }
    caskit_loop_free(loop);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CACHE_TEST(a_filter_outlasts_a_flood_of_small_items_on_one_server),
        CACHE_TEST(a_filter_outlasts_a_flood_of_small_items_on_three_servers),
        CACHE_TEST(a_copy_is_as_large_as_a_page),
        CACHE_TEST(a_grown_filter_outlasts_floods_of_other_sizes),
        CACHE_TEST(each_call_that_meets_grown_pages_leaves_a_copy_of_their_size),
        CACHE_TEST(a_create_that_must_fail_evicts_no_other_filter),
        CACHE_TEST(a_create_that_must_fail_needs_no_list_of_keys_to_see_that),
        CACHE_TEST(neither_a_create_nor_a_load_takes_the_room_of_another_filter),
        CACHE_TEST(a_create_may_evict_the_items_of_other_programs),
        CACHE_TEST(a_create_waits_until_a_full_cache_has_moved_memory_to_its_pages),
        CACHE_TEST(pages_without_a_header_or_a_copy_are_not_replaced),
        CACHE_TEST(a_load_takes_the_place_of_such_pages),
        CACHE_TEST(pages_that_hold_nothing_are_no_obstacle),
        CACHE_TEST(a_server_that_lists_no_keys_still_takes_a_filter),
        CACHE_TEST(a_loop_looks_for_the_pages_beside_other_calls),
    };
    return RUN_TESTS(tests, 1);
}
