/* `size` is the bits of an ID. They are taken one at a time, and timed in thousands. */
#include "work.h"

#include <caskit/idgen.h>

enum {
    IDS_PER_TURN = 1000
};

static uint64_t take_ids(bench_worker *worker) {
    for (size_t i = 0; i < IDS_PER_TURN; i++) {
        uint64_t id;
        MUST(caskit_idgen_next(worker->handles[0], &id, &bench_error));
        EXPECT(id > worker->effects);
        worker->effects = id;
    }
    return IDS_PER_TURN;
}

/* A new name gives no ID for `max_skew_ms`, which is short here since there is one clock. */
static void open_generator(bench_worker *worker) {
    caskit_idgen *ids;
    MUST(caskit_idgen_open(&ids, worker->client, "ids",
                           &CASKIT_IDGEN_OPTIONS(.bits = worker->row->size, .max_skew_ms = 50),
                           &bench_error));
    MUST(caskit_idgen_next(ids, &worker->effects, &bench_error));
    worker->handles[0] = ids;
}

static uint64_t redis_take_id(bench_worker *worker) {
    redisAppendCommand(worker->redis, "INCR ids");
    EXPECT((uint64_t)redis_next_number(worker) > worker->turn);
    return 1;
}

static const bench_side ours = {.open = open_generator, .operate = take_ids};
static const bench_side peer = {.label = "INCR", .uses_redis = true, .operate = redis_take_id};

const bench_row id_rows[] = {
    {"Next ID", &ours, &peer, 1000, .size = 63},
    {"Next ID, 10 processes", &ours, &peer, .workers = 10, .size = 63},
    {"Next ID, 53 bits", &ours, &peer, .size = 53},
    {0},
};
