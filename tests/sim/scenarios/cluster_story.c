#include "cluster_story.h"

#include <caskit-private/checks.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_BITS = 30,
    MARK = 77,
};

static const ck_kind kind = {.name = "sim", .format = 1};

static bool has_lost_data(void) {
    return sim_lost(":sim:") > 0;
}

caskit_status run_request(caskit_client *client, ck_request *request, char value[32]) {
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

static bool read_tally(story *all, caskit_client *client, tally *self, ck_token *token,
                       uint64_t *number) {
    uint64_t due = self->certain;
    ck_request read = {.command = {.verb = CK_GETS, .key = &self->key}};
    char digits[32];
    if (!expect(all, run_request(client, &read, digits))) {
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
    *token = (ck_token){read.number, read.connection_id};
    return true;
}

bool check_tally(story *all, caskit_client *client, tally *self) {
    return read_tally(all, client, self, &(ck_token){0}, &(uint64_t){0});
}

void write_tally(story *all, caskit_client *client, tally *self) {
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
    caskit_status status = run_request(client, &write, NULL);
    if (expect(all, status) && write.reply == CK_DONE) {
        self->certain |= bit;
    } else if (status != CASKIT_OUTCOME_UNKNOWN) {
        self->possible &= ~bit;
    }
}

/* Returns whether the flag is known to be as the story has it. */
static bool read_flag(story *all, caskit_client *client, flag *self) {
    ck_request read = {.command = {.verb = CK_GETS, .key = &self->key}};
    if (self->in_doubt || !expect(all, run_request(client, &read, NULL))) {
        return false;
    }
    sim_check(self->is_set || read.reply != CK_DONE, "a deleted key has come back");
    sim_check(!self->is_set || read.reply == CK_DONE || has_lost_data(), "an added key is missing");
    self->is_set = read.reply == CK_DONE;
    return true;
}

void turn_flag(story *all, caskit_client *client, flag *self) {
    if (!read_flag(all, client, self)) {
        return;
    }
    ck_request write = {.command = {.verb = self->is_set ? CK_DELETE : CK_ADD,
                                    .key = &self->key,
                                    .value = {"1", 1}}};
    self->in_doubt = true;
    caskit_status status = run_request(client, &write, NULL);
    self->in_doubt = status == CASKIT_OUTCOME_UNKNOWN;
    if (expect(all, status) && write.reply == CK_DONE) {
        self->is_set = !self->is_set;
    }
}

void check_lease(story *all, caskit_client *client) {
    ck_request read = {.command = {.verb = CK_GETS, .key = &all->lease}};
    if (expect(all, run_request(client, &read, NULL)) && read.reply != CK_DONE) {
        bool is_over = sim_now_us() - all->leased_at_us >= (LEASE_MS - 3000) * INT64_C(1000);
        sim_check(is_over || has_lost_data(), "a lifetime was cut short");
    }
}

caskit_status change_to(story *all, caskit_client *client, const char *goal, const char *dead) {
    caskit_cluster_options options =
        CASKIT_CLUSTER_OPTIONS(.dead = dead, .on_progress = all->on_progress, .context = all);
    caskit_error error = {0};
    caskit_status status = goal ? caskit_cluster_change(client, goal, &options, NULL, &error)
                                : caskit_cluster_abort(client, &options, NULL, &error);
    sim_trace("change to %s: %s %s", goal ? goal : "(abort)", caskit_status_name(status),
              error.message);
    return status;
}

void spell_servers(char list[LIST_SIZE], const char *directory, uint64_t servers) {
    size_t used = 0;
    for (size_t i = 0; i < SERVERS; i++) {
        if (servers >> i & 1) {
            used += (size_t)snprintf(list + used, LIST_SIZE - used, "/%s/%zu,", directory, i);
        }
    }
}

caskit_client *cluster_client(const char *directory, uint64_t servers, uint64_t timeout_ms) {
    char list[LIST_SIZE];
    spell_servers(list, directory, servers);
    return sim_client(
        &CASKIT_CLIENT_OPTIONS(.servers = list, .cluster = 1, .timeout_ms = timeout_ms));
}

void draw_key(const story *all, ck_key *key) {
    sim_ok(caskit__key_family(key, all->founder, &kind, caskit_str("k"), NULL));
    caskit__key_add_number(key, sim_random(0, UINT64_MAX));
}

void add_key(caskit_client *client, const ck_key *key, uint32_t ttl_ms) {
    ck_request add = {
        .command = {
            .verb = CK_ADD, .key = key, .value = {"0", 1}, .flags = MARK, .ttl_ms = ttl_ms}};
    sim_ok(run_request(client, &add, NULL));
}

story *begin_story(uint64_t members, uint64_t timeout_ms, bool are_told) {
    story *all = sim_alloc(sizeof *all);
    all->founder = cluster_client("sim", members, 1000);
    sim_ok(caskit_cluster_init(all->founder, NULL));
    for (size_t i = 0; i < TALLIES; i++) {
        draw_key(all, &all->tallies[i].key);
        add_key(all->founder, &all->tallies[i].key, 0);
    }
    all->leased_at_us = sim_now_us();
    draw_key(all, &all->lease);
    add_key(all->founder, &all->lease, LEASE_MS);
    for (size_t i = 0; i < WORKERS; i++) {
        uint64_t some = members & sim_random(1, 15);
        char list[LIST_SIZE];
        spell_servers(list, sim_one_in(2) ? "sim" : "alias", some ? some : members);
        all->workers[i] = sim_client(
            &CASKIT_CLIENT_OPTIONS(.servers = list, .cluster = are_told, .timeout_ms = timeout_ms));
        draw_key(all, &all->flags[i].key);
        add_key(are_told ? all->workers[i] : all->founder, &all->flags[i].key, 0);
        all->flags[i].is_set = true;
    }
    for (size_t i = 0; i < CHANGERS; i++) {
        all->changers[i] = cluster_client("sim", members, 1000);
    }
    return all;
}

static void note_goal(void *list, const caskit_cluster_server *server) {
    size_t used = strlen(list);
    if (server->stays) {
        (void)snprintf((char *)list + used, LIST_SIZE - used, "%s,", server->name);
    }
}

void end_story(story *all, uint64_t servers) {
    all->on_progress = NULL;
    caskit_client *client = cluster_client("sim", servers, 1000);
    char goal[LIST_SIZE] = "";
    if (caskit_cluster_show(client, NULL, note_goal, goal, NULL) != CASKIT_OK) {
        sim_check(sim_lost(RECORD_KEY) > 0, "the cluster cannot be found");
        return;
    }
    sim_ok(change_to(all, client, goal, NULL));
    all->must_succeed = true;
    client = sim_client(&CASKIT_CLIENT_OPTIONS(.servers = goal, .cluster = 1));
    for (size_t i = 0; i < TALLIES; i++) {
        check_tally(all, client, &all->tallies[i]);
    }
    for (size_t i = 0; i < WORKERS; i++) {
        read_flag(all, client, &all->flags[i]);
    }
    check_lease(all, client);
    sim_sleep_us(INT64_C(3000) * LEASE_MS);
    ck_request read = {.command = {.verb = CK_GETS, .key = &all->lease}};
    sim_check(run_request(client, &read, NULL) == CASKIT_OK && read.reply == CK_MISSING,
              "a lifetime has no end");
}
