/*
 * Changing the servers, under the plain commands that all structures are made of. A tally gets a
 * bit of its own from each write. A flag is added and deleted in turn by one client.
 */
#include <sim/sim.h>

#include <caskit-private/call.h>
#include <caskit-private/checks.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define RECORD_KEY "ck::cluster:record"

enum {
    SERVERS = 4,
    WORKERS = 3,
    CHANGERS = 2,
    TALLIES = 2,
    MAX_BITS = 30,
    LIST_SIZE = 64,
    MARK = 77,
    LEASE_MS = 40000,
};

typedef struct tally {
    ck_key key;
    size_t bits;
    uint64_t possible; /* Writes that have begun, less those that were refused. */
    uint64_t certain;  /* Those that were acknowledged, or that a read has shown. */
} tally;

typedef struct flag {
    ck_key key;
    bool is_set;
    bool in_doubt;
} flag;

typedef struct story {
    caskit_client *workers[WORKERS];
    caskit_client *changers[CHANGERS];
    char goals[2][LIST_SIZE];
    tally tallies[TALLIES];
    flag flags[WORKERS];
    ck_key lease;
    int64_t leased_at_us;
    size_t changers_at_work;
    bool troubles_changers; /* They stop, stand still and lose records between their steps. */
    bool must_succeed;
    int64_t most_rest_us;
} story;

static const ck_kind kind = {.name = "sim", .format = 1};

static bool has_lost_data(void) {
    return sim_lost(":sim:") > 0;
}

/* `value` gets what a read finds. */
static caskit_status run(caskit_client *client, ck_request *request, char value[32]) {
    ck_buffer found = {0};
    request->into = request->command.verb == CK_GETS ? &found : NULL;
    ck_call call;
    caskit__call_begin(&call, client);
    caskit__execute_many(&call, request);
    caskit_error error = {0};
    caskit_status status =
        caskit__call_end(&call, caskit__request_status(&call, request, &call.error), &error);
    if (value) {
        (void)snprintf(value, 32, "%.*s", (int)found.size,
                       (const char *)caskit__buffer_bytes(&found).data);
    }
    sim_trace("%s: verb %d, reply %d %s", request->command.key->text, request->command.verb,
              request->reply, error.message);
    caskit__buffer_free(&found);
    return status;
}

static bool expect(const story *all, caskit_status status) {
    sim_check(status == CASKIT_OK || !all->must_succeed, "a call failed with %s",
              caskit_status_name(status));
    return status == CASKIT_OK;
}

/* Returns whether it has found the tally. */
static bool read_tally(story *all, caskit_client *client, tally *self, ck_token *token,
                       uint64_t *number) {
    uint64_t due = self->certain;
    ck_request read = {.command = {.verb = CK_GETS, .key = &self->key}};
    char digits[32];
    if (!expect(all, run(client, &read, digits))) {
        return false;
    }
    if (read.reply != CK_DONE) {
        sim_check(has_lost_data(), "a key is missing");
        return false;
    }
    sim_check(caskit__parse_uint(caskit_str(digits), number) && read.flags == MARK,
              "a value or its flags have changed");
    sim_check((*number & ~self->possible) == 0, "a write was doubled, or applied though refused");
    sim_check((due & ~*number) == 0, "a write that was acknowledged or seen is lost");
    self->certain |= *number;
    *token = (ck_token){read.number, read.link_id};
    return true;
}

static void write_tally(story *all, caskit_client *client, tally *self) {
    uint64_t number = 0;
    ck_request write = {.command = {.verb = CK_INCR, .key = &self->key, .flags = MARK}};
    if (sim_one_in(3) && read_tally(all, client, self, &write.command.token, &number)) {
        write.command.verb = CK_CAS;
    }
    if (self->bits == MAX_BITS) {
        return;
    }
    uint64_t bit = write.command.delta = UINT64_C(1) << 2 * self->bits++;
    char digits[32];
    (void)snprintf(digits, sizeof digits, "%" PRIu64, number | bit);
    write.command.value = caskit_str(digits);
    self->possible |= bit;
    caskit_status status = run(client, &write, NULL);
    if (expect(all, status) && write.reply == CK_DONE) {
        self->certain |= bit;
    } else if (status != CASKIT_OUTCOME_UNKNOWN) {
        self->possible &= ~bit;
    }
}

/* Returns whether the flag is known to be as the story has it. */
static bool read_flag(story *all, caskit_client *client, flag *self) {
    ck_request read = {.command = {.verb = CK_GETS, .key = &self->key}};
    if (self->in_doubt || !expect(all, run(client, &read, NULL))) {
        return false;
    }
    sim_check(self->is_set || read.reply != CK_DONE, "a deleted key has come back");
    sim_check(!self->is_set || read.reply == CK_DONE || has_lost_data(), "an added key is missing");
    self->is_set = read.reply == CK_DONE;
    return true;
}

static void turn_flag(story *all, caskit_client *client, flag *self) {
    if (!read_flag(all, client, self)) {
        return;
    }
    ck_request write = {.command = {.verb = self->is_set ? CK_DELETE : CK_ADD,
                                    .key = &self->key,
                                    .value = {"1", 1}}};
    self->in_doubt = true;
    caskit_status status = run(client, &write, NULL);
    self->in_doubt = status == CASKIT_OUTCOME_UNKNOWN;
    if (expect(all, status) && write.reply == CK_DONE) {
        self->is_set = !self->is_set;
    }
}

static void read_lease(story *all, caskit_client *client) {
    ck_request read = {.command = {.verb = CK_GETS, .key = &all->lease}};
    if (expect(all, run(client, &read, NULL)) && read.reply != CK_DONE) {
        bool is_over = sim_now_us() - all->leased_at_us >= (LEASE_MS - 3000) * INT64_C(1000);
        sim_check(is_over || has_lost_data(), "a lifetime was cut short");
    }
}

static void work(void *context, size_t index) {
    story *all = context;
    caskit_client *client = all->workers[index];
    for (int calls = 0; calls < 24 && (all->changers_at_work > 0 || !sim_one_in(3)); calls++) {
        uint64_t choice = sim_random(0, 9);
        tally *chosen = &all->tallies[sim_random(0, TALLIES - 1)];
        if (choice < 4) {
            write_tally(all, client, chosen);
        } else if (choice < 6) {
            read_tally(all, client, chosen, &(ck_token){0}, &(uint64_t){0});
        } else if (choice < 9) {
            turn_flag(all, client, &all->flags[index]);
        } else {
            read_lease(all, client);
        }
        sim_sleep_us((int64_t)sim_random(0, (uint64_t)all->most_rest_us));
    }
}

static caskit_status meet_trouble(void *context, const caskit_cluster_progress *progress) {
    const story *all = context;
    sim_trace("%s %" PRIu64, progress->step, progress->done);
    if (!all->troubles_changers || strcmp(progress->step, "waiting") == 0) {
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

static caskit_status change_to(story *all, caskit_client *client, const char *goal,
                               const char *dead) {
    caskit_cluster_options options =
        CASKIT_CLUSTER_OPTIONS(.dead = dead, .on_progress = meet_trouble, .context = all);
    caskit_error error = {0};
    caskit_status status = goal ? caskit_cluster_change(client, goal, &options, NULL, &error)
                                : caskit_cluster_abort(client, &options, NULL, &error);
    sim_trace("change to %s: %s %s", goal ? goal : "(abort)", caskit_status_name(status),
              error.message);
    return status;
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

static void spell(char list[LIST_SIZE], const char *directory, uint64_t servers) {
    size_t used = 0;
    for (size_t i = 0; i < SERVERS; i++) {
        if (servers >> i & 1) {
            used += (size_t)snprintf(list + used, LIST_SIZE - used, "/%s/%zu,", directory, i);
        }
    }
}

static caskit_client *client_of(const char *directory, uint64_t servers, uint64_t timeout_ms) {
    char list[LIST_SIZE];
    spell(list, directory, servers);
    return sim_client(
        &CASKIT_CLIENT_OPTIONS(.servers = list, .cluster = 1, .timeout_ms = timeout_ms));
}

static void add_key(caskit_client *client, ck_key *key, uint32_t ttl_ms) {
    sim_ok(caskit__key_family(key, client, &kind, caskit_str("k"), NULL));
    caskit__key_add_number(key, sim_random(0, UINT64_MAX));
    ck_request add = {
        .command = {
            .verb = CK_ADD, .key = key, .value = {"0", 1}, .flags = MARK, .ttl_ms = ttl_ms}};
    sim_ok(run(client, &add, NULL));
}

/* Each worker knows some of the first members, by their names or by others. */
static story *set_the_scene(uint64_t members, uint64_t timeout_ms) {
    story *all = sim_alloc(sizeof *all);
    caskit_client *founder = client_of("sim", members, 1000);
    sim_ok(caskit_cluster_init(founder, NULL));
    for (size_t i = 0; i < TALLIES; i++) {
        add_key(founder, &all->tallies[i].key, 0);
    }
    all->leased_at_us = sim_now_us();
    add_key(founder, &all->lease, LEASE_MS);
    for (size_t i = 0; i < WORKERS; i++) {
        uint64_t some = members & sim_random(1, 15);
        all->workers[i] =
            client_of(sim_one_in(2) ? "sim" : "alias", some ? some : members, timeout_ms);
        add_key(all->workers[i], &all->flags[i].key, 0);
        all->flags[i].is_set = true;
        sim_spawn(all->workers[i], work, all, i);
    }
    for (size_t i = 0; i < 2; i++) {
        spell(all->goals[i], "sim", sim_random(1, 15));
        all->changers[i] = client_of("sim", members, 1000);
    }
    return all;
}

static void spawn_changers(story *all, size_t count) {
    all->changers_at_work = count;
    for (size_t i = 0; i < count; i++) {
        sim_spawn(all->changers[i], change, all, i);
    }
}

static void note_goal(void *list, const caskit_cluster_server *server) {
    size_t used = strlen(list);
    (void)snprintf((char *)list + used, LIST_SIZE - used, server->stays ? "%s," : "", server->name);
}

/* Completes what is unfinished, and then reads every key as a new client. */
static void check_the_end(story *all, uint64_t servers) {
    all->troubles_changers = false;
    caskit_client *client = client_of("sim", servers, 1000);
    char goal[LIST_SIZE] = "";
    if (caskit_cluster_show(client, NULL, note_goal, goal, NULL) != CASKIT_OK) {
        sim_check(sim_lost(RECORD_KEY) > 0, "the cluster cannot be found");
        return;
    }
    sim_ok(change_to(all, client, goal, NULL));
    all->must_succeed = true;
    client = sim_client(&CASKIT_CLIENT_OPTIONS(.servers = goal, .cluster = 1));
    for (size_t i = 0; i < TALLIES; i++) {
        read_tally(all, client, &all->tallies[i], &(ck_token){0}, &(uint64_t){0});
    }
    for (size_t i = 0; i < WORKERS; i++) {
        read_flag(all, client, &all->flags[i]);
    }
    read_lease(all, client);
    sim_sleep_us(3 * LEASE_MS * INT64_C(1000));
    ck_request read = {.command = {.verb = CK_GETS, .key = &all->lease}};
    sim_check(run(client, &read, NULL) == CASKIT_OK && read.reply == CK_MISSING,
              "a lifetime has no end");
}

SIM_SCENARIO(cluster_changes_fail_no_call, .faults = SIM_SKEW, .max_skew_ms = 3600000) {
    story *all = set_the_scene(sim_random(1, 15), 20000);
    all->must_succeed = true;
    all->most_rest_us = 150000;
    spawn_changers(all, 1);
    sim_run();
    check_the_end(all, 15);
}

/* Nothing is lost but records, so every key must be whole. */
SIM_SCENARIO(cluster_changes_keep_every_write,
             .faults = SIM_NETWORK | SIM_PAUSE | SIM_SERVER_PAUSE | SIM_CRASH | SIM_CLOCKS,
             .max_skew_ms = 3600000) {
    story *all = set_the_scene(sim_random(1, 15), 300);
    all->troubles_changers = !sim_one_in(4);
    all->most_rest_us = sim_one_in(2) ? 4000000 : 600000;
    spawn_changers(all, sim_random(1, CHANGERS));
    sim_run();
    check_the_end(all, 15);
}

SIM_SCENARIO(cluster_changes_bring_nothing_back, .faults = SIM_ALL, .max_skew_ms = 100) {
    story *all = set_the_scene(sim_random(1, 15), 300);
    all->troubles_changers = sim_one_in(2);
    all->most_rest_us = 2000000;
    spawn_changers(all, sim_random(1, CHANGERS));
    sim_run();
    check_the_end(all, 15);
}

static void drop_first_server(void *context, size_t unused) {
    story *all = context;
    sim_stop_server(0, (int64_t)sim_random(0, 6000000));
    change_to(all, all->changers[0], all->goals[0], "/sim/0");
    all->changers_at_work = 0;
}

/* It may come back at any moment. */
SIM_SCENARIO(cluster_drops_a_dead_member, .faults = SIM_NETWORK | SIM_PAUSE) {
    story *all = set_the_scene(sim_random(1, 7) << 1 | 1, 300);
    spell(all->goals[0], "sim", sim_random(1, 7) << 1);
    all->most_rest_us = 1000000;
    all->changers_at_work = 1;
    sim_spawn(all->changers[0], drop_first_server, all, 0);
    sim_run();
    check_the_end(all, 15);
}
