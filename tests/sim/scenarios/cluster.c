/* Changing the servers, with random members, changers and faults. */
#include "cluster_story.h"

#include <inttypes.h>
#include <string.h>

static void work(void *context, size_t index) {
    story *all = context;
    caskit_client *client = all->workers[index];
    for (int calls = 0; calls < 24 && (all->changers_at_work > 0 || !sim_one_in(3)); calls++) {
        uint64_t choice = sim_random(0, 9);
        tally *chosen = &all->tallies[sim_random(0, TALLIES - 1)];
        if (choice < 4) {
            write_tally(all, client, chosen);
        } else if (choice < 6) {
            check_tally(all, client, chosen);
        } else if (choice < 9) {
            turn_flag(all, client, &all->flags[index]);
        } else {
            check_lease(all, client);
        }
        sim_sleep_us((int64_t)sim_random(0, (uint64_t)all->most_rest_us));
    }
}

/* Changers stop, stand still and lose records between their steps. */
static caskit_status meet_trouble(void *context, const caskit_cluster_progress *progress) {
    sim_trace("%s %" PRIu64, progress->step, progress->done);
    if (strcmp(progress->step, "waiting") == 0) {
        return CASKIT_OK;
    }
    if (sim_one_in(12)) {
        sim_evict_from(sim_random(0, SERVERS - 1), RECORD_KEY);
    }
    if (sim_one_in(10)) {
        sim_sleep_us((int64_t)sim_random(0, 6000000));
    }
    return sim_one_in(24) ? CASKIT_CANCELLED : CASKIT_OK;
}

static void change(void *context, size_t index) {
    story *all = context;
    sim_sleep_us((int64_t)sim_random(0, index == 0 ? 1000000 : 5000000));
    for (size_t i = 0; i < 2; i++) {
        bool aborts = index > 0 && sim_one_in(4);
        change_to(all, all->changers[index], aborts ? NULL : all->goals[i], NULL);
    }
    all->changers_at_work--;
}

static story *set_the_scene(uint64_t members, uint64_t timeout_ms, bool may_lose_records) {
    story *all = begin_story(members, timeout_ms, may_lose_records || sim_one_in(2));
    for (size_t i = 0; i < WORKERS; i++) {
        sim_spawn(all->workers[i], work, all, i);
    }
    for (size_t i = 0; i < 2; i++) {
        spell_servers(all->goals[i], "sim", sim_random(1, 15));
    }
    return all;
}

static void spawn_changers(story *all, size_t count) {
    all->changers_at_work = count;
    for (size_t i = 0; i < count; i++) {
        sim_spawn(all->changers[i], change, all, i);
    }
}

SIM_SCENARIO(cluster_changes_fail_no_call, .faults = SIM_SKEW, .max_skew_ms = 3600000,
             .percent_of_seeds = 8) {
    story *all = set_the_scene(sim_random(1, 15), 20000, false);
    all->must_succeed = true;
    all->most_rest_us = 150000;
    spawn_changers(all, 1);
    sim_run();
    end_story(all, 15);
}

/* Nothing is lost but records, so every key must be whole. */
SIM_SCENARIO(cluster_changes_keep_every_write,
             .faults = SIM_NETWORK | SIM_PAUSE | SIM_SERVER_PAUSE | SIM_CRASH | SIM_CLOCKS,
             .max_skew_ms = 3600000, .percent_of_seeds = 25) {
    bool has_trouble = !sim_one_in(4);
    story *all = set_the_scene(sim_random(1, 15), 300, has_trouble);
    all->on_progress = has_trouble ? meet_trouble : NULL;
    all->most_rest_us = sim_one_in(2) ? 4000000 : 600000;
    spawn_changers(all, sim_random(1, CHANGERS));
    sim_run();
    end_story(all, 15);
}

SIM_SCENARIO(cluster_changes_bring_nothing_back, .faults = SIM_ALL, .max_skew_ms = 100,
             .percent_of_seeds = 20) {
    story *all = set_the_scene(sim_random(1, 15), 300, true);
    all->on_progress = sim_one_in(2) ? meet_trouble : NULL;
    all->most_rest_us = 2000000;
    spawn_changers(all, sim_random(1, CHANGERS));
    sim_run();
    end_story(all, 15);
}

static void drop_first_server(void *context, size_t unused) {
    story *all = context;
    sim_stop_server(0, (int64_t)sim_random(0, 6000000));
    change_to(all, all->changers[0], all->goals[0], "/sim/0");
    all->changers_at_work = 0;
}

/* It may come back at any moment. */
SIM_SCENARIO(cluster_drops_a_dead_member, .faults = SIM_NETWORK | SIM_PAUSE,
             .percent_of_seeds = 15) {
    story *all = set_the_scene(sim_random(1, 7) << 1 | 1, 300, true);
    spell_servers(all->goals[0], "sim", sim_random(1, 7) << 1);
    all->most_rest_us = 1000000;
    all->changers_at_work = 1;
    sim_spawn(all->changers[0], drop_first_server, all, 0);
    sim_run();
    end_story(all, 15);
}
