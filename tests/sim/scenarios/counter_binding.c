/*
 * Two syncers for each of two tables race for one family, while memcached loses its values. Once
 * that has ended, exactly one table is refused.
 */
#include <shardcounter/memory_table.h>
#include <sim/sim.h>

enum {
    TABLES = 2,
    CLIENTS = 2 * TABLES,
};

static const caskit_bytes post = {"post", 4};

typedef struct story {
    caskit_shardcounter *handles[CLIENTS];
    size_t rivals; /* The tables that are in the race. */
    memory_row rows[TABLES];
    memory_table tables[TABLES];
    caskit_shardcounter_database databases[TABLES];
} story;

static caskit_status add_and_sync(story *all, caskit_shardcounter *likes, size_t table) {
    caskit_shardcounter_add(likes, post, 1, NULL);
    return caskit_shardcounter_sync(likes, &all->databases[table], NULL, NULL, NULL);
}

static void keep_syncing(void *context, size_t client) {
    story *all = context;
    for (int steps = 0; steps < 2; steps++) {
        sim_sleep_us((int64_t)sim_random(0, 30000));
        caskit_status status = add_and_sync(all, all->handles[client], client % all->rivals);
        sim_check(status != CASKIT_MISMATCH || all->rivals > 1, "the only table is refused");
    }
}

static caskit_shardcounter *open_likes(caskit_client *client) {
    caskit_shardcounter *likes = NULL;
    sim_ok(caskit_shardcounter_open(&likes, client, "likes",
                                    &CASKIT_SHARDCOUNTER_OPTIONS(.buffer_counters = 256), NULL));
    return likes;
}

SIM_SCENARIO(counter_family_ends_with_one_table, .faults = SIM_ALL, .percent_of_seeds = 25) {
    story *all = sim_alloc(sizeof *all);
    all->rivals = sim_random(1, TABLES);
    for (size_t i = 0; i < TABLES; i++) {
        all->tables[i] = (memory_table){.names = &post, .rows = &all->rows[i], .size = 1};
        all->databases[i] = memory_database(&all->tables[i]);
    }
    for (size_t i = 0; i < CLIENTS; i++) {
        caskit_client *client = sim_client(NULL);
        all->handles[i] = open_likes(client);
        sim_spawn(client, keep_syncing, all, i);
    }
    sim_run();
    for (size_t i = 0; i < CLIENTS; i++) {
        caskit_shardcounter_close(all->handles[i], NULL);
    }

    caskit_shardcounter *likes = open_likes(sim_client(NULL));
    size_t refused = 0;
    for (size_t turn = 0; turn < 3 * (size_t)TABLES; turn++) {
        caskit_status status = add_and_sync(all, likes, turn % TABLES);
        refused += turn >= 2 * (size_t)TABLES && status == CASKIT_MISMATCH;
    }
    sim_check(refused == 1, "the family has no table, or two");
    caskit_shardcounter_close(likes, NULL);
}
