/* A filter keeps the size that was stated for it, however many writers come and go. */
#include "filter_case.h"

#include <harness/shell.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* More than a page's list of writers holds. */
    WRITERS = 40,
    CAPACITY = 20000,
    WINDOW_MS = 1000,
};

static const caskit_bloom_settings *settings_of(size_t kind) {
    static caskit_bloom_settings settings;
    settings = EXACT(.capacity = CAPACITY, .kind = kind,
                     .window_ms = kind == CASKIT_BLOOM_WINDOWED ? WINDOW_MS : 0);
    return &settings;
}

/* A client of its own, which is a new writer to every page. */
static void add_as_newcomer(test_clock *clock, uint64_t first, size_t count) {
    caskit_client_options options = test_client_options(NULL, clock);
    caskit_client *client;
    caskit_bloom *filter;
    assert_ok(caskit_client_new(&client, &options, &fixture.error));
    assert_ok(caskit_bloom_open(&filter, client, NAME, NULL, &fixture.error));
    assert_ok(add_range(filter, first, count).status);
    caskit_bloom_close(filter);
    caskit_client_free(client);
}

static void assert_size_holds(test_clock *clock, caskit_bloom *filter) {
    uint64_t bytes = report_of(filter).bytes;
    for (uint64_t writer = 0; writer < WRITERS; writer++) {
        add_as_newcomer(clock, writer * 400, 400);
        assert_int_equal(report_of(filter).bytes, bytes);
        /* A windowed filter fills all its slices, and at times stands idle until they are dead. */
        test_clock_advance_ms(clock, writer % 16 == 15 ? 3 * WINDOW_MS : WINDOW_MS / 4);
    }
}

static void each_kind_keeps_its_size_to_the_byte(void **state) {
    test_clock clock = TEST_CLOCK();
    caskit_client *client = test_client(NULL, &clock);
    for (size_t kind = 0; kind <= CASKIT_BLOOM_WINDOWED; kind++) {
        assert_size_holds(&clock, create_filter(client, *settings_of(kind)));
        flush_servers();
    }
}

static void a_loaded_filter_and_a_lost_page_keep_that_size_too(void **state) {
    test_clock clock = TEST_CLOCK();
    caskit_client *client = test_client(NULL, &clock);
    for (size_t kind = 0; kind <= CASKIT_BLOOM_WINDOWED; kind++) {
        caskit_bloom *filter = create_filter(client, *settings_of(kind));
        assert_ok(caskit_bloom_save(filter, "saved", &fixture.error));
        assert_ok(caskit_bloom_load(NULL, client, NAME, "saved", NULL, &fixture.error));
        filter = open_filter(client, NULL);
        uint64_t bytes = report_of(filter).bytes;
        delete_key(page_key(filter, 0));
        require(add_range(filter, CAPACITY, 1000).unknown > 0);
        assert_int_equal(report_of(filter).bytes, bytes);
        assert_size_holds(&clock, filter);
        flush_servers();
    }
}

/* The longest keys make the largest pages. The server has the stated size, and a slab for the
 * header, one for the claim, and one to round up. */
static void each_kind_fits_a_server_of_its_stated_size(void **state) {
    static const char *const kinds[] = {"", "--fixed", "--window 1s"};
    static const uint64_t capacities[] = {1500000, 2500000, 300000};
    char long_text[66] = {0};
    memset(long_text, 'x', sizeof long_text - 1);
    for (size_t kind = 0; kind < COUNT(kinds); kind++) {
        caskit_bloom_settings settings = *settings_of(kind);
        settings.capacity = capacities[kind];
        settings.error_rate = 0.01;
        uint64_t bytes;
        assert_ok(caskit_bloom_size(&settings, &bytes, &fixture.error));
        char flags[64];
        snprintf(flags, sizeof flags, "-m %d -o slab_automove=0", (int)(bytes >> 20) + 3);
        server small;
        server_start(&small, flags);
        assert_prints(
            shell("export CASKIT_SERVERS=%s; set -e; f='%s --namespace %s --timeout 60s'; "
                  "caskit bloom create $f --capacity %d %s; for i in $(seq %d); do "
                  "seq -f $i-%%g 3000 | caskit bloom add $f >/dev/null; done; "
                  "caskit bloom info $f | grep lost_pages",
                  small.address, long_text, long_text, (int)settings.capacity, kinds[kind],
                  WRITERS),
            0, "lost_pages\t0\n");
        assert_int_equal(server_stat(&small, "evictions"), 0);
        server_stop(&small);
    }
}

static bool add_share_singly(void *filter, size_t index) {
    for (uint64_t item = index * 1500; item < (index + 1) * 1500; item++) {
        caskit_status status = add_range(filter, item, 1).status;
        if (status != CASKIT_OK && status != CASKIT_OUTCOME_UNKNOWN) {
            return false;
        }
    }
    return true;
}

/* Records make a page longer, and must not move it to a size that the server has no memory for. */
static void appends_leave_the_pages_in_their_slab_class(void **state) {
    caskit_bloom_settings settings = EXACT(.capacity = 400000, .kind = CASKIT_BLOOM_FIXED);
    uint64_t bytes;
    assert_ok(caskit_bloom_size(&settings, &bytes, &fixture.error));
    char flags[64];
    snprintf(flags, sizeof flags, "-m %d -o slab_automove=0", (int)(bytes >> 20) + 3);
    server small;
    server_start(&small, flags);
    caskit_bloom *filter = create_filter(
        test_client(&CASKIT_CLIENT_OPTIONS(.servers = small.address), NULL), settings);
    caskit_bloom_report before = report_of(filter);
    assert_int_equal(race_processes(16, add_share_singly, filter), 0);
    caskit_bloom_report after = report_of(filter);
    require(after.lost_pages == 0 && after.bytes == before.bytes);
    assert_int_equal(server_stat(&small, "evictions"), 0);
    for (uint64_t page = 0; page < after.pages; page++) {
        size_t size;
        free(server_get(&small, page_key(filter, page), &size));
        /* memcached's own head takes 59 bytes, and its default chunks have 1,480 and 1,856. */
        assert_in_range(59 + strlen(page_key(filter, page)) + size, 1481, 1856);
    }
    server_stop(&small);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILTER_TEST(each_kind_keeps_its_size_to_the_byte),
        FILTER_TEST(a_loaded_filter_and_a_lost_page_keep_that_size_too),
        FILTER_TEST(each_kind_fits_a_server_of_its_stated_size),
        FILTER_TEST(appends_leave_the_pages_in_their_slab_class),
    };
    return RUN_TESTS(tests, 1);
}
