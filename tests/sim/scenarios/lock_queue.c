/* The order of fair waiters. lock.c checks that they too give one holder. */
#include <sim/sim.h>

#include <caskit/lock.h>

enum {
    WAITER_COUNT = 4,
    /* Far more than it takes to join the queue. */
    ARRIVAL_GAP_US = 40000,
    FIRST_LEASE_MS = 4500,
    LEASE_MS = 1000,
    /* From a release until the next waiter has the lock. */
    HANDOVER_US = 300000,
    /* What dead waiters may add to that, however many they are. */
    DEAD_WAITERS_DELAY_US = 3000000,
    MAX_SKEW_MS = 1000,
};

#define JOB CASKIT_STR("job")

typedef struct story {
    caskit_lock *locks[WAITER_COUNT];
    caskit_lock *first_holders_locks;
    caskit_lock_lease *first_lease;
    bool loses_the_queue;
    size_t served_below;
    int64_t free_since_us;
} story;

/* A crash after the acquisition leaves a lease to wait out. */
static int64_t longest_idle_us(void) {
    uint64_t crashes = sim_struck(SIM_CRASH);
    return HANDOVER_US + (int64_t)crashes * (DEAD_WAITERS_DELAY_US + LEASE_MS * 1000);
}

static void wait_in_turn(void *context, size_t index) {
    story *all = context;
    sim_sleep_us((int64_t)index * ARRIVAL_GAP_US);
    bool gives_up = sim_one_in(5);
    caskit_lock_request request =
        CASKIT_LOCK_REQUEST(.fair = 1, .lease_ms = LEASE_MS,
                            .wait_ms = gives_up ? sim_random(1, 400) : 60000);
    caskit_lock_lease *lease = NULL;
    caskit_status status = caskit_lock_acquire(all->locks[index], JOB, &request, &lease, NULL);
    /* After an eviction, a brief wait cannot tell a new holder from a rival who is in doubt. */
    sim_ok(gives_up && all->loses_the_queue && status == CASKIT_UNAVAILABLE ? CASKIT_OK : status);
    sim_check(lease || gives_up, "waiter %zu starved", index);
    if (lease) {
        sim_check(index >= all->served_below, "waiter %zu came after a later one", index);
        sim_check(sim_now_us() - all->free_since_us <= longest_idle_us(), "the lock stood idle");
        all->served_below = index + 1;
        sim_sleep_us((int64_t)sim_random(0, 10000));
        all->free_since_us = sim_now_us();
        sim_ok(caskit_lock_release(lease, NULL));
    }
    caskit_lock_lease_free(lease);
}

static void hold_until_all_wait(void *context, size_t index) {
    story *all = context;
    sim_sleep_us((int64_t)WAITER_COUNT * ARRIVAL_GAP_US);
    sim_sleep_us((int64_t)sim_random(0, sim_one_in(16) ? 3000000 : 50000));
    if (all->loses_the_queue) {
        sim_evict("lockwait");
        sim_sleep_us(HANDOVER_US);
    }
    all->free_since_us = sim_now_us();
    sim_ok(caskit_lock_release(all->first_lease, NULL));
}

static void queue_behind_a_holder(story *all) {
    caskit_client *holder = sim_client(NULL);
    sim_ok(caskit_lock_open(&all->first_holders_locks, holder, "jobs", NULL, NULL));
    sim_ok(caskit_lock_acquire(all->first_holders_locks, JOB,
                               &CASKIT_LOCK_REQUEST(.lease_ms = FIRST_LEASE_MS), &all->first_lease,
                               NULL));
    all->free_since_us = sim_now_us() + INT64_C(1000) * FIRST_LEASE_MS;
    sim_spawn(holder, hold_until_all_wait, all, 0);
    for (size_t i = 0; i < WAITER_COUNT; i++) {
        caskit_client *client = sim_client(NULL);
        sim_ok(caskit_lock_open(&all->locks[i], client, "jobs", NULL, NULL));
        sim_spawn(client, wait_in_turn, all, i);
    }
    sim_run();
    caskit_lock_lease_free(all->first_lease);
    caskit_lock_close(all->first_holders_locks);
    for (size_t i = 0; i < WAITER_COUNT; i++) {
        caskit_lock_close(all->locks[i]);
    }
}

SIM_SCENARIO(fair_waiters_are_served_in_order, .faults = SIM_CRASH | SIM_CLOCKS,
             .max_skew_ms = MAX_SKEW_MS) {
    queue_behind_a_holder(sim_alloc(sizeof(story)));
}

SIM_SCENARIO(fair_waiters_rebuild_a_lost_queue, .faults = SIM_CLOCKS, .max_skew_ms = MAX_SKEW_MS) {
    story *all = sim_alloc(sizeof *all);
    all->loses_the_queue = true;
    queue_behind_a_holder(all);
}
