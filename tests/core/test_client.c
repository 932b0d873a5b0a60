/* The client: names, servers, fork and failing servers. */
#include "tally.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void different_names_never_share_a_value(void **state) {
    static char long_a[CASKIT_MAX_NAME_SIZE];
    static char long_b[CASKIT_MAX_NAME_SIZE];
    long_b[299] = 1;
    const caskit_bytes names[] = {
        CASKIT_STR("a b"),       CASKIT_STR("a_b"),    CASKIT_STR("a%20b"),
        CASKIT_STR("a:b"),       CASKIT_STR("購物車"), CASKIT_STR("x\r\nflush_all"),
        CASKIT_STR("x"),         {"x\0", 2},           {"", 0},
        {long_a, 300},           {long_b, 300},        {long_a, sizeof long_a},
        {long_b, sizeof long_b},
    };
    caskit_values *values = tally_open(fixture.client, NULL);
    for (size_t i = 0; i < COUNT(names); i++) {
        assert_ok(caskit_update(values, names[i], tally_increment, NULL, NULL, &fixture.error));
    }
    for (size_t i = 0; i < COUNT(names); i++) {
        uint64_t number;
        assert_ok(tally_get(values, names[i], &number, &fixture.error));
        assert_int_equal(number, 1);
    }
    assert_non_null(server_with("ck::value:tally:a_b"));
}

static void namespaces_and_families_are_apart(void **state) {
    static const char *const parts[][3] = {
        {"", "a:b", "c"}, {"", "a", "b:c"}, {"shop", "a", "b:c"}, {":value:a", "b", "c"}};
    for (size_t i = 0; i < COUNT(parts); i++) {
        caskit_client *client =
            test_client(&CASKIT_CLIENT_OPTIONS(.key_namespace = parts[i][0]), NULL);
        caskit_values *values;
        caskit_update_result result = CASKIT_UPDATE_RESULT();
        assert_ok(caskit_values_open(&values, client, parts[i][1], NULL, &fixture.error));
        assert_ok(caskit_update(values, CASKIT_STR(parts[i][2]), tally_increment, NULL, &result,
                                &fixture.error));
        assert_int_equal(result.version, 1);
        caskit_values_close(values);
    }
}

static void the_order_of_the_server_list_does_not_matter(void **state) {
    char reversed[sizeof fixture.server_list];
    snprintf(reversed, sizeof reversed, "%s, %s, %s", fixture.servers[2].address,
             fixture.servers[1].address, fixture.servers[0].address);
    caskit_values *values =
        tally_open(test_client(&CASKIT_CLIENT_OPTIONS(.servers = reversed), NULL), NULL);
    for (char name[] = "a"; name[0] <= 'z'; name[0]++) {
        assert_ok(tally_add(values, name, &fixture.error));
        assert_int_equal(tally_of(name), 1);
    }
}

static void tcp_servers_work_by_address_and_by_name(void **state) {
    server tcp;
    server_start_tcp(&tcp, "");
    char by_name[64];
    snprintf(by_name, sizeof by_name, "localhost%s", strchr(tcp.address, ':'));
    const char *spellings[] = {tcp.address, by_name};
    for (size_t i = 0; i < COUNT(spellings); i++) {
        caskit_client *client = test_client(&CASKIT_CLIENT_OPTIONS(.servers = spellings[i]), NULL);
        caskit_update_result result = CASKIT_UPDATE_RESULT();
        assert_ok(caskit_update(tally_open(client, NULL), CASKIT_STR("n"), tally_increment, NULL,
                                &result, &fixture.error));
        assert_int_equal(result.version, i + 1);
    }
    server_stop(&tcp);
}

static void a_child_killed_mid_request_does_not_cross_the_parents_replies(void **state) {
    caskit_values *values = tally_open(fixture.client, NULL);
    for (uint64_t round = 1; round <= 20; round++) {
        assert_ok(tally_add(values, "parent", &fixture.error));
        pid_t child = process_fork();
        for (int i = 0; child == 0 && i < 100000; i++) {
            tally_add(values, "parent's sibling", NULL);
        }
        if (child == 0) {
            _exit(0);
        }
        sleep_ms(3);
        process_kill(child);
        assert_int_equal(tally_of("parent"), round);
    }
}

static bool use_and_free_the_client(void *values, size_t index) {
    bool added = tally_add(values, "n", NULL) == CASKIT_OK;
    caskit_client_free(fixture.client);
    return added;
}

static void a_child_can_free_the_client_without_harm_to_the_parent(void **state) {
    caskit_values *values = tally_open(fixture.client, NULL);
    assert_ok(tally_add(values, "n", &fixture.error));
    assert_int_equal(race_processes(1, use_and_free_the_client, values), 0);
    assert_int_equal(tally_of("n"), 2);
    assert_int_equal(counts_of(fixture.client).retries, 0);
}

static void a_key_stays_with_its_server_while_that_is_down(void **state) {
    caskit_values *values = tally_open(fixture.client, NULL);
    assert_ok(tally_add(values, "n", &fixture.error));
    server *holder = server_with(TALLY_KEY);
    server_kill(holder);
    for (int i = 0; i < 10; i++) {
        assert_fails(tally_add(values, "n", &fixture.error), CASKIT_UNAVAILABLE, holder->address);
    }
    assert_null(server_with(TALLY_KEY));
    server_restart(holder);
    assert_ok(tally_add(values, "n", &fixture.error));
    assert_ptr_equal(server_with(TALLY_KEY), holder);
}

static void a_silent_server_is_an_error_and_then_fails_fast(void **state) {
    assert_ok(tally_add(tally_open(fixture.client, NULL), "n", &fixture.error));
    server *holder = server_with(TALLY_KEY);
    caskit_client *client = test_client(&CASKIT_CLIENT_OPTIONS(.timeout_ms = 400), NULL);
    caskit_values *values = tally_open(client, NULL);
    uint64_t number;
    server_pause(holder);
    assert_fails(tally_get(values, CASKIT_STR("n"), &number, &fixture.error), CASKIT_UNAVAILABLE,
                 "timed out");
    assert_fails(tally_get(values, CASKIT_STR("n"), &number, &fixture.error), CASKIT_UNAVAILABLE,
                 "a moment ago");
    assert_int_equal(counts_of(client).round_trips, 1);
    server_resume(holder);
    sleep_ms(600);
    assert_ok(tally_get(values, CASKIT_STR("n"), &number, &fixture.error));
    assert_int_equal(number, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(different_names_never_share_a_value),
        TEST(namespaces_and_families_are_apart),
        TEST(the_order_of_the_server_list_does_not_matter),
        TEST(tcp_servers_work_by_address_and_by_name),
        TEST(a_child_killed_mid_request_does_not_cross_the_parents_replies),
        TEST(a_child_can_free_the_client_without_harm_to_the_parent),
        TEST(a_key_stays_with_its_server_while_that_is_down),
        TEST(a_silent_server_is_an_error_and_then_fails_fast),
    };
    return RUN_TESTS(tests, 3);
}
