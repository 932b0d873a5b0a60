#include "golden.h"

#include "servers/cluster_format.h"
#include "servers/list_note.h"

#include <caskit-private/checks.h>

#include <stdio.h>

#define KEY "ck::cluster:record"

/* A record holds the names of its servers, so no test server could write these. */
static const ck_cluster_record stable = {
    .layout = {0x0123456789abcdef, 1, CASKIT_CLUSTER_STABLE, false, 2, {{0, 3}, {1, 3}}},
    .names = {{"10.0.0.1:11211", 14}, {"/run/cache", 10}},
    .self = {"/run/cache", 10},
};
static const ck_cluster_record frozen = {
    .layout = {0x0123456789abcdef, 300, CASKIT_CLUSTER_FROZEN, false, 3, {{0, 3}, {1, 5}, {2, 2}}},
    .names = {{"10.0.0.1:11211", 14}, {"/run/cache", 10}, {"[::1]:11212", 11}},
    .self = {"[::1]:11212", 11},
    .changer = 42,
};
static const ck_cluster_record aborted = {
    .layout = {0x0123456789abcdef, 2, CASKIT_CLUSTER_CLEANING, true, 2, {{0, 3}, {1, 0}}},
    .names = {{"10.0.0.1:11211", 14}, {"/run/cache", 10}},
    .self = {"10.0.0.1:11211", 14},
    .changer = UINT64_MAX,
};

static const struct {
    const char *name;
    const ck_cluster_record *record;
} cases[] = {
    {"cluster-stable", &stable}, {"cluster-frozen", &frozen}, {"cluster-aborted", &aborted}};

static void each_record_is_written_as_released(void **state) {
    for (size_t i = 0; i < COUNT(cases); i++) {
        ck_buffer out = {0};
        caskit__cluster_record_encode(&out, cases[i].record);
        assert_golden(cases[i].name, caskit__buffer_bytes(&out));
        caskit__buffer_free(&out);
    }
}

static void each_released_record_is_read(void **state) {
    for (size_t i = 0; i < COUNT(cases); i++) {
        const ck_cluster_record *wanted = cases[i].record;
        ck_cluster_record found;
        require(caskit__cluster_record_decode(&found, golden_load(cases[i].name)));
        require(caskit__layout_equal(&found.layout, &wanted->layout));
        require(caskit__bytes_equal(found.self, wanted->self) && found.changer == wanted->changer);
        for (size_t place = 0; place < found.layout.count; place++) {
            require(caskit__bytes_equal(found.names[place], wanted->names[place]));
        }
    }
}

static void the_record_has_its_released_key(void **state) {
    test_clock clock = TEST_CLOCK();
    assert_ok(caskit_cluster_init(golden_client(&clock), &fixture.error));
    require(server_with(KEY));
    assert_ok(caskit_cluster_dissolve(golden_client(&clock), NULL, NULL, &fixture.error));
    require(!server_with(KEY) && server_with(KEY ":0"));
}

static void a_placeholder_is_written_and_known_as_released(void **state) {
    assert_golden("cluster-placeholder", caskit__placeholder());
    require(caskit__is_placeholder(0x636b6d76, golden_load("cluster-placeholder")));
    require(!caskit__is_placeholder(0, golden_load("cluster-placeholder")));
}

/* With 25 servers each has fewer points on the ring than with 24. */
static void some_keys_move_between_members_that_stay(void **state) {
    caskit_client *client = fixture.client;
    char names[25][16];
    ck_cluster_record record = {.layout = {1, 1, CASKIT_CLUSTER_FROZEN, .count = COUNT(names)}};
    for (size_t i = 0; i < COUNT(names); i++) {
        snprintf(names[i], sizeof names[i], "/run/cache%zu", i);
        record.names[i] = record.self = caskit_str(names[i]);
        record.layout.listed[i].roles = CK_NEXT_MEMBER | (i + 1 < COUNT(names) ? CK_MEMBER : 0);
    }
    ck_buffer stored = {0};
    caskit__cluster_record_encode(&stored, &record);
    ck_known_record newcomer;
    assert_ok(
        caskit__view_decode(client, caskit__buffer_bytes(&stored), &newcomer, &fixture.error));
    caskit__buffer_free(&stored);

    size_t between_stayers = 0;
    for (uint64_t number = 0; number < 1000; number++) {
        ck_key key = {2, "ck"};
        caskit__key_add_number(&key, number);
        size_t owner = caskit__view_owner(newcomer.view, &key);
        size_t next_owner = caskit__view_next_owner(newcomer.view, &key);
        assert_int_equal(caskit__view_standing(newcomer.view, owner, &key).loses,
                         next_owner != owner);
        between_stayers += next_owner != owner && next_owner != newcomer.self;
    }
    require(between_stayers > 0);
}

static void a_list_note_is_written_and_read_as_released(void **state) {
    caskit_client *client =
        test_client(&CASKIT_CLIENT_OPTIONS(.servers = "10.0.0.1,/run/cache"), NULL);
    ck_list_note note = caskit__list_note_of(client, client_view(client));
    note.changed_at_ms = TEST_CLOCK_START_MS;
    ck_buffer out = {0};
    caskit__list_note_encode(&out, &note);
    assert_golden("list-note", caskit__buffer_bytes(&out));
    caskit__buffer_free(&out);
    ck_list_note found = caskit__list_note_decode(golden_load("list-note"));
    require(!caskit__list_has_changed(&found, &note) && found.changed_at_ms == note.changed_at_ms);
    assert_string_equal(found.text, "10.0.0.1:11211,/run/cache");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_record_is_written_as_released),
        TEST(each_released_record_is_read),
        TEST(the_record_has_its_released_key),
        TEST(a_list_note_is_written_and_read_as_released),
        TEST(a_placeholder_is_written_and_known_as_released),
        TEST(some_keys_move_between_members_that_stay),
    };
    return RUN_TESTS(tests, 1);
}
