/* The journal, and the traps of appending. */
#include "journal/journal.h"
#include "limiter_case.h"

#include <caskit/ratelimit_async.h>

#include <harness/tap.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static caskit_status try_hit(limiter_case *api, caskit_ratelimit_decision *decision) {
    *decision = CASKIT_RATELIMIT_DECISION();
    return caskit_ratelimit_hit(api->limiter, api->policy, CASKIT_STR("user"), 1, decision, NULL);
}

typedef struct stored_subject {
    size_t size;
    limit_journal journal; /* Without the verdicts of its head. */
} stored_subject;

static const stored_subject *stored(void) {
    static stored_subject found;
    char *value = server_get(&fixture.servers[0], SUBJECT_KEY, &found.size);
    require(value);
    assert_ok(caskit__limit_replay(&found.journal, (caskit_bytes){value, found.size}, NULL, 0,
                                   &fixture.error));
    free(value);
    return &found;
}

static void append_record(uint64_t id, int64_t time_ms, limit_rule rule) {
    journal_record hit = {RECORD_HIT, id, time_ms, .cost = 1, .rules = {1, .at = {rule}}};
    size_t size;
    char *old = server_get(&fixture.servers[0], SUBJECT_KEY, &size);
    ck_buffer value = {0};
    caskit__buffer_append(&value, old, size);
    caskit__record_encode(&value, &hit);
    server_set(&fixture.servers[0], SUBJECT_KEY, caskit__buffer_bytes(&value).data, value.size);
    caskit__buffer_free(&value);
    free(old);
}

static void append_hit(int64_t time_ms, uint64_t limit, uint64_t window_ms) {
    static uint64_t last_id;
    append_record(++last_id, time_ms, (limit_rule){limit, .window_ms = window_ms});
}

/* A history with no journal behind it, as earlier releases stored. */
static uint64_t plant_plain_value(uint64_t cost, uint64_t limit, uint64_t window_ms) {
    static limit_history history;
    caskit__history_clear(&history);
    caskit__history_serve(&history, &(limit_rules){1, .at = {{limit, .window_ms = window_ms}}}, 0,
                          TEST_CLOCK_START_MS);
    caskit__history_spend(&history, (limit_entry){TEST_CLOCK_START_MS, cost});
    ck_buffer body = {0};
    ck_buffer value = {0};
    caskit__history_encode(&body, &history);
    ck_envelope envelope = {.origin = 77,
                            .born = 1,
                            .version = 1,
                            .expires_at_ms = TEST_CLOCK_START_MS + (int64_t)window_ms,
                            .body = caskit__buffer_bytes(&body)};
    caskit__envelope_encode(&value, &envelope, &caskit__limit_kind);
    server_set(&fixture.servers[0], SUBJECT_KEY, caskit__buffer_bytes(&value).data, value.size);
    caskit__buffer_free(&body);
    caskit__buffer_free(&value);
    return caskit__envelope_incarnation(&envelope);
}

static void calls_of_one_loop_on_one_subject_share_an_append(void **state) {
    enum {
        CALLS = 200
    };
    static caskit_ratelimit_decision decisions[CALLS];
    limiter_case api;
    limiter_open(&api, "151/1m", NULL);
    limiter_hit(&api, 1);
    caskit_loop *loop;
    caskit_call *call;
    assert_ok(caskit_loop_new(&loop, api.client, NULL, &fixture.error));
    uint64_t before = counts_of(api.client).round_trips;
    for (size_t i = 0; i < CALLS; i++) {
        decisions[i] = CASKIT_RATELIMIT_DECISION();
        assert_ok(caskit_ratelimit_hit_start(&call, loop, api.limiter, api.policy,
                                             CASKIT_STR("user"), 1, &decisions[i], &fixture.error));
    }
    for (size_t done = 0; done < CALLS; done++) {
        caskit_loop_wait(loop, -1);
        assert_ok(caskit_call_finish(caskit_loop_take_done(loop), &fixture.error));
    }
    /* One for all, and one more while the new connection is checked. */
    assert_in_range(counts_of(api.client).round_trips - before, 1, 2);
    for (uint64_t i = 0; i < CALLS; i++) {
        assert_int_equal(decisions[i].allowed, i < 150);
        assert_int_equal(decisions[i].remaining, i < 150 ? 149 - i : 0);
        assert_int_equal(decisions[i].retry_after_ms, i < 150 ? 0 : 60000);
    }
    caskit_loop_free(loop);
    limiter_close(&api);
}

enum {
    BURST = 64
};

/* Hits each of BURST subjects once, and cancels the hit on `cancelled` after it is sent. Returns
 * the round trips. */
static uint64_t hit_a_burst(limiter_case *api, caskit_loop *loop, uint64_t remaining,
                            size_t cancelled) {
    static char subjects[BURST][8];
    static caskit_ratelimit_decision decisions[BURST];
    caskit_call *calls[BURST];
    uint64_t before = counts_of(api->client).round_trips;
    for (size_t i = 0; i < BURST; i++) {
        snprintf(subjects[i], sizeof subjects[i], "%zu", i);
        decisions[i] = CASKIT_RATELIMIT_DECISION();
        assert_ok(caskit_ratelimit_hit_start(&calls[i], loop, api->limiter, api->policy,
                                             CASKIT_STR(subjects[i]), i + 1, &decisions[i], NULL));
    }
    caskit_loop_progress(loop, CASKIT_NO_SOCKET, 0);
    if (cancelled < BURST) {
        assert_status(caskit_call_cancel(calls[cancelled], NULL), CASKIT_OUTCOME_UNKNOWN);
    }
    for (size_t done = cancelled < BURST; done < BURST; done++) {
        caskit_loop_wait(loop, -1);
        assert_ok(caskit_call_finish(caskit_loop_take_done(loop), &fixture.error));
    }
    for (uint64_t i = 0; i < BURST; i++) {
        require(i == cancelled || decisions[i].remaining == 1000 - (1000 - remaining) * (i + 1));
    }
    return counts_of(api->client).round_trips - before;
}

static void calls_of_one_loop_on_many_subjects_share_round_trips(void **state) {
    limiter_case api;
    limiter_open(&api, "1000/1m", NULL);
    limiter_hit(&api, 1);
    caskit_loop *loop;
    assert_ok(caskit_loop_new(&loop, api.client, NULL, &fixture.error));
    hit_a_burst(&api, loop, 999, BURST);
    assert_int_equal(hit_a_burst(&api, loop, 998, BURST), BURST / 16);
    /* The first of a batch, whose place the others must not depend on. */
    assert_int_equal(hit_a_burst(&api, loop, 997, 0), BURST / 16);
    assert_int_equal(hit_a_burst(&api, loop, 996, BURST), BURST / 16);
    caskit_loop_free(loop);
    limiter_close(&api);
}

typedef struct write_watch {
    size_t questions_left;
    uint64_t wanted_writes;
    bool saw_them;
} write_watch;

/* Each write asks for the time as it is made. One such question waits for the server's count. */
static int64_t tell_time_and_watch(void *context) {
    write_watch *watch = context;
    if (watch->questions_left > 0 && --watch->questions_left == 0) {
        for (int tries = 0; tries < 300 && !watch->saw_them; tries++) {
            watch->saw_them = server_stat(&fixture.servers[0], "cmd_set") >= watch->wanted_writes;
            usleep(watch->saw_them ? 0 : 10000);
        }
    }
    return TEST_CLOCK_START_MS * 1000;
}

static void a_full_write_is_sent_before_the_next_is_made(void **state) {
    write_watch watch = {0};
    limiter_case api;
    limiter_open_on(&api,
                    test_client(&CASKIT_CLIENT_OPTIONS(.wall_clock_us = tell_time_and_watch,
                                                       .hook_context = &watch),
                                NULL),
                    "1000/1m", NULL);
    limiter_hit(&api, 1);
    caskit_loop *loop;
    assert_ok(caskit_loop_new(&loop, api.client, NULL, &fixture.error));
    hit_a_burst(&api, loop, 999, BURST);
    watch = (write_watch){.questions_left = 2,
                          .wanted_writes = server_stat(&fixture.servers[0], "cmd_set") + 16};
    hit_a_burst(&api, loop, 998, BURST);
    require(watch.saw_them);
    caskit_loop_free(loop);
    limiter_close(&api);
}

static void a_first_hit_is_one_wait_and_leaves_a_value_that_exists_alone(void **state) {
    limiter_case apis[2];
    for (uint64_t i = 0; i < 2; i++) {
        limiter_open(&apis[i], "10/1m", NULL);
        caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
        assert_ok(caskit_ratelimit_hit(apis[i].limiter, apis[i].policy, CASKIT_STR("other"), 1,
                                       &decision, &fixture.error));
        uint64_t before = counts_of(apis[i].client).round_trips;
        assert_int_equal(limiter_hit(&apis[i], 1).remaining, 9 - i);
        assert_int_equal(counts_of(apis[i].client).round_trips - before, by_transport(1, 2));
        assert_in_range(server_ttl(&fixture.servers[0], SUBJECT_KEY), 120, 135);
    }
    /* Only a subject that the handle has not met costs the server an `add`. */
    uint64_t writes = server_stat(&fixture.servers[0], "cmd_set");
    limiter_hit(&apis[1], 1);
    assert_int_equal(server_stat(&fixture.servers[0], "cmd_set") - writes, 1);
    limiter_close(&apis[0]);
    limiter_close(&apis[1]);
}

static void a_hit_is_one_wait_and_no_conflict_among_rivals(void **state) {
    limiter_case apis[3];
    for (size_t i = 0; i < COUNT(apis); i++) {
        limiter_open(&apis[i], "1000/1m", NULL);
        limiter_hit(&apis[i], 1);
    }
    caskit_counts before = counts_of(apis[0].client);
    for (uint64_t i = 0; i < 300; i++) {
        assert_int_equal(limiter_hit(&apis[i % 3], 1).remaining, 996 - i);
    }
    assert_int_equal(counts_of(apis[0].client).round_trips - before.round_trips,
                     by_transport(100, 200));
    assert_int_equal(counts_of(apis[0].client).conflicts, 0);
    for (size_t i = 0; i < COUNT(apis); i++) {
        limiter_close(&apis[i]);
    }
}

static void a_plain_history_is_taken_over(void **state) {
    limiter_case api;
    limiter_open(&api, "9/1m", NULL);
    uint64_t incarnation = plant_plain_value(3, 9, 60000);
    assert_int_equal(limiter_hit(&api, 1).remaining, 5);
    caskit_ratelimit_decision decision = limiter_hit(&api, 1);
    assert_int_equal(decision.remaining, 4);
    assert_int_equal(decision.incarnation, incarnation);
    assert_int_equal(stored()->journal.record_count, by_transport(2, 1));
    limiter_close(&api);
}

static void a_value_stays_bounded_through_an_hour_of_flood(void **state) {
    static const char *const policies[] = {"10/1s", "100/1m", "1000000/1h"};
    for (size_t i = 0; i < COUNT(policies); i++) {
        flush_servers();
        limiter_case api;
        limiter_open(&api, policies[i], NULL);
        size_t largest = 0;
        for (int step = 0; step < 720; step++) {
            limiter_count_allowed(&api, 13);
            test_clock_advance_ms(&api.clock, 5000);
            largest = CK_MAX(largest, stored()->size);
        }
        assert_in_range(largest, 1, 2048);
        limiter_close(&api);
    }
}

static void a_flood_of_refusals_is_not_a_flood_of_writes(void **state) {
    limiter_case api;
    limiter_open(&api, "3/1m", NULL);
    assert_int_equal(limiter_count_allowed(&api, 4), 3);
    uint64_t writes = server_stat(&fixture.servers[0], "cmd_set");
    assert_int_equal(limiter_count_allowed(&api, 100), 0);
    assert_int_equal(server_stat(&fixture.servers[0], "cmd_set"), writes);
    limiter_close(&api);
}

static void a_late_record_counts_no_earlier_than_the_last_fold(void **state) {
    limiter_case api;
    limiter_open(&api, "1/1s", NULL);
    assert_true(limiter_hit(&api, 1).allowed);
    test_clock_advance_ms(&api.clock, 5000);
    assert_ok(caskit_ratelimit_reset(api.limiter, CASKIT_STR("user"), &fixture.error));
    append_hit(TEST_CLOCK_START_MS, 1, 1000);
    assert_int_equal(limiter_hit(&api, 1).retry_after_ms, 1000);
    limiter_close(&api);
}

static void a_repeated_record_counts_once_also_across_a_fold(void **state) {
    static const limit_rule rule = {100, .window_ms = 60000};
    limiter_case api;
    limiter_open(&api, "100/1m", NULL);
    limiter_hit(&api, 1);
    append_record(77, TEST_CLOCK_START_MS, rule);
    append_record(77, TEST_CLOCK_START_MS, rule);
    assert_int_equal(limiter_hit(&api, 1).remaining, 97);
    assert_int_equal(limiter_count_allowed(&api, FOLD_EVERY), FOLD_EVERY);
    assert_in_range(stored()->journal.record_count, 0, FOLD_EVERY - 1);
    append_record(77, TEST_CLOCK_START_MS, rule);
    /* This other ID has the same bit in the filter that spares most records the search. */
    append_record(77 + (1 << 20), TEST_CLOCK_START_MS, rule);
    assert_int_equal(limiter_hit(&api, 1).remaining, 95 - FOLD_EVERY);
    limiter_close(&api);
}

static void records_behind_a_plain_value_count_for_nobody(void **state) {
    limiter_case api;
    limiter_open(&api, "5/1m", NULL);
    plant_plain_value(1, 5, 60000);
    append_hit(TEST_CLOCK_START_MS, 5, 60000);
    assert_int_equal(limiter_hit(&api, 1).remaining, 3);
    limiter_close(&api);
}

static void a_full_journal_is_folded_before_the_answer(void **state) {
    limiter_case api;
    limiter_open(&api, "1000/1m", NULL);
    limiter_hit(&api, 1);
    for (size_t i = 0; i < CK_FULL_JOURNAL + 1; i++) {
        append_hit(TEST_CLOCK_START_MS, 1000, 60000);
    }
    assert_int_equal(limiter_hit(&api, 1).remaining, 1000 - CK_FULL_JOURNAL - 3);
    assert_int_equal(stored()->journal.record_count, by_transport(0, 1));
    limiter_close(&api);
}

static void a_long_journal_is_folded_only_by_the_writer_whose_turn_it_is(void **state) {
    limiter_case api;
    limiter_open(&api, "1000/1m", NULL);
    limiter_hit(&api, 1);
    size_t turn = CK_LONG_JOURNAL + CK_LONG_JOURNAL_TURN;
    for (size_t count = 1; count < turn - 2; count++) {
        append_hit(TEST_CLOCK_START_MS, 1000, 60000);
    }
    limiter_hit(&api, 1);
    assert_int_equal(stored()->journal.record_count, by_transport(turn - 1, 1));
    assert_int_equal(limiter_hit(&api, 1).remaining, 1000 - turn);
    assert_int_equal(stored()->journal.record_count, by_transport(0, 1));
    limiter_close(&api);
}

/* A counting window's writer takes the last records for its own, so its number moves on. */
static void a_writer_whose_fold_has_lost_keeps_its_turn(void **state) {
    size_t count = CK_LONG_JOURNAL + CK_FIRST_FOLDERS;
    ck_journal_tail tail = {count, count, count};
    assert_int_equal(ck_fold_by_length(&(ck_journal_reading){0}, tail, false), CK_FOLD_BY_OTHERS);
    assert_int_equal(ck_fold_by_length(&(ck_journal_reading){.folds_tried = 1}, tail, false),
                     CK_FOLD_BEFORE_ANSWERS);
}

static void an_admission_under_a_longer_window_extends_the_ttl_first(void **state) {
    limiter_case api;
    limiter_open(&api, "5/1s", NULL);
    limiter_hit(&api, 1);
    assert_in_range(server_ttl(&fixture.servers[0], SUBJECT_KEY), 1, 100);
    limiter_set_policy(&api, "5/1h");
    assert_int_equal(limiter_hit(&api, 1).remaining, 3);
    assert_in_range(server_ttl(&fixture.servers[0], SUBJECT_KEY), 3600, 7300);
    limiter_close(&api);
}

typedef struct scene {
    limiter_case rival;
    limiter_case api;
    bool armed;
    size_t strangers; /* Other writers, who each have one hit refused first. */
    size_t rival_hits;
    tap_action for_the_append;
    size_t appends;
} scene;

static tap_action between_append_and_read(void *context, const tap_step *step) {
    scene *self = context;
    if (!self->armed) {
        return TAP_PASS;
    }
    if (step->command) {
        self->appends += step->command->verb == CK_APPEND;
        return self->for_the_append;
    }
    self->armed = false;
    for (uint64_t i = 1; i <= self->strangers; i++) {
        append_record(i << 32, TEST_CLOCK_START_MS, (limit_rule){1, .window_ms = 60000});
    }
    limiter_count_allowed(&self->rival, self->rival_hits);
    return TAP_PASS;
}

/* One hit is spent before the one whose outcome is returned. Then `spent` must be. */
static caskit_ratelimit_decision hit_in_scene(scene *self, uint64_t spent) {
    flush_servers();
    limiter_open(&self->rival, "1000/1m", NULL);
    caskit_client *client =
        tap_client(test_client(NULL, &self->rival.clock), between_append_and_read, self);
    limiter_open_on(&self->api, client, "1000/1m,16/1m shadow",
                    &CASKIT_RATELIMIT_OPTIONS(.on_failure = CASKIT_RATELIMIT_ALLOW));
    limiter_hit(&self->api, 1);
    self->armed = true;
    caskit_ratelimit_decision decision = limiter_hit(&self->api, 1);
    assert_int_equal(limiter_peek(&self->rival, 1).remaining, 1000 - spent);
    limiter_close(&self->api);
    limiter_close(&self->rival);
    return decision;
}

static void a_verdict_outlasts_the_fold_of_its_record(void **state) {
    caskit_ratelimit_decision decision = hit_in_scene(&(scene){.rival_hits = 14}, 16);
    assert_true(decision.allowed && !decision.degraded);
    assert_int_equal(decision.shadow_refusals, 0);
}

static void a_verdict_outlasts_any_number_of_hits_by_a_crowd(void **state) {
    scene crowded = {.rival_hits = 900, .strangers = MAX_VERDICTS / 2};
    caskit_ratelimit_decision decision = hit_in_scene(&crowded, 902);
    assert_true(decision.allowed && !decision.degraded);
}

static void a_verdict_that_too_many_writers_have_pushed_out_is_unknown(void **state) {
    scene crowded = {.rival_hits = 1, .strangers = MAX_VERDICTS};
    caskit_ratelimit_decision decision = hit_in_scene(&crowded, 3);
    assert_int_equal(decision.degraded, CASKIT_OUTCOME_UNKNOWN);
}

static void a_record_whose_reply_is_lost_is_found_and_counts_once(void **state) {
    caskit_ratelimit_decision decision =
        hit_in_scene(&(scene){.for_the_append = TAP_LOSE_REPLY}, 2);
    assert_true(decision.allowed && !decision.degraded);
}

static void a_record_that_may_yet_land_is_not_sent_again(void **state) {
    scene lost = {.for_the_append = TAP_LOSE_REQUEST};
    assert_int_equal(hit_in_scene(&lost, 1).degraded, CASKIT_OUTCOME_UNKNOWN);
    assert_int_equal(lost.appends, 1);
}

static void a_value_that_was_found_corrupt_gets_no_more_records(void **state) {
    limiter_case api;
    limiter_open(&api, "5/1s", &CASKIT_RATELIMIT_OPTIONS(.on_failure = CASKIT_RATELIMIT_ALLOW));
    limiter_hit(&api, 1);
    server_set(&fixture.servers[0], SUBJECT_KEY, "17", 2);
    caskit_ratelimit_decision decision;
    assert_status(try_hit(&api, &decision), CASKIT_CORRUPT_VALUE);
    uint64_t writes = server_stat(&fixture.servers[0], "cmd_set");
    for (int i = 0; i < 10; i++) {
        assert_status(try_hit(&api, &decision), CASKIT_CORRUPT_VALUE);
    }
    assert_fails(caskit_ratelimit_reset(api.limiter, CASKIT_STR("user"), &fixture.error),
                 CASKIT_CORRUPT_VALUE, SUBJECT_KEY);
    assert_int_equal(server_stat(&fixture.servers[0], "cmd_set"), writes);
    limiter_close(&api);
}

static void the_option_is_0_or_1(void **state) {
    caskit_ratelimit *limiter;
    assert_fails(caskit_ratelimit_open(&limiter, fixture.client, "api",
                                       &CASKIT_RATELIMIT_OPTIONS(.journal = 2), &fixture.error),
                 CASKIT_INVALID_ARGUMENT, "journal");
}

static tap_action append_before_a_fold(void *context, const tap_step *step) {
    bool *wanted = context;
    if (*wanted && step->command && step->command->verb == CK_CAS && !stored()->journal.has_head) {
        *wanted = false;
        append_hit(TEST_CLOCK_START_MS, 1, 86400000);
    }
    return TAP_PASS;
}

/* With a rival, each call's first fold of the plain value loses to one more record. */
static void records_behind_a_plain_value_do_not_pile_up(void **state) {
    for (int variant = 0; variant < 4; variant++) {
        bool refunds = variant % 2;
        bool rival_appends = false;
        flush_servers();
        limiter_case api;
        plant_plain_value(1, 1, 86400000);
        test_clock clock = TEST_CLOCK();
        caskit_client *client =
            tap_client(test_client(NULL, &clock), append_before_a_fold, &rival_appends);
        /* A new handle each time, as with the command. */
        for (int i = 0; i < 200; i++) {
            test_clock_advance_ms(&clock, 25);
            rival_appends = variant >= 2;
            limiter_open_on(&api, client, "1/1d", NULL);
            if (refunds) {
                assert_ok(caskit_ratelimit_refund(api.limiter, CASKIT_STR("user"), CASKIT_STR("x"),
                                                  NULL, &fixture.error));
            } else {
                assert_false(limiter_hit(&api, 1).allowed);
            }
            limiter_close(&api);
        }
        assert_in_range(stored()->size, 1, 2048);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(calls_of_one_loop_on_one_subject_share_an_append),
        TEST(calls_of_one_loop_on_many_subjects_share_round_trips),
        TEST(a_full_write_is_sent_before_the_next_is_made),
        TEST(a_first_hit_is_one_wait_and_leaves_a_value_that_exists_alone),
        TEST(a_hit_is_one_wait_and_no_conflict_among_rivals),
        TEST(a_plain_history_is_taken_over),
        TEST(a_value_stays_bounded_through_an_hour_of_flood),
        TEST(a_flood_of_refusals_is_not_a_flood_of_writes),
        TEST(a_late_record_counts_no_earlier_than_the_last_fold),
        TEST(a_repeated_record_counts_once_also_across_a_fold),
        TEST(records_behind_a_plain_value_count_for_nobody),
        TEST(a_long_journal_is_folded_only_by_the_writer_whose_turn_it_is),
        TEST(a_writer_whose_fold_has_lost_keeps_its_turn),
        TEST(a_full_journal_is_folded_before_the_answer),
        TEST(an_admission_under_a_longer_window_extends_the_ttl_first),
        TEST(a_verdict_outlasts_the_fold_of_its_record),
        TEST(a_verdict_outlasts_any_number_of_hits_by_a_crowd),
        TEST(a_verdict_that_too_many_writers_have_pushed_out_is_unknown),
        TEST(a_record_whose_reply_is_lost_is_found_and_counts_once),
        TEST(a_record_that_may_yet_land_is_not_sent_again),
        TEST(a_value_that_was_found_corrupt_gets_no_more_records),
        TEST(the_option_is_0_or_1),
        TEST(records_behind_a_plain_value_do_not_pile_up),
    };
    return RUN_TESTS(tests, 1);
}
