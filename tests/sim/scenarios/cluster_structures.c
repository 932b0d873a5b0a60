/* A lock, a limiter with a journal and a counter keep their promises through two changes. */
#include "cluster_story.h"

#include <caskit/lock.h>
#include <caskit/ratelimit.h>
#include <caskit/shardcounter.h>

#define NAME CASKIT_STR("n")

enum {
    ROUNDS = 6,
    LIMIT = 10,
};

typedef struct user {
    caskit_lock *locks;
    caskit_lock_lease *lease;
    caskit_ratelimit *limiter;
    caskit_shardcounter *counters;
} user;

typedef struct site {
    story *cluster;
    caskit_ratelimit_policy *policy;
    user users[WORKERS];
    uint64_t last_fence;
    uint64_t admitted;
    uint64_t perhaps_admitted;
    size_t adds;
    uint64_t added; /* Each add has a bit of its own. */
    uint64_t perhaps_added;
} site;

/* A lease becomes valid only as a call returns, so an overlap would begin here. */
static void check_holder(site *all, const user *self) {
    if (caskit_lock_lease_remaining_ms(self->lease) == 0) {
        return;
    }
    for (const user *other = all->users; other < all->users + WORKERS; other++) {
        sim_check(other == self || caskit_lock_lease_remaining_ms(other->lease) == 0,
                  "two leases are valid");
    }
    sim_check(caskit_lock_lease_fence(self->lease) >= all->last_fence, "a token has gone back");
    all->last_fence = caskit_lock_lease_fence(self->lease);
}

/* A lease is held from one round to the next, and so across the freeze. */
static void use_lock(site *all, user *self) {
    if (!self->lease) {
        caskit_lock_acquire(self->locks, NAME, &CASKIT_LOCK_REQUEST(.lease_ms = 5000), &self->lease,
                            NULL);
        sim_check(!self->lease || caskit_lock_lease_fence(self->lease) != all->last_fence,
                  "a token came twice");
    } else if (sim_one_in(2)) {
        caskit_lock_renew(self->lease, 0, NULL);
    } else {
        caskit_lock_release(self->lease, NULL);
        caskit_lock_lease_free(self->lease);
        self->lease = NULL;
    }
    check_holder(all, self);
}

static void hit(site *all, const user *self) {
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    all->perhaps_admitted++;
    caskit_status status =
        caskit_ratelimit_hit(self->limiter, all->policy, NAME, 1, &decision, NULL);
    if (status != CASKIT_OK) {
        return;
    }
    all->admitted += decision.allowed;
    all->perhaps_admitted -= !decision.allowed;
    sim_check(all->admitted <= LIMIT, "too many hits were admitted");
    sim_check(decision.allowed || all->perhaps_admitted >= LIMIT, "a hit has counted twice");
}

static void add(site *all, const user *self) {
    uint64_t bit = UINT64_C(1) << 2 * all->adds++;
    caskit_status status = caskit_shardcounter_add(self->counters, NAME, (int64_t)bit, NULL);
    all->added |= status == CASKIT_OK ? bit : 0;
    all->perhaps_added |= status == CASKIT_OK || status == CASKIT_OUTCOME_UNKNOWN ? bit : 0;
    if (sim_one_in(4)) {
        caskit_shardcounter_merge(self->counters, NAME, &CASKIT_SHARDCOUNTER_TOTAL(), NULL);
    }
}

static void use_all(void *context, size_t index) {
    site *all = context;
    for (int round = 0; round < ROUNDS; round++) {
        use_lock(all, &all->users[index]);
        hit(all, &all->users[index]);
        add(all, &all->users[index]);
        sim_sleep_us((int64_t)sim_random(0, 2000000));
    }
}

static void change_twice(void *context, size_t unused) {
    story *cluster = context;
    for (size_t i = 0; i < 2; i++) {
        sim_sleep_us((int64_t)sim_random(0, 1500000));
        spell_servers(cluster->goals[i], "sim", sim_random(1, 15));
        change_to(cluster, cluster->changers[0], cluster->goals[i], NULL);
    }
}

static void open_user(user *self, caskit_client *client) {
    sim_ok(caskit_lock_open(&self->locks, client, "jobs", NULL, NULL));
    sim_ok(caskit_ratelimit_open(&self->limiter, client, "api",
                                 &CASKIT_RATELIMIT_OPTIONS(.journal = 1), NULL));
    sim_ok(caskit_shardcounter_open(&self->counters, client, "likes",
                                    &CASKIT_SHARDCOUNTER_OPTIONS(.shards = 2), NULL));
}

static void check_total(const site *all) {
    caskit_shardcounter_total found = CASKIT_SHARDCOUNTER_TOTAL();
    sim_ok(caskit_shardcounter_get(all->users[0].counters, NAME, &found, NULL));
    uint64_t total = (uint64_t)found.total;
    sim_check((total & ~all->perhaps_added) == 0, "an add was doubled, or applied though refused");
    sim_check((all->added & ~total) == 0, "an add is missing");
}

SIM_SCENARIO(cluster_changes_keep_structures_whole, .faults = SIM_NETWORK | SIM_PAUSE,
             .percent_of_seeds = 15) {
    site *all = sim_alloc(sizeof *all);
    all->cluster = begin_story(sim_random(1, 15), sim_one_in(2) ? 300 : 5000, sim_one_in(2));
    sim_ok(caskit_ratelimit_policy_new(&all->policy, NULL));
    sim_ok(caskit_ratelimit_policy_add(all->policy, "r", LIMIT, 3600000, NULL));
    for (size_t i = 0; i < WORKERS; i++) {
        open_user(&all->users[i], all->cluster->workers[i]);
        sim_spawn(all->cluster->workers[i], use_all, all, i);
    }
    add(all, &all->users[0]);
    sim_spawn(all->cluster->changers[0], change_twice, all->cluster, 0);
    sim_run();
    end_story(all->cluster, 15);
    check_total(all);
    for (user *each = all->users; each < all->users + WORKERS; each++) {
        caskit_lock_lease_free(each->lease);
        caskit_lock_close(each->locks);
        caskit_ratelimit_close(each->limiter);
        caskit_shardcounter_close(each->counters, NULL);
    }
    caskit_ratelimit_policy_free(all->policy);
}
