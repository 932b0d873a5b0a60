#include "golden.h"

#include "journal/journal.h"

#include <caskit/ratelimit.h>

#include <stdlib.h>

#define KEY "ck::limit:api:alice"

static test_clock clock;
static caskit_ratelimit *limiter;
static caskit_ratelimit_policy *policy;
static caskit_ratelimit_decision decision = {.struct_size = sizeof decision};

static void open_limiter(void) {
    clock = TEST_CLOCK();
    assert_ok(caskit_ratelimit_policy_parse(&policy, "100/1s,1000/1m", &fixture.error));
    assert_ok(caskit_ratelimit_open(&limiter, golden_client(&clock), "api",
                                    &CASKIT_RATELIMIT_OPTIONS(.reserve_permits = 4),
                                    &fixture.error));
}

static void close_limiter(void) {
    caskit_ratelimit_close(limiter);
    caskit_ratelimit_policy_free(policy);
}

/* No journal: two spans, a receipt, plain entries and a reservation of one permit. */
static void a_released_history_is_read(void **state) {
    open_limiter();
    golden_plant("limit", KEY);
    test_clock_advance_ms(&clock, 30);
    assert_ok(
        caskit_ratelimit_peek(limiter, policy, CASKIT_STR("alice"), 91, &decision, &fixture.error));
    assert_int_equal(decision.remaining, 90);
    assert_int_equal(decision.retry_after_ms, 970);
    uint64_t refunded;
    assert_ok(caskit_ratelimit_refund(limiter, CASKIT_STR("alice"), CASKIT_STR("request-1"),
                                      &refunded, &fixture.error));
    assert_int_equal(refunded, 7);
    close_limiter();
}

/* A head, and records of a named hit, a plain one, one that reserves, and a refund. */
static void a_journal_is_written_as_released(void **state) {
    open_limiter();
    assert_ok(caskit_ratelimit_hit_named(limiter, policy, CASKIT_STR("alice"), 7,
                                         CASKIT_STR("request-1"), &decision, &fixture.error));
    for (int i = 0; i < 2; i++) {
        test_clock_advance_ms(&clock, 10);
        assert_ok(caskit_ratelimit_hit(limiter, policy, CASKIT_STR("alice"), 1, &decision,
                                       &fixture.error));
    }
    assert_ok(caskit_ratelimit_refund(limiter, CASKIT_STR("alice"), CASKIT_STR("request-1"), NULL,
                                      &fixture.error));
    assert_golden_value("limit_journal", KEY);
    close_limiter();
}

static void a_released_journal_is_read(void **state) {
    open_limiter();
    golden_plant("limit_journal", KEY);
    test_clock_advance_ms(&clock, 30);
    assert_ok(
        caskit_ratelimit_peek(limiter, policy, CASKIT_STR("alice"), 98, &decision, &fixture.error));
    assert_int_equal(decision.remaining, 97);
    assert_int_equal(decision.retry_after_ms, 980);
    close_limiter();
}

/* The history has a fifth field, the time of the receipt that a 33rd has pushed out. The head
 * has the last hit, which the older file lacks. */
static void a_dropped_receipt_is_written_and_read(void **state) {
    open_limiter();
    for (uint8_t name = 0; name < 40; name++) {
        test_clock_advance_ms(&clock, 100);
        assert_ok(caskit_ratelimit_hit_named(limiter, policy, CASKIT_STR("alice"), 1,
                                             (caskit_bytes){&name, 1}, &decision, &fixture.error));
    }
    /* A peek waits behind the last fold, which no hit has waited for. */
    assert_ok(caskit_ratelimit_peek(limiter, policy, CASKIT_STR("alice"), 1, &decision, NULL));
    assert_golden_value("limit_last_hit", KEY);
    golden_plant("limit_dropped_receipt", KEY);
    assert_status(
        caskit_ratelimit_refund(limiter, CASKIT_STR("alice"), CASKIT_STR("\7"), NULL, NULL),
        CASKIT_STATE_LOST);
    close_limiter();
}

/* Records of every kind, some of them late, under rules that are exact, merged and shadowed. */
static journal_record drawn_record(uint64_t *random, uint64_t id) {
    static const limit_rules rules[] = {
        {1, .at = {{30, .window_ms = 100}}},
        {2, .at = {{500, .window_ms = 6400}, {3, 50, .shadow = 1}}}};
    static const record_kind kinds[] = {RECORD_REFUND, RECORD_GIVE_BACK, RECORD_HIT};
    int64_t time_ms =
        TEST_CLOCK_START_MS + (int64_t)(10 * id) - (int64_t)random_between(random, 0, 25);
    journal_record record = {.id = id, .time_ms = time_ms, .reserve_ms = 40};
    uint64_t kind = random_between(random, 0, 7);
    record.kind = id == 9 ? RECORD_RESET : kinds[CK_MIN(kind, 2)];
    record.cost = random_between(random, 1, 20);
    record.name = random_between(random, 1, 4);
    record.named = random_between(random, 0, 1) && record.kind == RECORD_HIT;
    record.wanted_permits = 4 * random_between(random, 0, 1);
    record.rules = rules[random_between(random, 0, 1)];
    record.admission = (limit_admission){77 + 9, {time_ms - 20, 2}, 100};
    return record;
}

/* A fold holds each record's verdict and the history after them, so this pins the replay itself. */
static void a_released_journal_is_replayed_as_released(void **state) {
    static limit_journal journal;
    ck_buffer value = {0};
    uint64_t random = 1;
    caskit__limit_begin(&journal, 77);
    caskit__limit_fold(&value, &journal, 0, TEST_CLOCK_START_MS);
    for (uint64_t id = 1; id <= RECENT_VERDICTS; id++) {
        journal_record record = drawn_record(&random, id);
        caskit__record_encode(&value, &record);
    }
    assert_golden("limit_journal_records", caskit__buffer_bytes(&value));
    assert_ok(caskit__limit_replay(&journal, golden_load("limit_journal_records"), NULL, 0,
                                   &fixture.error));
    size_t effective = 0;
    for (size_t i = 0; i < RECENT_VERDICTS; i++) {
        effective += journal.latest[i].outcome > 0;
    }
    assert_in_range(effective, 10, RECENT_VERDICTS - 10);
    caskit__buffer_clear(&value);
    journal.head.last_hit.size = 0; /* The file is older than this field. */
    caskit__limit_fold(&value, &journal, 0, TEST_CLOCK_START_MS + 700);
    assert_golden("limit_journal_folded", caskit__buffer_bytes(&value));
    caskit__buffer_free(&value);
}

static void a_release_ahead_of_its_hit_is_written_and_read(void **state) {
    static limit_journal journal;
    ck_buffer value = {0};
    caskit__limit_begin(&journal, 77);
    caskit__limit_fold(&value, &journal, 0, TEST_CLOCK_START_MS);
    journal_record release = {RECORD_RELEASE, .id = 1, .time_ms = TEST_CLOCK_START_MS, .name = 2,
                              .may_be_early = true};
    caskit__record_encode(&value, &release);
    assert_golden("limit_early_release", caskit__buffer_bytes(&value));

    journal_record hit = {RECORD_HIT, .id = 2, .time_ms = TEST_CLOCK_START_MS, .cost = 1,
                          .named = true};
    hit.rules = (limit_rules){1, .has_terms = true,
                              .at = {{1, 60000, .kind = CASKIT_RATELIMIT_CONCURRENT}}};
    caskit__record_encode(&value, &hit);
    assert_ok(
        caskit__limit_replay(&journal, caskit__buffer_bytes(&value), NULL, 0, &fixture.error));
    require(is_admission(journal.latest[1].outcome) && journal.history.slot_count == 0);
    caskit__buffer_free(&value);
}

#define LONG_SUBJECT "a subject that is so long that its key has only its hash"
#define LONG_KEY "ck::limit:api:#270d5c3a59215e56304c2855ce248bd5bf610d870f3a61b897ccab5a9cd2e186"

static caskit_status restore_forty(void *context, const caskit_ratelimit_period *period,
                                   uint64_t *used) {
    *used = 40;
    return CASKIT_OK;
}

static void assert_settled_value(const char *name) {
    /* A peek waits behind any fold that no call has waited for. */
    assert_ok(caskit_ratelimit_peek(limiter, policy, CASKIT_STR(LONG_SUBJECT), 1, &decision, NULL));
    assert_golden_value(name, LONG_KEY);
}

static void use_each_kind_of_record(char *ticket) {
    caskit_bytes subject = CASKIT_STR(LONG_SUBJECT);
    caskit_ratelimit_policy *queue;
    assert_ok(caskit_ratelimit_policy_parse(&queue, "10/1s", NULL));
    assert_ok(caskit_ratelimit_reserve(limiter, policy, subject, 9, ticket, &decision, NULL));
    assert_ok(caskit_ratelimit_renew(limiter, subject, ticket, NULL));
    assert_ok(caskit_ratelimit_release(limiter, subject, ticket, NULL));
    assert_ok(caskit_ratelimit_settle(limiter, subject, ticket, 5, NULL));
    assert_ok(caskit_ratelimit_reserve(limiter, policy, subject, 2, ticket, &decision, NULL));
    assert_ok(caskit_ratelimit_book(limiter, queue, subject, 8, 5000, NULL, &decision, NULL));
    assert_ok(caskit_ratelimit_block(limiter, subject, 30000, NULL));
    assert_settled_value("limit_terms_records");
    assert_ok(caskit_ratelimit_charge(limiter, policy, subject, 3, &decision, NULL));
    assert_settled_value("limit_terms_folded");
    assert_ok(caskit_ratelimit_charge(limiter, policy, subject, 1, &decision, NULL));
    assert_settled_value("limit_terms_charge");
    caskit_ratelimit_policy_free(queue);
}

/* Each file has a restored period, a slot, a booking, a ban and a settled ticket. */
static void calendars_slots_bookings_bans_and_tickets_are_written_and_read(void **state) {
    static const char *const files[] = {"limit_terms_records", "limit_terms_folded",
                                        "limit_terms_charge"};
    static const uint64_t charged[] = {0, 3, 4};
    caskit_bytes subject = CASKIT_STR(LONG_SUBJECT);
    clock = TEST_CLOCK();
    assert_ok(caskit_ratelimit_policy_parse(
        &policy, "100/calendar-day@Asia/Kolkata,2 concurrent,50/1m ban 1h", NULL));
    assert_ok(caskit_ratelimit_open(&limiter, golden_client(&clock), "api",
                                    &CASKIT_RATELIMIT_OPTIONS(.restore = restore_forty), NULL));
    char ticket[CASKIT_RATELIMIT_TICKET_SIZE];
    use_each_kind_of_record(ticket);
    assert_golden("limit_ticket", CASKIT_STR(ticket));

    for (size_t i = 0; i < COUNT(files); i++) {
        clock = TEST_CLOCK();
        golden_plant(files[i], LONG_KEY);
        assert_ok(caskit_ratelimit_peek(limiter, policy, subject, 1, &decision, NULL));
        assert_true(decision.blocked && decision.retry_after_ms == 30000);
        test_clock_advance_ms(&clock, 30000);
        assert_ok(caskit_ratelimit_peek(limiter, policy, subject, 1, &decision, NULL));
        assert_int_equal(decision.rule_remaining[0], 100 - 40 - 5 - 2 - 8 - charged[i]);
        assert_int_equal(decision.rule_remaining[1], 1);
        assert_ok(caskit_ratelimit_settle(limiter, subject, ticket, 0, NULL));
        assert_ok(caskit_ratelimit_peek(limiter, policy, subject, 1, &decision, NULL));
        assert_int_equal(decision.rule_remaining[1], 2);
        assert_int_equal(decision.rule_remaining[2], 50 - 5 - 8 - charged[i]);
    }
    close_limiter();
}

static void traces_are_written_and_read(void **state) {
    caskit_bytes subject = CASKIT_STR(LONG_SUBJECT);
    clock = TEST_CLOCK();
    assert_ok(caskit_ratelimit_policy_parse(&policy, "100/1m", NULL));
    assert_ok(caskit_ratelimit_open(&limiter, golden_client(&clock), "api",
                                    &CASKIT_RATELIMIT_OPTIONS(.on_failure = CASKIT_RATELIMIT_ALLOW),
                                    NULL));
    char ticket[CASKIT_RATELIMIT_TICKET_SIZE];
    /* Eight are folded, and the last stays a record. */
    for (int i = 0; i < 9; i++) {
        assert_ok(caskit_ratelimit_reserve(limiter, policy, subject, 5, ticket, &decision, NULL));
    }
    assert_golden_value("limit_traces", LONG_KEY);
    golden_plant("limit_traces", LONG_KEY);
    assert_ok(caskit_ratelimit_settle(limiter, subject, ticket, 1, NULL));
    assert_ok(caskit_ratelimit_peek(limiter, policy, subject, 1, &decision, NULL));
    assert_int_equal(decision.remaining, 100 - 8 * 5 - 1);
    close_limiter();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_released_history_is_read),
        TEST(a_journal_is_written_as_released),
        TEST(a_released_journal_is_read),
        TEST(a_dropped_receipt_is_written_and_read),
        TEST(a_released_journal_is_replayed_as_released),
        TEST(a_release_ahead_of_its_hit_is_written_and_read),
        TEST(calendars_slots_bookings_bans_and_tickets_are_written_and_read),
        TEST(traces_are_written_and_read),
    };
    /* The files pin appended records, and the other transport folds at each write. */
    unsetenv("CASKIT_TRANSPORT"); // NOLINT(concurrency-mt-unsafe): there is one thread
    return RUN_TESTS(tests, 1);
}
