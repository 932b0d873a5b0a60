/* What the limiter answers when memcached fails, and when rivals leave it no turn. */
#include "exchange/exchange.h"
#include "limiter_case.h"

#include <caskit-private/turns.h>

#include <harness/tap.h>
#include <support/slow_relay.h>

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
    limiter_open_on(&api, test_client(&CASKIT_CLIENT_OPTIONS(.timeout_ms = 200), NULL), "5/1m",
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

static void contention_never_admits(void **state) {
    /* Either the attempts run out, or a step fails after the first lost race. */
    static const size_t silences[] = {SIZE_MAX, 2, 3};
    for (size_t i = 0; i < COUNT(silences); i++) {
        crowded scene = {.steps_until_silence = silences[i]};
        limiter_open(&scene.rival, "100/1m", NULL);
        caskit_client *client =
            test_client(&CASKIT_CLIENT_OPTIONS(.max_attempts = 3), &scene.rival.clock);
        limiter_case api;
        limiter_open_on(&api, tap_client(client, let_a_rival_win, &scene), "100/1m",
                        ON_FAILURE(ALLOW));
        caskit_ratelimit_decision decision = limiter_hit(&api, 1);
        assert_false(decision.allowed);
        assert_true(decision.degraded);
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
    for (int i = 0; i < 4; i++) {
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
    limiter_case spender;
    limiter_open_on(&spender, fixture.client, "1/1h", NULL);
    assert_true(limiter_hit(&spender, 1).allowed);
    slow_relay slow;
    slow_relay_start(&slow, &fixture.servers[0], delay_ms * 1000);
    crowd scene = {0};
    open_for_a_crowd(&scene, slow.address, timeout_ms);
    int64_t began_us = monotonic_us();
    assert_int_equal(race_threads(threads, hit_in_a_crowd, &scene), 0);
    int64_t elapsed_ms = (monotonic_us() - began_us) / 1000;
    slow_relay_stop(&slow);
    assert_int_equal(scene.admitted, 0);
    require(scene.answered > 0);
    limiter_close(&scene.api);
    limiter_close(&spender);
    return scene.answered * (uint64_t)delay_ms / (uint64_t)elapsed_ms;
}

static void a_crowd_behind_slow_replies_is_never_admitted(void **state) {
    check_crowd_behind_slow_replies(6, 180, 300);
}

static bool hit_until_admitted(void *context, size_t index) {
    crowd *scene = context;
    caskit_ratelimit_decision decision = {0};
    for (int i = 0; i < 100000 && !decision.allowed; i++) {
        if (index == 0 && i == 50) {
            server_pause(&fixture.servers[0]);
        }
        try_hit(&scene->api, &decision);
    }
    return decision.allowed && decision.degraded;
}

/* Each leader has waited in the queue, so none has the whole time-out to see the silence. */
static void check_steady_crowd(size_t threads) {
    crowd scene = {0};
    open_for_a_crowd(&scene, fixture.server_list, 300);
    assert_true(limiter_hit(&scene.api, 1).allowed);
    assert_int_equal(race_threads(threads, hit_until_admitted, &scene), 0);
    limiter_close(&scene.api);
}

static void a_steady_crowd_still_fails_open_when_the_server_falls_silent(void **state) {
    check_steady_crowd(6);
}

/* Calls on several subjects cannot share a write, and more come than may work at a time. */
static void a_crowd_on_several_subjects_is_never_admitted(void **state) {
    has_second_part = true;
    uint64_t at_a_time = check_crowd_behind_slow_replies(5 * (size_t)CK_TURNS_AT_ONCE, 200, 1050);
    has_second_part = false;
    /* One more goes straight in after a time-out. A busy machine only lowers the figure. */
    assert_in_range(at_a_time, 0, CK_TURNS_AT_ONCE + 1);
}

static void a_steady_crowd_on_several_subjects_still_fails_open(void **state) {
    has_second_part = true;
    check_steady_crowd(2 * (size_t)CK_TURNS_AT_ONCE);
    has_second_part = false;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_stopped_server_gives_the_chosen_answer_marked_degraded),
        TEST(threads_that_queue_behind_a_silent_server_all_fail_open),
        TEST(threads_do_not_queue_behind_the_one_that_tries_a_silent_server),
        TEST(contention_never_admits),
        TEST(a_lost_reply_spends_once),
        TEST(a_first_hit_that_lands_after_a_rival_came_and_went_is_not_trusted),
        TEST(a_crowd_behind_slow_replies_is_never_admitted),
        TEST(a_steady_crowd_still_fails_open_when_the_server_falls_silent),
        TEST(a_crowd_on_several_subjects_is_never_admitted),
        TEST(a_steady_crowd_on_several_subjects_still_fails_open),
    };
    return RUN_TESTS(tests, 1);
}
