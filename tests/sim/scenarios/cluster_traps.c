/* The narrow moments of a change, which random schedules seldom meet. */
#include "cluster_story.h"

#include <caskit-private/checks.h>

#include <stdio.h>
#include <string.h>

#define TRAP_SCENARIO(name) SIM_SCENARIO(name, .percent_of_seeds = 2)

#define ANY_KEY "ck::sim:"
#define A_RECORD "\247cluster"
/* The cues for the moments when one server's keys have been copied, and read back. */
#define COPIED_SOME "copying, with keys done"
#define VERIFIED_SOME "verifying, with keys done"

enum {
    FIRST = 1,
    SECOND = 2,
    /* Longer than a whole change. */
    VERY_LATE_US = 15000000,
};

static caskit_status await_cue(void *context, const caskit_cluster_progress *progress) {
    story *all = context;
    char moment[40];
    (void)snprintf(moment, sizeof moment, "%s%s", progress->step,
                   progress->done > 0 ? ", with keys done" : "");
    if (!all->cue || strcmp(all->cue, moment) != 0) {
        return CASKIT_OK;
    }
    all->cue = NULL;
    return all->interlude(all);
}

static void on_cue(story *all, const char *cue, caskit_status (*interlude)(story *all)) {
    all->on_progress = await_cue;
    all->cue = cue;
    all->interlude = interlude;
}

static caskit_status stop(story *all) {
    return CASKIT_CANCELLED;
}

static void draw_key_on(const story *all, ck_key *key, size_t server) {
    do {
        draw_key(all, key);
    } while (caskit__server_of(all->founder, key) != server);
}

static bool is_there(caskit_client *client, const ck_key *key) {
    ck_request read = {.command = {.verb = CK_GETS, .key = key}};
    sim_ok(run_request(client, &read, NULL));
    return read.reply == CK_DONE;
}

/* Adds to a tally, and deletes the flags. */
static void use_keys(story *all, caskit_client *client) {
    all->must_succeed = true;
    write_tally(all, client, &all->tallies[0]);
    for (size_t i = 0; i < WORKERS; i++) {
        turn_flag(all, client, &all->flags[i]);
    }
    all->must_succeed = false;
}

static caskit_status take_time(void *context, const caskit_cluster_progress *progress) {
    sim_sleep_us(strcmp(progress->step, "copying") == 0 ? 400000 : 0);
    return CASKIT_OK;
}

static void move_to_second(void *context, size_t after_us) {
    story *all = context;
    sim_sleep_us((int64_t)after_us);
    sim_ok(change_to(all, all->changers[0], "/sim/1", NULL));
}

static void write_late(void *context, size_t index) {
    story *all = context;
    caskit_client *client = all->workers[index];
    sim_sleep_us((int64_t)sim_random(1500000, 4000000));
    if (sim_one_in(2)) {
        check_tally(all, client, &all->tallies[0]);
    }
    sim_delay(client, 0, ANY_KEY, (int64_t)sim_random(0, 3500000));
    write_tally(all, client, &all->tallies[0]);
}

/* A write leaves around the announcement, with a fresh reading or an old one, and lands in any
 * later phase. */
SIM_SCENARIO(cluster_judges_late_writes, .percent_of_seeds = 30) {
    story *all = begin_story(FIRST, 20000, true);
    all->on_progress = take_time;
    sim_spawn(all->changers[0], move_to_second, all, 2200000);
    for (size_t i = 0; i < WORKERS; i++) {
        sim_spawn(all->workers[i], write_late, all, i);
    }
    sim_run();
    end_story(all, SECOND);
}

static caskit_status let_a_rival_switch(story *all) {
    on_cue(all, "cleaning", stop);
    change_to(all, all->changers[1], "/sim/1", NULL);
    use_keys(all, all->workers[0]);
    return CASKIT_OK;
}

/* It wakes, and takes the keys in use for old copies, or the old copies for the keys. */
TRAP_SCENARIO(cluster_outlasts_a_paused_changer) {
    story *all = begin_story(FIRST, 300, true);
    on_cue(all, sim_one_in(2) ? "clearing" : "copying", let_a_rival_switch);
    sim_ok(change_to(all, all->changers[0], "/sim/1", NULL));
    end_story(all, SECOND);
}

/* The changer gives up on a write, and finishes without it. It lands after the keys were used. */
TRAP_SCENARIO(cluster_outlasts_a_late_copy) {
    story *all = begin_story(FIRST, 300, true);
    sim_delay(all->changers[0], 1, sim_one_in(2) ? "add " ANY_KEY : "cas " ANY_KEY, VERY_LATE_US);
    sim_ok(change_to(all, all->changers[0], "/sim/1", NULL));
    use_keys(all, all->workers[0]);
    sim_run_calmly();
    end_story(all, SECOND);
}

static caskit_status abort_without_the_newcomer(story *all) {
    sim_delay(all->changers[1], 1, RECORD_KEY, 2000000);
    return change_to(all, all->changers[1], NULL, NULL);
}

static caskit_status switch_only_the_second(story *all) {
    sim_delay(all->changers[0], 0, A_RECORD, VERY_LATE_US);
    on_cue(all, "announcing", stop);
    return CASKIT_OK;
}

TRAP_SCENARIO(cluster_is_not_aborted_once_one_has_switched) {
    story *all = begin_story(FIRST, 300, true);
    on_cue(all, "switching", switch_only_the_second);
    change_to(all, all->changers[0], "/sim/1", NULL);
    use_keys(all, cluster_client("sim", SECOND, 300));
    caskit_status status = abort_without_the_newcomer(all);
    check_tally(all, all->workers[0], &all->tallies[0]);
    sim_check(status == CASKIT_MISMATCH, "the abort gave %s", caskit_status_name(status));
    end_story(all, FIRST);
}

/* A key leaves and comes back, unseen by a client, whose old reading gives it to the same server.
 */
TRAP_SCENARIO(cluster_writes_wait_for_a_server_to_switch) {
    story *all = begin_story(FIRST | SECOND, 20000, true);
    ck_key returning;
    ck_key staying;
    draw_key_on(all, &returning, 0);
    draw_key_on(all, &staying, 1);
    sim_check(!is_there(all->workers[0], &returning), "a new key exists");
    sim_ok(change_to(all, all->changers[0], "/sim/1", NULL));
    on_cue(all, "switching", switch_only_the_second);
    change_to(all, all->changers[0], "/sim/0,/sim/1", NULL);
    sim_sleep_us(VERY_LATE_US - 3000000);
    add_key(all->workers[0], &staying, 0);
    add_key(all->workers[0], &returning, 0);
}

TRAP_SCENARIO(cluster_forgets_the_copies_of_an_aborted_change) {
    story *all = begin_story(FIRST, 300, true);
    on_cue(all, COPIED_SOME, stop);
    change_to(all, all->changers[0], "/sim/1", NULL);
    sim_ok(abort_without_the_newcomer(all));
    use_keys(all, all->workers[0]);
    sim_ok(change_to(all, all->changers[0], "/sim/1", NULL));
    end_story(all, SECOND);
}

static void write_behind_the_dump(void *context, size_t unused) {
    story *all = context;
    ck_request read = {.command = {.verb = CK_GETS, .key = &all->lease}};
    sim_ok(run_request(all->workers[0], &read, NULL));
    sim_sleep_us(2700000);
    ck_request make_it_last = {.command = {.verb = CK_CAS,
                                           .key = &all->lease,
                                           .value = {"1", 1},
                                           .token = {read.number, read.connection_id}}};
    run_request(all->workers[0], &make_it_last, NULL);
}

TRAP_SCENARIO(cluster_moves_a_value_with_its_own_lifetime) {
    story *all = begin_story(FIRST, 300, true);
    sim_delay(all->changers[0], 0, ANY_KEY, 900000);
    sim_spawn(all->changers[0], move_to_second, all, 0);
    sim_spawn(all->workers[0], write_behind_the_dump, all, 0);
    sim_run_calmly();
    char value[32];
    ck_request read = {.command = {.verb = CK_GETS, .key = &all->lease}};
    sim_ok(run_request(all->workers[1], &read, value));
    sim_sleep_us(INT64_C(2000) * LEASE_MS);
    sim_check(is_there(all->workers[1], &all->lease) == (strcmp(value, "1") == 0),
              "a value has the lifetime of another");
}

/* A client puts a record back. That lands after a change, on a server that has lost it again. */
TRAP_SCENARIO(cluster_takes_no_record_that_comes_late) {
    story *all = begin_story(FIRST | SECOND, 300, true);
    ck_key key;
    draw_key_on(all, &key, 0);
    add_key(all->founder, &key, 0);
    ck_request read = {.command = {.verb = CK_GETS, .key = &key}};
    sim_evict_from(0, RECORD_KEY);
    sim_sleep_us(2000000);
    sim_delay(all->workers[0], 0, A_RECORD, VERY_LATE_US);
    run_request(all->workers[0], &read, NULL);
    sim_ok(change_to(all, all->changers[0], "/sim/1", NULL));
    sim_evict_from(0, RECORD_KEY);
    sim_run_calmly();
    sim_check(is_there(all->workers[0], &key), "a key is missing");
}

static caskit_status restart_the_target(story *all) {
    sim_stop_server(1, 0);
    ck_key key;
    draw_key_on(all, &key, 1);
    sim_check(!is_there(all->workers[0], &key), "a new key exists");
    return CASKIT_OK;
}

/* A client has put its record back before the changer looks. */
TRAP_SCENARIO(cluster_copies_again_to_a_target_that_restarts) {
    story *all = begin_story(FIRST | SECOND, 300, true);
    ck_key key;
    draw_key_on(all, &key, 0);
    add_key(all->founder, &key, 0);
    on_cue(all, sim_one_in(2) ? COPIED_SOME : VERIFIED_SOME, restart_the_target);
    sim_ok(change_to(all, all->changers[0], "/sim/1", NULL));
    sim_check(is_there(all->founder, &key), "a key is missing, though only its copy was lost");
}

/* The first call learns from server 0 that its key is elsewhere, and leaves that link idle. */
TRAP_SCENARIO(cluster_replaces_a_link_that_only_carried_the_record) {
    story *all = begin_story(FIRST | SECOND, 300, true);
    caskit_client *client = cluster_client("sim", FIRST, 300);
    ck_key key;
    draw_key_on(all, &key, 1);
    add_key(client, &key, 0);
    sim_stop_server(0, 0);
    draw_key_on(all, &key, 0);
    sim_check(!is_there(client, &key), "a new key exists");
}

static caskit_status use_the_dead(story *all) {
    sim_sleep_us(1000000);
    ck_key key;
    draw_key_on(all, &key, 0);
    add_key(all->workers[0], &key, 0);
    return CASKIT_OK;
}

/* It comes back, and is given a stable record, between the roll call and the announcement. */
TRAP_SCENARIO(cluster_notices_that_a_dead_member_is_back) {
    story *all = begin_story(FIRST | SECOND, 300, true);
    ck_key key;
    draw_key_on(all, &key, 0);
    sim_stop_server(0, 900000);
    on_cue(all, "announcing", use_the_dead);
    sim_ok(change_to(all, all->changers[0], "/sim/1", "/sim/0"));
    add_key(all->workers[0], &key, 0);
    sim_check(is_there(all->changers[0], &key), "two clients disagree on a key's server");
}

TRAP_SCENARIO(cluster_refuses_two_names_for_a_server) {
    static const char *const goals[] = {"/alias/0", "/sim/0,/alias/0", "/sim/1,/alias/1"};
    story *all = begin_story(FIRST, 300, true);
    for (size_t i = 0; i < CK_COUNT(goals); i++) {
        caskit_status status = change_to(all, all->changers[0], goals[i], NULL);
        caskit_cluster_info info = CASKIT_CLUSTER_INFO();
        sim_ok(caskit_cluster_show(all->founder, &info, NULL, NULL, NULL));
        sim_check(status == CASKIT_MISMATCH && info.epoch == 1 &&
                      info.phase == CASKIT_CLUSTER_STABLE,
                  "%s was not refused at once", goals[i]);
    }
    end_story(all, FIRST);
}

static void init_again(void *context, size_t unused) {
    const story *all = context;
    sim_delay(all->founder, 0, A_RECORD, 900000);
    caskit_cluster_init(all->founder, NULL);
}

/* It sets out to put a record back, and meets a change. */
TRAP_SCENARIO(cluster_init_undoes_no_change) {
    story *all = begin_story(FIRST | SECOND, 300, true);
    sim_evict_from(1, RECORD_KEY);
    sim_spawn(all->founder, init_again, all, 0);
    sim_spawn(all->changers[0], move_to_second, all, 100000);
    sim_run_calmly();
    caskit_cluster_info info = CASKIT_CLUSTER_INFO();
    sim_ok(caskit_cluster_show(all->founder, &info, NULL, NULL, NULL));
    sim_check(info.epoch == 2, "there was a second change");
}

static caskit_status evict_a_copy(story *all) {
    sim_evict_from(1, all->tallies[0].key.text);
    return CASKIT_OK;
}

TRAP_SCENARIO(cluster_copies_again_what_was_evicted) {
    story *all = begin_story(FIRST, 300, true);
    on_cue(all, COPIED_SOME, evict_a_copy);
    sim_ok(change_to(all, all->changers[0], "/sim/1", NULL));
    sim_check(check_tally(all, all->workers[0], &all->tallies[0]),
              "an evicted copy was switched to");
}

static caskit_status keep_evicting(void *all, const caskit_cluster_progress *progress) {
    return evict_a_copy(all);
}

TRAP_SCENARIO(cluster_aborts_if_copies_do_not_stay) {
    story *all = begin_story(FIRST, 300, true);
    all->on_progress = keep_evicting;
    caskit_status status = change_to(all, all->changers[0], "/sim/1", NULL);
    sim_check(status == CASKIT_SERVER_FULL, "the change gave %s", caskit_status_name(status));
    all->must_succeed = true;
    sim_check(check_tally(all, all->workers[0], &all->tallies[0]), "the abort has lost a key");
}
