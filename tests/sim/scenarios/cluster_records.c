/* Records that come back from a client's memory, and the end of a cluster. */
#include "cluster_story.h"

#include <caskit-private/checks.h>

#include <string.h>

enum {
    KEYS = 12,
    /* By then, no reading of a record is fresh. */
    IDLE_US = 2100000,
    LAST_CALL_US = 50000,
};

typedef struct keys {
    ck_key at[KEYS];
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

/* Reads or adds the record on the founder's server of that index. */
static void send_record(const story *all, ck_verb verb, size_t server, ck_buffer *record) {
    static const ck_key key = {sizeof RECORD_KEY - 1, RECORD_KEY};
    ck_request request = {.command = {.verb = verb, .key = &key},
                          .into = verb == CK_GETS ? record : NULL,
                          .direct = true,
                          .server = (uint32_t)server};
    request.command.value = caskit__buffer_bytes(record);
    ck_call call;
    caskit__call_begin(&call, all->founder);
    caskit__execute_many(&call, &request);
    sim_ok(caskit__call_end(&call, caskit__request_status(&call, &request, &call.error), NULL));
}

/* A cluster that worker 0 has just used. `members` gets others for it, with server 0 among both. */
static story *plan_a_change(uint64_t *members) {
    uint64_t old = sim_random(0, 7) << 1 | 1;
    do {
        *members = sim_random(0, 7) << 1 | 1;
    } while (*members == old);
    story *all = begin_story(old, 20000, false);
    spell_servers(all->goals[0], "sim", *members);
    count_found(all->workers[0], draw_keys(all));
    return all;
}

/* Worker 1 follows the changes. Then all is lost. */
static void change_and_flush(story *all) {
    sim_ok(sim_one_in(2) ? change_to(all, all->changers[0], "/sim/0", NULL) : CASKIT_OK);
    sim_ok(change_to(all, all->changers[0], all->goals[0], NULL));
    sim_sleep_us(IDLE_US);
    count_found(all->workers[1], draw_keys(all));
    use_all_members(all, all->workers[1]);
    sim_evict("");
}

/* The first records come back after the flush, as an idle client of 1.1.0 puts them back. */
static story *forget_a_change(uint64_t *members) {
    story *all = plan_a_change(members);
    ck_buffer old[SERVERS] = {0};
    size_t count = caskit__members(all->founder).count;
    for (size_t i = 0; i < count; i++) {
        send_record(all, CK_GETS, i, &old[i]);
    }
    change_and_flush(all);
    for (size_t i = 0; i < count; i++) {
        send_record(all, CK_ADD, i, &old[i]);
        caskit__buffer_free(&old[i]);
    }
    sim_sleep_us(IDLE_US);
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

/* Worker 0 reads for that long, and gets no answer. */
static void keep_failing(const story *all, int64_t duration_us) {
    for (int64_t until_us = sim_now_us() + duration_us; sim_now_us() < until_us;) {
        ck_request read = {.command = {.verb = CK_GETS, .key = &all->lease}};
        sim_check(run_request(all->workers[0], &read, NULL) == CASKIT_UNAVAILABLE,
                  "a call went ahead, though no member has a record");
        sim_sleep_us((int64_t)sim_random(100000, 900000));
    }
}

SIM_SCENARIO(cluster_is_not_restored_by_an_idle_client, .percent_of_seeds = 10) {
    uint64_t members;
    story *all = plan_a_change(&members);
    change_and_flush(all);
    keep_failing(all, 1);
    if (sim_one_in(2)) {
        for (int rounds = 0; rounds < 4; rounds++) {
            use_all_members(all, all->workers[1]);
            sim_sleep_us(400000);
        }
    } else {
        keep_failing(all, 3 * (int64_t)IDLE_US);
        sim_ok(caskit_cluster_init(cluster_client("sim", members, 1000), NULL));
    }
    check_agreement(all, members);
}

SIM_SCENARIO(cluster_is_restored_after_a_long_restart, .percent_of_seeds = 5) {
    uint64_t members = sim_random(1, 15);
    story *all = begin_story(members, 300, false);
    use_all_members(all, all->workers[0]);
    /* The only server that the client calls may stop long before the others. */
    const char *name =
        caskit_client_server_name(all->workers[0], caskit__server_of(all->workers[0], &all->lease));
    size_t first = (size_t)(name[strlen(name) - 1] - '0');
    int64_t back_at_us = sim_now_us() + 6 * (int64_t)IDLE_US;
    sim_stop_server(first, back_at_us - sim_now_us());
    keep_failing(all, (int64_t)sim_random(0, 2 * (uint64_t)IDLE_US));
    for (size_t i = 0; i < SERVERS; i++) {
        if (i != first) {
            sim_stop_server(i, back_at_us - sim_now_us());
        }
    }
    keep_failing(all, back_at_us - sim_now_us() - LAST_CALL_US);
    sim_sleep_us(LAST_CALL_US);
    use_all_members(all, all->workers[0]);
    sim_ok(caskit_cluster_show(all->founder, NULL, NULL, NULL, NULL));
}

/* For all that the client knows, it is cut off while others change the members. */
SIM_SCENARIO(cluster_is_not_restored_after_silence, .percent_of_seeds = 5) {
    story *all = begin_story(sim_random(1, 15), 300, false);
    use_all_members(all, all->workers[0]);
    sim_pause_servers(2 * (int64_t)IDLE_US);
    sim_evict("");
    keep_failing(all, 4 * (int64_t)IDLE_US);
}

SIM_SCENARIO(cluster_replaces_an_old_record, .percent_of_seeds = 10) {
    uint64_t members;
    story *all = forget_a_change(&members);
    use_all_members(all, all->workers[1]);
    check_agreement(all, members);
}

/* Whatever list it is given, its members hold from then on, and no key is lost on the way. */
SIM_SCENARIO(cluster_change_outranks_what_its_client_remembers, .percent_of_seeds = 10) {
    uint64_t members;
    story *all = forget_a_change(&members);
    const keys *some = draw_keys(all);
    add_keys(all->workers[0], some);
    members = sim_random(0, 7) << 1 | 1;
    spell_servers(all->goals[1], "sim", members);
    sim_ok(change_to(all, all->changers[0], all->goals[1], NULL));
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
