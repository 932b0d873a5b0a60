#include "sweep.h"

#include <caskit/ratelimit_list.h>

#include <caskit-private/checks.h>

#include <string.h>

#define RULES "burst=100/1s,minute=1000/1m"

static uint64_t admitted;

static void check_usage(void *context, const caskit_ratelimit_usage *usage) {
    require(usage->used > 0);
}

static caskit_status hit_and_refund(caskit_ratelimit *limiter,
                                    const caskit_ratelimit_policy *policy) {
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    caskit_error *error = &fixture.error;
    for (int round = 0; round < 6; round++) {
        CK_TRY(caskit_ratelimit_hit(limiter, policy, CASKIT_STR("s"), 1, &decision, error));
        require(decision.allowed);
        admitted++;
    }
    caskit_bytes other = CASKIT_STR("t");
    CK_TRY(caskit_ratelimit_hit_named(limiter, policy, other, 5, other, &decision, error));
    uint64_t refunded;
    CK_TRY(caskit_ratelimit_refund(limiter, other, other, &refunded, error));
    assert_int_equal(refunded, 5);
    caskit_ratelimit_part parts[] = {
        CASKIT_RATELIMIT_PART(.limiter = limiter, .policy = policy, .subject = other),
        CASKIT_RATELIMIT_PART(.limiter = limiter, .policy = policy, .subject = CASKIT_STR("s"),
                              .cost = 100),
    };
    CK_TRY(caskit_ratelimit_hit_all(parts, COUNT(parts), &decision, error));
    require(!decision.allowed);
    CK_TRY(caskit_ratelimit_list(limiter, NULL, check_usage, NULL, NULL, error));
    return caskit_ratelimit_reset(limiter, other, error);
}

static caskit_status use_limiter(caskit_client *client) {
    caskit_ratelimit_policy *policy;
    admitted = 0;
    CK_TRY(caskit_ratelimit_policy_parse(&policy, RULES, &fixture.error));
    caskit_ratelimit *limiter;
    caskit_status status = caskit_ratelimit_open(
        &limiter, client, "api", &CASKIT_RATELIMIT_OPTIONS(.reserve_permits = 4), &fixture.error);
    if (status == CASKIT_OK) {
        status = hit_and_refund(limiter, policy);
    }
    if (status == CASKIT_OK) {
        char *metrics;
        status = caskit_metrics_text(&metrics, client, &fixture.error);
        require(status == CASKIT_OK ? strstr(metrics, "limiter=\"api\"") != NULL : !metrics);
        caskit_metrics_free(metrics);
    }
    caskit_ratelimit_close(limiter);
    caskit_ratelimit_policy_free(policy);
    return status;
}

static void check_admissions_were_recorded(caskit_client *client, caskit_status status) {
    caskit_ratelimit_policy *policy;
    caskit_ratelimit *limiter;
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    assert_ok(caskit_ratelimit_policy_parse(&policy, RULES, &fixture.error));
    assert_ok(caskit_ratelimit_open(&limiter, client, "api", NULL, &fixture.error));
    assert_ok(
        caskit_ratelimit_peek(limiter, policy, CASKIT_STR("s"), 1, &decision, &fixture.error));
    require(decision.remaining <= 100 - admitted);
    caskit_ratelimit_close(limiter);
    caskit_ratelimit_policy_free(policy);
}

static void the_limiter_survives_each_failed_allocation(void **state) {
    sweep_allocations(use_limiter, check_admissions_were_recorded);
}

static caskit_status reserve_and_settle(caskit_ratelimit *limiter,
                                        const caskit_ratelimit_policy *policy) {
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    char ticket[CASKIT_RATELIMIT_TICKET_SIZE];
    caskit_ratelimit_part part =
        CASKIT_RATELIMIT_PART(.limiter = limiter, .policy = policy, .subject = CASKIT_STR("s"),
                              .ticket = ticket);
    CK_TRY(caskit_ratelimit_hit_locally(&part, 1, &decision, &fixture.error));
    CK_TRY(caskit_ratelimit_settle(limiter, part.subject, ticket, 0, &fixture.error));
    CK_TRY(caskit_ratelimit_reserve(limiter, policy, part.subject, 1, ticket, &decision,
                                    &fixture.error));
    CK_TRY(caskit_ratelimit_settle(limiter, part.subject, ticket, 2, &fixture.error));
    admitted += 2;
    return CASKIT_OK;
}

static caskit_status use_tickets(caskit_client *client) {
    caskit_ratelimit_policy *policy;
    admitted = 0;
    CK_TRY(caskit_ratelimit_policy_parse(&policy, RULES ",9/calendar-day@Asia/Tokyo,2 concurrent",
                                         &fixture.error));
    caskit_ratelimit *limiter;
    caskit_status status = caskit_ratelimit_open(
        &limiter, client, "api", &CASKIT_RATELIMIT_OPTIONS(.on_failure = CASKIT_RATELIMIT_ALLOW),
        &fixture.error);
    if (status == CASKIT_OK) {
        status = reserve_and_settle(limiter, policy);
    }
    caskit_ratelimit_close(limiter);
    caskit_ratelimit_policy_free(policy);
    return status;
}

static void check_the_value_opens(caskit_client *client, caskit_status status) {
    admitted = CK_MIN(admitted, 1);
    check_admissions_were_recorded(client, status);
}

static void tickets_and_the_local_table_survive_each_failed_allocation(void **state) {
    sweep_allocations(use_tickets, check_the_value_opens);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_limiter_survives_each_failed_allocation),
        TEST(tickets_and_the_local_table_survive_each_failed_allocation),
    };
    return RUN_TESTS(tests, 1);
}
