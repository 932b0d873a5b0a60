#include "load.h"

#include "structures.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TRANSPORT_COUNT = 2,
    PATIENCE_MS = 120000,
};

static struct {
    atomic_bool is_over;
    _Atomic uint64_t hurry_until[STRUCTURE_COUNT]; /* No rest while the trial waits for a round. */
    tally tallies[STRUCTURE_COUNT];
} * board;

static caskit_client_options client_options;
static pid_t workers[STRUCTURE_COUNT * TRANSPORT_COUNT];

static visit visit_of(caskit_client *client, size_t kind, uint64_t turn) {
    visit at = {client, &board->tallies[kind], turn, .index = turn % NAME_COUNT};
    snprintf(at.name, sizeof at.name, "%zu", at.index);
    return at;
}

static _Noreturn void work(caskit_client *client, size_t kind, int64_t rest_ms) {
    tally *own = &board->tallies[kind];
    while (!board->is_over && own->turns < MAX_TURNS - TRANSPORT_COUNT) {
        visit at = visit_of(client, kind, own->turns++);
        structures[kind].step(&at);
        own->writes[at.index]++;
        sleep_ms(++own->turns_done < board->hurry_until[kind] ? 1 : rest_ms);
    }
    _exit(!board->is_over);
}

/* Dozens of processes that wait out a freeze at full pace would leave the changers no CPU time. */
static void oversleep(void *context, int64_t duration_us) {
    sleep_ms(duration_us * 8 / 1000);
}

void load_start(caskit_client_options options, int64_t rest_ms) {
    board = shared_memory(sizeof *board);
    options.timeout_ms = PATIENCE_MS;
    client_options = options;
    options.sleep_us = rest_ms < LOAD_LIGHT_MS ? NULL : oversleep;
    for (size_t i = 0; i < COUNT(workers); i++) {
        /* libmemcached has no TLS and no login. */
        options.transport =
            i % 2 || options.user ? CASKIT_TRANSPORT_AUTO : CASKIT_TRANSPORT_LIBMEMCACHED;
        caskit_client *client;
        assert_ok(caskit_client_new(&client, &options, &fixture.error));
        workers[i] = process_fork();
        if (workers[i] == 0) {
            work(client, i / TRANSPORT_COUNT, rest_ms);
        }
        caskit_client_free(client);
    }
    load_await_round();
}

void load_await_round(void) {
    int64_t until_us = monotonic_us() + PATIENCE_MS * INT64_C(1000);
    for (size_t kind = 0; kind < STRUCTURE_COUNT; kind++) {
        board->hurry_until[kind] = board->tallies[kind].turns + NAME_COUNT;
    }
    for (size_t i = 0; i < COUNT(workers); i++) {
        size_t kind = i / TRANSPORT_COUNT;
        do {
            require(waitpid(workers[i], NULL, WNOHANG) == 0 && monotonic_us() < until_us);
            sleep_ms(2);
        } while (board->tallies[kind].turns_done < board->hurry_until[kind]);
    }
}

void load_stop(void) {
    load_await_round();
    board->is_over = true;
    for (size_t i = 0; i < COUNT(workers); i++) {
        assert_int_equal(process_wait(workers[i]), 0);
    }
}

static bool check_structure(void *context, size_t kind) {
    const visit *common = context;
    bool any_loss = false;
    for (size_t i = 0; i < NAME_COUNT; i++) {
        visit at = visit_of(common->client, kind, i);
        at.lost_keys = common->lost_keys ? common->lost_keys : "";
        any_loss |= structures[kind].check(&at);
    }
    if (any_loss != (common->lost_keys != NULL)) {
        fprintf(stderr, "structure %zu has reported %s loss\n", kind, any_loss ? "a" : "no");
        return false;
    }
    return true;
}

void load_check(const char *servers, const char *lost_keys) {
    client_options.servers = servers;
    visit common = {.client = test_client(&client_options, NULL), .lost_keys = lost_keys};
    assert_int_equal(race_processes(STRUCTURE_COUNT, check_structure, &common), 0);
}
