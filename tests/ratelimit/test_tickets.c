/* Settled costs, slots, bans and bookings. */
#include "limiter_case.h"
#include "summary.h"

#include <caskit/loop.h>
#include <caskit/ratelimit_headers.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define USER CASKIT_STR("user")

typedef char ticket_text[CASKIT_RATELIMIT_TICKET_SIZE];

static caskit_ratelimit_decision book(limiter_case *api, uint64_t cost, uint64_t wait_ms,
                                      char *ticket) {
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    assert_ok(caskit_ratelimit_book(api->limiter, api->policy, USER, cost, wait_ms, ticket,
                                    &decision, &fixture.error));
    return decision;
}

static bool reserve(limiter_case *api, uint64_t cost, char *ticket) {
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    assert_ok(caskit_ratelimit_reserve(api->limiter, api->policy, USER, cost, ticket, &decision,
                                       &fixture.error));
    assert_int_equal(decision.allowed, ticket[0] != '\0');
    return decision.allowed;
}

static caskit_status settle(limiter_case *api, const char *ticket, uint64_t cost) {
    return caskit_ratelimit_settle(api->limiter, USER, ticket, cost, &fixture.error);
}

static size_t stored_size(void) {
    size_t size = 0;
    free(server_get(&fixture.servers[0], SUBJECT_KEY, &size));
    return size;
}

typedef struct flight {
    limiter_case api;
    ticket_text tickets[200];
} flight;

static bool reserve_4000(void *context, size_t index) {
    flight *all = context;
    return reserve(&all->api, 4000, all->tickets[index]);
}

static bool use_100(void *context, size_t index) {
    flight *all = context;
    return caskit_ratelimit_settle(all->api.limiter, USER, all->tickets[index], 100, NULL) ==
           CASKIT_OK;
}

static void calls_in_flight_spend_exactly_what_they_use(void **state) {
    static flight all;
    limiter_open_on(&all.api, test_client(&CASKIT_CLIENT_OPTIONS(.timeout_ms = 10000), NULL),
                    "1000000/1h,1000000/calendar-month,200 concurrent", NULL);
    assert_int_equal(race_threads(200, reserve_4000, &all), 0);
    assert_int_equal(limiter_peek(&all.api, 1).rule_remaining[0], 200000);
    assert_int_equal(race_threads(200, use_100, &all), 0);
    caskit_ratelimit_decision decision = limiter_peek(&all.api, 1);
    assert_int_equal(decision.rule_remaining[0], 1000000 - 20000);
    assert_int_equal(decision.rule_remaining[1], 1000000 - 20000);
    assert_int_equal(decision.rule_remaining[2], 200);
    limiter_close(&all.api);
}

static void an_increase_counts_from_now_and_once(void **state) {
    limiter_case api;
    ticket_text ticket;
    limiter_open(&api, "1000/1s", NULL);
    assert_true(reserve(&api, 600, ticket));
    test_clock_advance_ms(&api.clock, 5000);
    assert_ok(settle(&api, ticket, 30000));
    test_clock_advance_ms(&api.clock, 400);
    assert_ok(settle(&api, ticket, 30000));
    assert_int_equal(limiter_hit(&api, 1).retry_after_ms, 600);
    limiter_close(&api);
}

static void a_charge_passes_the_limit_and_is_waited_off(void **state) {
    limiter_case api;
    limiter_open(&api, "10/1m ban 1h,1 concurrent", NULL);
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    assert_ok(caskit_ratelimit_charge(api.limiter, api.policy, USER, 25, &decision, NULL));
    assert_true(decision.allowed && decision.remaining == 0 && decision.rule_remaining[1] == 1);
    decision = limiter_peek(&api, 1);
    assert_true(decision.retry_after_ms == 60000 && !decision.blocked);
    limiter_close(&api);
}

static void a_damaged_or_foreign_ticket_changes_nothing(void **state) {
    limiter_case api;
    ticket_text ticket;
    limiter_open(&api, "100/1m,1 concurrent", NULL);
    assert_true(reserve(&api, 60, ticket));
    size_t length = strlen(ticket);
    for (size_t i = 0; i <= length; i++) {
        ticket_text bad = "";
        memcpy(bad, ticket, i);
        assert_true(i == length || settle(&api, bad, 0) == CASKIT_INVALID_ARGUMENT);
        memcpy(bad, ticket, length + 1);
        bad[i] = bad[i] == 'B' ? 'C' : 'B';
        assert_fails(settle(&api, bad, 0), CASKIT_INVALID_ARGUMENT, "damaged");
    }
    assert_status(settle(&api, NULL, 0), CASKIT_INVALID_ARGUMENT);
    assert_fails(caskit_ratelimit_release(api.limiter, CASKIT_STR("other"), ticket, &fixture.error),
                 CASKIT_INVALID_ARGUMENT, "another subject");
    caskit_ratelimit_decision decision = limiter_peek(&api, 1);
    assert_true(decision.rule_remaining[0] == 40 && decision.rule_remaining[1] == 0);
    limiter_close(&api);
}

static void the_largest_ticket_fits(void **state) {
    limiter_case api;
    ticket_text ticket;
    char rules[1000] = "";
    for (int i = 0; i < CASKIT_RATELIMIT_MAX_RULES; i++) {
        sprintf(rules + strlen(rules), "%sr%d=1000000000000/calendar-month ban 36000d",
                i ? "," : "", i);
    }
    limiter_open(&api, rules, &CASKIT_RATELIMIT_OPTIONS(.history_ms = CASKIT_MAX_DURATION_MS));
    assert_true(reserve(&api, CASKIT_RATELIMIT_MAX_LIMIT, ticket));
    assert_in_range(strlen(ticket), 400, sizeof ticket - 100);
    assert_ok(settle(&api, ticket, 0));
    limiter_close(&api);
}

static void a_slot_is_released_renewed_or_lapses(void **state) {
    limiter_case api;
    ticket_text first, second, third;
    limiter_open(&api, "2 concurrent lease 10s", NULL);
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    assert_fails(caskit_ratelimit_hit(api.limiter, api.policy, USER, 1, &decision, &fixture.error),
                 CASKIT_INVALID_ARGUMENT, "needs a ticket");
    assert_fails(caskit_ratelimit_book(api.limiter, api.policy, USER, 1, 5, first, &decision,
                                       &fixture.error),
                 CASKIT_INVALID_ARGUMENT, "cannot wait");
    assert_true(reserve(&api, 50, first) && reserve(&api, 50, second) && !reserve(&api, 1, third));
    assert_ok(caskit_ratelimit_release(api.limiter, USER, second, NULL));
    assert_true(reserve(&api, 1, third));
    assert_ok(caskit_ratelimit_release(api.limiter, USER, second, NULL));
    test_clock_advance_ms(&api.clock, 9700);
    assert_int_equal(limiter_peek(&api, 1).retry_after_ms, 300);
    assert_ok(caskit_ratelimit_renew(api.limiter, USER, first, NULL));
    test_clock_advance_ms(&api.clock, 300);
    assert_status(caskit_ratelimit_renew(api.limiter, USER, third, NULL), CASKIT_NOT_FOUND);
    assert_int_equal(limiter_peek(&api, 1).remaining, 1);
    limiter_close(&api);
}

static void a_settlement_after_a_refusal_does_not_read_first(void **state) {
    limiter_case api;
    ticket_text ticket, refused;
    limiter_open(&api, "100/1h", NULL);
    assert_true(reserve(&api, 100, ticket) && !reserve(&api, 1, refused));
    uint64_t before = counts_of(api.client).round_trips;
    assert_ok(settle(&api, ticket, 10));
    assert_in_range(counts_of(api.client).round_trips - before, 1, by_transport(1, 3));
    assert_int_equal(limiter_peek(&api, 1).remaining, 90);
    limiter_close(&api);
}

typedef struct slot_race {
    limiter_case api;
    _Atomic int inside, most_inside, calls, killed;
} slot_race;

/* A holder that is killed stays inside, as its slot does while the test's clock stands still. */
static bool hold_slots(void *context, size_t index) {
    slot_race *all = context;
    for (int i = 0; i < 10; i++) {
        ticket_text ticket;
        caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
        caskit_ratelimit_reserve(all->api.limiter, all->api.policy, USER, 1, ticket, &decision,
                                 NULL);
        if (!decision.allowed) {
            sleep_ms(2);
            continue;
        }
        int inside = ++all->inside;
        for (int most = all->most_inside; most < inside; most = all->most_inside) {
            atomic_compare_exchange_strong(&all->most_inside, &most, inside);
        }
        if (++all->calls % 3 == 0 && all->killed++ < 3) {
            raise(SIGKILL);
        }
        sleep_ms(2);
        all->inside--;
        while (caskit_ratelimit_release(all->api.limiter, USER, ticket, NULL) != CASKIT_OK) {
            sleep_ms(1);
        }
    }
    return true;
}

static void racing_processes_never_hold_more_slots_and_the_killed_ones_lapse(void **state) {
    slot_race *all = shared_memory(sizeof *all);
    limiter_open(&all->api, "8 concurrent lease 30s", NULL);
    assert_int_equal(race_processes(64, hold_slots, all), 3);
    assert_in_range(all->most_inside, 4, 8);
    assert_in_range(limiter_peek(&all->api, 1).remaining, 0, 5);
    test_clock_advance_ms(&all->api.clock, 30000);
    assert_int_equal(limiter_peek(&all->api, 1).remaining, 8);
    limiter_close(&all->api);
}

static void a_refused_call_on_several_subjects_keeps_no_slot_and_no_quota(void **state) {
    limiter_case api, site;
    ticket_text tickets[2];
    limiter_open(&api, "5 concurrent,9/calendar-day", NULL);
    limiter_open_on(&site, api.client, "1 concurrent", NULL);
    caskit_ratelimit_part parts[] = {
        CASKIT_RATELIMIT_PART(.limiter = api.limiter, .policy = api.policy, .subject = USER,
                              .ticket = tickets[0]),
        CASKIT_RATELIMIT_PART(.limiter = site.limiter, .policy = site.policy,
                              .subject = CASKIT_STR("all"), .ticket = tickets[1]),
    };
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    assert_ok(caskit_ratelimit_hit_all(parts, 2, &decision, NULL));
    assert_ok(settle(&api, tickets[0], 2));
    assert_ok(caskit_ratelimit_hit_all(parts, 2, &decision, NULL));
    assert_true(!decision.allowed && decision.part == 1 && !tickets[0][0] && !tickets[1][0]);
    decision = limiter_peek(&api, 1);
    assert_true(decision.rule_remaining[0] == 5 && decision.rule_remaining[1] == 7);
    limiter_close(&api);
    limiter_close(&site);
}

static void a_ban_is_not_prolonged_and_a_reset_lifts_it(void **state) {
    limiter_case api;
    limiter_open(&api, "100/1h,2/1m ban 15m", NULL);
    assert_int_equal(limiter_count_allowed(&api, 2), 2);
    assert_false(limiter_peek(&api, 1).blocked);
    for (int64_t minutes = 15; minutes > 0; minutes--) {
        caskit_ratelimit_decision decision = limiter_hit(&api, 1);
        assert_true(decision.blocked && decision.tightest_rule == 1 && decision.remaining == 0);
        assert_int_equal(decision.retry_after_ms, minutes * 60000);
        test_clock_advance_ms(&api.clock, 60000);
    }
    assert_int_equal(limiter_count_allowed(&api, 3), 2);
    assert_ok(caskit_ratelimit_reset(api.limiter, USER, NULL));
    assert_true(limiter_hit(&api, 1).allowed);
    limiter_close(&api);
}

static void an_operator_blocks_a_subject_under_any_policy(void **state) {
    limiter_case api;
    limiter_open(&api, "5/1s", NULL);
    assert_ok(caskit_ratelimit_block(api.limiter, USER, 7200000, NULL));
    test_clock_advance_ms(&api.clock, 3600000);
    assert_int_equal(limiter_hit(&api, 1).retry_after_ms, 3600000);
    uint32_t forgotten;
    assert_ok(caskit_ratelimit_forget(api.limiter, USER, &forgotten, NULL));
    assert_true(forgotten && limiter_hit(&api, 1).allowed);
    limiter_close(&api);
}

static void shadow_rules_report_bans_quotas_and_slots_and_refuse_nothing(void **state) {
    limiter_case api;
    ticket_text ticket;
    limiter_open(&api, "9/1s,1/1s ban 1m shadow,3/calendar-day shadow,2 concurrent lease 1h shadow",
                 NULL);
    assert_int_equal(book(&api, 1, 0, ticket).shadow_refusals, 0);
    assert_int_equal(book(&api, 1, 0, ticket).shadow_refusals, 2);
    test_clock_advance_ms(&api.clock, 59999);
    assert_int_equal(book(&api, 1, 0, ticket).shadow_refusals, 2 | 8);
    test_clock_advance_ms(&api.clock, 1000);
    caskit_ratelimit_decision decision = book(&api, 1, 0, ticket);
    assert_true(decision.allowed && !decision.blocked);
    assert_int_equal(decision.shadow_refusals, 4 | 8);
    limiter_close(&api);
}

static void waiters_of_mixed_cost_pass_in_order_within_the_limit(void **state) {
    limiter_case api;
    limiter_open(&api, "10/100ms", NULL);
    assert_true(limiter_hit(&api, 1).allowed);
    uint64_t before = counts_of(api.client).round_trips;
    uint64_t turns_ms[100];
    for (size_t i = 0; i < COUNT(turns_ms); i++) {
        caskit_ratelimit_decision decision = book(&api, i % 7 == 3 ? 8 : 1, 30000, NULL);
        assert_true(decision.allowed);
        turns_ms[i] = i + decision.wait_ms;
        assert_true(i == 0 || turns_ms[i] >= turns_ms[i - 1]);
        uint64_t in_window = 0;
        for (size_t j = 0; j <= i; j++) {
            in_window += turns_ms[j] + 100 > turns_ms[i] ? (j % 7 == 3 ? 8 : 1) : 0;
        }
        assert_in_range(in_window, 1, 10);
        test_clock_advance_ms(&api.clock, 1);
    }
    assert_in_range(turns_ms[99], 1900, 2900);
    assert_in_range(counts_of(api.client).round_trips - before, 100, by_transport(100, 250));
    assert_false(limiter_hit(&api, 1).allowed);
    assert_false(book(&api, 10, 1000, NULL).allowed);
    limiter_close(&api);
}

static void slots_and_bookings_are_bounded_and_so_is_the_value(void **state) {
    limiter_case api;
    ticket_text ticket;
    limiter_open(&api, "1/1s", NULL);
    for (int i = 0; i <= CASKIT_RATELIMIT_MAX_BOOKINGS; i++) {
        assert_int_equal(book(&api, 1, CASKIT_RATELIMIT_MAX_WAIT_MS, NULL).wait_ms, 1000 * i);
    }
    assert_false(book(&api, 1, CASKIT_RATELIMIT_MAX_WAIT_MS, NULL).allowed);
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    assert_status(caskit_ratelimit_book(api.limiter, api.policy, USER, 1,
                                        CASKIT_RATELIMIT_MAX_WAIT_MS + 1, NULL, &decision, NULL),
                  CASKIT_INVALID_ARGUMENT);
    limiter_set_policy(&api, "1000 concurrent shadow,1000000/calendar-day");
    for (int i = 0; i < CASKIT_RATELIMIT_MAX_SLOTS + 100; i++) {
        assert_true(reserve(&api, 1, ticket));
    }
    assert_in_range(stored_size(), 20000, 32000);
    limiter_close(&api);
}

typedef struct waiter {
    limiter_case *api;
    caskit_ratelimit_decision decision;
} waiter;

static caskit_status wait_for_a_turn(void *context, caskit_error *error) {
    waiter *self = context;
    self->decision = CASKIT_RATELIMIT_DECISION();
    return caskit_ratelimit_wait(self->api->limiter, self->api->policy, USER, 1, 5000, NULL,
                                 &self->decision, error);
}

static void waiters_sleep_until_their_turns_also_on_a_loop(void **state) {
    limiter_case api;
    limiter_open_on(
        &api, test_client(&CASKIT_CLIENT_OPTIONS(.transport = CASKIT_TRANSPORT_PIPELINED), NULL),
        "2/50ms", NULL);
    int64_t began_us = monotonic_us();
    caskit_loop *loop;
    assert_ok(caskit_loop_new(&loop, api.client, NULL, NULL));
    waiter waiters[8];
    caskit_call *call;
    for (size_t i = 0; i < COUNT(waiters); i++) {
        waiters[i].api = &api;
        assert_ok(caskit_call_start(&call, loop, wait_for_a_turn, &waiters[i], NULL));
    }
    for (size_t done = 0; done < COUNT(waiters);) {
        caskit_loop_wait(loop, 100);
        for (; (call = caskit_loop_take_done(loop)); done++) {
            assert_ok(caskit_call_finish(call, NULL));
            assert_true(monotonic_us() - began_us >= (int64_t)(done / 2) * 50000 - 1000);
        }
    }
    for (size_t i = 0; i < COUNT(waiters); i++) {
        assert_true(waiters[i].decision.allowed);
    }
    caskit_loop_free(loop);
    limiter_close(&api);
}

static void failing_open_keeps_slots_quotas_settlements_and_bans(void **state) {
    limiter_case api;
    ticket_text first, second, third;
    limiter_open(&api, "2 concurrent,100/calendar-day,1000/1m",
                 &CASKIT_RATELIMIT_OPTIONS(.on_failure = CASKIT_RATELIMIT_ALLOW));
    assert_true(reserve(&api, 40, first));
    server_kill(&fixture.servers[0]);
    assert_true(reserve(&api, 60, second) && !reserve(&api, 1, third));
    assert_status(settle(&api, first, 10), CASKIT_UNAVAILABLE);
    assert_status(settle(&api, second, 20), CASKIT_UNAVAILABLE);
    assert_true(!reserve(&api, 71, third) && reserve(&api, 69, first) && reserve(&api, 1, second));
    limiter_set_policy(&api, "2 concurrent");
    assert_false(reserve(&api, 1, third));
    assert_ok(caskit_ratelimit_renew(api.limiter, USER, first, NULL));
    assert_ok(caskit_ratelimit_release(api.limiter, USER, second, NULL));
    assert_true(reserve(&api, 1, third));

    limiter_set_policy(&api, "1/1s ban 1h");
    assert_true(limiter_hit(&api, 1).blocked);
    test_clock_advance_ms(&api.clock, 5000);
    assert_int_equal(limiter_hit(&api, 1).retry_after_ms, 3595000);
    limiter_close(&api);
}

static void failing_open_refuses_nobody_for_calls_that_ended_elsewhere(void **state) {
    limiter_case api, other;
    ticket_text first, second, third;
    limiter_open(&api, "2 concurrent",
                 &CASKIT_RATELIMIT_OPTIONS(.on_failure = CASKIT_RATELIMIT_ALLOW));
    limiter_open(&other, "2 concurrent", NULL);
    assert_true(reserve(&other, 1, first) && reserve(&other, 1, second));
    assert_false(reserve(&api, 1, third));
    assert_ok(caskit_ratelimit_release(other.limiter, USER, first, NULL));
    assert_ok(caskit_ratelimit_release(other.limiter, USER, second, NULL));
    server_kill(&fixture.servers[0]);
    assert_true(reserve(&api, 1, first) && reserve(&api, 1, second));
    assert_false(reserve(&api, 1, third));
    limiter_close(&other);
    limiter_close(&api);
}

static void handles_can_share_a_local_table_and_judge_without_a_server(void **state) {
    limiter_case api, other;
    limiter_open(&api, "3/1m", &CASKIT_RATELIMIT_OPTIONS(.on_failure = CASKIT_RATELIMIT_ALLOW));
    limiter_open(
        &other, "3/1m",
        &CASKIT_RATELIMIT_OPTIONS(.on_failure = CASKIT_RATELIMIT_ALLOW, .local_from = api.limiter));
    assert_true(limiter_hit(&api, 1).allowed);
    for (int i = 0; i < 4; i++) {
        caskit_ratelimit_part part =
            CASKIT_RATELIMIT_PART(.limiter = i % 2 ? api.limiter : other.limiter,
                                  .policy = api.policy, .subject = USER);
        caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
        assert_ok(caskit_ratelimit_hit_locally(&part, 1, &decision, NULL));
        assert_true(decision.degraded && decision.allowed == (i < 2));
    }
    assert_int_equal(limiter_peek(&api, 1).remaining, 2);
    limiter_close(&other);
    limiter_close(&api);
}

static void add_line(void *lines, const char *name, const char *value) {
    sprintf((char *)lines + strlen(lines), "%s: %s\n", name, value);
}

static void assert_headers(limiter_case *api, const char *expected) {
    char lines[1000] = "";
    ticket_text ticket;
    caskit_ratelimit_decision decision = book(api, 1, 0, ticket);
    assert_ok(caskit_ratelimit_headers(api->policy, &decision, CASKIT_RATELIMIT_HEADERS_IETF,
                                       add_line, lines, NULL));
    assert_contains(lines, expected);
}

static void headers_fit_each_kind_of_rule(void **state) {
    limiter_case api;
    limiter_open(&api, "c=1 concurrent,m=9/calendar-month", NULL);
    assert_headers(&api, "RateLimit-Policy: \"c\";q=1;qu=\"concurrent-requests\", "
                         "\"m\";q=9\nRateLimit: \"c\";r=0;a=0\n");
    assert_headers(&api, "RateLimit: \"c\";r=0;a=0\nRetry-After: 1\n");
    limiter_set_policy(&api, "d=1/calendar-day");
    test_clock_advance_ms(&api.clock, 86400000 - TEST_CLOCK_START_MS % 86400000 + 86000000);
    assert_headers(&api, "\"d\";q=1;w=86400\nRateLimit: \"d\";r=0;t=400;a=0;w=400\n");
    assert_headers(&api, "Retry-After: 400\n");
    limiter_set_policy(&api, "b=1/1m ban 15m");
    assert_headers(&api, "RateLimit: \"b\";r=0;t=900;a=0;w=900\nRetry-After: 900\n");
    limiter_close(&api);
}

static void a_value_tells_who_is_refused_without_a_policy(void **state) {
    limiter_case api;
    limiter_open(&api, "100/1h,8/1m", NULL);
    assert_int_equal(limiter_count_allowed(&api, 8), 8);
    assert_false(limiter_peek(&api, 1).allowed);
    size_t size;
    char *value = server_get(&fixture.servers[0], SUBJECT_KEY, &size);
    caskit_ratelimit_usage summary;
    assert_ok(caskit__limit_summarize(&summary, (caskit_bytes){value, size},
                                      TEST_CLOCK_START_MS + 1000, NULL));
    assert_true(summary.used == 8 && summary.limit == 8 && summary.retry_after_ms == 59000);
    free(value);
    limiter_close(&api);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(calls_in_flight_spend_exactly_what_they_use),
        TEST(an_increase_counts_from_now_and_once),
        TEST(a_charge_passes_the_limit_and_is_waited_off),
        TEST(a_damaged_or_foreign_ticket_changes_nothing),
        TEST(the_largest_ticket_fits),
        TEST(a_slot_is_released_renewed_or_lapses),
        TEST(a_settlement_after_a_refusal_does_not_read_first),
        TEST(racing_processes_never_hold_more_slots_and_the_killed_ones_lapse),
        TEST(a_refused_call_on_several_subjects_keeps_no_slot_and_no_quota),
        TEST(a_ban_is_not_prolonged_and_a_reset_lifts_it),
        TEST(an_operator_blocks_a_subject_under_any_policy),
        TEST(shadow_rules_report_bans_quotas_and_slots_and_refuse_nothing),
        TEST(waiters_of_mixed_cost_pass_in_order_within_the_limit),
        TEST(slots_and_bookings_are_bounded_and_so_is_the_value),
        TEST(waiters_sleep_until_their_turns_also_on_a_loop),
        TEST(failing_open_keeps_slots_quotas_settlements_and_bans),
        TEST(failing_open_refuses_nobody_for_calls_that_ended_elsewhere),
        TEST(handles_can_share_a_local_table_and_judge_without_a_server),
        TEST(headers_fit_each_kind_of_rule),
        TEST(a_value_tells_who_is_refused_without_a_policy),
    };
    return RUN_TESTS(tests, 1);
}
