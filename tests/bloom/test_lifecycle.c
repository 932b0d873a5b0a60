/* Create, save, load and drop. */
#include "filter_case.h"

#include <harness/shell.h>
#include <harness/tap.h>

#include <stdio.h>

static caskit_status load(caskit_client *client, const char *path) {
    return caskit_bloom_load(NULL, client, NAME, path, NULL, &fixture.error);
}

static void opening_never_creates_and_creating_checks_the_settings(void **state) {
    caskit_bloom *filter;
    assert_fails(caskit_bloom_open(&filter, fixture.client, NAME, NULL, &fixture.error),
                 CASKIT_NOT_FOUND, "does not exist");
    assert_int_equal(count_keys(), 0);
    add_range(create_filter(fixture.client, EXACT(.capacity = 10)), 0, 1);
    assert_int_equal(add_range(create_filter(fixture.client, EXACT(.capacity = 10)), 0, 1).seen, 1);
    assert_fails(caskit_bloom_create(&filter, fixture.client, NAME, &EXACT(.capacity = 11), NULL,
                                     &fixture.error),
                 CASKIT_MISMATCH, "capacity is 10, not 11");
    assert_int_equal(count_keys(), 1 + header_keys(1));
}

typedef struct creators {
    uint64_t capacity;
    uint64_t incarnations[8];
} creators;

static bool create_in_race(void *context, size_t index) {
    creators *race = context;
    caskit_bloom *filter;
    caskit_status status = caskit_bloom_create(&filter, fixture.client, NAME,
                                               &EXACT(.capacity = race->capacity), NULL, NULL);
    race->incarnations[index] = caskit_bloom_incarnation(filter);
    caskit_bloom_close(filter);
    return status == CASKIT_OK;
}

static void assert_creators_agree(uint64_t capacity) {
    creators race = {.capacity = capacity};
    assert_int_equal(race_threads(COUNT(race.incarnations), create_in_race, &race), 0);
    caskit_bloom_report report = report_of(open_filter(fixture.client, NULL));
    for (size_t i = 0; i < COUNT(race.incarnations); i++) {
        assert_int_equal(race.incarnations[i], report.incarnation);
    }
    assert_int_equal(report.lost_pages, 0);
    assert_int_equal(count_keys(), report.pages + header_keys(1));
}

static void racing_creators_leave_one_filter_and_no_stray_page(void **state) {
    assert_creators_agree(10000);
}

static void racing_creators_of_a_large_filter_do_too(void **state) {
    assert_creators_agree(100000);
}

static void assert_does_not_fit(const char *flags, uint64_t capacity, const char *cause) {
    server small;
    server_start(&small, flags);
    caskit_client *client = test_client(&CASKIT_CLIENT_OPTIONS(.servers = small.address), NULL);
    /* Others have most of the memory, in chunks of another size. */
    static const char filler[100000];
    for (char key[] = "a"; key[0] < 'a' + 20; key[0]++) {
        server_set(&small, key, filler, sizeof filler);
    }
    assert_fails(
        caskit_bloom_create(NULL, client, NAME, &EXACT(.capacity = capacity), NULL, &fixture.error),
        CASKIT_SERVER_FULL, cause);
    assert_contains(fixture.error.message, "the filter needs about");
    server_forget_lists(&small);
    assert_int_equal(server_stat(&small, "curr_items"), 20);
    server_stop(&small);
}

static void a_filter_that_does_not_fit_is_refused_and_leaves_nothing(void **state) {
    assert_does_not_fit("-m 5", 100000000, "has 5 MB");
    assert_does_not_fit("-m 5 -M", 500000, "out of memory");
    assert_does_not_fit("-m 5 -o slab_automove=0", 500000, "were evicted");
}

static void flush_once(void *flushed, uint64_t done, uint64_t pages) {
    if (!*(bool *)flushed) {
        flush_servers();
    }
    *(bool *)flushed = true;
}

static void a_flush_amid_creation_is_not_taken_for_a_lack_of_room(void **state) {
    bool flushed = false;
    caskit_bloom_options options =
        CASKIT_BLOOM_OPTIONS(.progress = flush_once, .progress_context = &flushed);
    assert_fails(caskit_bloom_create(NULL, fixture.client, NAME, &EXACT(.capacity = 10000),
                                     &options, &fixture.error),
                 CASKIT_UNAVAILABLE, "a flush or a restart");
    assert_int_equal(count_keys(), 0);
    assert_int_equal(report_of(create_filter(fixture.client, EXACT(.capacity = 10000))).lost_pages,
                     0);
}

static void a_load_restores_and_old_handles_learn_of_it(void **state) {
    const caskit_bloom_settings kinds[] = {EXACT(.capacity = 500), WINDOWED(3000, 3600000)};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        caskit_bloom *old = create_filter(fixture.client, kinds[i]);
        add_range(old, 0, 3000);
        assert_ok(caskit_bloom_save(old, "saved", &fixture.error));
        delete_key(page_key(old, 0));
        assert_fails(caskit_bloom_save(old, "saved", &fixture.error), CASKIT_STATE_LOST, "lost");
        assert_prints(shell("ls -A | grep -c caskit"), 1, "0\n");

        assert_ok(load(fixture.client, "saved"));
        tally stale = add_range(old, 3000, 100);
        assert_status(stale.status, CASKIT_STATE_LOST);
        assert_int_equal(stale.unknown, 100);
        caskit_bloom *loaded = open_filter(fixture.client, NULL);
        tally found = check_range(loaded, 0, 4000);
        require(found.present == 3000 && found.absent == 1000);
        assert_int_equal(count_keys(), report_of(loaded).pages + header_keys(i == 0 ? 2 : 1));

        assert_ok(caskit_bloom_drop(fixture.client, NAME, NULL, &fixture.error));
        assert_status(check_range(loaded, 0, 1).status, CASKIT_NOT_FOUND);
        flush_servers();
    }
}

static void a_dropped_filter_is_not_put_back(void **state) {
    caskit_bloom *old = create_filter(fixture.client, WINDOWED(1000, 1000));
    assert_ok(caskit_bloom_drop(fixture.client, NAME, NULL, &fixture.error));
    delete_key(HEADER_KEY);
    assert_status(add_range(old, 0, 100).status, CASKIT_NOT_FOUND);
    /* The records of the copies' deletion stay for a few seconds. */
    assert_int_equal(count_keys(), header_keys(1) - 1);
    assert_status(caskit_bloom_drop(fixture.client, NAME, NULL, &fixture.error), CASKIT_NOT_FOUND);
}

static tap_action crash_at(void *step_number, const tap_step *step) {
    return step->number >= *(size_t *)step_number ? TAP_REFUSE : TAP_PASS;
}

static void a_load_stopped_at_any_step_leaves_one_whole_filter(void **state) {
    static size_t last_step;
    caskit_bloom *saved = create_filter(fixture.client, EXACT(.capacity = 500));
    add_range(saved, 0, 100);
    assert_ok(caskit_bloom_save(saved, "saved", &fixture.error));
    caskit_status status = CASKIT_UNAVAILABLE;
    for (last_step = 0; status != CASKIT_OK; last_step++) {
        caskit_bloom *old = open_filter(fixture.client, NULL);
        status = load(tap_client(test_client(NULL, NULL), crash_at, &last_step), "saved");
        caskit_bloom *current = open_filter(fixture.client, NULL);
        tally found = check_range(current, 0, 200);
        require(found.present == 100 && found.absent == 100);
        if (caskit_bloom_incarnation(current) != caskit_bloom_incarnation(old)) {
            require(status == CASKIT_OK || status == CASKIT_OUTCOME_UNKNOWN);
            /* The old incarnation cannot come back in the place of an evicted header. */
            delete_key(HEADER_KEY);
            assert_status(check_range(old, 0, 200).status, CASKIT_NOT_FOUND);
            report_of(current);
        }
    }
    require(last_step > 6);
}

static void write_file(const char *path, const unsigned char *bytes, size_t size) {
    FILE *file = fopen(path, "w");
    require(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

static void any_damage_to_a_file_is_refused_before_a_request(void **state) {
    caskit_bloom *filter = create_filter(fixture.client, EXACT(.capacity = 10));
    add_range(filter, 0, 10);
    assert_ok(caskit_bloom_save(filter, "saved", &fixture.error));
    unsigned char bytes[1000] = {0};
    FILE *file = fopen("saved", "r");
    require(file);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    uint64_t round_trips = counts_of(fixture.client).round_trips;
    for (size_t i = 0; i < size; i++) {
        write_file("bad", bytes, i);
        assert_fails(load(fixture.client, "bad"), CASKIT_INVALID_ARGUMENT, "bad ");
        bytes[i] ^= 4;
        write_file("bad", bytes, size);
        bytes[i] ^= 4;
        assert_fails(load(fixture.client, "bad"), CASKIT_INVALID_ARGUMENT, "bad ");
    }
    write_file("bad", bytes, size + 1);
    assert_fails(load(fixture.client, "bad"), CASKIT_INVALID_ARGUMENT, "after its last page");
    assert_fails(load(fixture.client, "."), CASKIT_IO_ERROR, "Is a directory");
    assert_int_equal(counts_of(fixture.client).round_trips, round_trips);
}

static void a_save_replaces_only_regular_files_and_keeps_links_and_modes(void **state) {
    caskit_bloom *filter = create_filter(fixture.client, EXACT(.capacity = 10));
    shell("touch real; chmod 640 real; ln -s real link; ln -s gone broken; mkfifo pipe");
    assert_ok(caskit_bloom_save(filter, "link", &fixture.error));
    assert_prints(shell("test -L link -a -s real && stat -c %%a real"), 0, "640\n");
    assert_fails(caskit_bloom_save(filter, "pipe", &fixture.error), CASKIT_INVALID_ARGUMENT,
                 "not a regular file");
    assert_fails(caskit_bloom_save(filter, "broken", &fixture.error), CASKIT_INVALID_ARGUMENT,
                 "a link to nothing");
    assert_fails(caskit_bloom_save(filter, "no/where", &fixture.error), CASKIT_IO_ERROR,
                 "no/where: No such file");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILTER_TEST(opening_never_creates_and_creating_checks_the_settings),
        FILTER_TEST(racing_creators_leave_one_filter_and_no_stray_page),
        FILTER_TEST(racing_creators_of_a_large_filter_do_too),
        FILTER_TEST(a_filter_that_does_not_fit_is_refused_and_leaves_nothing),
        FILTER_TEST(a_flush_amid_creation_is_not_taken_for_a_lack_of_room),
        FILTER_TEST(a_load_restores_and_old_handles_learn_of_it),
        FILTER_TEST(a_dropped_filter_is_not_put_back),
        FILTER_TEST(a_load_stopped_at_any_step_leaves_one_whole_filter),
        FILTER_TEST(any_damage_to_a_file_is_refused_before_a_request),
        FILTER_TEST(a_save_replaces_only_regular_files_and_keeps_links_and_modes),
    };
    return RUN_TESTS(tests, 3);
}
