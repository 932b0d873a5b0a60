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
        CACHE_TEST(pages_without_a_header_or_a_copy_are_not_replaced),
        CACHE_TEST(a_load_takes_the_place_of_such_pages),
        CACHE_TEST(pages_that_hold_nothing_are_no_obstacle),
        CACHE_TEST(a_server_that_lists_no_keys_still_takes_a_filter),
        CACHE_TEST(a_loop_looks_for_the_pages_beside_other_calls),
    };
    return RUN_TESTS(tests, 1);
}
