/* Clients whose server lists place keys differently. */
#include <harness/shell.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HIT "caskit limit hit api ann --rule 100/1h"

static const char *address(size_t index) {
    return fixture.servers[index].address;
}

static void use_two_servers(void) {
    assert_int_equal(shell(HIT " --servers %s,%s", address(0), address(1))->exit_code, 0);
}

static void every_module_refuses_another_list_and_names_both(void **state) {
    static const char *const commands[] = {
        HIT,
        (HIT " --on-failure allow"),
        "caskit lock run job --no-guard -- echo ran",
        "caskit counter add post 1",
        "caskit cart add c1 sku 1",
        "caskit bloom create seen --capacity 100",
        "caskit id next orders",
    };
    use_two_servers();
    char both[200];
    snprintf(both, sizeof both, "list %s,%s, and this one has %s,%s,%s. Give all the same",
             address(0), address(1), address(0), address(1), address(2));
    for (size_t i = 0; i < COUNT(commands); i++) {
        const shell_result *result = shell("%s", commands[i]);
        assert_contains(result->err, both);
        assert_int_not_equal(result->exit_code, 0);
        assert_string_equal(result->out, "");
    }
    assert_int_equal(server_stat(&fixture.servers[2], "curr_items"), 0);
    use_two_servers();
}

static void the_conflict_may_be_on_a_server_that_the_call_does_not_need(void **state) {
    assert_int_equal(shell(HIT " --servers %s", address(0))->exit_code, 0);
    for (int subject = 0; subject < 10; subject++) {
        assert_warns(shell("caskit limit hit api %d --rule 1/1h", subject), 3, "server list");
    }
}

static void lists_that_place_keys_alike_agree(void **state) {
    use_two_servers();
    assert_int_equal(shell(HIT " --servers %s,%s", address(1), address(0))->exit_code, 0);
    assert_int_equal(shell(HIT " --namespace other")->exit_code, 0);
    assert_int_equal(shell(HIT " --servers %s", address(2))->exit_code, 0);
    assert_int_equal(
        shell("ln -s %s alias && " HIT " --servers \"$PWD/alias\"", address(2))->exit_code, 0);
}

static void doctor_names_the_other_list_and_claims_nothing(void **state) {
    assert_int_equal(shell("caskit doctor --servers %s", address(0))->exit_code, 0);
    char *keys = server_keys(&fixture.servers[0]);
    for (char *rest = keys, *key; (key = strsep(&rest, "\n")) && *key;) {
        assert_int_not_equal(server_ttl(&fixture.servers[0], key), -1);
    }
    free(keys);
    assert_null(server_get(&fixture.servers[0], "ck:caskit-doctor:cluster:record:4", &(size_t){0}));
    use_two_servers();
    const shell_result *result = shell("caskit doctor --servers %s", address(0));
    assert_contains(result->out, "other clients use it with the server list");
    assert_int_equal(result->exit_code, 3);
}

static void another_list_is_taken_once_the_claims_have_lapsed(void **state) {
    use_two_servers();
    assert_in_range(server_ttl(&fixture.servers[1], "ck::cluster:record:3"), 11, 13);
    assert_int_equal(shell(HIT)->exit_code, 3);
    end_claims();
    assert_int_equal(shell(HIT)->exit_code, 0);
    assert_warns(shell(HIT " --servers %s,%s", address(0), address(1)), 3, "server list");
}

static void doctor_says_that_locks_wait_after_a_change_of_the_list(void **state) {
    const char *doctor = "caskit doctor --timeout 20s | grep -c 'waits 30 s, .* changed lately'";
    /* Straight after the flush, that would be given as the cause. */
    sleep_ms(5000);
    use_two_servers();
    end_claims();
    assert_prints(shell("%s", doctor), 0, "2\n");
    assert_int_equal(shell(HIT)->exit_code, 0);
    assert_prints(shell("%s", doctor), 0, "3\n");
}

/* The member's next client need not have any key there. */
static void a_client_that_took_a_restarted_member_for_a_plain_server_is_led_back(void **state) {
    assert_int_equal(shell("caskit cluster init && " HIT)->exit_code, 0);
    for (size_t i = 0; i < fixture.server_count; i++) {
        server_restart(&fixture.servers[i]);
        assert_int_equal(shell(HIT " --servers %s", address(i))->exit_code, 0);
        assert_int_equal(shell(HIT)->exit_code, 0);
        assert_prints(shell("caskit cluster show --servers %s | cut -f6", address(i)), 0,
                      "ok\nok\nok\n");
    }
}

static void two_clusters_on_one_server_are_refused(void **state) {
    assert_int_equal(shell("caskit cluster init && " HIT)->exit_code, 0);
    server_restart(&fixture.servers[0]);
    server_restart(&fixture.servers[1]);
    assert_int_equal(
        shell("caskit cluster init --servers %s,%s", address(0), address(1))->exit_code, 0);
    for (int subject = 0; subject < 10; subject++) {
        assert_warns(shell("caskit limit hit api %d --rule 1/1h --servers %s", subject, address(2)),
                     3, "server list");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_module_refuses_another_list_and_names_both),
        TEST(the_conflict_may_be_on_a_server_that_the_call_does_not_need),
        TEST(lists_that_place_keys_alike_agree),
        TEST(doctor_names_the_other_list_and_claims_nothing),
        TEST(another_list_is_taken_once_the_claims_have_lapsed),
        TEST(doctor_says_that_locks_wait_after_a_change_of_the_list),
        TEST(a_client_that_took_a_restarted_member_for_a_plain_server_is_led_back),
        TEST(two_clusters_on_one_server_are_refused),
    };
    return RUN_TESTS(tests, 3);
}
