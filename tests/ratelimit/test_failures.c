/* What the limiter answers when memcached fails, and when rivals leave it no turn. */
#include "exchange/exchange.h"
#include "limiter_case.h"

#include <caskit-private/turns.h>

#include <harness/tap.h>
#include <support/slow_relay.h>

#include <stdio.h>

#define ON_FAILURE(mode) (&CASKIT_RATELIMIT_OPTIONS(.on_failure = CASKIT_RATELIMIT_##mode))

static bool has_second_part;

static caskit_status try_hit(limiter_case *api, caskit_ratelimit_decision *decision) {
    *decision = CASKIT_RATELIMIT_DECISION();
    caskit_ratelimit_part user =
        CASKIT_RATELIMIT_PART(.limiter = api->limiter, .policy = api->policy,
                              .subject = CASKIT_STR("user"));
    caskit_ratelimit_part parts[] = {user, user};
    parts[1].subject = CASKIT_STR("all");
    return has_second_part
               ? caskit_ratelimit_hit_all(parts, 2, decision, NULL)
               : caskit_ratelimit_hit(api->limiter, api->policy, user.subject, 1, decision, NULL);
}

static void a_stopped_server_gives_the_chosen_answer_marked_degraded(void **state) {
    limiter_case failing;
    limiter_case allowing;
    limiter_case refusing;
    limiter_open(&failing, "5/1m", NULL);
    limiter_open(&allowing, "5/1m", ON_FAILURE(ALLOW));
    limiter_open(&refusing, "5/1m", ON_FAILURE(REFUSE));
    assert_int_equal(limiter_count_allowed(&allowing, 3), 3);
    server_kill(&fixture.servers[0]);

    caskit_ratelimit_decision decision;
    assert_status(try_hit(&failing, &decision), CASKIT_UNAVAILABLE);
    decision = limiter_hit(&allowing, 1);
    assert_true(decision.allowed && decision.degraded);
    assert_contains(fixture.error.message, fixture.servers[0].address);
    decision = limiter_hit(&refusing, 1);
    assert_false(decision.allowed);
    assert_int_equal(decision.degraded, CASKIT_UNAVAILABLE);
    assert_true(decision.retry_after_ms > 0);
    limiter_close(&failing);
    limiter_close(&allowing);
    limiter_close(&refusing);
}

static bool is_allowed_degraded(void *api, size_t index) {
    caskit_ratelimit_decision decision;
    return try_hit(api, &decision) == CASKIT_OK && decision.allowed && decision.degraded;
}

static void threads_that_queue_behind_a_silent_server_all_fail_open(void **state) {
    limiter_case api;
    limiter_open_on(&api, test_client(&CASKIT_CLIENT_OPTIONS(.timeout_ms = 200), NULL), "16/1m",
                    ON_FAILURE(ALLOW));
    server_pause(&fixture.servers[0]);
    assert_int_equal(race_threads(16, is_allowed_degraded, &api), 0);
    limiter_close(&api);
}

typedef struct outage {
    limiter_case api;
    _Atomic size_t answered;
} outage;

/* The server comes back only once all but the one that is trying it have their answers. */
static bool hit_during_outage(void *context, size_t index) {
    outage *scene = context;
    caskit_ratelimit_decision decision;
    bool answered = try_hit(&scene->api, &decision) == CASKIT_OK;
    if (++scene->answered == 7) {
        server_resume(&fixture.servers[0]);
    }
    return answered && !decision.degraded;
}

static void threads_do_not_queue_behind_the_one_that_tries_a_silent_server(void **state) {
    outage scene = {.api.clock = TEST_CLOCK()};
    caskit_client *client =
        test_client(&CASKIT_CLIENT_OPTIONS(.timeout_ms = 5000), &scene.api.clock);
    limiter_open_on(&scene.api, client, "5/1m", ON_FAILURE(ALLOW));
    client_server(client, 0)->down_until_us = scene.api.clock.now_us;
    server_pause(&fixture.servers[0]);
    assert_int_equal(race_threads(8, hit_during_outage, &scene), 7);
    limiter_close(&scene.api);
}

typedef struct crowded {
    limiter_case rival;
    size_t steps_until_silence;
} crowded;

/* Writers race only to make a subject, so the rival makes it each time, and it is lost again. */
static tap_action let_a_rival_win(void *context, const tap_step *step) {
    crowded *scene = context;
    if (step->command && step->command->verb == CK_ADD) {
        limiter_hit(&scene->rival, 1);
    } else {
        server_delete(&fixture.servers[0], SUBJECT_KEY);
    }
    return step->number < scene->steps_until_silence ? TAP_PASS : TAP_LOSE_REQUEST;
}

static void contention_is_judged_locally(void **state) {
    /* Either the attempts run out, or a step fails after the first lost race. */
    static const size_t silences[] = {SIZE_MAX, 2, 3};
    for (size_t i = 0; i < COUNT(silences); i++) {
        crowded scene = {.steps_until_silence = silences[i]};
        limiter_open(&scene.rival, "100/1m", NULL);
        caskit_client *client =
            test_client(&CASKIT_CLIENT_OPTIONS(.max_attempts = 3), &scene.rival.clock);
        limiter_case api;
        limiter_open_on(&api, tap_client(client, let_a_rival_win, &scene), "1/1m",
                        ON_FAILURE(ALLOW));
        caskit_ratelimit_decision decision = limiter_hit(&api, 1);
        assert_true(decision.allowed && decision.degraded);
        decision = limiter_hit(&api, 1);
        assert_true(!decision.allowed && decision.degraded);
        limiter_close(&api);
        limiter_close(&scene.rival);
    }
}

static tap_action lose_every_third_reply(void *writes, const tap_step *step) {
    bool appends = step->command && step->command->verb == CK_APPEND;
    return appends && (*(size_t *)writes)++ % 3 == 1 ? TAP_LOSE_REPLY : TAP_PASS;
}

static void a_lost_reply_spends_once(void **state) {
    size_t writes = 0;
    limiter_case api;
    limiter_open_on(&api, tap_client(test_client(NULL, NULL), lose_every_third_reply, &writes),
                    "20/1h", NULL);
    assert_int_equal(limiter_count_allowed(&api, 30), 20);
    /* The first hit made the subject, and the first refusal was appended too. */
    assert_int_equal(writes, 20);
    limiter_close(&api);
}

static tap_action delay_the_write(void *rival, const tap_step *step) {
    if (step->command && step->command->verb == CK_ADD) {
        assert_true(limiter_hit(rival, 1).allowed);
        test_clock_advance_ms(&((limiter_case *)rival)->clock, 11000);
        assert_true(server_delete(&fixture.servers[0], SUBJECT_KEY));
    }
    return TAP_PASS;
}

static void a_first_hit_that_lands_after_a_rival_came_and_went_is_not_trusted(void **state) {
    limiter_case rival;
    limiter_case api;
    limiter_open(&rival, "1/1s", NULL);
    limiter_open_on(&api, tap_client(test_client(NULL, &rival.clock), delay_the_write, &rival),
                    "1/1s", NULL);
    caskit_ratelimit_decision decision;
    assert_status(try_hit(&api, &decision), CASKIT_OUTCOME_UNKNOWN);
    assert_false(decision.allowed);
    limiter_close(&api);
    limiter_close(&rival);
}

typedef struct crowd {
    limiter_case api;
    _Atomic size_t admitted;
    _Atomic size_t answered;
} crowd;

static bool hit_in_a_crowd(void *context, size_t index) {
    crowd *scene = context;
    sleep_ms(20 * (int64_t)(index % 6));
    /* On a busy machine, it can take longer until a reply comes in time. */
    for (int i = 0; i < (scene->answered > 0 ? 4 : 100); i++) {
        caskit_ratelimit_decision decision;
        if (try_hit(&scene->api, &decision) != CASKIT_OK) {
            return false;
        }
        scene->admitted += decision.allowed;
        scene->answered += !decision.degraded;
    }
    return true;
}

static void open_for_a_crowd(crowd *scene, const char *address, uint64_t timeout_ms) {
    limiter_open_on(
        &scene->api,
        test_client(&CASKIT_CLIENT_OPTIONS(.servers = address, .timeout_ms = timeout_ms), NULL),
        "1/1h", ON_FAILURE(ALLOW));
}

/* Returns how many callers were waiting for the server at a time, on average and at the least. */
static uint64_t check_crowd_behind_slow_replies(size_t threads, int64_t delay_ms,
                                                uint64_t timeout_ms) {
    slow_relay slow;
    slow_relay_start(&slow, &fixture.servers[0], delay_ms * 1000);
    crowd scene = {0};
    open_for_a_crowd(&scene, slow.address, timeout_ms);
    assert_true(limiter_hit(&scene.api, 1).allowed);
    int64_t began_us = monotonic_us();
    assert_int_equal(race_threads(threads, hit_in_a_crowd, &scene), 0);
    int64_t elapsed_ms = (monotonic_us() - began_us) / 1000;
    slow_relay_stop(&slow);
    assert_int_equal(scene.admitted, 0);
    require(scene.answered > 0);
    limiter_close(&scene.api);
    return scene.answered * (uint64_t)delay_ms / (uint64_t)elapsed_ms;
}

static void a_crowd_behind_slow_replies_is_never_admitted(void **state) {
    check_crowd_behind_slow_replies(6, (int64_t)by_transport(180, 90), 300);
}

/* Calls on several subjects cannot share a write, and more come than may work at a time. */
static void a_crowd_on_several_subjects_is_never_admitted(void **state) {
    has_second_part = true;
    uint64_t at_a_time = check_crowd_behind_slow_replies(5 * (size_t)CK_TURNS_AT_ONCE, 200, 1050);
    has_second_part = false;
    /* A busy machine only lowers the figure. */
    assert_in_range(at_a_time, 0, CK_TURNS_AT_ONCE);
}

static bool make_a_first_request(void *api, size_t index) {
    limiter_case *self = api;
    caskit_ratelimit_policy *overall;
    assert_ok(caskit_ratelimit_policy_parse(&overall, "100/1h", NULL));
    caskit_ratelimit_part parts[] = {
        CASKIT_RATELIMIT_PART(.limiter = self->limiter, .policy = self->policy,
                              .subject = {&index, sizeof index}),
        CASKIT_RATELIMIT_PART(.limiter = self->limiter, .policy = overall,
                              .subject = CASKIT_STR("all")),
    };
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    caskit_status status = caskit_ratelimit_hit_all(parts, 2, &decision, NULL);
    caskit_ratelimit_policy_free(overall);
    return status == CASKIT_OK && decision.allowed;
}

static void no_delay_refuses_a_subject_within_its_limit(void **state) {
    for (int64_t delay_ms = 0; delay_ms <= 200; delay_ms += 40) {
        char name[16];
        snprintf(name, sizeof name, "n%d", (int)delay_ms);
        slow_relay slow;
        slow_relay_start(&slow, &fixture.servers[0], delay_ms * 1000);
        caskit_client_options options =
            CASKIT_CLIENT_OPTIONS(.servers = slow.address, .timeout_ms = 100,
                                  .key_namespace = name);
        limiter_case api;
        limiter_open_on(&api, test_client(&options, NULL), "1/1h", ON_FAILURE(ALLOW));
        assert_int_equal(race_threads(100, make_a_first_request, &api), 0);
        slow_relay_stop(&slow);
        limiter_close(&api);
    }
}

typedef struct flapping {
    limiter_case api;
    tap_action action;
} flapping;

static tap_action act_as_told(void *action, const tap_step *step) {
    return *(tap_action *)action;
}

static void open_flapping(flapping *scene, const char *rules) {
    *scene = (flapping){.api.clock = TEST_CLOCK(), .action = TAP_PASS};
    limiter_open_on(&scene->api,
                    tap_client(test_client(NULL, &scene->api.clock), act_as_told, &scene->action),
                    rules, ON_FAILURE(ALLOW));
}

static void failing_open_goes_on_from_the_history_that_was_last_read(void **state) {
    limiter_case api;
    limiter_case other;
    limiter_open(&api, "10/1m", ON_FAILURE(ALLOW));
    limiter_open_on(&other, api.client, "10/1m", NULL);
    assert_int_equal(limiter_count_allowed(&other, 5), 5);
    test_clock_advance_ms(&api.clock, 20000);
    assert_true(limiter_hit(&api, 1).allowed);
    server_kill(&fixture.servers[0]);

    assert_true(limiter_peek(&api, 4).allowed);
    assert_int_equal(limiter_count_allowed(&api, 20), 4);
    caskit_ratelimit_decision refusal = limiter_hit(&api, 1);
    assert_true(refusal.degraded);
    assert_in_range(refusal.retry_after_ms, 39000, 40000);
    test_clock_advance_ms(&api.clock, 40000);
    assert_int_equal(limiter_count_allowed(&api, 20), 5);
    limiter_close(&api);
    limiter_close(&other);
}

static void degraded_admissions_are_added_to_each_later_reading(void **state) {
    limiter_case api;
    limiter_open(&api, "10/1m", ON_FAILURE(ALLOW));
    server_kill(&fixture.servers[0]);
    assert_int_equal(limiter_count_allowed(&api, 4), 4);
    server_restart(&fixture.servers[0]);
    test_clock_advance_ms(&api.clock, 10000);
    assert_false(limiter_hit(&api, 3).degraded);
    server_kill(&fixture.servers[0]);
    assert_int_equal(limiter_count_allowed(&api, 20), 3);
    limiter_close(&api);
}

static void a_hit_in_doubt_counts_once(void **state) {
    flapping scene;
    open_flapping(&scene, "10/1m");
    assert_int_equal(limiter_count_allowed(&scene.api, 2), 2);
    scene.action = TAP_LOSE_REPLY;
    assert_int_equal(limiter_hit(&scene.api, 4).degraded, CASKIT_OUTCOME_UNKNOWN);
    assert_false(limiter_peek(&scene.api, 5).allowed);
    scene.action = TAP_PASS;
    test_clock_advance_ms(&scene.api.clock, 10000);
    assert_int_equal(limiter_hit(&scene.api, 1).remaining, 3);
    scene.action = TAP_LOSE_REQUEST;
    assert_int_equal(limiter_count_allowed(&scene.api, 20), 3);
    limiter_close(&scene.api);
}

static void a_flooder_that_is_refused_locally_spends_nothing_of_everyone(void **state) {
    limiter_case api;
    limiter_open(&api, "1/1h", ON_FAILURE(ALLOW));
    server_kill(&fixture.servers[0]);
    for (size_t i = 0; i < 200; i++) {
        assert_int_equal(make_a_first_request(&api, 0), i == 0);
    }
    for (size_t user = 1; user < 200; user++) {
        assert_int_equal(make_a_first_request(&api, user), user < 100);
    }
    limiter_close(&api);
}

static void a_refund_of_its_own_is_seen_locally(void **state) {
    limiter_case api;
    limiter_open(&api, "1/1h", ON_FAILURE(ALLOW));
    server_kill(&fixture.servers[0]);
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    assert_ok(caskit_ratelimit_hit_named(api.limiter, api.policy, CASKIT_STR("user"), 1,
                                         CASKIT_STR("id"), &decision, NULL));
    assert_false(limiter_hit(&api, 1).allowed);
    assert_status(
        caskit_ratelimit_refund(api.limiter, CASKIT_STR("user"), CASKIT_STR("id"), NULL, NULL),
        CASKIT_UNAVAILABLE);
    assert_int_equal(limiter_count_allowed(&api, 5), 1);
    limiter_close(&api);
}

static void reserve_degraded(limiter_case *api, uint64_t estimate, char *ticket) {
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    assert_ok(caskit_ratelimit_reserve(api->limiter, api->policy, CASKIT_STR("user"), estimate,
                                       ticket, &decision, NULL));
    assert_true(decision.allowed && decision.degraded);
}

static void settle_at_last(limiter_case *api, const char *ticket, uint64_t cost) {
    for (int tries = 0;
         caskit_ratelimit_settle(api->limiter, CASKIT_STR("user"), ticket, cost, NULL) != CASKIT_OK;
         tries++) {
        assert_true(tries < 500);
        sleep_ms(20);
    }
}

/* A busy machine can make any one call miss a short time-out. */
static caskit_ratelimit_decision peek_at_last(limiter_case *api) {
    for (int tries = 0;; tries++) {
        caskit_ratelimit_decision decision = limiter_peek(api, 1);
        if (!decision.degraded) {
            return decision;
        }
        assert_true(tries < 500);
        sleep_ms(20);
    }
}

static void a_reservation_that_timed_out_and_arrived_is_settled_exactly(void **state) {
    limiter_case api;
    char ticket[CASKIT_RATELIMIT_TICKET_SIZE];
    limiter_open_on(&api, test_client(&CASKIT_CLIENT_OPTIONS(.timeout_ms = 300), NULL),
                    "1000/1h,1000/calendar-month,1 concurrent", ON_FAILURE(ALLOW));
    peek_at_last(&api);
    server_pause(&fixture.servers[0]);
    reserve_degraded(&api, 400, ticket);
    server_resume(&fixture.servers[0]);
    settle_at_last(&api, ticket, 10);
    caskit_ratelimit_decision decision = peek_at_last(&api);
    assert_int_equal(decision.rule_remaining[0], 990);
    assert_int_equal(decision.rule_remaining[1], 990);
    assert_int_equal(decision.rule_remaining[2], 1);
    limiter_close(&api);
}

static void a_reservation_that_never_arrived_counts_once_here_and_there(void **state) {
    limiter_case api;
    char ticket[CASKIT_RATELIMIT_TICKET_SIZE];
    limiter_open(&api, "1000/1h", ON_FAILURE(ALLOW));
    server_kill(&fixture.servers[0]);
    reserve_degraded(&api, 400, ticket);
    assert_status(caskit_ratelimit_settle(api.limiter, CASKIT_STR("user"), ticket, 10, NULL),
                  CASKIT_UNAVAILABLE);
    assert_true(limiter_peek(&api, 990).allowed && !limiter_peek(&api, 991).allowed);
    server_restart(&fixture.servers[0]);
    test_clock_advance_ms(&api.clock, 60000);
    settle_at_last(&api, ticket, 10);
    assert_int_equal(limiter_peek(&api, 1).remaining, 990);
    server_kill(&fixture.servers[0]);
    assert_true(limiter_peek(&api, 990).allowed && !limiter_peek(&api, 991).allowed);
    limiter_close(&api);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_stopped_server_gives_the_chosen_answer_marked_degraded),
        TEST(threads_that_queue_behind_a_silent_server_all_fail_open),
        TEST(threads_do_not_queue_behind_the_one_that_tries_a_silent_server),
        TEST(contention_is_judged_locally),
        TEST(a_lost_reply_spends_once),
        TEST(a_first_hit_that_lands_after_a_rival_came_and_went_is_not_trusted),
        TEST(a_crowd_behind_slow_replies_is_never_admitted),
        TEST(a_crowd_on_several_subjects_is_never_admitted),
        TEST(no_delay_refuses_a_subject_within_its_limit),
        TEST(failing_open_goes_on_from_the_history_that_was_last_read),
        TEST(degraded_admissions_are_added_to_each_later_reading),
        TEST(a_hit_in_doubt_counts_once),
        TEST(a_flooder_that_is_refused_locally_spends_nothing_of_everyone),
        TEST(a_refund_of_its_own_is_seen_locally),
        TEST(a_reservation_that_timed_out_and_arrived_is_settled_exactly),
        TEST(a_reservation_that_never_arrived_counts_once_here_and_there),
    };
    return RUN_TESTS(tests, 1);
}
