/* Hits on several subjects in one call. */
#include "history.h"
#include "limiter_case.h"

#include <caskit/ratelimit_async.h>

#include <harness/tap.h>

#include <poll.h>
#include <stdio.h>
#include <string.h>

typedef struct site {
    caskit_client *client; /* NULL for one on the clock of `users`. */
    limiter_case users;
    limiter_case everyone;
    _Atomic size_t *allowed;
} site;

static void open_site(site *self, const char *user_rules, const char *site_rules) {
    self->users.clock = TEST_CLOCK();
    limiter_open_on(&self->users,
                    self->client ? self->client : test_client(NULL, &self->users.clock), user_rules,
                    NULL);
    self->everyone = (limiter_case){.client = self->users.client};
    assert_ok(caskit_ratelimit_open(&self->everyone.limiter, self->users.client, "site",
                                    &CASKIT_RATELIMIT_OPTIONS(.on_failure = CASKIT_RATELIMIT_ALLOW),
                                    &fixture.error));
    limiter_set_policy(&self->everyone, site_rules);
}

static void close_site(site *self) {
    limiter_close(&self->users);
    limiter_close(&self->everyone);
}

static caskit_ratelimit_part part_of(const limiter_case *api, const char *subject) {
    return CASKIT_RATELIMIT_PART(.limiter = api->limiter, .policy = api->policy,
                                 .subject = CASKIT_STR(subject));
}

/* Everyone is the subject "user" of its limiter, so that limiter_peek shows it. */
static caskit_status try_request(site *self, const char *user,
                                 caskit_ratelimit_decision *decision) {
    caskit_ratelimit_part parts[] = {part_of(&self->users, user), part_of(&self->everyone, "user")};
    *decision = CASKIT_RATELIMIT_DECISION();
    return caskit_ratelimit_hit_all(parts, COUNT(parts), decision, NULL);
}

static caskit_ratelimit_decision request(site *self, const char *user) {
    caskit_ratelimit_decision decision;
    assert_ok(try_request(self, user, &decision));
    return decision;
}

static void a_refusal_by_one_subject_spends_nothing_of_the_others(void **state) {
    site web = {0};
    open_site(&web, "2/1m", "5/1h");
    size_t allowed = 0;
    for (int i = 0; i < 50; i++) {
        allowed += request(&web, "greedy").allowed;
    }
    assert_int_equal(allowed, 2);
    assert_int_equal(limiter_peek(&web.everyone, 1).remaining, 3);
    limiter_hit(&web.everyone, 3);
    assert_false(request(&web, "user").allowed);
    assert_int_equal(limiter_peek(&web.users, 1).remaining, 2);
    close_site(&web);
}

static void the_decision_is_that_of_the_part_that_binds(void **state) {
    site web = {0};
    open_site(&web, "user=2/1m", "burst=9/1s,site=3/1h");
    caskit_ratelimit_decision decision = request(&web, "a");
    assert_true(decision.allowed && decision.part == 0 && decision.remaining == 1);
    request(&web, "a");
    decision = request(&web, "a");
    assert_true(!decision.allowed && decision.part == 0 && decision.retry_after_ms == 60000);
    decision = request(&web, "b");
    assert_true(decision.allowed && decision.part == 1 && decision.remaining == 0);
    decision = request(&web, "a");
    assert_true(!decision.allowed && decision.part == 1 && decision.retry_after_ms == 3600000);
    assert_int_equal(decision.tightest_rule, 1);
    close_site(&web);
}

static void a_shadow_rule_is_reported_for_any_part(void **state) {
    site web = {0};
    open_site(&web, "3/1m", "100/1m,trial=1/1m shadow");
    assert_int_equal(request(&web, "a").shadow_parts, 0);
    caskit_ratelimit_decision decision = request(&web, "a");
    assert_true(decision.allowed && decision.part == 0);
    assert_int_equal(decision.shadow_parts, 1 << 1);
    close_site(&web);
}

static void a_flood_that_one_subject_refuses_writes_to_none(void **state) {
    site web = {0};
    open_site(&web, "1/1m", "100/1m");
    request(&web, "a");
    request(&web, "a");
    server *holder = server_with("ck::limit:site:user");
    uint64_t writes = server_stat(holder, "cmd_set");
    for (int i = 0; i < 50; i++) {
        assert_false(request(&web, "a").allowed);
    }
    assert_int_equal(server_stat(holder, "cmd_set"), writes);
    test_clock_advance_ms(&web.users.clock, 60000);
    assert_true(request(&web, "a").allowed);
    close_site(&web);
}

static void all_parts_share_their_round_trips(void **state) {
    site web = {0};
    open_site(&web, "100/1m", "100/1m");
    request(&web, "a");
    request(&web, "a");
    uint64_t before = counts_of(web.users.client).round_trips;
    for (int i = 0; i < 20; i++) {
        request(&web, "a");
    }
    /* On libmemcached it depends on whether the two keys have one server. */
    assert_in_range(counts_of(web.users.client).round_trips - before, by_transport(20, 40),
                    by_transport(20, 60));
    close_site(&web);
}

static bool request_in_race(void *context, size_t index) {
    site *web = context;
    char user[8];
    snprintf(user, sizeof user, "u%zu", index % 4);
    for (int i = 0; i < 10; i++) {
        caskit_ratelimit_decision decision;
        if (try_request(web, user, &decision) != CASKIT_OK || decision.degraded) {
            return false;
        }
        web->allowed[index % 4] += decision.allowed;
    }
    return true;
}

static void racing_processes_pass_no_limit_and_leave_no_refusal_spent(void **state) {
    site web = {.allowed = shared_memory(4 * sizeof *web.allowed)};
    open_site(&web, "20/1h", "100/1h");
    assert_int_equal(race_processes(16, request_in_race, &web), 0);
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(web.allowed[i], 20);
    }
    assert_int_equal(limiter_peek(&web.everyone, 1).remaining, 20);
    close_site(&web);
}

/* Makes one request for a user on another server than everyone, and returns that server. */
static server *find_user_elsewhere(site *web, char user[8]) {
    for (int number = 0;; number++) {
        char key[32];
        snprintf(user, 8, "u%d", number % 1000);
        snprintf(key, sizeof key, "ck::limit:api:%s", user);
        request(web, user);
        if (server_with(key) != server_with("ck::limit:site:user")) {
            return server_with(key);
        }
    }
}

static void a_failed_part_follows_its_limiter_unless_another_refuses(void **state) {
    site web = {0};
    open_site(&web, "2/1m", "100/1m");
    char user[8];
    server *holder = find_user_elsewhere(&web, user);
    server_kill(server_with("ck::limit:site:user"));

    caskit_ratelimit_decision decision = request(&web, user);
    assert_true(decision.allowed && decision.degraded && decision.part == 1);
    decision = request(&web, user);
    assert_true(!decision.allowed && !decision.degraded && decision.part == 0);
    server_kill(holder);
    assert_int_not_equal(try_request(&web, user, &decision), CASKIT_OK);
    assert_false(decision.allowed);
    close_site(&web);
}

static void bad_parts_name_their_cause_and_store_nothing(void **state) {
    limiter_case api;
    limiter_case elsewhere;
    limiter_open(&api, "5/1m", NULL);
    limiter_open(&elsewhere, "5/1m", NULL);
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    caskit_ratelimit_part parts[CASKIT_RATELIMIT_MAX_PARTS + 1] = {part_of(&api, "user"),
                                                                   part_of(&api, "user")};
    caskit_error *error = &fixture.error;
    assert_fails(caskit_ratelimit_hit_all(parts, 0, &decision, error), CASKIT_INVALID_ARGUMENT,
                 "1 to 16");
    assert_fails(caskit_ratelimit_hit_all(parts, COUNT(parts), &decision, error),
                 CASKIT_INVALID_ARGUMENT, "1 to 16");
    assert_fails(caskit_ratelimit_hit_all(parts, 2, &decision, error), CASKIT_INVALID_ARGUMENT,
                 "one subject");
    parts[1] = part_of(&elsewhere, "other");
    assert_fails(caskit_ratelimit_hit_all(parts, 2, &decision, error), CASKIT_INVALID_ARGUMENT,
                 "one client");
    parts[1] = part_of(&api, "other");
    parts[1].policy = NULL;
    assert_fails(caskit_ratelimit_hit_all(parts, 2, &decision, error), CASKIT_INVALID_ARGUMENT,
                 "policy");
    assert_null(server_with(SUBJECT_KEY));
    limiter_close(&api);
    limiter_close(&elsewhere);
}

static uint64_t given_back(uint64_t limit, int64_t admitted_ms, uint64_t incarnation,
                           int64_t now_ms) {
    static limit_history history;
    caskit__history_clear(&history);
    caskit__history_serve(&history, &(limit_rules){1, .at = {{limit, .window_ms = 64000}}}, 0,
                          1100);
    caskit__history_spend(&history, (limit_entry){1030, 2});
    caskit__history_spend(&history, (limit_entry){1100, 3});
    caskit__history_compact(&history, 1100);
    return caskit__history_give_back(&history, &(limit_admission){7, {admitted_ms, 2}, 64000},
                                     incarnation, now_ms);
}

static void a_give_back_takes_nothing_from_a_later_admission(void **state) {
    assert_int_equal(given_back(10, 1030, 7, 1200), 2);
    assert_int_equal(given_back(1000, 1030, 7, 1200), 2); /* Merged into the later one. */
    assert_int_equal(given_back(10, 1031, 7, 1200), 2);   /* Moved back by a slower clock. */
    assert_int_equal(given_back(10, 1029, 7, 1200), 0);
    assert_int_equal(given_back(1000, 900, 7, 1200), 0);
    assert_int_equal(given_back(10, 1030, 8, 1200), 0);
    assert_int_equal(given_back(1000, 1030, 7, 65030), 0);
}

static void a_silent_server_leaves_time_for_a_part_that_refuses(void **state) {
    site web = {.client = test_client(&CASKIT_CLIENT_OPTIONS(.timeout_ms = 2700), NULL)};
    open_site(&web, "1/1m", "100/1m");
    char user[8];
    find_user_elsewhere(&web, user);
    server_pause(server_with("ck::limit:site:user"));
    caskit_ratelimit_decision decision = request(&web, user);
    assert_true(!decision.allowed && !decision.degraded);
    close_site(&web);
}

typedef struct rivalry {
    site rival;
    const char *user;
} rivalry;

static tap_action let_a_rival_win_once(void *context, const tap_step *step) {
    rivalry *scene = context;
    if (scene->user && step->command && strstr(step->key->text, scene->user)) {
        request(&scene->rival, scene->user);
        scene->user = NULL;
    }
    return TAP_PASS;
}

static void rivals_for_one_part_do_not_keep_another_from_failing_open(void **state) {
    rivalry scene = {0};
    open_site(&scene.rival, "100/1m", "100/1m");
    site web = {.client = tap_client(test_client(NULL, &scene.rival.users.clock),
                                     let_a_rival_win_once, &scene)};
    open_site(&web, "100/1m", "100/1m");
    char user[8];
    find_user_elsewhere(&scene.rival, user);
    server_kill(server_with("ck::limit:site:user"));
    scene.user = user;
    caskit_ratelimit_decision decision = request(&web, user);
    assert_null(scene.user);
    assert_true(decision.allowed && decision.degraded);
    close_site(&web);
    close_site(&scene.rival);
}

static struct pollfd watched[1024];

static void note_socket(void *context, int socket, uint32_t events) {
    watched[socket] = (struct pollfd){
        socket,
        (short)((events & CASKIT_READABLE ? POLLIN : 0) | (events & CASKIT_WRITABLE ? POLLOUT : 0)),
        0};
}

static void take_a_step(caskit_loop *loop) {
    for (struct pollfd *each = watched; each < watched + COUNT(watched); each++) {
        if (each->events && poll(each, 1, 2) > 0) {
            caskit_loop_progress(loop, each->fd, CASKIT_READABLE | CASKIT_WRITABLE);
            return;
        }
    }
    caskit_loop_progress(loop, CASKIT_NO_SOCKET, 0);
}

static void a_cancelled_call_never_says_that_it_spent_nothing_if_it_did(void **state) {
    site web = {0};
    open_site(&web, "100/1m", "100/1m");
    caskit_ratelimit_part parts[] = {part_of(&web.users, "user"), part_of(&web.everyone, "user")};
    caskit_status status = CASKIT_CANCELLED;
    for (int steps = 0; status != CASKIT_OK; steps++) {
        caskit_loop *loop;
        caskit_call *call;
        caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
        flush_servers();
        assert_ok(caskit_loop_new(&loop, web.users.client,
                                  &CASKIT_LOOP_OPTIONS(.on_socket = note_socket), &fixture.error));
        assert_ok(caskit_ratelimit_hit_all_start(&call, loop, parts, 2, &decision, &fixture.error));
        for (int i = 0; i < steps; i++) {
            take_a_step(loop);
        }
        status = caskit_call_cancel(call, NULL);
        caskit_loop_free(loop);
        uint64_t left =
            limiter_peek(&web.users, 1).remaining + limiter_peek(&web.everyone, 1).remaining;
        assert_true(status != CASKIT_CANCELLED || left == 200);
        require(steps < 100);
    }
    close_site(&web);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_refusal_by_one_subject_spends_nothing_of_the_others),
        TEST(the_decision_is_that_of_the_part_that_binds),
        TEST(a_shadow_rule_is_reported_for_any_part),
        TEST(a_flood_that_one_subject_refuses_writes_to_none),
        TEST(all_parts_share_their_round_trips),
        TEST(racing_processes_pass_no_limit_and_leave_no_refusal_spent),
        TEST(a_failed_part_follows_its_limiter_unless_another_refuses),
        TEST(bad_parts_name_their_cause_and_store_nothing),
        TEST(a_give_back_takes_nothing_from_a_later_admission),
        TEST(a_silent_server_leaves_time_for_a_part_that_refuses),
        TEST(rivals_for_one_part_do_not_keep_another_from_failing_open),
        TEST(a_cancelled_call_never_says_that_it_spent_nothing_if_it_did),
    };
    return RUN_TESTS(tests, 3);
}
