/* What the journal adds, and the traps of appending. test_limiter.c runs with it too. */
#include "journal/journal.h"
#include "limiter_case.h"

#include <harness/tap.h>

#include <stdlib.h>
#include <string.h>

#define JOURNAL (&CASKIT_RATELIMIT_OPTIONS(.journal = 1))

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
    assert_ok(caskit__journal_replay(&found.journal, (caskit_bytes){value, found.size}, 0, 0,
                                     &fixture.error));
    free(value);
    return &found;
}

static void append_record(uint64_t id, int64_t time_ms, limit_rule rule) {
    journal_record hit = {RECORD_HIT, id, time_ms, .cost = 1, .rules = {1, {rule}}};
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
    append_record(++last_id, time_ms, (limit_rule){limit, window_ms, 0});
}

typedef struct race {
    limiter_case plain, journalled;
    size_t hits;
    size_t plain_every;
    _Atomic size_t *allowed;
} race;

static bool hit_in_race(void *context, size_t index) {
    race *all = context;
    limiter_case *api = (index + 1) % all->plain_every == 0 ? &all->plain : &all->journalled;
    for (size_t i = index; i < all->hits; i += 64) {
        caskit_ratelimit_decision decision;
        if (try_hit(api, &decision) != CASKIT_OK) {
            return false;
        }
        *all->allowed += decision.allowed;
    }
    return true;
}

static size_t allowed_among_64_processes(const char *rules, size_t hits, size_t plain_every) {
    flush_servers();
    race all = {
        .hits = hits, .plain_every = plain_every, .allowed = shared_memory(sizeof *all.allowed)};
    limiter_open_on(&all.plain, fixture.client, rules, NULL);
    limiter_open_on(&all.journalled, fixture.client, rules, JOURNAL);
    assert_int_equal(race_processes(64, hit_in_race, &all), 0);
    limiter_close(&all.plain);
    limiter_close(&all.journalled);
    return *all.allowed;
}

static void racing_processes_with_and_without_it_admit_exactly_the_limit(void **state) {
    assert_int_equal(allowed_among_64_processes("100/1h", 400, 4), 100);
    assert_int_equal(allowed_among_64_processes("399/1h", 400, 8), 399);
    assert_int_equal(allowed_among_64_processes("3000/1h", 4000, 4), 3000);
}

static void a_hit_is_one_wait_and_no_conflict_among_rivals(void **state) {
    limiter_case apis[3];
    for (size_t i = 0; i < COUNT(apis); i++) {
        limiter_open(&apis[i], "1000/1m", JOURNAL);
        limiter_hit(&apis[i], 1);
    }
    caskit_counts before = counts_of(apis[0].client);
    for (uint64_t i = 0; i < 300; i++) {
        assert_int_equal(limiter_hit(&apis[i % 3], 1).remaining, 996 - i);
    }
    assert_int_equal(counts_of(apis[0].client).round_trips - before.round_trips, 100);
    assert_int_equal(counts_of(apis[0].client).conflicts, 0);
    for (size_t i = 0; i < COUNT(apis); i++) {
        limiter_close(&apis[i]);
    }
}

static void a_plain_history_is_taken_over_and_then_every_handle_appends(void **state) {
    limiter_case plain;
    limiter_case journalled;
    limiter_open(&plain, "9/1m", NULL);
    limiter_open(&journalled, "9/1m", JOURNAL);
    uint64_t incarnation = limiter_hit(&plain, 3).incarnation;
    assert_false(stored()->journal.has_head);
    assert_int_equal(limiter_hit(&journalled, 1).remaining, 5);
    caskit_ratelimit_decision decision = limiter_hit(&plain, 1);
    assert_int_equal(decision.remaining, 4);
    assert_int_equal(decision.incarnation, incarnation);
    assert_int_equal(stored()->journal.record_count, 2);
    limiter_close(&plain);
    limiter_close(&journalled);
}

static void a_value_stays_bounded_through_an_hour_of_flood(void **state) {
    static const char *const policies[] = {"10/1s", "100/1m", "1000000/1h"};
    for (size_t i = 0; i < COUNT(policies); i++) {
        flush_servers();
        limiter_case api;
        limiter_open(&api, policies[i], JOURNAL);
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
    limiter_open(&api, "3/1m", JOURNAL);
    assert_int_equal(limiter_count_allowed(&api, 4), 3);
    uint64_t writes = server_stat(&fixture.servers[0], "cmd_set");
    assert_int_equal(limiter_count_allowed(&api, 100), 0);
    assert_int_equal(server_stat(&fixture.servers[0], "cmd_set"), writes);
    limiter_close(&api);
}

static void a_late_record_counts_no_earlier_than_the_last_fold(void **state) {
    limiter_case api;
    limiter_open(&api, "1/1s", JOURNAL);
    assert_true(limiter_hit(&api, 1).allowed);
    test_clock_advance_ms(&api.clock, 5000);
    assert_ok(caskit_ratelimit_reset(api.limiter, CASKIT_STR("user"), &fixture.error));
    append_hit(TEST_CLOCK_START_MS, 1, 1000);
    assert_int_equal(limiter_hit(&api, 1).retry_after_ms, 1000);
    limiter_close(&api);
}

static void a_repeated_record_counts_once_also_across_a_fold(void **state) {
    static const limit_rule rule = {100, 60000, 0};
    limiter_case api;
    limiter_open(&api, "100/1m", JOURNAL);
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
    limiter_hit(&api, 1);
    append_hit(TEST_CLOCK_START_MS, 5, 60000);
    assert_int_equal(limiter_hit(&api, 1).remaining, 3);
    limiter_close(&api);
}

static void a_journal_past_its_hard_length_is_folded_before_the_answer(void **state) {
    limiter_case api;
    limiter_open(&api, "1000/1m", JOURNAL);
    limiter_hit(&api, 1);
    for (size_t i = 0; i < HARD_LENGTH + 1; i++) {
        append_hit(TEST_CLOCK_START_MS, 1000, 60000);
    }
    assert_int_equal(limiter_hit(&api, 1).remaining, 1000 - HARD_LENGTH - 3);
    assert_int_equal(stored()->journal.record_count, 0);
    limiter_close(&api);
}

static void an_admission_under_a_longer_window_extends_the_ttl_first(void **state) {
    limiter_case api;
    limiter_open(&api, "5/1s", JOURNAL);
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
    limiter_count_allowed(&self->rival, self->rival_hits);
    return TAP_PASS;
}

/* One hit is spent before the one whose outcome is returned. Then `spent` must be. */
static caskit_ratelimit_decision hit_in_scene(scene *self, uint64_t spent) {
    flush_servers();
    limiter_open(&self->rival, "1000/1m", JOURNAL);
    caskit_client *client =
        tap_client(test_client(NULL, &self->rival.clock), between_append_and_read, self);
    limiter_open_on(&self->api, client, "1000/1m,16/1m shadow",
                    &CASKIT_RATELIMIT_OPTIONS(.journal = 1, .on_failure = CASKIT_RATELIMIT_ALLOW));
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

static void a_verdict_that_a_crowd_has_pushed_out_never_admits(void **state) {
    caskit_ratelimit_decision decision = hit_in_scene(&(scene){.rival_hits = 100}, 102);
    assert_false(decision.allowed);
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

static void an_evicted_subject_starts_afresh(void **state) {
    limiter_case api;
    limiter_open(&api, "9/1m", JOURNAL);
    uint64_t incarnation = limiter_hit(&api, 4).incarnation;
    assert_true(server_delete(&fixture.servers[0], SUBJECT_KEY));
    caskit_ratelimit_decision afresh = limiter_hit(&api, 1);
    assert_int_equal(afresh.remaining, 8);
    assert_int_not_equal(afresh.incarnation, incarnation);
    limiter_close(&api);
}

static void a_value_that_was_found_corrupt_gets_no_more_records(void **state) {
    limiter_case api;
    limiter_open(&api, "5/1s", JOURNAL);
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
        limiter_open(&api, "1/1d", NULL);
        limiter_hit(&api, 1);
        limiter_close(&api);
        test_clock clock = TEST_CLOCK();
        caskit_client *client =
            tap_client(test_client(NULL, &clock), append_before_a_fold, &rival_appends);
        /* A new handle each time, as with the command. */
        for (int i = 0; i < 200; i++) {
            rival_appends = variant >= 2;
            limiter_open_on(&api, client, "1/1d", JOURNAL);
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
        TEST(racing_processes_with_and_without_it_admit_exactly_the_limit),
        TEST(a_hit_is_one_wait_and_no_conflict_among_rivals),
        TEST(a_plain_history_is_taken_over_and_then_every_handle_appends),
        TEST(a_value_stays_bounded_through_an_hour_of_flood),
        TEST(a_flood_of_refusals_is_not_a_flood_of_writes),
        TEST(a_late_record_counts_no_earlier_than_the_last_fold),
        TEST(a_repeated_record_counts_once_also_across_a_fold),
        TEST(records_behind_a_plain_value_count_for_nobody),
        TEST(a_journal_past_its_hard_length_is_folded_before_the_answer),
        TEST(an_admission_under_a_longer_window_extends_the_ttl_first),
        TEST(a_verdict_outlasts_the_fold_of_its_record),
        TEST(a_verdict_that_a_crowd_has_pushed_out_never_admits),
        TEST(a_record_whose_reply_is_lost_is_found_and_counts_once),
        TEST(a_record_that_may_yet_land_is_not_sent_again),
        TEST(an_evicted_subject_starts_afresh),
        TEST(a_value_that_was_found_corrupt_gets_no_more_records),
        TEST(the_option_is_0_or_1),
        TEST(records_behind_a_plain_value_do_not_pile_up),
    };
    return RUN_TESTS(tests, 1);
}
