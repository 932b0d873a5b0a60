/* What the default guard does about a lock that is lost while it is held. */
#include <sim/sim.h>

#include "auto_renew.h"

#include <string.h>

enum {
    RIVAL_COUNT = 3,
    LOSSES = 3,
    /* From a release until a waiter has the lock. */
    HANDOVER_US = 400000,
};

#define JOB CASKIT_STR("job")

typedef struct story {
    uint64_t lease_ms;
    caskit_lock *locks[RIVAL_COUNT + 1]; /* The holder's is the last. */
    caskit_lock_lease *held;
    int64_t free_since_us; /* 0 while anybody holds it. */
} story;

static story *begin_story(caskit_client **clients) {
    story *all = sim_alloc(sizeof *all);
    all->lease_ms = sim_random(1000, 6000);
    for (size_t i = 0; i <= RIVAL_COUNT; i++) {
        clients[i] = sim_client(NULL);
        sim_ok(caskit_lock_open(&all->locks[i], clients[i], "jobs", NULL, NULL));
    }
    sim_ok(caskit_lock_acquire(all->locks[RIVAL_COUNT], JOB,
                               &CASKIT_LOCK_REQUEST(.lease_ms = all->lease_ms), &all->held, NULL));
    sim_check(all->held, "a new lock on a settled server was not granted at once");
    return all;
}

static void end_story(story *all) {
    caskit_lock_lease_free(all->held);
    for (size_t i = 0; i <= RIVAL_COUNT; i++) {
        caskit_lock_close(all->locks[i]);
    }
}

static void lose_the_lock(void) {
    if (sim_one_in(3)) {
        sim_evict(":lock:");
    } else {
        (sim_one_in(2) ? sim_restart_servers : sim_flush_servers)();
    }
}

static void renew(void *context, size_t index) {
    story *all = context;
    sim_ok(caskit__lease_auto_renew_here(all->held, NULL, NULL, NULL));
}

static void work_through_losses(void *context, size_t index) {
    story *all = context;
    uint64_t fence = caskit_lock_lease_fence(all->held);
    for (int i = 0; i < LOSSES; i++) {
        lose_the_lock();
        sim_sleep_us((int64_t)sim_random(50000, all->lease_ms * 700));
        sim_check(caskit_lock_lease_remaining_ms(all->held) > 0, "the holder has lost its lease");
    }
    sim_check(caskit_lock_lease_fence(all->held) == fence, "the holder's token has changed");
    all->free_since_us = sim_now_us();
    sim_ok(caskit_lock_release(all->held, NULL));
}

static void wait_for_the_lock(void *context, size_t index) {
    story *all = context;
    sim_sleep_us((int64_t)sim_random(0, 40000));
    caskit_lock_lease *lease = NULL;
    sim_ok(caskit_lock_acquire(
        all->locks[index], JOB,
        &CASKIT_LOCK_REQUEST(.lease_ms = all->lease_ms, .wait_ms = 60000, .fair = sim_one_in(2)),
        &lease, NULL));
    sim_check(lease && all->free_since_us != 0, "a waiter got in, or starved");
    sim_check(sim_now_us() - all->free_since_us <= HANDOVER_US, "a released lock stood idle");
    sim_check(caskit_lock_lease_fence(lease) > caskit_lock_lease_fence(all->held),
              "a token has gone back");
    all->free_since_us = 0;
    sim_sleep_us(1000);
    all->free_since_us = sim_now_us();
    sim_ok(caskit_lock_release(lease, NULL));
    caskit_lock_lease_free(lease);
}

SIM_SCENARIO(a_holder_takes_its_lock_back_from_rival_waiters, .faults = SIM_CLOCKS,
             .max_skew_ms = 500, .percent_of_seeds = 25) {
    caskit_client *clients[RIVAL_COUNT + 1];
    story *all = begin_story(clients);
    sim_spawn(clients[RIVAL_COUNT], renew, all, 0);
    sim_spawn(clients[RIVAL_COUNT], work_through_losses, all, 0);
    for (size_t i = 0; i < RIVAL_COUNT; i++) {
        sim_spawn(clients[i], wait_for_the_lock, all, i);
    }
    sim_run();
    end_story(all);
}

/* Each try is a call of its own, so only what is stored can tell it how long the others waited. */
SIM_SCENARIO(single_tries_get_a_lost_lock_after_a_lease, .faults = 0) {
    caskit_client *clients[RIVAL_COUNT + 1];
    story *all = begin_story(clients);
    lose_the_lock();
    int64_t lost_at_us = sim_now_us();
    bool keeps_evicting = sim_one_in(2);
    caskit_lock_request request = CASKIT_LOCK_REQUEST(.lease_ms = all->lease_ms);
    caskit_lock_lease *lease = NULL;
    while (!lease) {
        caskit_lock *locks = all->locks[sim_random(0, RIVAL_COUNT - 1)];
        if (keeps_evicting) {
            caskit_lock_acquire(locks, CASKIT_STR("other"), &request, &lease, NULL);
            caskit_lock_lease_free(lease);
            sim_evict(":other");
        }
        caskit_error error;
        caskit_status status = caskit_lock_acquire(locks, JOB, &request, &lease, &error);
        sim_check(lease || (status == CASKIT_UNAVAILABLE && strstr(error.message, "guard")),
                  "a lost lock was called busy");
        sim_check(sim_now_us() - lost_at_us <= (int64_t)(all->lease_ms + 5000) * 1000,
                  "a loss cost more than a crash");
        sim_check(!lease || caskit_lock_lease_remaining_ms(all->held) == 0, "two leases are valid");
        sim_sleep_us((int64_t)sim_random(0, 500000));
    }
    caskit_lock_lease_free(lease);
    end_story(all);
}

static void renew_once(void *context, size_t index) {
    story *all = context;
    caskit_lock_renew(all->held, 0, NULL);
    sim_check(caskit_lock_lease_remaining_ms(all->held) == 0, "a late write took the lock back");
}

static void release_once(void *context, size_t index) {
    caskit_lock_release(((story *)context)->held, NULL);
}

/* It holds the lock when that is lost again, just before the first holder's write lands. */
static void hold_through_a_second_loss(void *context, size_t index) {
    story *all = context;
    caskit_lock_request request = CASKIT_LOCK_REQUEST(.lease_ms = all->lease_ms, .wait_ms = 60000);
    caskit_lock_lease *lease = NULL;
    caskit_lock_lease *second = NULL;
    sim_sleep_us(4000000);
    sim_ok(caskit_lock_acquire(all->locks[0], JOB, &request, &lease, NULL));
    sim_evict(":lock:");
    sim_sleep_us(all->free_since_us - sim_now_us());
    request.wait_ms = 0;
    caskit_lock_acquire(all->locks[0], JOB, &request, &second, NULL);
    sim_check(!second || caskit_lock_lease_remaining_ms(lease) == 0, "a late write freed the lock");
    caskit_lock_lease_free(second);
    caskit_lock_lease_free(lease);
}

SIM_SCENARIO(a_late_write_of_a_lost_holder_does_no_harm, .faults = 0, .percent_of_seeds = 25) {
    story *all = sim_alloc(sizeof *all);
    all->lease_ms = 8000;
    caskit_client_options options = CASKIT_CLIENT_OPTIONS(.servers = "/sim/0", .timeout_ms = 60000);
    caskit_client *clients[RIVAL_COUNT + 1];
    for (size_t i = 0; i <= RIVAL_COUNT; i++) {
        clients[i] = sim_client(&options);
        sim_ok(caskit_lock_open(&all->locks[i], clients[i], "jobs", NULL, NULL));
    }
    sim_ok(caskit_lock_acquire(all->locks[RIVAL_COUNT], JOB,
                               &CASKIT_LOCK_REQUEST(.lease_ms = all->lease_ms), &all->held, NULL));
    sim_flush_servers();
    sim_sleep_us(7500000);
    int64_t delay_us = 5000000;
    all->free_since_us = sim_now_us() + delay_us + 200000;
    sim_delay(clients[RIVAL_COUNT], 0, "add ck::lock", delay_us);
    sim_spawn(clients[RIVAL_COUNT], sim_one_in(2) ? renew_once : release_once, all, 0);
    sim_spawn(clients[0], hold_through_a_second_loss, all, 0);
    sim_run();
    end_story(all);
}

/* The first holder's lease outlasts the time for which its list keeps other lists out. */
SIM_SCENARIO(a_change_of_the_server_list_counts_as_a_loss, .faults = 0, .percent_of_seeds = 25) {
    static const char *const lists[] = {"/sim/0", "/sim/0,/sim/1", "/sim/0,/sim/2",
                                        "/sim/0,/sim/1,/sim/2"};
    size_t first = sim_random(0, 3);
    size_t second = (first + sim_random(1, 3)) % 4;
    char name = (char)sim_random('a', 'z');
    caskit_lock *locks[2];
    caskit_lock_lease *leases[2] = {0};
    caskit_lock_request request = CASKIT_LOCK_REQUEST(.lease_ms = 40000);
    for (size_t i = 0; i < 2; i++) {
        caskit_client *client =
            sim_client(&CASKIT_CLIENT_OPTIONS(.servers = lists[i ? second : first]));
        sim_ok(caskit_lock_open(&locks[i], client, "jobs", NULL, NULL));
        for (int tries = 0; !leases[i]; tries++) {
            sim_check(tries < 100, "the lock never came free");
            caskit_lock_acquire(locks[i], (caskit_bytes){&name, 1}, &request, &leases[i], NULL);
            sim_sleep_us((int64_t)sim_random(1000000, 2000000) * !leases[i]);
        }
    }
    sim_check(caskit_lock_lease_remaining_ms(leases[0]) == 0, "two leases are valid");
    for (size_t i = 0; i < 2; i++) {
        caskit_lock_lease_free(leases[i]);
        caskit_lock_close(locks[i]);
    }
}
