/* A filter that has lost its header is found through the copies. */
#include "filter_case.h"

#include <harness/shell.h>
#include <harness/tap.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ITEMS = 2000
};

/* Enough pages for every server to have some. */
#define SETTINGS EXACT(.capacity = 20000)

static caskit_bloom *filled_filter(caskit_client *client) {
    caskit_bloom *filter = create_filter(client, SETTINGS);
    assert_int_equal(add_range(filter, 0, ITEMS).fresh, ITEMS);
    return filter;
}

/* Whoever asks to create the filter gets the one that exists, which still knows what it lost. */
static void assert_found(caskit_client *client, const caskit_bloom *original) {
    caskit_bloom *found = create_filter(client, SETTINGS);
    assert_int_equal(caskit_bloom_incarnation(found), caskit_bloom_incarnation(original));
    tally again = check_range(found, 0, ITEMS);
    require(again.absent == 0 && again.present > 0);
}

static caskit_status try_open(void) {
    caskit_bloom *filter;
    caskit_status status = caskit_bloom_open(&filter, fixture.client, NAME, NULL, &fixture.error);
    caskit_bloom_close(filter);
    return status;
}

static size_t pages_left(const caskit_bloom *filter) {
    size_t count = 0;
    for (uint64_t page = 0; page < 100; page++) {
        count += server_with(page_key(filter, page)) != NULL;
    }
    return count;
}

typedef struct taken_copy {
    char key[32];
    server *holder;
    char *value;
    size_t size;
} taken_copy;

/* Takes the copies off the servers. What is done meanwhile is as a release without copies does it.
 */
static void take_copies(taken_copy copies[COPY_SLOTS]) {
    for (unsigned slot = 0; slot < COPY_SLOTS; slot++) {
        taken_copy *copy = &copies[slot];
        snprintf(copy->key, sizeof copy->key, HEADER_KEY ":0:%x", slot);
        copy->holder = server_with(copy->key);
        copy->value = copy->holder ? server_get(copy->holder, copy->key, &copy->size) : NULL;
        require(!copy->holder || server_delete(copy->holder, copy->key));
    }
}

/* Frees all, and puts the first `most` back. */
static void return_copies(taken_copy copies[COPY_SLOTS], size_t most) {
    for (size_t slot = 0; slot < COPY_SLOTS; slot++) {
        if (copies[slot].holder && most > 0) {
            server_set(copies[slot].holder, copies[slot].key, copies[slot].value,
                       copies[slot].size);
            most--;
        }
        free(copies[slot].value);
    }
}

static void keep_copies(size_t count) {
    taken_copy copies[COPY_SLOTS];
    take_copies(copies);
    return_copies(copies, count);
}

/* Makes a second filter beside the first, and leaves `count` copies that name the first. */
static caskit_bloom *load_beside(size_t count) {
    assert_ok(caskit_bloom_save(open_filter(fixture.client, NULL), "saved", &fixture.error));
    taken_copy copies[COPY_SLOTS];
    take_copies(copies);
    delete_key(HEADER_KEY);
    assert_ok(caskit_bloom_load(NULL, fixture.client, NAME, "saved", NULL, &fixture.error));
    caskit_bloom *second = open_filter(fixture.client, NULL);
    return_copies(copies, count);
    return second;
}

static void dedup_does_not_start_over_after_any_one_restart(void **state) {
    static const char dedup[] = "seq 2000 | caskit dedup f --create --error-rate 1e-9 "
                                "--capacity 20000 --json";
    for (size_t i = 0; i < fixture.server_count; i++) {
        flush_servers();
        assert_prints(shell("%s | grep -c new", dedup), 0, "2000\n");
        server_restart(&fixture.servers[i]);
        assert_warns(shell("%s > again", dedup), 4, "answers are unknown");
        assert_prints(shell("grep -c new again"), 1, "0\n");
    }
}

static void copies_lie_on_other_servers_whatever_the_name(void **state) {
    char two_servers[sizeof fixture.server_list];
    snprintf(two_servers, sizeof two_servers, "%s,%s", fixture.servers[0].address,
             fixture.servers[1].address);
    caskit_client *client = test_client(&CASKIT_CLIENT_OPTIONS(.servers = two_servers), NULL);
    for (char name[] = "a"; name[0] <= 'z'; name[0]++) {
        assert_ok(caskit_bloom_create(NULL, client, caskit_str(name), &SETTINGS, NULL, NULL));
    }
    server_flush(&fixture.servers[0]);
    for (char name[] = "a"; name[0] <= 'z'; name[0]++) {
        caskit_bloom *filter;
        assert_ok(caskit_bloom_open(&filter, client, caskit_str(name), NULL, &fixture.error));
        caskit_bloom_close(filter);
    }
}

static void one_copy_and_the_last_of_many_pages_are_enough(void **state) {
    caskit_bloom *filter = create_filter(fixture.client, EXACT(.capacity = 500000));
    uint64_t pages = report_of(filter).pages;
    require(pages > 1000);
    for (uint64_t page = 0; page < pages - 1; page++) {
        delete_key(page_key(filter, page));
    }
    delete_key(HEADER_KEY);
    keep_copies(1);
    assert_int_equal(report_of(open_filter(fixture.client, NULL)).lost_pages, pages - 1);
}

static void a_copy_stands_in_while_the_headers_server_is_down_or_silent(void **state) {
    caskit_bloom *filter = filled_filter(fixture.client);
    server *holder = server_with(HEADER_KEY);
    server_pause(holder);
    caskit_client *hasty = test_client(&CASKIT_CLIENT_OPTIONS(.timeout_ms = 2000), NULL);
    caskit_status status = caskit_bloom_create(NULL, hasty, NAME, &SETTINGS, NULL, &fixture.error);
    server_kill(holder);
    assert_ok(status);
    assert_found(fixture.client, filter);
}

static void a_server_that_is_down_is_not_taken_for_an_empty_one(void **state) {
    caskit_bloom *filter = filled_filter(fixture.client);
    server *holder = server_with(HEADER_KEY);
    delete_key(HEADER_KEY);
    for (size_t i = 0; i < fixture.server_count; i++) {
        if (&fixture.servers[i] != holder) {
            server_pause(&fixture.servers[i]);
        }
    }
    caskit_client *hasty = test_client(&CASKIT_CLIENT_OPTIONS(.timeout_ms = 100), NULL);
    caskit_bloom *none;
    caskit_status opened = caskit_bloom_open(&none, hasty, NAME, NULL, NULL);
    caskit_status dropped = caskit_bloom_drop(hasty, NAME, NULL, NULL);
    for (size_t i = 0; i < fixture.server_count; i++) {
        server_resume(&fixture.servers[i]);
    }
    assert_status(opened, CASKIT_UNAVAILABLE);
    assert_status(dropped, CASKIT_UNAVAILABLE);
    assert_found(fixture.client, filter);
}

static void a_copy_is_found_after_the_list_of_servers_has_changed(void **state) {
    caskit_bloom *filter = filled_filter(fixture.client);
    end_claims();
    /* Moves the keys of two servers to the third, as a change of the list would. */
    server *last = &fixture.servers[2];
    for (size_t i = 0; i < 2; i++) {
        char *keys = server_keys(&fixture.servers[i]);
        for (char *rest = keys, *key; (key = strsep(&rest, "\n")) && *key;) {
            size_t size;
            char *value = server_get(&fixture.servers[i], key, &size);
            require(value);
            server_set(last, key, value, size);
            free(value);
        }
        free(keys);
    }
    require(server_delete(last, HEADER_KEY));
    assert_found(test_client(&CASKIT_CLIENT_OPTIONS(.servers = last->address), NULL), filter);
}

static void opening_gives_copies_to_a_filter_that_has_none(void **state) {
    caskit_bloom *filter = filled_filter(fixture.client);
    keep_copies(0);
    assert_ok(try_open());
    server_restart(server_with(HEADER_KEY));
    assert_found(fixture.client, filter);
}

static void a_handle_in_use_puts_lost_copies_back(void **state) {
    test_clock clock = TEST_CLOCK();
    caskit_bloom *filter = filled_filter(test_client(NULL, &clock));
    keep_copies(0);
    /* Each check of a lost page reads the header, which must not put off the copies' turn. */
    delete_key(page_key(filter, 0));
    for (int i = 0; i < 2; i++) {
        test_clock_advance_ms(&clock, 500);
        assert_ok(check_range(filter, 0, ITEMS).status);
    }
    delete_key(HEADER_KEY);
    assert_found(fixture.client, filter);
}

static void a_stale_copy_brings_back_no_dropped_filter(void **state) {
    caskit_bloom *old = filled_filter(fixture.client);
    taken_copy copies[COPY_SLOTS];
    take_copies(copies);
    assert_ok(caskit_bloom_drop(fixture.client, NAME, NULL, &fixture.error));
    return_copies(copies, COPY_SLOTS);
    assert_status(try_open(), CASKIT_NOT_FOUND);
    caskit_bloom *next = filled_filter(fixture.client);
    require(caskit_bloom_incarnation(next) != caskit_bloom_incarnation(old));
    delete_key(HEADER_KEY);
    assert_found(fixture.client, next);
}

static void create_deletes_the_stand_ins_of_a_filter_with_no_sound_page(void **state) {
    caskit_bloom *old = create_filter(fixture.client, EXACT(.capacity = 100));
    delete_key(page_key(old, 0));
    assert_int_equal(add_range(old, 0, 1).unknown, 1);
    delete_key(HEADER_KEY);
    assert_int_equal(add_range(create_filter(fixture.client, EXACT(.capacity = 100)), 0, 1).fresh,
                     1);
    assert_int_equal(pages_left(old), 0);
}

static void drop_and_load_delete_the_pages_of_a_filter_without_a_header(void **state) {
    caskit_bloom *old = filled_filter(fixture.client);
    assert_ok(caskit_bloom_save(old, "saved", &fixture.error));
    delete_key(HEADER_KEY);
    assert_ok(caskit_bloom_load(NULL, fixture.client, NAME, "saved", NULL, &fixture.error));
    assert_int_equal(pages_left(old), 0);

    delete_key(HEADER_KEY);
    caskit_bloom *loaded = open_filter(fixture.client, NULL);
    delete_key(HEADER_KEY);
    assert_ok(caskit_bloom_drop(fixture.client, NAME, NULL, &fixture.error));
    assert_int_equal(pages_left(loaded), 0);
    assert_status(try_open(), CASKIT_NOT_FOUND);
}

static void the_header_outranks_a_copy_and_opening_deletes_the_other_filter(void **state) {
    caskit_bloom *first = filled_filter(fixture.client);
    caskit_bloom *second = load_beside(COPY_SLOTS);
    assert_found(fixture.client, second);
    assert_int_equal(pages_left(first), 0);
    delete_key(HEADER_KEY);
    assert_found(fixture.client, second);
}

static void copies_of_two_filters_are_an_error_until_a_drop_deletes_both(void **state) {
    caskit_bloom *first = filled_filter(fixture.client);
    caskit_bloom *second = load_beside(1);
    delete_key(HEADER_KEY);
    assert_fails(caskit_bloom_create(NULL, fixture.client, NAME, &SETTINGS, NULL, &fixture.error),
                 CASKIT_STATE_LOST, "two filters");
    assert_ok(caskit_bloom_drop(fixture.client, NAME, NULL, &fixture.error));
    assert_int_equal(pages_left(first) + pages_left(second), 0);
}

static void an_idle_handle_does_not_put_its_header_over_a_later_filter(void **state) {
    caskit_bloom *first = filled_filter(fixture.client);
    caskit_bloom *second = load_beside(0);
    delete_key(HEADER_KEY);
    assert_status(caskit_bloom_info(first, &CASKIT_BLOOM_REPORT(), &fixture.error),
                  CASKIT_STATE_LOST);
    assert_found(fixture.client, second);
}

/* The stated limit: until a client with copies opens what was loaded, only the header names it. */
static void a_load_that_writes_no_copies_is_not_found_without_its_header(void **state) {
    assert_ok(caskit_bloom_save(filled_filter(fixture.client), "saved", &fixture.error));
    taken_copy copies[COPY_SLOTS];
    take_copies(copies);
    assert_ok(caskit_bloom_load(NULL, fixture.client, NAME, "saved", NULL, &fixture.error));
    return_copies(copies, COPY_SLOTS);
    delete_key(HEADER_KEY);
    assert_status(try_open(), CASKIT_NOT_FOUND);
}

static void create_and_lose_header(void *rival, uint64_t done, uint64_t pages) {
    if (!*(caskit_bloom **)rival) {
        *(caskit_bloom **)rival = filled_filter(test_client(NULL, NULL));
        delete_key(HEADER_KEY);
    }
}

static void a_slow_creator_yields_to_a_filter_that_has_lost_its_header_meanwhile(void **state) {
    caskit_bloom *rival = NULL;
    caskit_bloom_options options =
        CASKIT_BLOOM_OPTIONS(.progress = create_and_lose_header, .progress_context = &rival);
    assert_ok(caskit_bloom_create(NULL, fixture.client, NAME, &SETTINGS, &options, &fixture.error));
    assert_found(fixture.client, rival);
    assert_int_equal(count_keys(), report_of(rival).pages + header_keys(1));
}

static tap_action refuse_writes_of_copies(void *context, const tap_step *step) {
    return step->command && strstr(step->key->text, ":f:0:") ? TAP_REFUSE : TAP_PASS;
}

static void a_create_that_cannot_write_its_copies_says_so(void **state) {
    caskit_client *client = tap_client(test_client(NULL, NULL), refuse_writes_of_copies, NULL);
    assert_fails(caskit_bloom_create(NULL, client, NAME, &SETTINGS, NULL, &fixture.error),
                 CASKIT_OUTCOME_UNKNOWN, "finishes the change");
    caskit_bloom *filter = filled_filter(fixture.client);
    delete_key(HEADER_KEY);
    assert_found(fixture.client, filter);
}

static void a_foreign_value_in_a_slot_is_left_and_never_taken_for_no_copy(void **state) {
    filled_filter(fixture.client);
    taken_copy copies[COPY_SLOTS];
    take_copies(copies);
    for (size_t slot = 0; slot < COPY_SLOTS; slot++) {
        if (copies[slot].holder) {
            server_set(copies[slot].holder, copies[slot].key, "junk", 4);
        }
    }
    return_copies(copies, 0);
    assert_ok(try_open());
    delete_key(HEADER_KEY);
    assert_fails(try_open(), CASKIT_CORRUPT_VALUE, HEADER_KEY ":0:");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILTER_TEST(dedup_does_not_start_over_after_any_one_restart),
        FILTER_TEST(copies_lie_on_other_servers_whatever_the_name),
        FILTER_TEST(one_copy_and_the_last_of_many_pages_are_enough),
        FILTER_TEST(a_copy_stands_in_while_the_headers_server_is_down_or_silent),
        FILTER_TEST(a_server_that_is_down_is_not_taken_for_an_empty_one),
        FILTER_TEST(a_copy_is_found_after_the_list_of_servers_has_changed),
        FILTER_TEST(opening_gives_copies_to_a_filter_that_has_none),
        FILTER_TEST(a_handle_in_use_puts_lost_copies_back),
        FILTER_TEST(a_stale_copy_brings_back_no_dropped_filter),
        FILTER_TEST(create_deletes_the_stand_ins_of_a_filter_with_no_sound_page),
        FILTER_TEST(drop_and_load_delete_the_pages_of_a_filter_without_a_header),
        FILTER_TEST(the_header_outranks_a_copy_and_opening_deletes_the_other_filter),
        FILTER_TEST(copies_of_two_filters_are_an_error_until_a_drop_deletes_both),
        FILTER_TEST(an_idle_handle_does_not_put_its_header_over_a_later_filter),
        FILTER_TEST(a_load_that_writes_no_copies_is_not_found_without_its_header),
        FILTER_TEST(a_slow_creator_yields_to_a_filter_that_has_lost_its_header_meanwhile),
        FILTER_TEST(a_create_that_cannot_write_its_copies_says_so),
        FILTER_TEST(a_foreign_value_in_a_slot_is_left_and_never_taken_for_no_copy),
    };
    return RUN_TESTS(tests, 3);
}
