/* Repairs and unions of Bloom filters that have lost pages, beside workers that go on adding. */
#include <sim/sim.h>

#include <caskit/bloom.h>

#include <caskit-private/checks.h>

#include <inttypes.h>
#include <stdio.h>

enum {
    FIRST_ITEMS = 120,
    /* A loss comes after the early items, and a source lacks a few of those. */
    EARLY_ITEMS = 30,
    FEW_ITEMS = 6,
    WORKERS = 2,
    CALLS = 6,
    BATCH = 4,
    ITEMS = FIRST_ITEMS + WORKERS * CALLS * BATCH,
    /* The source of a union has these, which the target is never given. */
    SOURCE_ITEMS = 60,
    REPAIRERS = 2,
    /* So little that a repair writes several times before its finish. */
    SMALL_MEMORY_BYTES = 512,
};

typedef struct process {
    caskit_client *client;
    caskit_bloom *filter;
    caskit_bloom_repair *repair; /* Kept here, so that it can be freed after a crash. */
} process;

typedef struct story {
    caskit_bloom_settings settings;
    uint16_t numbers[ITEMS + SOURCE_ITEMS];
    caskit_bytes items[ITEMS + SOURCE_ITEMS];
    size_t begun; /* Items are added in order, so these are the database that a repair reads. */
    bool acknowledged[ITEMS + SOURCE_ITEMS];
    process workers[WORKERS];
    process repairers[REPAIRERS];
    caskit_bloom *source;
} story;

static caskit_bloom *create(const story *all, caskit_client *client, const char *name) {
    caskit_bloom *filter;
    sim_ok(caskit_bloom_create(&filter, client, CASKIT_STR(name), &all->settings, NULL, NULL));
    return filter;
}

static process new_process(const story *all) {
    caskit_client *client = sim_client(NULL);
    return (process){client, create(all, client, "f"), NULL};
}

static void lose_page(const caskit_bloom *filter, uint64_t page) {
    char key[48];
    snprintf(key, sizeof key, ":%" PRIx64 ":%" PRIx64, caskit_bloom_incarnation(filter), page);
    sim_evict(key);
}

static void add_next(story *all, caskit_bloom *filter, size_t count) {
    size_t first = all->begun;
    all->begun += count;
    caskit_bloom_answer answers[FIRST_ITEMS];
    caskit_status status = caskit_bloom_add_many(filter, all->items + first, count, answers, NULL);
    for (size_t i = 0; i < count; i++) {
        all->acknowledged[first + i] = status == CASKIT_OK || answers[i] != CASKIT_BLOOM_UNKNOWN;
    }
}

/* A filled filter that has lost its first page, when it had so many items. */
static story *new_story_with_loss_at(size_t items) {
    story *all = sim_alloc(sizeof *all);
    /* Either has three pages. */
    all->settings = sim_one_in(2)
                        ? CASKIT_BLOOM_SETTINGS(.capacity = 700)
                        : CASKIT_BLOOM_SETTINGS(.capacity = 1400, .kind = CASKIT_BLOOM_FIXED);
    all->settings.error_rate = 1e-12;
    for (size_t i = 0; i < ITEMS + SOURCE_ITEMS; i++) {
        all->numbers[i] = (uint16_t)i;
        all->items[i] = (caskit_bytes){&all->numbers[i], sizeof all->numbers[i]};
    }
    for (size_t i = 0; i < WORKERS; i++) {
        all->workers[i] = new_process(all);
    }
    for (size_t i = 0; i < REPAIRERS; i++) {
        all->repairers[i] = new_process(all);
    }
    add_next(all, all->workers[0].filter, items);
    lose_page(all->workers[0].filter, 0);
    add_next(all, all->workers[0].filter, FIRST_ITEMS - items);
    return all;
}

static story *new_story(void) {
    return new_story_with_loss_at(FIRST_ITEMS);
}

/* Returns how many of the acknowledged items are unknown. */
static size_t check_none_is_absent(const story *all, caskit_bloom *filter) {
    bool due[ITEMS + SOURCE_ITEMS];
    for (size_t i = 0; i < ITEMS + SOURCE_ITEMS; i++) {
        due[i] = all->acknowledged[i];
    }
    caskit_bloom_answer answers[ITEMS + SOURCE_ITEMS];
    caskit_bloom_check_many(filter, all->items, ITEMS + SOURCE_ITEMS, answers, NULL);
    size_t unknown = 0;
    for (size_t i = 0; i < ITEMS + SOURCE_ITEMS; i++) {
        sim_check(!due[i] || answers[i] != CASKIT_BLOOM_ABSENT, "item %zu is forgotten", i);
        unknown += due[i] && answers[i] == CASKIT_BLOOM_UNKNOWN;
    }
    return unknown;
}

static void work(void *context, size_t index) {
    story *all = context;
    for (int call = 0; call < CALLS; call++) {
        add_next(all, all->workers[index].filter, BATCH);
        if (sim_one_in(3)) {
            check_none_is_absent(all, all->workers[index].filter);
        }
        sim_sleep_us((int64_t)sim_random(0, 2000));
    }
}

static caskit_status begin(process *self, bool forced) {
    caskit_bloom_repair_free(self->repair);
    caskit_bloom_repair_options options =
        CASKIT_BLOOM_REPAIR_OPTIONS(.force = forced,
                                    .memory_bytes = sim_one_in(2) ? SMALL_MEMORY_BYTES : 0);
    return caskit_bloom_repair_begin(&self->repair, self->filter, &options, NULL);
}

/* Ignores failures, as a careless program would. */
static void give(const story *all, const process *self, size_t count) {
    for (size_t done = 0; done < count;) {
        size_t part = CK_MIN(count - done, 50);
        caskit_bloom_repair_add(self->repair, all->items + done, part, NULL);
        done += part;
        sim_sleep_us((int64_t)sim_random(0, 1000));
    }
}

static caskit_status repair_fully(const story *all, process *self, bool forced) {
    CK_TRY(begin(self, forced));
    give(all, self, all->begun);
    return caskit_bloom_repair_finish(self->repair, NULL, NULL);
}

static void spawn_workers(story *all) {
    for (size_t i = 0; i < WORKERS; i++) {
        sim_spawn(all->workers[i].client, work, all, i);
    }
}

/* Whatever the run has left, nothing is forgotten, and one more repair heals it all. */
static void end_story(story *all) {
    process last = {.client = sim_client(NULL)};
    if (caskit_bloom_open(&last.filter, last.client, CASKIT_STR("f"), NULL, NULL) == CASKIT_OK) {
        check_none_is_absent(all, last.filter);
        sim_ok(begin(&last, true));
        give(all, &last, ITEMS + SOURCE_ITEMS);
        sim_ok(caskit_bloom_repair_finish(last.repair, NULL, NULL));
        sim_check(check_none_is_absent(all, last.filter) == 0, "a repair left items unknown");
    } else {
        sim_check(sim_struck(SIM_DATA_LOSS) > 0, "the filter is gone");
    }
    caskit_bloom_repair_free(last.repair);
    caskit_bloom_close(last.filter);
    for (size_t i = 0; i < REPAIRERS; i++) {
        caskit_bloom_repair_free(all->repairers[i].repair);
        caskit_bloom_close(all->repairers[i].filter);
    }
    for (size_t i = 0; i < WORKERS; i++) {
        caskit_bloom_close(all->workers[i].filter);
    }
    caskit_bloom_close(all->source);
}

static void repair_beside_workers(void *context, size_t index) {
    story *all = context;
    caskit_status status = repair_fully(all, &all->repairers[index], sim_one_in(2));
    sim_check(status == CASKIT_OK || sim_enabled(SIM_ALL), "a repair failed with no fault");
    size_t unknown = check_none_is_absent(all, all->repairers[index].filter);
    sim_check(unknown == 0 || sim_enabled(SIM_ALL), "a repair left items unknown");
}

SIM_SCENARIO(bloom_repair_forgets_nothing, .faults = SIM_ALL, .max_skew_ms = 100) {
    story *all = new_story();
    spawn_workers(all);
    for (size_t i = 0; i < REPAIRERS; i++) {
        sim_spawn(all->repairers[i].client, repair_beside_workers, all, i);
    }
    sim_run();
    end_story(all);
}

static void repair_until_killed(void *context, size_t index) {
    story *all = context;
    if (begin(&all->repairers[index], sim_one_in(2)) == CASKIT_OK) {
        give(all, &all->repairers[index], sim_random(0, all->begun));
    }
}

/* These stop between two calls. SIM_CRASH kills them inside one. */
SIM_SCENARIO(bloom_killed_repair_heals_nothing, .faults = SIM_ALL, .max_skew_ms = 100) {
    story *all = new_story();
    spawn_workers(all);
    sim_spawn(all->repairers[0].client, repair_until_killed, all, 0);
    sim_run();
    caskit_bloom *filter;
    if (caskit_bloom_open(&filter, sim_client(NULL), CASKIT_STR("f"), NULL, NULL) == CASKIT_OK) {
        caskit_bloom_report report = CASKIT_BLOOM_REPORT();
        sim_ok(caskit_bloom_info(filter, &report, NULL));
        sim_check(report.lost_pages > 0, "a repair that never finished has healed the page");
    }
    caskit_bloom_close(filter);
    end_story(all);
}

static void repair_from_a_cut_off_source(void *context, size_t index) {
    story *all = context;
    process *self = &all->repairers[index];
    if (begin(self, false) == CASKIT_OK) {
        give(all, self, sim_random(0, FIRST_ITEMS / 4));
        caskit_status status = caskit_bloom_repair_finish(self->repair, NULL, NULL);
        sim_check(status != CASKIT_OK, "a quarter of the items passed for all");
    }
}

SIM_SCENARIO(bloom_repair_refuses_too_few_items, .faults = SIM_ALL, .max_skew_ms = 100) {
    story *all = new_story();
    spawn_workers(all);
    for (size_t i = 0; i < REPAIRERS; i++) {
        sim_spawn(all->repairers[i].client, repair_from_a_cut_off_source, all, i);
    }
    sim_run();
    end_story(all);
}

/* Each page has many more items by now than it had at the loss. */
static void repair_without_a_few_early_items(void *context, size_t index) {
    story *all = context;
    process *self = &all->repairers[index];
    if (begin(self, false) == CASKIT_OK) {
        caskit_bloom_repair_add(self->repair, all->items + FEW_ITEMS, EARLY_ITEMS - FEW_ITEMS,
                                NULL);
        caskit_bloom_repair_finish(self->repair, NULL, NULL);
    }
}

SIM_SCENARIO(bloom_later_adds_excuse_no_shortfall, .faults = SIM_ALL, .max_skew_ms = 100) {
    story *all = new_story_with_loss_at(EARLY_ITEMS);
    spawn_workers(all);
    sim_spawn(all->repairers[0].client, repair_without_a_few_early_items, all, 0);
    sim_run();
    end_story(all);
}

static void lose_the_page_again(void *context, size_t index) {
    story *all = context;
    sim_sleep_us((int64_t)sim_random(0, 20000));
    lose_page(all->workers[index].filter, 0);
}

static void repair_through_a_loss(void *context, size_t index) {
    story *all = context;
    repair_fully(all, &all->repairers[index], sim_one_in(2));
}

SIM_SCENARIO(bloom_repair_meets_a_second_loss, .faults = SIM_ALL, .max_skew_ms = 100) {
    story *all = new_story();
    spawn_workers(all);
    sim_spawn(all->repairers[0].client, repair_through_a_loss, all, 0);
    sim_spawn(all->workers[0].client, lose_the_page_again, all, 0);
    sim_run();
    end_story(all);
}

static void unite(void *context, size_t index) {
    story *all = context;
    if (caskit_bloom_union(all->repairers[index].filter, all->source, NULL, NULL) == CASKIT_OK) {
        for (size_t i = ITEMS; i < ITEMS + SOURCE_ITEMS; i++) {
            all->acknowledged[i] = true;
        }
    } else {
        sim_check(sim_enabled(SIM_ALL), "a union failed with no fault");
    }
}

/* The repair has begun before the union, and knows nothing of the source's items. */
static void finish_earlier_repair(void *context, size_t index) {
    story *all = context;
    give(all, &all->repairers[index], FIRST_ITEMS);
    sim_sleep_us((int64_t)sim_random(0, 10000));
    caskit_bloom_repair_finish(all->repairers[index].repair, NULL, NULL);
}

/* Without data loss, since a repair must be given what a union added before the loss. */
SIM_SCENARIO(bloom_union_carries_doubt_over, .faults = SIM_ALL & ~SIM_DATA_LOSS,
             .max_skew_ms = 100) {
    story *all = new_story();
    all->source = create(all, all->repairers[0].client, "g");
    caskit_bloom_answer answers[SOURCE_ITEMS];
    sim_ok(caskit_bloom_add_many(all->source, all->items + ITEMS, SOURCE_ITEMS, answers, NULL));
    lose_page(all->source, sim_random(0, 1));
    sim_ok(begin(&all->repairers[1], false));
    spawn_workers(all);
    sim_spawn(all->repairers[0].client, unite, all, 0);
    sim_spawn(all->repairers[1].client, finish_earlier_repair, all, 1);
    sim_run();
    end_story(all);
}
