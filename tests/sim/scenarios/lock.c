#include <sim/sim.h>

#include <caskit/lock.h>

#include <inttypes.h>

enum {
    CLIENT_COUNT = 3,
    ACTOR_COUNT = 4,
    ROUNDS = 6,
    MAX_LEASE_MS = 400,
    MAX_HOLD_MS = 600,
};

#define JOB CASKIT_STR("job")

typedef struct story {
    caskit_lock_guard guard;
    bool has_one_lease; /* Every acquisition asks for the longest. */
    bool some_are_fair;
    caskit_lock *locks[CLIENT_COUNT];
    caskit_lock_lease *leases[ACTOR_COUNT];
    uint64_t last_fence;
    int64_t kept_until_us;
} story;

static bool nothing_lost(void) {
    return sim_lost("") == 0;
}

static bool is_strict(const story *all) {
    return all->guard == CASKIT_LOCK_GUARD_STRICT;
}

/* After a pause, a server dates a loss by its old clock. */
static bool is_guarded(const story *all) {
    return is_strict(all) ||
           (all->guard == CASKIT_LOCK_GUARD_DEFAULT && sim_struck(SIM_SERVER_PAUSE) == 0);
}

static bool is_valid(const caskit_lock_lease *lease) {
    return caskit_lock_lease_remaining_ms(lease) > 0;
}

/* A lease becomes valid only as a call returns, so an overlap would begin here. */
static void check_holder(story *all, size_t index) {
    const caskit_lock_lease *lease = all->leases[index];
    if (!is_valid(lease) || !(is_guarded(all) || nothing_lost())) {
        return;
    }
    for (size_t other = 0; other < ACTOR_COUNT; other++) {
        sim_check(other == index || !is_valid(all->leases[other]), "two leases are valid");
    }
    uint64_t fence = caskit_lock_lease_fence(lease);
    /* The default guard does not look for the loss of a free lock, which has the last token. */
    bool may_fall = !is_strict(all) && sim_struck(SIM_EVICTION) > 0;
    sim_check(fence >= all->last_fence || may_fall, "token %" PRIu64 " came after %" PRIu64, fence,
              all->last_fence);
    all->last_fence = fence;
    sim_check(sim_now_us() >= all->kept_until_us || !nothing_lost(), "a kept lock was taken");
}

static void hold(story *all, size_t index, uint64_t hold_ms) {
    caskit_lock_lease *lease = all->leases[index];
    int64_t hold_until_us = sim_now_us() + (int64_t)hold_ms * 1000;
    sim_check(caskit_lock_lease_fence(lease) != all->last_fence || !nothing_lost(),
              "a token came twice");
    check_holder(all, index);
    while (sim_one_in(2)) {
        sim_sleep_us((int64_t)sim_random(0, UINT64_C(1000) * MAX_LEASE_MS));
        caskit_status status = caskit_lock_renew(lease, sim_random(0, MAX_LEASE_MS), NULL);
        sim_check(status != CASKIT_STATE_LOST || !is_valid(lease), "a lost lease is valid");
        check_holder(all, index);
    }
    if (sim_one_in(6)) {
        sim_sleep_us(INT64_C(1000) * MAX_LEASE_MS);
        return;
    }
    bool safe = caskit_lock_lease_remaining_ms(lease) > MAX_LEASE_MS / 2 && !sim_enabled(SIM_ALL);
    caskit_status status = caskit_lock_release(lease, NULL);
    sim_check(status == CASKIT_OK || !safe, "a holder could not release");
    sim_check(!is_valid(lease), "a released lease is valid");
    if (status == CASKIT_OK && hold_until_us > all->kept_until_us) {
        all->kept_until_us = hold_until_us;
    }
}

static void take_turns(void *context, size_t index) {
    story *all = context;
    for (int round = 0; round < ROUNDS; round++) {
        caskit_lock_request request = CASKIT_LOCK_REQUEST(.lease_ms = sim_random(1, MAX_LEASE_MS));
        request.lease_ms = all->has_one_lease ? MAX_LEASE_MS : request.lease_ms;
        request.wait_out_loss = sim_one_in(3);
        request.wait_ms = sim_one_in(3) ? 0 : sim_random(1, UINT64_C(3) * MAX_LEASE_MS);
        request.hold_ms = sim_one_in(5) ? sim_random(1, MAX_HOLD_MS) : 0;
        request.take_over = sim_one_in(3);
        request.fair = all->some_are_fair && !sim_one_in(3);
        caskit_lock_acquire(all->locks[index % CLIENT_COUNT], JOB, &request, &all->leases[index],
                            NULL);
        if (all->leases[index]) {
            hold(all, index, request.hold_ms);
            caskit_lock_lease_free(all->leases[index]);
            all->leases[index] = NULL;
        }
        /* Unless the guard is strict, forgetting gives up the last token. */
        if (is_strict(all) && sim_one_in(20)) {
            caskit_lock_forget(all->locks[index % CLIENT_COUNT], JOB, NULL, NULL);
        }
    }
}

static caskit_lock *open_locks(const story *all, caskit_client *client) {
    caskit_lock_options options =
        CASKIT_LOCK_OPTIONS(.guard = all->guard, .max_lease_ms = MAX_LEASE_MS);
    caskit_lock *locks = NULL;
    sim_ok(caskit_lock_open(&locks, client, "jobs", &options, NULL));
    return locks;
}

static void check_the_lock_comes_free(const story *all) {
    caskit_lock *locks = open_locks(all, sim_client(NULL));
    caskit_lock_lease *lease = NULL;
    caskit_lock_request request =
        CASKIT_LOCK_REQUEST(.wait_ms = MAX_HOLD_MS + 3000, .fair = all->some_are_fair);
    sim_ok(caskit_lock_acquire(locks, JOB, &request, &lease, NULL));
    sim_check(lease, "the lock stayed taken");
    caskit_lock_lease_free(lease);
    caskit_lock_close(locks);
}

static void contend(caskit_lock_guard guard, bool some_are_fair) {
    story *all = sim_alloc(sizeof *all);
    all->guard = guard;
    all->has_one_lease = sim_one_in(2);
    all->some_are_fair = some_are_fair;
    caskit_client *clients[CLIENT_COUNT];
    for (size_t i = 0; i < CLIENT_COUNT; i++) {
        clients[i] = sim_client(NULL);
        all->locks[i] = open_locks(all, clients[i]);
    }
    for (size_t i = 0; i < ACTOR_COUNT; i++) {
        sim_spawn(clients[i % CLIENT_COUNT], take_turns, all, i);
    }
    sim_run();
    check_the_lock_comes_free(all);
    for (size_t i = 0; i < ACTOR_COUNT; i++) {
        caskit_lock_lease_free(all->leases[i]);
    }
    for (size_t i = 0; i < CLIENT_COUNT; i++) {
        caskit_lock_close(all->locks[i]);
    }
}

SIM_SCENARIO(guarded_leases_never_overlap, .faults = SIM_ALL, .max_skew_ms = MAX_LEASE_MS) {
    contend(CASKIT_LOCK_GUARD_STRICT, false);
}

SIM_SCENARIO(default_leases_never_overlap, .faults = SIM_ALL, .max_skew_ms = MAX_LEASE_MS) {
    contend(CASKIT_LOCK_GUARD_DEFAULT, false);
}

SIM_SCENARIO(plain_leases_overlap_only_after_loss, .faults = SIM_ALL, .max_skew_ms = MAX_LEASE_MS) {
    contend(CASKIT_LOCK_GUARD_OFF, false);
}

SIM_SCENARIO(fair_and_unfair_leases_never_overlap, .faults = SIM_ALL, .max_skew_ms = MAX_LEASE_MS) {
    contend((caskit_lock_guard)sim_random(0, CASKIT_LOCK_GUARD_OFF), true);
}

/* A lease that is asked for as the server wakes up, on a connection from before its pause. */
SIM_SCENARIO(a_server_pause_gives_no_second_holder, .faults = 0) {
    caskit_lock *locks = NULL;
    caskit_lock *rivals = NULL;
    sim_ok(caskit_lock_open(&locks, sim_client(NULL), "jobs", NULL, NULL));
    sim_ok(caskit_lock_open(&rivals, sim_client(NULL), "jobs", NULL, NULL));
    caskit_lock_request request = CASKIT_LOCK_REQUEST(.lease_ms = sim_random(1500, 5000));
    caskit_lock_lease *lease = NULL;
    sim_ok(caskit_lock_inspect(locks, JOB, &CASKIT_LOCK_INFO(), NULL));
    for (uint64_t uses = sim_random(0, 3); uses > 0; uses--) {
        sim_ok(caskit_lock_acquire(locks, JOB, &request, &lease, NULL));
        sim_ok(caskit_lock_release(lease, NULL));
        caskit_lock_lease_free(lease);
        sim_sleep_us(sim_one_in(8) ? (int64_t)sim_random(0, 200000000) : 0);
    }
    int64_t pause_us = (int64_t)sim_random(200000, 16000000);
    sim_pause_servers(pause_us);
    sim_sleep_us(pause_us + (int64_t)sim_random(0, 400000) - 200000);
    sim_ok(caskit_lock_acquire(locks, JOB, &request, &lease, NULL));
    sim_check(lease, "a free lock was busy");
    int64_t taken_at_us = sim_now_us();
    caskit_lock_lease *second = NULL;
    while (!second) {
        sim_sleep_us(100000);
        sim_ok(caskit_lock_acquire(rivals, JOB, &request, &second, NULL));
    }
    sim_check(!is_valid(lease), "two leases are valid");
    /* Beyond the promised 3 s come a missed tick, this loop's step and the connection's age. */
    sim_check(sim_now_us() - taken_at_us <= (int64_t)(request.lease_ms + 3000 + 1500) * 1000,
              "the lock stayed taken for too long");
    caskit_lock_lease_free(lease);
    caskit_lock_lease_free(second);
    caskit_lock_close(locks);
    caskit_lock_close(rivals);
}
