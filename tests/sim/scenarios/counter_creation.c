/*
 * A counter is made again after the loss of its base and shard 0, while servers come and go. Its
 * other shards may survive on a server that cannot be reached just then.
 */
#include <sim/sim.h>

#include <caskit/shardcounter.h>

#include <caskit-private/commands.h>

#define BASE_KEY "ck::count:likes:post"

enum {
    CLIENTS = 2,
    MAX_SHARDS = 4,
};

static const caskit_bytes post = {"post", 4};

typedef struct story {
    caskit_shardcounter *handles[CLIENTS];
    int64_t survived; /* Each old add is far above the sum of the new ones. */
    int64_t begun;
    int64_t acknowledged;
} story;

static caskit_shardcounter *open_likes(caskit_client *client, uint64_t shards) {
    caskit_shardcounter *likes;
    sim_ok(caskit_shardcounter_open(
        &likes, client, "likes",
        &CASKIT_SHARDCOUNTER_OPTIONS(.shards = shards, .max_shards = MAX_SHARDS), NULL));
    return likes;
}

/* sim_evict would take the shards too, whose keys begin with the base's. */
static void lose_the_base(caskit_client *client) {
    const ck_key key = {sizeof BASE_KEY - 1, BASE_KEY};
    ck_command command = {.verb = CK_DELETE, .key = &key};
    ck_call call;
    caskit__call_begin(&call, client);
    sim_ok(caskit__call_end(&call, caskit__execute(&call, &command, &(ck_answer){0}), NULL));
}

static void leave_survivors(story *all) {
    caskit_client *client = sim_client(NULL);
    uint64_t shards = sim_random(1, MAX_SHARDS);
    caskit_shardcounter *likes = open_likes(client, shards);
    for (uint64_t i = 0; i < shards; i++) {
        sim_ok(caskit_shardcounter_add(likes, post, 1000, NULL));
    }
    lose_the_base(client);
    sim_evict(BASE_KEY ":0");
    all->survived = 1000 * ((int64_t)shards - 1);
    sim_ok(caskit_shardcounter_close(likes, NULL));
}

static caskit_status read_total(const story *all, caskit_shardcounter *likes, bool live) {
    int64_t due = all->survived + (live ? all->acknowledged : 0);
    caskit_shardcounter_total found = CASKIT_SHARDCOUNTER_TOTAL();
    caskit_status status = (live ? caskit_shardcounter_get_many
                                 : caskit_shardcounter_get_merged)(likes, &post, 1, &found, NULL);
    if (found.status == CASKIT_OK || found.status == CASKIT_STATE_LOST) {
        sim_check((found.lost != 0) == (all->survived != 0), "the flag does not fit the survivors");
        sim_check(found.total >= due && found.total <= all->survived + all->begun,
                  "the total is not the survivors plus the adds");
    }
    sim_check(found.status != CASKIT_NOT_FOUND || !live || due == 0, "the counter is not found");
    return status;
}

static void act(void *context, size_t client) {
    story *all = context;
    caskit_shardcounter *likes = all->handles[client];
    for (uint64_t calls = sim_random(1, 3); calls > 0; calls--) {
        all->begun++;
        bool added = caskit_shardcounter_add(likes, post, 1, NULL) == CASKIT_OK;
        all->acknowledged += added;
        if (sim_one_in(3)) {
            read_total(all, likes, sim_one_in(2));
        }
    }
}

SIM_SCENARIO(counter_finds_survivors_of_an_outage, .faults = SIM_ALL & ~SIM_DATA_LOSS) {
    story *all = sim_alloc(sizeof *all);
    leave_survivors(all);
    for (size_t i = 0; i < CLIENTS; i++) {
        caskit_client *client = sim_client(NULL);
        all->handles[i] = open_likes(client, sim_one_in(4) ? 2 : 1);
        sim_spawn(client, act, all, i);
    }
    sim_run();
    caskit_shardcounter *likes = open_likes(sim_client(NULL), 1);
    for (int live = 0; live <= 1; live++) {
        caskit_status status = read_total(all, likes, live);
        sim_check(status == CASKIT_OK || status == CASKIT_STATE_LOST, "a calm read has failed");
    }
    sim_ok(caskit_shardcounter_close(likes, NULL));
    for (size_t i = 0; i < CLIENTS; i++) {
        caskit_shardcounter_close(all->handles[i], NULL);
    }
}
