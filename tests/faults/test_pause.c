/*
 * Real servers that stand still. Whether a waiting request meets the old clock is a race inside
 * memcached, so many servers pause side by side.
 */
#include <harness/harness.h>

#include <caskit/lock.h>
#include <caskit/ratelimit.h>

#include <signal.h>
#include <unistd.h>

enum {
    TRIALS_OF_EACH = 10,
    LEASE_MS = 2000,
    LIMIT = 5,
};

#define NAME CASKIT_STR("n")
#define MUST(call) ((call) == CASKIT_OK ? (void)0 : die(#call))

/* Returns 100 ms before the server goes on. */
static pid_t wait_out_most_of_a_pause(const server *paused, int64_t pause_ms) {
    server_pause(paused);
    sleep_ms(pause_ms - 100);
    pid_t waker = process_fork();
    if (waker == 0) {
        sleep_ms(100);
        _exit(kill(paused->pid, SIGCONT));
    }
    return waker;
}

static void let_the_clock_catch_up(pid_t waker) {
    process_wait(waker);
    sleep_ms(1100);
}

static caskit_client *client_of(const server *paused) {
    return test_client(&CASKIT_CLIENT_OPTIONS(.servers = paused->address), NULL);
}

static caskit_lock_lease *acquire(caskit_lock *locks) {
    caskit_lock_lease *lease;
    MUST(
        caskit_lock_acquire(locks, NAME, &CASKIT_LOCK_REQUEST(.lease_ms = LEASE_MS), &lease, NULL));
    return lease;
}

/* After the first uses, the next write goes out with no read before it. */
static bool lock_has_one_holder(const server *paused) {
    caskit_lock *locks;
    caskit_lock *rivals;
    MUST(caskit_lock_open(&locks, client_of(paused), "jobs",
                          &CASKIT_LOCK_OPTIONS(.guard = CASKIT_LOCK_GUARD_OFF), NULL));
    MUST(caskit_lock_open(&rivals, client_of(paused), "jobs",
                          &CASKIT_LOCK_OPTIONS(.guard = CASKIT_LOCK_GUARD_OFF), NULL));
    for (int i = 0; i < 2; i++) {
        MUST(caskit_lock_release(acquire(locks), NULL));
    }
    pid_t waker = wait_out_most_of_a_pause(paused, 4500);
    caskit_lock_lease *lease = acquire(locks);
    let_the_clock_catch_up(waker);
    return lease && !(acquire(rivals) && caskit_lock_lease_remaining_ms(lease) > 0);
}

static bool is_admitted(caskit_ratelimit *limiter, const caskit_ratelimit_policy *policy,
                        uint64_t cost) {
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    MUST(caskit_ratelimit_hit(limiter, policy, NAME, cost, &decision, NULL));
    return decision.allowed;
}

static int64_t read_standing_wall(void *unused) {
    return TEST_CLOCK_START_MS * 1000;
}

/* The wall clock stands still, so that all hits share a window and need no read. */
static bool limit_is_kept(const server *paused) {
    caskit_ratelimit *limiter;
    caskit_ratelimit_policy *policy;
    caskit_client *client = test_client(
        &CASKIT_CLIENT_OPTIONS(.servers = paused->address, .wall_clock_us = read_standing_wall),
        NULL);
    MUST(caskit_ratelimit_open(&limiter, client, "api", NULL, NULL));
    MUST(caskit_ratelimit_policy_parse(&policy, "7/2s", NULL));
    bool warmed = is_admitted(limiter, policy, 1) + is_admitted(limiter, policy, 1) == 2;
    pid_t waker = wait_out_most_of_a_pause(paused, 13500);
    bool spent = is_admitted(limiter, policy, LIMIT);
    let_the_clock_catch_up(waker);
    return warmed && spent && !is_admitted(limiter, policy, LIMIT);
}

/* In a process of its own, whose end frees all. */
static bool try_a_pause(void *check, size_t index) {
    server paused;
    server_start(&paused, "-m 2");
    sleep_ms((int64_t)index * 1000 / TRIALS_OF_EACH);
    bool sound = (*(bool (**)(const server *))check)(&paused);
    server_stop(&paused);
    return sound;
}

static size_t count_failures(bool (*check)(const server *)) {
    return race_processes(TRIALS_OF_EACH, try_a_pause, (void *)&check);
}

static void a_paused_server_gives_no_second_lock_holder(void **state) {
    assert_int_equal(count_failures(lock_has_one_holder), 0);
}

static void a_paused_server_passes_no_limit(void **state) {
    assert_int_equal(count_failures(limit_is_kept), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_paused_server_gives_no_second_lock_holder),
        TEST(a_paused_server_passes_no_limit),
    };
    return RUN_TESTS(tests, 0);
}
