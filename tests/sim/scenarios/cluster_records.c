/* Records that come back from a client's memory, and the end of a cluster. */
#include "cluster_story.h"

#include <caskit-private/checks.h>

enum {
    KEYS = 12,
    /* By then, no reading of a record is fresh. */
    IDLE_US = 2100000,
};

typedef struct keys {
    ck_key at[KEYS];
    caskit_client *writer;
} keys;

static keys *draw_keys(const story *all) {
    keys *drawn = sim_alloc(sizeof *drawn);
    for (size_t i = 0; i < KEYS; i++) {
        draw_key(all, &drawn->at[i]);
    }
    return drawn;
}

static void add_keys(caskit_client *client, const keys *some) {
    for (size_t i = 0; i < KEYS; i++) {
        add_key(client, &some->at[i], 0);
    }
}

static size_t count_found(caskit_client *client, const keys *some) {
    size_t found = 0;
    for (size_t i = 0; i < KEYS; i++) {
        ck_request read = {.command = {.verb = CK_GETS, .key = &some->at[i]}};
        sim_ok(run_request(client, &read, NULL));
        found += read.reply == CK_DONE;
    }
    return found;
}

/* It has a reading from each of the members that it knows. */
static void use_all_members(const story *all, caskit_client *client) {
    ck_members members = caskit__members(client);
    for (size_t i = 0; i < members.count; i++) {
        ck_key key;
        do {
            draw_key(all, &key);
        } while (caskit__server_of(client, &key) != members.servers[i] &&
                 caskit__members(client).servers == members.servers);
        sim_ok(run_request(client, &(ck_request){.command = {.verb = CK_GETS, .key = &key}}, NULL));
    }
}

/* Worker 0 sleeps through changes that keep server 0, and worker 1 follows them. Then all is lost.
 */
static story *miss_a_change(uint64_t *members) {
    uint64_t old = sim_random(0, 7) << 1 | 1;
    do {
        *members = sim_random(0, 7) << 1 | 1;
    } while (*members == old);
    story *all = begin_story(old, 20000, false);
    spell_servers(all->goals[0], "sim", *members);
    count_found(all->workers[0], draw_keys(all));
    sim_ok(sim_one_in(2) ? change_to(all, all->changers[0], "/sim/0", NULL) : CASKIT_OK);
    sim_ok(change_to(all, all->changers[0], all->goals[0], NULL));
    sim_sleep_us(IDLE_US);
    count_found(all->workers[1], draw_keys(all));
    use_all_members(all, all->workers[1]);
    sim_evict("");
    return all;
}

static void check_agreement(const story *all, uint64_t members) {
    sim_sleep_us(IDLE_US);
    use_all_members(all, all->workers[0]);
    const keys *some = draw_keys(all);
    add_keys(all->workers[0], some);
    sim_check(count_found(all->workers[1], some) == KEYS &&
                  count_found(cluster_client("sim", members, 20000), some) == KEYS,
              "clients disagree on where keys live");
}

static void stay_busy(void *context, size_t unused) {
    const story *all = context;
    for (int rounds = 0; rounds < 8; rounds++) {
        use_all_members(all, all->workers[1]);
        sim_sleep_us(400000);
    }
}

static void wake_up(void *context, size_t unused) {
    const keys *some = context;
    count_found(some->writer, some);
    add_keys(some->writer, some);
}

SIM_SCENARIO(cluster_lets_a_busy_client_restore_the_record, .percent_of_seeds = 10) {
    uint64_t members;
    story *all = miss_a_change(&members);
    keys *some = draw_keys(all);
    some->writer = all->workers[0];
    sim_spawn(some->writer, wake_up, some, 0);
    sim_spawn(all->workers[1], stay_busy, all, 0);
    sim_run_calmly();
    sim_check(count_found(all->workers[1], some) == KEYS, "a write went by an old record");
}

SIM_SCENARIO(cluster_replaces_an_old_record, .percent_of_seeds = 10) {
    uint64_t members;
    story *all = miss_a_change(&members);
    use_all_members(all, all->workers[0]);
    sim_sleep_us(IDLE_US);
    use_all_members(all, all->workers[1]);
    check_agreement(all, members);
}

/* Whatever list it is given, its members hold from then on, and no key is lost on the way. */
SIM_SCENARIO(cluster_init_outranks_what_clients_remember, .percent_of_seeds = 10) {
    uint64_t members;
    story *all = miss_a_change(&members);
    const keys *some = draw_keys(all);
    use_all_members(all, all->workers[0]);
    add_keys(all->workers[0], some);
    members = sim_random(0, 7) << 1 | 1;
    sim_ok(caskit_cluster_init(cluster_client("sim", members, 1000), NULL));
    sim_check(count_found(all->workers[1], some) == KEYS, "a forgotten change has come back");
    check_agreement(all, members);
}

static void work_on(void *context, size_t index) {
    story *all = context;
    for (int calls = 0; calls < 10; calls++) {
        write_tally(all, all->workers[index], &all->tallies[sim_random(0, TALLIES - 1)]);
        sim_sleep_us((int64_t)sim_random(0, 1500000));
    }
}

static void dissolve(void *context, size_t unused) {
    const story *all = context;
    sim_sleep_us((int64_t)sim_random(0, 5000000));
    caskit_cluster_dissolve(all->changers[0], NULL, NULL, NULL);
}

SIM_SCENARIO(cluster_stays_dissolved, .faults = SIM_NETWORK | SIM_PAUSE, .percent_of_seeds = 15) {
    uint64_t members = sim_random(1, 15);
    story *all = begin_story(members, 300, false);
    for (size_t i = 0; i < WORKERS; i++) {
        check_tally(all, all->workers[i], &all->tallies[0]);
        sim_spawn(all->workers[i], work_on, all, i);
    }
    sim_spawn(all->changers[0], dissolve, all, 0);
    sim_run();
    caskit_status status =
        caskit_cluster_dissolve(cluster_client("sim", members, 1000), NULL, NULL, NULL);
    sim_check(status == CASKIT_OK || status == CASKIT_NOT_FOUND, "it cannot be dissolved");
    /* A placeholder that came late has expired by then. */
    sim_sleep_us(40000000);
    all->must_succeed = true;
    char list[LIST_SIZE];
    spell_servers(list, "sim", members);
    caskit_client *plain = sim_client(&CASKIT_CLIENT_OPTIONS(.servers = list));
    for (size_t i = 0; i < TALLIES; i++) {
        check_tally(all, all->workers[i], &all->tallies[i]);
        check_tally(all, plain, &all->tallies[i]);
    }
    sim_check(caskit_cluster_show(plain, NULL, NULL, NULL, NULL) == CASKIT_NOT_FOUND,
              "the cluster has come back");
}
