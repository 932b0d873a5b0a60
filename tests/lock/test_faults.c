#include "lock_case.h"

#include <harness/storm.h>
#include <harness/tap.h>

#include <unistd.h>

#define FENCE caskit_lock_lease_fence
#define REMAINING caskit_lock_lease_remaining_ms

static test_clock clock;

static caskit_lock *open_tapped(tap_fn on_step, void *context, uint64_t max_lease_ms) {
    return open_locks(tap_client(test_client(NULL, &clock), on_step, context), max_lease_ms);
}

static caskit_lock *restart_clock_and_open(uint64_t max_lease_ms) {
    clock = TEST_CLOCK();
    return open_locks(test_client(NULL, &clock), max_lease_ms);
}

static void without_the_guard_a_lost_lock_is_free_and_its_holder_learns(void **state) {
    caskit_lock *locks = restart_clock_and_open(0);
    caskit_lock_lease *first = ACQUIRE(locks, );
    server_flush(&fixture.servers[0]);
    require(ACQUIRE(locks, ));
    assert_fails(caskit_lock_renew(first, 0, &fixture.error), CASKIT_STATE_LOST, "lost the lock");
    assert_int_equal(REMAINING(first), 0);
}

static void the_guard_outlasts_a_lease_that_was_evicted_or_restarted(void **state) {
    caskit_lock *fast = restart_clock_and_open(5000);
    for (int restarts = 0; restarts < 2; restarts++) {
        clock.wall_skew_us = 0;
        caskit_lock_lease *first = ACQUIRE(fast, .take_over = 1);
        if (restarts) {
            server_restart(&fixture.servers[0]);
        } else {
            require(server_delete(&fixture.servers[0], JOB_KEY));
        }
        clock.wall_skew_us = -5000000;
        caskit_lock_lease *second = ACQUIRE(fast, .take_over = 1);
        assert_int_equal(REMAINING(first), 0);
        require(FENCE(second) > FENCE(first));
    }
}

typedef struct one_fault {
    size_t step;
    tap_action action;
} one_fault;

static tap_action strike_once(void *context, const tap_step *step) {
    const one_fault *fault = context;
    return step->number == fault->step ? fault->action : TAP_PASS;
}

static void a_lost_request_or_reply_at_any_step_is_settled(void **state) {
    caskit_lock *rival = restart_clock_and_open(0);
    /* From step 1: a first read that fails on a new connection is a server that is down. */
    for (size_t i = 2; i < 20; i++) {
        one_fault fault = {i / 2, i % 2 ? TAP_LOSE_REPLY : TAP_LOSE_REQUEST};
        server_flush(&fixture.servers[0]);
        caskit_lock_lease *lease = ACQUIRE(open_tapped(strike_once, &fault, 0), );
        assert_int_equal(inspect_job(rival).fence, FENCE(lease));
        assert_ok(caskit_lock_renew(lease, 0, &fixture.error));
        assert_null(ACQUIRE(rival, ));
        assert_ok(caskit_lock_release(lease, &fixture.error));
        assert_int_equal(inspect_job(rival).state, CASKIT_LOCK_FREE);
    }
}

static tap_action go_silent_after_a_write(void *context, const tap_step *step) {
    bool *silent = context;
    tap_action action = *silent ? TAP_REFUSE : step->command ? TAP_LOSE_REPLY : TAP_PASS;
    *silent |= step->command != NULL;
    return action;
}

static void an_acquisition_in_doubt_gives_no_lease_and_blocks_like_a_crash(void **state) {
    caskit_lock *rival = restart_clock_and_open(0);
    bool silent = false;
    assert_status(REFUSAL(open_tapped(go_silent_after_a_write, &silent, 0), .lease_ms = 9000),
                  CASKIT_OUTCOME_UNKNOWN);
    assert_null(ACQUIRE(rival, ));
    require(ACQUIRE(rival, .wait_ms = 9001));
}

static tap_action lose_writes_when_told(void *context, const tap_step *step) {
    bool *told = context;
    return told[0] ? go_silent_after_a_write(&told[1], step) : TAP_PASS;
}

static void a_renewal_in_doubt_counts_as_the_shorter_lease(void **state) {
    clock = TEST_CLOCK();
    bool told[2] = {false, false};
    caskit_lock_lease *lease = ACQUIRE(open_tapped(lose_writes_when_told, told, 0), );
    told[0] = true;
    assert_status(caskit_lock_renew(lease, 1000, &fixture.error), CASKIT_OUTCOME_UNKNOWN);
    assert_in_range(REMAINING(lease), 900, 999);
    assert_status(caskit_lock_renew(lease, 60000, &fixture.error), CASKIT_UNAVAILABLE);
    assert_in_range(REMAINING(lease), 900, 999);
    assert_status(caskit_lock_release(lease, &fixture.error), CASKIT_UNAVAILABLE);
    assert_int_equal(REMAINING(lease), 0);
}

/* While the `add` is on its way, a rival holds the lock, and its value expires. */
static tap_action delay_the_add(void *context, const tap_step *step) {
    uint64_t *rival_fence = context;
    if (step->command && step->command->verb == CK_ADD) {
        test_clock_advance_ms(&clock, 100);
        *rival_fence = FENCE(ACQUIRE(open_locks(test_client(NULL, &clock), 0), .lease_ms = 100));
        test_clock_advance_ms(&clock, 3000);
        require(server_delete(&fixture.servers[0], JOB_KEY));
    }
    return TAP_PASS;
}

static void an_add_that_lands_late_gets_a_fresh_token(void **state) {
    clock = TEST_CLOCK();
    uint64_t rival_fence = 0;
    caskit_lock_lease *lease = ACQUIRE(open_tapped(delay_the_add, &rival_fence, 0), );
    require(rival_fence > 0 && FENCE(lease) > rival_fence);
}

static tap_action renew_once(void *lease, const tap_step *step) {
    if (step->number == 5) {
        assert_ok(caskit_lock_renew(lease, 0, &fixture.error));
    }
    return TAP_PASS;
}

static void a_renewal_ends_a_take_over_and_restarts_a_wait(void **state) {
    caskit_lock_lease *lease = ACQUIRE(restart_clock_and_open(5000), .take_over = 1);
    assert_null(ACQUIRE(open_tapped(renew_once, lease, 5000), .take_over = 1));
    assert_int_equal(REMAINING(lease), 4995);
    require(ACQUIRE(open_tapped(renew_once, lease, 5000), .wait_ms = 20000));
    assert_int_equal(REMAINING(lease), 0);
}

static tap_action release_once(void *lease, const tap_step *step) {
    if (step->number == 20) {
        assert_ok(caskit_lock_release(lease, &fixture.error));
    }
    return TAP_PASS;
}

static void a_take_over_does_not_repeat_a_job_that_outlasts_its_hold(void **state) {
    caskit_lock *locks = restart_clock_and_open(5000);
    caskit_lock_lease *lease = ACQUIRE(locks, .take_over = 1, .hold_ms = 10);
    assert_null(ACQUIRE(open_tapped(release_once, lease, 5000), .take_over = 1, .hold_ms = 10));
    assert_int_equal(inspect_job(locks).state, CASKIT_LOCK_FREE);

    lease = ACQUIRE(locks, .take_over = 1, .hold_ms = 10);
    lease = ACQUIRE(open_tapped(release_once, lease, 5000), .wait_ms = 4000, .hold_ms = 10);
    require(lease && ACQUIRE(open_tapped(release_once, lease, 5000), .take_over = 1));
}

static tap_action refuse_for_a_while(void *context, const tap_step *step) {
    return step->number > 2 && step->number < 12 ? TAP_REFUSE : TAP_PASS;
}

static void a_wait_outlasts_a_failing_server_that_it_has_reached(void **state) {
    caskit_lock *locks = restart_clock_and_open(0);
    require(ACQUIRE(locks, .lease_ms = 9000));
    require(ACQUIRE(open_tapped(refuse_for_a_while, NULL, 0), .wait_ms = 20000));
    server_kill(&fixture.servers[0]);
    assert_fails(REFUSAL(locks, .wait_ms = 3600000), CASKIT_UNAVAILABLE,
                 fixture.servers[0].address);
}

enum {
    RACER_COUNT = 6,
    SHORT_LEASE_MS = 40,
};

/* In memory that the racers share. */
typedef struct arena {
    uint64_t max_lease_ms;
    uint64_t rounds;
    _Atomic uint64_t acquisitions;
    _Atomic uint64_t last_fence;
    _Atomic int64_t taken_until_us[RACER_COUNT];
    _Atomic bool faults_over;
} arena;

/* What is seen counts only if the lease is still valid afterwards, as a pause may come anywhere. */
static bool hold_alone(arena *all, size_t index, const caskit_lock_lease *lease) {
    int64_t now_us = monotonic_us();
    all->taken_until_us[index] = now_us + (int64_t)REMAINING(lease) * 1000;
    uint64_t last = all->last_fence;
    bool alone = FENCE(lease) > last;
    for (size_t other = 0; other < RACER_COUNT; other++) {
        alone &= other == index || all->taken_until_us[other] <= now_us;
    }
    bool valid = REMAINING(lease) > 0;
    while (last < FENCE(lease) &&
           !atomic_compare_exchange_weak(&all->last_fence, &last, FENCE(lease))) {
    }
    all->acquisitions += valid;
    sleep_ms(1);
    all->taken_until_us[index] = 0;
    return alone || !valid;
}

static bool take_turns(void *context, size_t index) {
    arena *all = context;
    int64_t skew_us = (int64_t)index * SHORT_LEASE_MS * 1000 / RACER_COUNT;
    caskit_lock *locks = open_locks(skewed_client(&skew_us), all->max_lease_ms);
    caskit_lock_request request = CASKIT_LOCK_REQUEST(.wait_ms = 500);
    bool right = true;
    while (right && (all->acquisitions < all->rounds || !all->faults_over)) {
        caskit_lock_lease *lease = NULL;
        caskit_lock_acquire(locks, JOB, &request, &lease, NULL);
        if (lease) {
            right = hold_alone(all, index, lease);
            caskit_lock_release(lease, NULL);
            caskit_lock_lease_free(lease);
        }
        sleep_ms(1);
    }
    return right;
}

static void racing_processes_never_overlap(void **state) {
    arena *all = shared_memory(sizeof *all);
    *all = (arena){.rounds = 300, .faults_over = true};
    assert_int_equal(race_processes(RACER_COUNT, take_turns, all), 0);
}

static void guarded_holders_never_overlap_amid_flushes_and_restarts(void **state) {
    arena *all = shared_memory(sizeof *all);
    *all = (arena){.max_lease_ms = SHORT_LEASE_MS};
    pid_t racers = process_fork();
    if (racers == 0) {
        _exit(race_processes(RACER_COUNT, take_turns, all) != 0);
    }
    uint64_t seed = 1;
    for (int round = 0; round < (full_scale() ? 300 : 12); round++) {
        uint64_t wanted = all->acquisitions + 5;
        for (int waits = 0; all->acquisitions < wanted; waits++) {
            require(waits < 20000);
            sleep_ms(1);
        }
        strike_server(&fixture.servers[0], &seed);
    }
    all->faults_over = true;
    assert_int_equal(process_wait(racers), 0);
    print_message("%d acquisitions\n", (int)all->acquisitions);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOCK_TEST(without_the_guard_a_lost_lock_is_free_and_its_holder_learns),
        LOCK_TEST(the_guard_outlasts_a_lease_that_was_evicted_or_restarted),
        LOCK_TEST(a_lost_request_or_reply_at_any_step_is_settled),
        LOCK_TEST(an_acquisition_in_doubt_gives_no_lease_and_blocks_like_a_crash),
        LOCK_TEST(a_renewal_in_doubt_counts_as_the_shorter_lease),
        LOCK_TEST(an_add_that_lands_late_gets_a_fresh_token),
        LOCK_TEST(a_renewal_ends_a_take_over_and_restarts_a_wait),
        LOCK_TEST(a_take_over_does_not_repeat_a_job_that_outlasts_its_hold),
        LOCK_TEST(a_wait_outlasts_a_failing_server_that_it_has_reached),
        LOCK_TEST(racing_processes_never_overlap),
        LOCK_TEST(guarded_holders_never_overlap_amid_flushes_and_restarts),
    };
    return RUN_TESTS(tests, 1);
}
