/* Calendar quotas: their bounds, and how they outlast a loss. */
#include "limiter_case.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

static int64_t utc_ms(const char *text) {
    struct tm parts = {0};
    require(strptime(text, "%Y-%m-%d %H:%M", &parts) != NULL);
    return (int64_t)timegm(&parts) * 1000;
}

static void set_time(limiter_case *api, int64_t time_ms) {
    test_clock_advance_ms(&api->clock, time_ms - api->clock.now_us / 1000);
}

static caskit_status note_period(void *noted, const caskit_ratelimit_period *period,
                                 uint64_t *used) {
    *(caskit_ratelimit_period *)noted = *period;
    *used = 0;
    return CASKIT_OK;
}

static void a_quota_ends_exactly_at_its_boundary(void **state) {
    /* All times are in UTC. */
    static const struct {
        const char *rule, *start, *end;
    } periods[] = {
        {"2/calendar-month", "2028-01-01 00:00", "2028-02-01 00:00"},
        {"2/calendar-month", "2028-02-01 00:00", "2028-03-01 00:00"},
        {"2/calendar-day", "2028-02-29 00:00", "2028-03-01 00:00"},
        {"2/calendar-week", "2029-12-31 00:00", "2030-01-07 00:00"},
        /* Summer time begins and ends: 23 hours, and 25. */
        {"2/calendar-day@Europe/Paris", "2028-03-25 23:00", "2028-03-26 22:00"},
        {"2/calendar-day@Europe/Paris", "2028-10-28 22:00", "2028-10-29 23:00"},
        {"2/calendar-month@America/New_York", "2040-03-01 05:00", "2040-04-01 04:00"},
        {"2/calendar-month@EST5EDT", "2028-03-01 05:00", "2028-04-01 04:00"},
        {"2/calendar-day@Asia/Kolkata", "2028-06-01 18:30", "2028-06-02 18:30"},
        {"2/calendar-week@Australia/Lord_Howe", "2028-09-24 13:30", "2028-10-01 13:00"},
        /* A midnight that is skipped, one that comes twice, and one that is put off. */
        {"2/calendar-day@America/Havana", "2028-03-12 05:00", "2028-03-13 04:00"},
        {"2/calendar-day@America/Havana", "2028-11-05 04:00", "2028-11-06 05:00"},
        {"2/calendar-day@America/Santiago", "2028-04-01 03:00", "2028-04-02 04:00"},
    };
    for (size_t i = 0; i < COUNT(periods); i++) {
        flush_servers();
        int64_t start_ms = utc_ms(periods[i].start);
        int64_t end_ms = utc_ms(periods[i].end);
        caskit_ratelimit_period noted;
        limiter_case api;
        limiter_open(&api, periods[i].rule,
                     &CASKIT_RATELIMIT_OPTIONS(.restore = note_period, .restore_context = &noted));
        set_time(&api, start_ms - 1);
        assert_int_equal(limiter_count_allowed(&api, 3), 2);
        assert_int_equal(noted.end_ms, start_ms);
        set_time(&api, start_ms);
        assert_int_equal(limiter_hit(&api, 1).rule_reset_ms[0], end_ms - start_ms);
        assert_int_equal(noted.start_ms, start_ms);
        set_time(&api, end_ms - 5);
        assert_int_equal(limiter_count_allowed(&api, 3), 1);
        assert_int_equal(limiter_hit(&api, 1).retry_after_ms, 5);
        set_time(&api, end_ms);
        assert_int_equal(limiter_count_allowed(&api, 3), 2);
        limiter_close(&api);
    }
}

static void a_bad_rule_is_refused_with_its_cause(void **state) {
    static const char *const bad[][2] = {
        {"5/calendar-day@Mars/Olympus", "not a time zone"},
        {"5/calendar-day@", "not a time zone"},
        {"5/calendar-day@Europe", "not a time zone"},
        {"5/calendar-day@UTC+5", "not a time zone"},
        {"5/calendar-day@/usr/share/zoneinfo/UTC", "not a time zone"},
        {"5/calendar-day@Europe/../UTC", "not a time zone"},
        {"5/calendar-year", "not a period"},
        {"5/calendar-day Europe/Paris", "not a period"},
        {"1001 concurrent", "from 0 to 1000"},
        {"3 concurrent lease 0s", "at least 1ms"},
        {"5/1m lease 1s", "not a duration"},
        {"5/1m ban", "not a duration: write a rule's ban"},
        {"5/1m ban soon", "not a duration: write a rule's ban"},
        {"5/1m ban 15", "the ban '15' is ambiguous"},
        {"5/1m ban 1M", "the ban '1M' is ambiguous"},
        {"3 concurrent lease 15", "the lease '15' is ambiguous"},
    };
    for (size_t i = 0; i < COUNT(bad); i++) {
        caskit_ratelimit_policy *policy;
        assert_fails(caskit_ratelimit_policy_parse(&policy, bad[i][0], &fixture.error),
                     CASKIT_INVALID_ARGUMENT, bad[i][1]);
    }
}

typedef struct ledger {
    limiter_case api;
    _Atomic uint64_t used;
    _Atomic size_t lookups;
    uint64_t used_before_the_loss;
    caskit_status status;
} ledger;

static caskit_status look_up(void *context, const caskit_ratelimit_period *period, uint64_t *used) {
    ledger *self = context;
    self->lookups++;
    *used = self->used_before_the_loss;
    return strcmp(period->label, "month") == 0 && memcmp(period->subject.data, "user", 4) == 0
               ? self->status
               : CASKIT_INVALID_ARGUMENT;
}

static void open_ledger(ledger *self) {
    limiter_open(&self->api, "month=100/calendar-month",
                 &CASKIT_RATELIMIT_OPTIONS(.restore = look_up, .restore_context = self));
}

static bool use_up(void *context, size_t index) {
    ledger *self = context;
    for (int i = 0; i < 10; i++) {
        caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
        if (caskit_ratelimit_hit(self->api.limiter, self->api.policy, CASKIT_STR("user"), 1,
                                 &decision, NULL) != CASKIT_OK ||
            decision.after_loss) {
            return false;
        }
        self->used += decision.allowed;
    }
    return true;
}

static void a_quota_is_restored_once_after_a_restart_under_racing_callers(void **state) {
    ledger *self = shared_memory(sizeof *self);
    open_ledger(self);
    assert_int_equal(limiter_count_allowed(&self->api, 60), 60);
    assert_int_equal(self->lookups, 1);
    self->used = self->used_before_the_loss = 60;
    server_kill(&fixture.servers[0]);
    server_restart(&fixture.servers[0]);
    assert_int_equal(race_processes(12, use_up, self), 0);
    assert_int_equal(self->used, 100);
    limiter_close(&self->api);
}

static void a_quota_that_cannot_be_restored_admits_nothing(void **state) {
    ledger self = {.used_before_the_loss = 99, .status = CASKIT_UNAVAILABLE};
    open_ledger(&self);
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    assert_fails(caskit_ratelimit_hit(self.api.limiter, self.api.policy, CASKIT_STR("user"), 1,
                                      &decision, &fixture.error),
                 CASKIT_UNAVAILABLE, "'month' could not be restored");
    self.status = CASKIT_OK;
    assert_int_equal(limiter_peek(&self.api, 1).remaining, 1);
    assert_int_equal(limiter_count_allowed(&self.api, 3), 1);
    limiter_close(&self.api);
}

static void a_spent_quota_is_looked_up_once_however_often_it_refuses(void **state) {
    ledger self = {.used_before_the_loss = 100};
    open_ledger(&self);
    assert_int_equal(limiter_count_allowed(&self.api, 20), 0);
    assert_int_equal(self.lookups, 1);
    limiter_close(&self.api);
}

static void a_charge_that_comes_first_after_a_loss_restores(void **state) {
    ledger self = {.used_before_the_loss = 60, .status = CASKIT_UNAVAILABLE};
    open_ledger(&self);
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    assert_fails(caskit_ratelimit_charge(self.api.limiter, self.api.policy, CASKIT_STR("user"), 10,
                                         &decision, &fixture.error),
                 CASKIT_UNAVAILABLE, "'month' could not be restored");
    self.status = CASKIT_OK;
    assert_ok(caskit_ratelimit_charge(self.api.limiter, self.api.policy, CASKIT_STR("user"), 10,
                                      &decision, NULL));
    assert_int_equal(decision.remaining, 30);
    assert_int_equal(limiter_hit(&self.api, 1).remaining, 29);
    assert_int_equal(self.lookups, 2);
    limiter_close(&self.api);
}

static void what_is_spent_first_after_a_loss_does_not_keep_a_hit_from_restoring(void **state) {
    ledger self = {0};
    limiter_case unaware;
    open_ledger(&self);
    limiter_open(&unaware, "month=100/calendar-month", NULL);
    char ticket[CASKIT_RATELIMIT_TICKET_SIZE];
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    assert_ok(caskit_ratelimit_reserve(self.api.limiter, self.api.policy, CASKIT_STR("user"), 20,
                                       ticket, &decision, NULL));
    flush_servers();
    assert_ok(caskit_ratelimit_settle(self.api.limiter, CASKIT_STR("user"), ticket, 10, NULL));
    assert_ok(caskit_ratelimit_charge(unaware.limiter, unaware.policy, CASKIT_STR("user"), 5,
                                      &decision, NULL));
    self.used_before_the_loss = 60;
    assert_int_equal(limiter_hit(&self.api, 1).remaining, 39);
    limiter_close(&unaware);
    limiter_close(&self.api);
}

static void a_refund_goes_back_to_the_quota(void **state) {
    limiter_case api;
    limiter_open(&api, "10/calendar-month,100/1s", NULL);
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    assert_ok(caskit_ratelimit_hit_named(api.limiter, api.policy, CASKIT_STR("user"), 7,
                                         CASKIT_STR("id"), &decision, NULL));
    test_clock_advance_ms(&api.clock, 5000);
    assert_int_equal(limiter_count_allowed(&api, 9), 3);
    uint64_t refunded;
    assert_ok(caskit_ratelimit_refund(api.limiter, CASKIT_STR("user"), CASKIT_STR("id"), &refunded,
                                      NULL));
    assert_int_equal(refunded, 7);
    decision = limiter_peek(&api, 1);
    assert_true(decision.rule_remaining[0] == 7 && decision.rule_remaining[1] == 97);
    limiter_close(&api);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_quota_ends_exactly_at_its_boundary),
        TEST(a_bad_rule_is_refused_with_its_cause),
        TEST(a_quota_is_restored_once_after_a_restart_under_racing_callers),
        TEST(a_quota_that_cannot_be_restored_admits_nothing),
        TEST(a_spent_quota_is_looked_up_once_however_often_it_refuses),
        TEST(a_charge_that_comes_first_after_a_loss_restores),
        TEST(what_is_spent_first_after_a_loss_does_not_keep_a_hit_from_restoring),
        TEST(a_refund_goes_back_to_the_quota),
    };
    return RUN_TESTS(tests, 1);
}
