#include "filter_case.h"

#include <caskit-private/servers.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static caskit_bloom *handles[128];
static size_t handle_count;

int filter_tear_down(void **state) {
    while (handle_count > 0) {
        caskit_bloom_close(handles[--handle_count]);
    }
    return fixture_tear_down(state);
}

static caskit_bloom **next_handle(void) {
    require(handle_count < COUNT(handles));
    return &handles[handle_count++];
}

caskit_bloom *create_filter(caskit_client *client, caskit_bloom_settings settings) {
    caskit_bloom **filter = next_handle();
    assert_ok(caskit_bloom_create(filter, client, NAME, &settings, NULL, &fixture.error));
    return *filter;
}

caskit_bloom *open_filter(caskit_client *client, const caskit_bloom_options *options) {
    caskit_bloom **filter = next_handle();
    assert_ok(caskit_bloom_open(filter, client, NAME, options, &fixture.error));
    return *filter;
}

caskit_bloom_report report_of(caskit_bloom *filter) {
    caskit_bloom_report report = CASKIT_BLOOM_REPORT();
    assert_ok(caskit_bloom_info(filter, &report, &fixture.error));
    return report;
}

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) {
        die("calloc");
    }
    return memory;
}

static tally ask_items(caskit_bloom *filter, bool adds, const caskit_bytes *items, size_t count) {
    caskit_bloom_answer *answers = allocate(count, sizeof *answers);
    caskit_status status = (adds ? caskit_bloom_add_many
                                 : caskit_bloom_check_many)(filter, items, count, answers, NULL);
    size_t counts[CASKIT_BLOOM_SEEN + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        counts[answers[i]]++;
    }
    free(answers);
    return (tally){status, counts[0], counts[1], counts[2], counts[3], counts[4]};
}

static tally ask_range(caskit_bloom *filter, bool adds, uint64_t first, size_t count) {
    uint64_t *numbers = allocate(count, sizeof *numbers);
    caskit_bytes *items = allocate(count, sizeof *items);
    for (size_t i = 0; i < count; i++) {
        numbers[i] = first + i;
        items[i] = (caskit_bytes){&numbers[i], sizeof numbers[i]};
    }
    tally result = ask_items(filter, adds, items, count);
    free(items);
    free(numbers);
    return result;
}

tally add_items(caskit_bloom *filter, const caskit_bytes *items, size_t count) {
    return ask_items(filter, true, items, count);
}

tally check_items(caskit_bloom *filter, const caskit_bytes *items, size_t count) {
    return ask_items(filter, false, items, count);
}

tally add_range(caskit_bloom *filter, uint64_t first, size_t count) {
    return ask_range(filter, true, first, count);
}

tally check_range(caskit_bloom *filter, uint64_t first, size_t count) {
    return ask_range(filter, false, first, count);
}

typedef struct add_race {
    caskit_bloom *filter;
    _Atomic size_t fresh[RACED_ITEMS];
} add_race;

static bool add_one_by_one(void *context, size_t index) {
    add_race *race = context;
    for (size_t item = 0; item < RACED_ITEMS; item++) {
        tally added = add_range(race->filter, item, 1);
        race->fresh[item] += added.fresh;
        if (added.fresh + added.seen != 1) {
            return false;
        }
    }
    return true;
}

void assert_one_winner_each(caskit_bloom *filter, size_t (*run)(size_t, racer_fn, void *)) {
    add_race *race = shared_memory(sizeof *race);
    race->filter = filter;
    assert_int_equal(run(RACERS, add_one_by_one, race), 0);
    for (size_t item = 0; item < RACED_ITEMS; item++) {
        assert_int_equal(race->fresh[item], 1);
    }
}

const char *named_page_key(const char *name, const caskit_bloom *filter, uint64_t page) {
    static char key[64];
    snprintf(key, sizeof key, "ck::bloom:%s:%" PRIx64 ":%" PRIx64, name,
             caskit_bloom_incarnation(filter), page);
    return key;
}

const char *page_key(const caskit_bloom *filter, uint64_t page) {
    return named_page_key("f", filter, page);
}

void delete_key(const char *key) {
    const server *holder = server_with(key);
    require(holder && server_delete(holder, key));
}

size_t header_keys(size_t sizes) {
    ck_key key = {sizeof HEADER_KEY - 1, HEADER_KEY};
    size_t headers_server = caskit__server_of(fixture.client, &key);
    size_t slots[CASKIT_MAX_SERVERS] = {0};
    size_t count = 1;
    for (unsigned slot = COPY_SLOTS / 2; slot < COPY_SLOTS; slot++) {
        key.size = (uint8_t)snprintf(key.text, sizeof key.text, HEADER_KEY ":0:%x", slot);
        size_t holder = caskit__server_of(fixture.client, &key);
        count += holder != headers_server && slots[holder]++ < sizes;
    }
    return count;
}

size_t count_keys(void) {
    size_t count = 0;
    for (size_t i = 0; i < fixture.server_count; i++) {
        char *keys = server_keys(&fixture.servers[i]);
        for (const char *end = strchr(keys, '\n'); end; end = strchr(end + 1, '\n')) {
            count++;
        }
        free(keys);
    }
    return count;
}

uint64_t sum_of_stat(const char *name) {
    uint64_t count = 0;
    for (size_t i = 0; i < fixture.server_count; i++) {
        count += server_stat(&fixture.servers[i], name);
    }
    return count;
}

const char *word_list_path(void) {
    static const char installed[] = "/usr/share/dict/american-english-huge";
    static char unpacked[4096];
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets a variable
    const char *root = getenv("CASKIT_PACKAGE_ROOT");
    snprintf(unpacked, sizeof unpacked, "%s%s", root ? root : "", installed);
    return access(unpacked, R_OK) == 0 ? unpacked : installed;
}
