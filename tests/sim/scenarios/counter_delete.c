/* A counter is deleted among writers and mergers. Each add has a bit of its own as its delta. */
#include <sim/sim.h>

#include <caskit/shardcounter_sync.h>

enum {
    CLIENTS = 3
};

static const caskit_bytes post = {"post", 4};

typedef struct story {
    caskit_shardcounter *handles[CLIENTS];
    size_t add_count;
    uint64_t possible;
    uint64_t acknowledged;
    uint64_t deleted; /* Adds that had ended before a delete that has succeeded. */
    uint64_t due;     /* Adds that began after it. */
    bool has_deleted;
} story;

static void add(story *all, size_t client) {
    uint64_t bit = UINT64_C(1) << 2 * all->add_count++;
    bool is_due = all->has_deleted;
    all->possible |= bit;
    if (caskit_shardcounter_add(all->handles[client], post, (int64_t)bit, NULL) == CASKIT_OK) {
        all->acknowledged |= bit;
        all->due |= is_due ? bit : 0;
    }
}

static void read_total(const story *all, size_t client) {
    uint64_t deleted = all->deleted;
    uint64_t due = all->due;
    caskit_shardcounter_total found = CASKIT_SHARDCOUNTER_TOTAL();
    caskit_status status = (sim_one_in(2) ? caskit_shardcounter_get : caskit_shardcounter_merge)(
        all->handles[client], post, &found, NULL);
    uint64_t total = (uint64_t)found.total;
    sim_trace("total %llx (%s)", (unsigned long long)total, caskit_status_name(status));
    sim_check(status != CASKIT_STATE_LOST, "flagged with no loss");
    if (status == CASKIT_OK || status == CASKIT_NOT_FOUND) {
        sim_check((total & ~all->possible) == 0, "an add was doubled");
        sim_check((total & deleted) == 0, "a deleted add is back");
        sim_check((due & ~total) == 0, "an add after the delete is missing");
    }
}

static void act(void *context, size_t client) {
    story *all = context;
    if (client == 0) {
        uint64_t before = all->acknowledged;
        all->has_deleted =
            caskit_shardcounter_delete(all->handles[0], NULL, &post, 1, NULL) == CASKIT_OK;
        all->deleted = all->has_deleted ? before : 0;
    }
    for (uint64_t calls = sim_random(0, 6); calls > 0; calls--) {
        sim_sleep_us((int64_t)sim_random(0, 2000));
        if (sim_one_in(2)) {
            add(all, client);
        } else {
            read_total(all, client);
        }
    }
}

SIM_SCENARIO(counter_delete_drops_only_earlier_adds, .faults = SIM_ALL & ~SIM_DATA_LOSS) {
    story *all = sim_alloc(sizeof *all);
    for (size_t i = 0; i < CLIENTS; i++) {
        caskit_client *client = sim_client(NULL);
        sim_ok(caskit_shardcounter_open(
            &all->handles[i], client, "likes",
            &CASKIT_SHARDCOUNTER_OPTIONS(.shards = sim_random(1, 2), .buffer_counters = 4), NULL));
        add(all, i);
        sim_spawn(client, act, all, i);
    }
    sim_run();
    for (size_t i = 0; i < CLIENTS; i++) {
        caskit_shardcounter_close(all->handles[i], NULL);
    }
    sim_ok(caskit_shardcounter_open(&all->handles[0], sim_client(NULL), "likes", NULL, NULL));
    read_total(all, 0);
    sim_ok(caskit_shardcounter_close(all->handles[0], NULL));
}
