/* A Bloom filter that mirrors a table, whose workers insert, add and commit. */
#include <sim/sim.h>

#include <caskit/bloom.h>

enum {
    FIRST_ROWS = 8,
    WORKERS = 3,
    CALLS = 6,
    ROWS = FIRST_ROWS + WORKERS * CALLS,
};

typedef struct worker {
    caskit_client *client;
    caskit_bloom *filter;
    caskit_bloom_repair *fill; /* Kept here, so that it can be freed after a crash. */
    uint64_t transactions;     /* Odd while one is open. */
} worker;

typedef struct story {
    caskit_bloom_settings settings;
    uint8_t numbers[ROWS];
    caskit_bytes rows[ROWS];
    bool committed[ROWS];
    size_t next_row;
    worker workers[WORKERS];
} story;

static void insert(story *all, worker *self) {
    size_t row = all->next_row++;
    self->transactions++;
    caskit_status status =
        caskit_bloom_add(self->filter, all->rows[row], &(caskit_bloom_answer){0}, NULL);
    sim_sleep_us((int64_t)sim_random(0, 5000));
    all->committed[row] = status == CASKIT_OK;
    self->transactions++;
}

static void check_no_row_is_denied(const story *all, caskit_bloom *filter) {
    bool due[ROWS];
    for (size_t row = 0; row < ROWS; row++) {
        due[row] = all->committed[row];
    }
    caskit_bloom_answer answers[ROWS];
    caskit_bloom_check_many(filter, all->rows, ROWS, answers, NULL);
    for (size_t row = 0; row < ROWS; row++) {
        sim_check(!due[row] || answers[row] != CASKIT_BLOOM_ABSENT, "row %zu is denied", row);
    }
}

static void await_open_transactions(const story *all) {
    for (const worker *each = all->workers; each < all->workers + WORKERS; each++) {
        uint64_t open = each->transactions;
        while (open % 2 && each->transactions == open && !sim_crashed(each->client)) {
            sim_sleep_us(2000);
        }
    }
}

static caskit_status fill(const story *all, worker *self, bool insists) {
    caskit_status status = caskit_bloom_fill_begin(
        &self->fill, self->filter, &CASKIT_BLOOM_REPAIR_OPTIONS(.force = insists), NULL);
    if (!self->fill) {
        return status;
    }
    await_open_transactions(all);
    caskit_bytes scanned[ROWS];
    size_t count = 0;
    for (size_t row = 0; row < ROWS; row++) {
        scanned[count] = all->rows[row];
        count += all->committed[row];
    }
    sim_sleep_us((int64_t)sim_random(0, 5000));
    caskit_bloom_repair_add(self->fill, scanned, count, NULL);
    status = caskit_bloom_repair_finish(self->fill, NULL, NULL);
    caskit_bloom_repair_free(self->fill);
    self->fill = NULL;
    return status;
}

static caskit_status start(const story *all, worker *self) {
    caskit_bloom_close(self->filter);
    return caskit_bloom_create(&self->filter, self->client, CASKIT_STR("f"), &all->settings, NULL,
                               NULL);
}

static void work(void *context, size_t index) {
    story *all = context;
    worker *self = &all->workers[index];
    for (int call = 0; call < CALLS; call++) {
        if ((!self->filter || sim_one_in(6)) && start(all, self) != CASKIT_OK) {
            continue;
        }
        insert(all, self);
        check_no_row_is_denied(all, self->filter);
        if (caskit_bloom_needs_fill(self->filter)) {
            fill(all, self, sim_one_in(2));
        }
        /* The pages stay, and nothing names them any more. */
        if (sim_one_in(8)) {
            sim_evict(":f:0:");
            for (size_t server = 0; server < 3; server++) {
                sim_evict_from(server, "ck::bloom:f");
            }
        }
        sim_sleep_us((int64_t)sim_random(0, sim_one_in(4) ? 1200000 : 1000));
    }
}

SIM_SCENARIO(bloom_with_a_source_denies_no_row, .faults = SIM_ALL, .max_skew_ms = 100,
             .percent_of_seeds = 50) {
    story *all = sim_alloc(sizeof *all);
    /* Either three large pages, or small ones that take appends. */
    all->settings = CASKIT_BLOOM_SETTINGS(.capacity = sim_one_in(8) ? 10000 : 700,
                                          .error_rate = 1e-12, .has_source = 1);
    for (size_t row = 0; row < ROWS; row++) {
        all->numbers[row] = (uint8_t)row;
        all->rows[row] = (caskit_bytes){&all->numbers[row], 1};
        all->committed[row] = row < FIRST_ROWS;
    }
    all->next_row = FIRST_ROWS;
    for (size_t i = 0; i < WORKERS; i++) {
        all->workers[i].client = sim_client(NULL);
        sim_spawn(all->workers[i].client, work, all, i);
    }
    sim_run();
    worker last = {.client = sim_client(NULL)};
    sim_ok(start(all, &last));
    check_no_row_is_denied(all, last.filter);
    sim_ok(fill(all, &last, true));
    check_no_row_is_denied(all, last.filter);
    caskit_bloom_answer answer;
    sim_ok(caskit_bloom_check(last.filter, CASKIT_STR("stranger"), &answer, NULL));
    sim_check(answer == CASKIT_BLOOM_ABSENT, "the filter is not filled");
    caskit_bloom_close(last.filter);
    for (size_t i = 0; i < WORKERS; i++) {
        caskit_bloom_repair_free(all->workers[i].fill);
        caskit_bloom_close(all->workers[i].filter);
    }
}
