/* The servers have the real time, so these clocks start from it. */
#include "id_case.h"

#include <harness/shell.h>

#include <inttypes.h>
#include <time.h>

#define YEAR_MS INT64_C(31536000000)
#define NEXT "caskit id next orders --timeout 20s --max-skew 5ms "

static test_clock right_clock;
static test_clock wrong_clock;

static caskit_client *client_on(test_clock *clock) {
    *clock = (test_clock){.now_us = (int64_t)time(NULL) * 1000000};
    return test_client(NULL, clock);
}

static void set_ahead(test_clock *clock, int64_t lead_ms) {
    clock->wall_skew_us = lead_ms * 1000;
}

static void a_clock_far_ahead_is_refused_and_spoils_nothing(void **state) {
    caskit_idgen *right = OPEN_IDS(client_on(&right_clock), );
    caskit_idgen *wrong = OPEN_IDS(client_on(&wrong_clock), );
    uint64_t before = next_id(right);
    set_ahead(&wrong_clock, 10 * YEAR_MS);
    assert_fails(refusal_of(wrong), CASKIT_MISMATCH, "s ahead of that of /");
    test_clock_advance_ms(&right_clock, 1000);
    require(next_id(right) > before);

    wrong_clock = right_clock;
    require(next_id(wrong) > before);
}

static void a_jump_is_refused_after_a_loss_too(void **state) {
    caskit_idgen *wrong = OPEN_IDS(client_on(&wrong_clock), );
    uint64_t before = next_id(wrong);
    server_restart(&fixture.servers[0]);
    set_ahead(&wrong_clock, 10 * YEAR_MS);
    assert_fails(refusal_of(wrong), CASKIT_MISMATCH, "ahead of that of");
    caskit_idgen *right = OPEN_IDS(client_on(&right_clock), );
    test_clock_advance_ms(&right_clock, 1000);
    require(next_id(right) > before);
}

static void a_name_that_was_long_idle_is_no_jump(void **state) {
    caskit_idgen *ids = OPEN_IDS(client_on(&right_clock), );
    set_ahead(&right_clock, -YEAR_MS);
    uint64_t before = next_id(ids);
    set_ahead(&right_clock, 0);
    require(next_id(ids) > before);
}

static void a_server_that_is_far_behind_the_ids_is_not_believed(void **state) {
    caskit_idgen *ids = OPEN_IDS(client_on(&right_clock), );
    set_ahead(&right_clock, 10 * YEAR_MS);
    uint64_t before = next_id(ids);
    test_clock_advance_ms(&right_clock, YEAR_MS);
    require(next_id(ids) > before);
}

static void the_longest_jump_can_be_set(void **state) {
    caskit_idgen *ids = OPEN_IDS(client_on(&wrong_clock), .max_jump_ms = 5 * YEAR_MS);
    uint64_t before = next_id(ids);
    set_ahead(&wrong_clock, 10 * YEAR_MS);
    assert_status(refusal_of(ids), CASKIT_MISMATCH);
    set_ahead(&wrong_clock, 4 * YEAR_MS);
    require(next_id(ids) > before);
}

/* Returns the last ID of a host that is a year ahead and makes no check. */
static uint64_t spoil(void) {
    caskit_idgen *wrong =
        OPEN_IDS(client_on(&wrong_clock), .max_skew_ms = 5, .max_jump_ms = CASKIT_MAX_DURATION_MS);
    set_ahead(&wrong_clock, YEAR_MS);
    static uint64_t batch[100000];
    assert_ok(caskit_idgen_next_many(wrong, batch, COUNT(batch), &fixture.error));
    return batch[COUNT(batch) - 1];
}

/* The steps of docs/idgen.md. */
static void an_operator_recovers_from_a_wrong_clock_with_no_repeat(void **state) {
    assert_warns(shell("caskit id show orders"), 1, "new, or memcached has lost it");
    shell(NEXT ">taken");
    shell("echo %" PRIu64 " >>taken", spoil());
    assert_warns(shell(NEXT), 3, "give all hosts a clock offset");

    assert_prints(shell("caskit id show orders >shown; cut -f1-3 shown"), 0, "clock\t63\t5\n");
    const char *go_on = NEXT "-n 100 --clock-offset $(cut -f5 shown)ms >>taken";
    assert_prints(shell("%s", go_on), 0, "");
    assert_warns(shell(NEXT), 3, "clocks differ");
    server_restart(&fixture.servers[0]);
    assert_prints(shell("%s; sort -cnu taken && wc -l <taken", go_on), 0, "202\n");

    assert_prints(shell("ms=$(caskit id time --clock-offset $(cut -f5 shown)ms $(tail -1 taken) | "
                        "cut -f2); echo $(((ms / 1000 - $(date +%%s)) / 60))"),
                  0, "0\n");
}

static void the_offset_can_come_from_the_highest_id_if_memcached_lost_it(void **state) {
    shell("echo %" PRIu64 " >taken", spoil());
    server_restart(&fixture.servers[0]);
    assert_prints(shell("ms=$(caskit id time $(cat taken) | cut -f2); " NEXT
                        "--clock-offset $((ms / 1000 - $(date +%%s) + 60))s >>taken; "
                        "sort -cnu taken && wc -l <taken"),
                  0, "2\n");
}

static void wrong_settings_are_refused(void **state) {
    assert_warns(shell("caskit id next a --state-file f --clock-offset 1h"), 2, "does not apply");
    assert_warns(shell("caskit id next a --state-file f --max-jump 1h"), 2, "does not apply");
    assert_warns(shell(NEXT "--bits 53 --clock-offset 30000d"), 2, "too long for IDs of 53 bits");
    assert_warns(shell("caskit id time --clock-offset 1h 5"), 2, "not made with that offset");
    assert_fails(caskit_idgen_inspect(NULL, &CASKIT_IDGEN_INFO(), &fixture.error),
                 CASKIT_INVALID_ARGUMENT, "NULL");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ID_TEST(a_clock_far_ahead_is_refused_and_spoils_nothing),
        ID_TEST(a_jump_is_refused_after_a_loss_too),
        ID_TEST(a_name_that_was_long_idle_is_no_jump),
        ID_TEST(a_server_that_is_far_behind_the_ids_is_not_believed),
        ID_TEST(the_longest_jump_can_be_set),
        ID_TEST(an_operator_recovers_from_a_wrong_clock_with_no_repeat),
        ID_TEST(the_offset_can_come_from_the_highest_id_if_memcached_lost_it),
        ID_TEST(wrong_settings_are_refused),
    };
    return RUN_TESTS(tests, 1);
}
