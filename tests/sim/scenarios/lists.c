/* Clients whose server lists differ. */
#include <sim/sim.h>

#include <caskit-private/losses.h>

#include <inttypes.h>

enum {
    CLIENT_COUNT = 3,
    CALLS = 14,
    PROMISE_US = 10000000,
    /* The life of a claim, and a jump of the server's clock. */
    CLAIM_US = 15000000,
};

typedef struct server_list {
    const char *text;
    unsigned servers; /* A bit for each. */
} server_list;

static const server_list lists[] = {
    {"/sim/0", 1},        {"/sim/1", 2},        {"/sim/0,/sim/1", 3},
    {"/sim/1,/sim/0", 3}, {"/sim/1,/sim/2", 6}, {"/sim/0,/sim/1,/sim/2", 7},
};

typedef struct story {
    const server_list *lists[CLIENT_COUNT];
    caskit_client *clients[CLIENT_COUNT];
    int64_t tried_at_us[CLIENT_COUNT];
    int64_t worked_at_us[CLIENT_COUNT];
} story;

/* Lists of one server cannot both have that server and differ. */
static bool collide(const server_list *a, const server_list *b) {
    return a->servers != b->servers && (a->servers & b->servers);
}

/* Also gives the time for which the key's server vouches. */
static caskit_status read_a_key(caskit_client *client, uint64_t *intact_ms) {
    ck_key key;
    sim_ok(caskit__key_family(&key, client, &(ck_kind){.name = "item"}, CASKIT_STR("any"), NULL));
    caskit__key_add_number(&key, sim_random(0, 99));
    ck_item item = {.key = &key};
    ck_loss_query query = {
        .server = caskit__server_of(client, &key), .span_ms = 3600000, .most_size = 120};
    ck_call call;
    caskit__call_begin(&call, client);
    caskit_status status = caskit__read(&call, &item, 1);
    *intact_ms = status == CASKIT_OK ? caskit__intact(&call, &query).for_ms : 0;
    return caskit__call_end(&call, status, NULL);
}

static void work(void *context, size_t index) {
    story *all = context;
    for (int i = 0; i < CALLS; i++) {
        sim_sleep_us((int64_t)sim_random(0, sim_one_in(4) ? 30000000 : 2500000));
        int64_t began_us = all->tried_at_us[index] = sim_now_us();
        uint64_t intact_ms;
        caskit_status status = read_a_key(all->clients[index], &intact_ms);
        bool has_rival = false;
        for (size_t other = 0; other < CLIENT_COUNT; other++) {
            if (!collide(all->lists[index], all->lists[other])) {
                continue;
            }
            has_rival |= began_us - all->tried_at_us[other] < CLAIM_US + 1000000;
            int64_t calm_us = sim_now_us() - all->worked_at_us[other];
            sim_check(status != CASKIT_OK || calm_us > PROMISE_US,
                      "%s worked %" PRId64 " us after %s", all->lists[index]->text, calm_us,
                      all->lists[other]->text);
            sim_check((int64_t)intact_ms * 1000 <= calm_us, "a change of list was no loss");
        }
        sim_check(status == CASKIT_OK || (status == CASKIT_MISMATCH && has_rival),
                  "it failed with %s", caskit_status_name(status));
        all->worked_at_us[index] = status == CASKIT_OK ? began_us : all->worked_at_us[index];
    }
}

SIM_SCENARIO(differing_lists_never_work_at_once, .faults = SIM_CRASH | SIM_SKEW,
             .max_skew_ms = 20000) {
    story *all = sim_alloc(sizeof *all);
    for (size_t i = 0; i < CLIENT_COUNT; i++) {
        all->lists[i] = &lists[sim_random(0, sizeof lists / sizeof *lists - 1)];
        all->clients[i] = sim_client(&CASKIT_CLIENT_OPTIONS(.servers = all->lists[i]->text));
        sim_spawn(all->clients[i], work, all, i);
    }
    sim_run();

    caskit_client *newcomer = sim_client(&CASKIT_CLIENT_OPTIONS(.servers = "/sim/0,/sim/2"));
    uint64_t intact_ms;
    for (int64_t began_us = sim_now_us(); read_a_key(newcomer, &intact_ms) != CASKIT_OK;) {
        sim_check(sim_now_us() - began_us < CLAIM_US, "a refused client keeps a claim alive");
        sim_sleep_us(500000);
    }
}
