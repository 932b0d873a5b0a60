/* A lease that renews itself, through the loop that its thread or task would run. */
#include <sim/sim.h>

#include "auto_renew.h"

enum {
    LEAST_LEASE_MS = 400,
    MAX_LEASE_MS = 8000,
    LEASES_OF_WORK = 3,
    CHECKS_IN_A_LEASE = 20,
};

#define JOB CASKIT_STR("job")

typedef struct story {
    caskit_lock_lease *lease;
    uint64_t lease_ms;
    caskit_lock_lease_state reported;
} story;

static void note_report(void *context, caskit_lock_lease_state state, const caskit_error *cause) {
    story *all = context;
    sim_check(all->reported != CASKIT_LOCK_LEASE_LOST, "a report came after the loss");
    sim_check((state == CASKIT_LOCK_LEASE_VALID) == (cause == NULL), "the cause does not fit");
    sim_check(state == CASKIT_LOCK_LEASE_VALID || sim_enabled(SIM_ALL & ~SIM_CLOCKS),
              "a renewal failed with no fault");
    all->reported = state;
}

static void renew(void *context, size_t index) {
    story *all = context;
    caskit_status status = caskit__lease_auto_renew_here(all->lease, note_report, all, NULL);
    sim_check((status == CASKIT_STATE_LOST) == (all->reported == CASKIT_LOCK_LEASE_LOST),
              "the last report and the status differ");
}

/* A holder that stands still can be told nothing. */
static void check_the_holder_knows(const story *all) {
    uint64_t left_ms = caskit_lock_lease_remaining_ms(all->lease);
    sim_check(all->reported != CASKIT_LOCK_LEASE_LOST || left_ms == 0, "a lost lease is valid");
    sim_check(all->reported != CASKIT_LOCK_LEASE_VALID || left_ms >= all->lease_ms / 5 ||
                  sim_struck(SIM_PAUSE) > 0,
              "the lease is nearly over, and its holder was not warned");
}

static void work(void *context, size_t index) {
    story *all = context;
    for (int i = 0; i < LEASES_OF_WORK * CHECKS_IN_A_LEASE; i++) {
        sim_sleep_us((int64_t)all->lease_ms * 1000 / CHECKS_IN_A_LEASE);
        check_the_holder_knows(all);
    }
    caskit_lock_release(all->lease, NULL);
    sim_sleep_us((int64_t)sim_random(0, 1000000));
    sim_check(caskit_lock_lease_check(all->lease) == CASKIT_LOCK_LEASE_RELEASED,
              "a renewal undid the release");
}

SIM_SCENARIO(a_lease_renews_itself_or_warns_in_time, .faults = SIM_ALL & ~SIM_CRASH,
             .max_skew_ms = 3600000) {
    story *all = sim_alloc(sizeof *all);
    all->lease_ms = sim_random(LEAST_LEASE_MS, MAX_LEASE_MS);
    caskit_client *client =
        sim_client(&CASKIT_CLIENT_OPTIONS(.timeout_ms = sim_random(500, 60000)));
    caskit_lock *locks = NULL;
    sim_ok(caskit_lock_open(&locks, client, "jobs", NULL, NULL));
    sim_ok(caskit_lock_acquire(locks, JOB, &CASKIT_LOCK_REQUEST(.lease_ms = all->lease_ms),
                               &all->lease, NULL));
    sim_spawn(client, renew, all, 0);
    sim_spawn(client, work, all, 0);
    sim_run();
    caskit_lock_lease_free(all->lease);
    caskit_lock_close(locks);
}
