/* The interleavings that exactly-once rests on, each played step by step on real servers. */
#include "tally.h"

#include <harness/tap.h>

#include <string.h>

/* What happens to the first write, and before the step after it. */
typedef struct script {
    tap_action first_write;
    void (*meanwhile)(void);
    size_t writes;
    size_t adds;
} script;

static tap_action follow_script(void *context, const tap_step *step) {
    script *plan = context;
    if (step->command) {
        plan->adds += step->command->verb == CK_ADD;
        return plan->writes++ == 0 ? plan->first_write : TAP_PASS;
    }
    if (plan->writes > 0 && plan->meanwhile) {
        plan->meanwhile();
        plan->meanwhile = NULL;
    }
    return TAP_PASS;
}

static caskit_status add_by_script(script *plan) {
    caskit_client *client = tap_client(test_client(NULL, NULL), follow_script, plan);
    return tally_add(tally_open(client, NULL), "n", &fixture.error);
}

static void one_rival_writes(void) {
    assert_ok(tally_add(tally_open(test_client(NULL, NULL), NULL), "n", &fixture.error));
}

static void forty_rivals_write(void) {
    for (int i = 0; i < 40; i++) {
        one_rival_writes();
    }
}

static void the_value_is_lost_and_made_again(void) {
    server_restart(&fixture.servers[0]);
    one_rival_writes();
}

static void a_lost_reply_is_settled_by_the_records(void **state) {
    script created = {.first_write = TAP_LOSE_REPLY, .meanwhile = one_rival_writes};
    assert_ok(add_by_script(&created));
    script changed = {.first_write = TAP_LOSE_REPLY, .meanwhile = one_rival_writes};
    assert_ok(add_by_script(&changed));
    assert_int_equal(created.writes + changed.writes, 2);
    assert_int_equal(tally_of("n"), 4);
}

static void a_lost_request_is_sent_again(void **state) {
    one_rival_writes();
    assert_ok(add_by_script(&(script){.first_write = TAP_LOSE_REQUEST}));
    assert_ok(
        add_by_script(&(script){.first_write = TAP_LOSE_REQUEST, .meanwhile = one_rival_writes}));
    assert_int_equal(tally_of("n"), 4);
}

static void an_add_is_never_sent_again(void **state) {
    script plan = {.first_write = TAP_LOSE_REQUEST};
    assert_fails(add_by_script(&plan), CASKIT_OUTCOME_UNKNOWN, "may or may not");
    assert_int_equal(plan.adds, 1);
}

static void the_outcome_is_unknown_once_the_records_have_moved_on(void **state) {
    one_rival_writes();
    script plan = {.first_write = TAP_LOSE_REPLY, .meanwhile = forty_rivals_write};
    assert_fails(add_by_script(&plan), CASKIT_OUTCOME_UNKNOWN, "too many others");
    assert_int_equal(tally_of("n"), 42);
}

static void the_outcome_is_unknown_once_the_value_is_lost(void **state) {
    one_rival_writes();
    script plan = {.first_write = TAP_LOSE_REPLY, .meanwhile = the_value_is_lost_and_made_again};
    assert_status(add_by_script(&plan), CASKIT_OUTCOME_UNKNOWN);
    assert_int_equal(tally_of("n"), 1);
}

static void a_write_that_was_not_sent_is_unavailable(void **state) {
    assert_fails(add_by_script(&(script){.first_write = TAP_REFUSE}), CASKIT_UNAVAILABLE,
                 fixture.servers[0].address);
}

static tap_action let_a_rival_win(void *context, const tap_step *step) {
    if (step->command) {
        one_rival_writes();
    }
    return TAP_PASS;
}

static void attempts_are_bounded_and_counted(void **state) {
    caskit_client *client = test_client(&CASKIT_CLIENT_OPTIONS(.max_attempts = 5), NULL);
    tap_client(client, let_a_rival_win, NULL);
    assert_fails(tally_add(tally_open(client, NULL), "n", &fixture.error), CASKIT_CONTENTION,
                 "all 5 attempts");
    assert_int_equal(tally_of("n"), 5);
    caskit_counts counts = counts_of(client);
    assert_int_equal(counts.conflicts, 5);
    assert_int_equal(counts.retries, 4);
    assert_int_equal(counts.round_trips, 10);
}

static void contention_ends_within_the_deadline(void **state) {
    test_clock clock = TEST_CLOCK();
    caskit_client *client = test_client(&CASKIT_CLIENT_OPTIONS(.timeout_ms = 2000), &clock);
    tap_client(client, let_a_rival_win, NULL);
    assert_status(tally_add(tally_open(client, NULL), "n", &fixture.error), CASKIT_CONTENTION);
    assert_in_range(clock.now_us / 1000 - TEST_CLOCK_START_MS, 1000, 2000);
}

static tap_action lose_every_write(void *context, const tap_step *step) {
    test_clock_advance_ms(context, 1);
    return step->command ? TAP_LOSE_REQUEST : TAP_PASS;
}

static void retries_end_with_the_deadline(void **state) {
    one_rival_writes();
    test_clock clock = TEST_CLOCK();
    caskit_client *client = test_client(&CASKIT_CLIENT_OPTIONS(.timeout_ms = 1000), &clock);
    tap_client(client, lose_every_write, &clock);
    assert_status(tally_add(tally_open(client, NULL), "n", &fixture.error), CASKIT_OUTCOME_UNKNOWN);
    assert_in_range(clock.now_us / 1000 - TEST_CLOCK_START_MS, 500, 1002);
}

static tap_action lose_each_claim(void *context, const tap_step *step) {
    bool is_claim = step->command && strcmp(step->key->text, "ck::cluster:record:3") == 0;
    return is_claim ? TAP_LOSE_REQUEST : TAP_PASS;
}

static void no_write_goes_out_before_the_server_list_is_claimed(void **state) {
    caskit_client *client = tap_client_and_notes(test_client(NULL, NULL), lose_each_claim, NULL);
    assert_fails(tally_add(tally_open(client, NULL), "n", &fixture.error), CASKIT_UNAVAILABLE,
                 "server list could not be written");
    assert_int_equal(tally_of("n"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_lost_reply_is_settled_by_the_records),
        TEST(a_lost_request_is_sent_again),
        TEST(an_add_is_never_sent_again),
        TEST(the_outcome_is_unknown_once_the_records_have_moved_on),
        TEST(the_outcome_is_unknown_once_the_value_is_lost),
        TEST(a_write_that_was_not_sent_is_unavailable),
        TEST(no_write_goes_out_before_the_server_list_is_claimed),
        TEST(attempts_are_bounded_and_counted),
        TEST(contention_ends_within_the_deadline),
        TEST(retries_end_with_the_deadline),
    };
    return RUN_TESTS(tests, 1);
}
