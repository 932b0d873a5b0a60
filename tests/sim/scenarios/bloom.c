/* The Bloom filter. Its error rate is so low that a false positive counts as a failure. */
#include <sim/sim.h>

#include "entries.h"
#include "layout.h"

#include <caskit/bloom.h>

#include <caskit-private/checks.h>
#include <caskit-private/commands.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    PROCESSES = 3,
    THREADS = 2,
    CALLS = 8,
    ITEMS = 16,
    MOST_BATCH = 5,
    WINDOW_MS = 400,
    COPY_MS = 30,
    MAX_INCARNATIONS = PROCESSES * CALLS,
    MOST_FIRST_KEYS = 16,
};

/* What the true clock says of one item in one incarnation. 0 is never. */
typedef struct item_story {
    int open_adds;
    int told_new;
    int64_t first_done_us;   /* When an add of it first succeeded. */
    int64_t last_begun_us;   /* When the latest add that succeeded began. */
    int64_t last_touched_us; /* When the latest add ended, in any way. */
} item_story;

typedef struct user {
    caskit_client *client;
    caskit_bloom *filter;
    int64_t stale_us;
    item_story *items;
} user;

typedef struct story {
    caskit_bloom_settings settings;
    uint16_t numbers[ITEMS]; /* The items. */
    bool adds_singly;        /* As a rule. */
    user users[PROCESSES];
    uint64_t incarnations[MAX_INCARNATIONS];
    item_story items[MAX_INCARNATIONS][ITEMS];
    int stored_pages;
    uint64_t losses_before; /* Those that the scenario has caused itself. */
    /* The keys of the first filter. One that has been lost since is emptied. */
    size_t first_key_count;
    char first_keys[MOST_FIRST_KEYS][48];
} story;

/* `before` is the item's story when the call began, at `began_us`. */
static void judge(const story *all, const item_story *before, const item_story *item,
                  int64_t began_us, int64_t stale_us, caskit_bloom_answer answer) {
    int64_t window_us = (int64_t)all->settings.window_ms * 1000;
    if (answer == CASKIT_BLOOM_ABSENT || answer == CASKIT_BLOOM_NEW) {
        int64_t due_us = window_us ? before->last_touched_us : before->first_done_us;
        bool visible = before->first_done_us && due_us + stale_us <= began_us;
        bool aged = window_us && sim_now_us() > before->last_begun_us + window_us;
        sim_check(!visible || aged, "an added item is %s", caskit_bloom_answer_name(answer));
    } else if (answer == CASKIT_BLOOM_PRESENT) {
        int64_t kept_us = window_us * 3 / 2 + (sim_enabled(SIM_CLOCKS) ? window_us / 4 : 0) + 1000;
        bool recent = !window_us || item->last_touched_us + kept_us >= began_us;
        sim_check(item->open_adds > 0 || (item->last_touched_us && recent),
                  "an item is present that was not added, or not lately");
    }
}

static void record_add(const story *all, item_story *item, int64_t began_us,
                       caskit_bloom_answer answer) {
    item->open_adds--;
    sim_check(answer != CASKIT_BLOOM_SEEN || item->open_adds > 0 || item->last_touched_us,
              "the only add of an item was told seen");
    item->last_touched_us = sim_now_us();
    item->told_new += answer == CASKIT_BLOOM_NEW;
    sim_check(all->settings.window_ms || item->told_new <= 1, "two adds were told new");
    if (answer != CASKIT_BLOOM_UNKNOWN) {
        item->first_done_us = item->first_done_us ? item->first_done_us : sim_now_us();
        item->last_begun_us = CK_MAX(item->last_begun_us, began_us);
    }
}

static caskit_status ask_some(const story *all, const user *self) {
    bool is_single_add = all->adds_singly && !sim_one_in(4);
    bool adds = is_single_add || sim_one_in(2);
    size_t count = is_single_add ? 1 : sim_random(1, MOST_BATCH);
    caskit_bytes names[MOST_BATCH];
    item_story *items[MOST_BATCH];
    item_story before[MOST_BATCH];
    caskit_bloom_answer answers[MOST_BATCH];
    for (size_t i = 0; i < count; i++) {
        size_t number = sim_random(0, ITEMS - 1);
        names[i] = (caskit_bytes){&all->numbers[number], sizeof all->numbers[number]};
        items[i] = &self->items[number];
        before[i] = *items[i];
        items[i]->open_adds += adds;
    }
    int64_t began_us = sim_now_us();
    caskit_status status = (adds ? caskit_bloom_add_many : caskit_bloom_check_many)(
        self->filter, names, count, answers, NULL);
    for (size_t i = 0; i < count; i++) {
        judge(all, &before[i], items[i], began_us, adds ? 0 : self->stale_us, answers[i]);
        if (adds) {
            record_add(all, items[i], began_us, answers[i]);
        }
    }
    return status;
}

static void use_filter(void *context, size_t index) {
    const story *all = context;
    for (int call = 0; call < CALLS; call++) {
        caskit_status status = ask_some(all, &all->users[index]);
        sim_check(status == CASKIT_OK || sim_enabled(SIM_ALL), "a call failed with no fault");
        sim_sleep_us((int64_t)sim_random(0, sim_one_in(all->adds_singly ? 12 : 3) ? 400000 : 500));
    }
}

/* Filters of one to three pages; the smallest growing one gains layers. */
static story *new_story(void) {
    story *all = sim_alloc(sizeof *all);
    all->settings = CASKIT_BLOOM_SETTINGS(.capacity = sim_one_in(3) ? 30 : 350, .error_rate = 1e-12,
                                          .kind = sim_random(0, CASKIT_BLOOM_WINDOWED));
    if (all->settings.kind == CASKIT_BLOOM_GROWING && all->settings.capacity == 30) {
        all->settings.capacity = 1;
    }
    all->settings.window_ms = all->settings.kind == CASKIT_BLOOM_WINDOWED ? WINDOW_MS : 0;
    for (size_t i = 0; i < ITEMS; i++) {
        all->numbers[i] = (uint16_t)i;
    }
    return all;
}

static void close_filters(story *all) {
    for (size_t i = 0; i < PROCESSES; i++) {
        caskit_bloom_close(all->users[i].filter);
    }
}

static void race_and_judge(story *all) {
    for (size_t i = 0; i < PROCESSES; i++) {
        user *self = &all->users[i];
        bool copies = sim_one_in(2);
        caskit_bloom_options options =
            CASKIT_BLOOM_OPTIONS(.local_copy_bytes = copies ? 5000 : 0, .local_copy_ms = COPY_MS);
        /* A cache that holds one page changes how a batch is written. */
        caskit_client *client =
            sim_client(&CASKIT_CLIENT_OPTIONS(.cache_bytes = sim_one_in(4) ? 5000 : 0));
        *self = (user){client, NULL, copies ? COPY_MS * 1000 : 0, all->items[0]};
        sim_ok(caskit_bloom_create(&self->filter, self->client, CASKIT_STR("f"), &all->settings,
                                   &options, NULL));
        for (size_t thread = 0; thread < THREADS; thread++) {
            sim_spawn(self->client, use_filter, all, i);
        }
    }
    sim_run();
    for (size_t i = 0; i < ITEMS && !sim_enabled(SIM_ALL); i++) {
        const item_story *item = &all->items[0][i];
        sim_check(!item->last_touched_us || item->told_new > 0, "no add was told new");
    }
    close_filters(all);
}

SIM_SCENARIO(bloom_is_never_falsely_absent, .faults = SIM_ALL, .max_skew_ms = WINDOW_MS / 4) {
    race_and_judge(new_story());
}

/* All items lie on one small page, where appends meet each other, folds and batches. */
SIM_SCENARIO(bloom_appends_have_one_winner, .faults = SIM_ALL, .max_skew_ms = WINDOW_MS / 4,
             .percent_of_seeds = 50) {
    story *all = new_story();
    all->settings.capacity = all->settings.window_ms ? 3500 : 10000;
    all->adds_singly = true;
    bloom_layout layout;
    sim_ok(caskit__layout_plan(&layout, &all->settings, NULL));
    sim_check(layout.small_pages, "the filter has large pages");
    uint16_t number = 0;
    for (size_t found = 0; found < ITEMS; number++) {
        bloom_entry entry;
        caskit__entries_hash(&entry, &(caskit_bytes){&number, sizeof number}, 1, layout.pages);
        all->numbers[found] = number;
        found += entry.page == 0;
    }
    race_and_judge(all);
}

static void find_items(story *all, user *self) {
    uint64_t incarnation = caskit_bloom_incarnation(self->filter);
    size_t index = 0;
    while (all->incarnations[index] && all->incarnations[index] != incarnation) {
        index++;
    }
    all->incarnations[index] = incarnation;
    self->items = all->items[index];
}

static void attach(story *all, user *self) {
    if (caskit_bloom_create(&self->filter, self->client, CASKIT_STR("f"), &all->settings, NULL,
                            NULL) == CASKIT_OK) {
        find_items(all, self);
    }
}

/* A filter can end while it is being created. The handle's first call then takes its successor. */
static void follow(story *all, user *self) {
    caskit_bloom_answer answer;
    if (self->filter &&
        caskit_bloom_check(self->filter, CASKIT_STR("other"), &answer, NULL) == CASKIT_OK) {
        find_items(all, self);
    } else {
        caskit_bloom_close(self->filter);
        self->filter = NULL;
    }
}

static void create_use_and_drop(void *context, size_t index) {
    story *all = context;
    user *self = &all->users[index];
    for (int call = 0; call < CALLS; call++) {
        if (!self->filter) {
            attach(all, self);
            follow(all, self);
        }
        uint64_t incarnation = caskit_bloom_incarnation(self->filter);
        caskit_status status = self->filter ? ask_some(all, self) : CASKIT_OK;
        bool has_moved_on = caskit_bloom_incarnation(self->filter) != incarnation;
        sim_check(!has_moved_on || status != CASKIT_OK, "a handle changed its filter in silence");
        if (has_moved_on || status == CASKIT_NOT_FOUND || status == CASKIT_STATE_LOST) {
            caskit_bloom_close(self->filter);
            self->filter = NULL;
        }
        if (sim_one_in(8)) {
            caskit_bloom_drop(self->client, CASKIT_STR("f"), NULL, NULL);
        }
        sim_sleep_us((int64_t)sim_random(0, sim_one_in(8) ? 1200000 : 300));
    }
}

/* The claim and the header's copies are under incarnation 0. */
static bool is_page(const char *key) {
    return strstr(key, ":f:") && !strstr(key, ":f:0");
}

static void count_pages(void *context, const sim_change *change) {
    if (is_page(change->key)) {
        ((story *)context)->stored_pages += !change->before.data - !change->after.data;
    }
}

SIM_SCENARIO(bloom_creators_and_droppers_race, .faults = SIM_ALL, .max_skew_ms = WINDOW_MS / 4) {
    story *all = new_story();
    sim_watch(count_pages, all);
    for (size_t i = 0; i < PROCESSES; i++) {
        all->users[i].client = sim_client(NULL);
        sim_spawn(all->users[i].client, create_use_and_drop, all, i);
    }
    sim_run();
    caskit_bloom_drop(sim_client(NULL), CASKIT_STR("f"), NULL, NULL);
    sim_check(all->stored_pages == 0 || sim_enabled(SIM_ALL), "%d stray pages", all->stored_pages);
    close_filters(all);
}

static void note_first_key(void *context, const sim_change *change) {
    story *all = context;
    sim_check(all->first_key_count < MOST_FIRST_KEYS, "the filter has too many keys");
    snprintf(all->first_keys[all->first_key_count++], sizeof all->first_keys[0], "%s", change->key);
}

static void note_loss(void *context, const sim_change *change) {
    story *all = context;
    for (size_t i = 0; i < all->first_key_count; i++) {
        if (change->lost && strcmp(all->first_keys[i], change->key) == 0) {
            all->first_keys[i][0] = '\0';
        }
    }
}

/* Whether the first filter has a page, and a header or a copy, that were never lost. */
static bool first_filter_survives(const story *all) {
    bool page = false;
    bool header = false;
    for (size_t i = 0; i < all->first_key_count; i++) {
        page |= is_page(all->first_keys[i]);
        header |= all->first_keys[i][0] && !is_page(all->first_keys[i]);
    }
    return page && header;
}

/* Like runs of `dedup --create`: each opens the filter, uses it once, and ends. */
static void create_and_use_briefly(void *context, size_t index) {
    story *all = context;
    user *self = &all->users[index];
    for (int call = 0; call < CALLS / 2; call++) {
        caskit_bloom *opened;
        caskit_status status =
            caskit_bloom_open(&opened, self->client, CASKIT_STR("f"), NULL, NULL);
        caskit_bloom_close(opened);
        sim_check(status != CASKIT_NOT_FOUND || !first_filter_survives(all),
                  "a filter that survives was not found");
        attach(all, self);
        sim_check(!self->filter || self->items == all->items[0] || !first_filter_survives(all),
                  "a create started over beside the filter");
        follow(all, self);
        if (self->filter) {
            ask_some(all, self);
        }
        caskit_bloom_close(self->filter);
        self->filter = NULL;
        sim_sleep_us((int64_t)sim_random(0, sim_one_in(3) ? 400000 : 300));
    }
}

/* Loses the header alone, whose key is the start of all the filter's other keys. */
static void lose_header(caskit_client *client) {
    ck_key key;
    sim_ok(caskit__key_family(&key, client, &(ck_kind){.name = "bloom"}, CASKIT_STR("f"), NULL));
    ck_call call;
    caskit__call_begin(&call, client);
    caskit_status status =
        caskit__execute(&call, &(ck_command){.verb = CK_DELETE, .key = &key}, &(ck_answer){0});
    sim_ok(caskit__call_end(&call, status, NULL));
}

/* Whatever the faults have left, neither a handle nor a copy brings a dropped filter back. */
static void check_drop_is_final(const story *all, caskit_client *client) {
    caskit_bloom *filter;
    caskit_bloom_drop(client, CASKIT_STR("f"), NULL, NULL);
    sim_ok(caskit_bloom_create(&filter, client, CASKIT_STR("f"), &all->settings, NULL, NULL));
    lose_header(client);
    caskit_bloom_drop(client, CASKIT_STR("f"), NULL, NULL);
    caskit_status status = caskit_bloom_info(filter, &CASKIT_BLOOM_REPORT(), NULL);
    sim_check(status == CASKIT_NOT_FOUND, "a handle put a dropped filter back");
    caskit_bloom_close(filter);
}

static void check_copies_need_a_page(const story *all, caskit_client *client) {
    caskit_bloom *filter;
    sim_ok(caskit_bloom_create(&filter, client, CASKIT_STR("f"), &all->settings, NULL, NULL));
    char pages[32];
    snprintf(pages, sizeof pages, ":f:%" PRIx64 ":", caskit_bloom_incarnation(filter));
    caskit_bloom_close(filter);
    sim_evict(pages);
    lose_header(client);
    caskit_status status = caskit_bloom_open(&filter, client, CASKIT_STR("f"), NULL, NULL);
    sim_check(status == CASKIT_NOT_FOUND, "a copy brought back a filter that has no page");
}

SIM_SCENARIO(bloom_outlasts_its_header, .faults = SIM_ALL, .max_skew_ms = WINDOW_MS / 4) {
    story *all = new_story();
    user first = {.client = sim_client(NULL)};
    sim_watch(note_first_key, all);
    attach(all, &first);
    caskit_bloom_close(first.filter);
    sim_watch(note_loss, all);
    lose_header(first.client);
    note_loss(all, &(sim_change){.key = "ck::bloom:f", .lost = true});
    sim_check(first_filter_survives(all), "the header has no copy");
    for (size_t i = 0; i < PROCESSES; i++) {
        all->users[i].client = sim_client(NULL);
        sim_spawn(all->users[i].client, create_and_use_briefly, all, i);
    }
    sim_run();
    close_filters(all);
    check_drop_is_final(all, sim_client(NULL));
    check_copies_need_a_page(all, sim_client(NULL));
}

static void create_beside_orphans(void *context, size_t index) {
    const story *all = context;
    caskit_status status = caskit_bloom_create(NULL, all->users[index].client, CASKIT_STR("f"),
                                               &all->settings, NULL, NULL);
    sim_check(status != CASKIT_OK || sim_lost("") > all->losses_before,
              "an empty filter replaced one whose pages survive");
    sim_check(status == CASKIT_STATE_LOST || sim_enabled(SIM_ALL) || index == 0,
              "a create gave another cause");
}

/* The header and its copies are evicted together, and all pages are left. No connection breaks,
 * since a server that hangs up on `stats` twice passes for a proxy, which lists no keys. */
SIM_SCENARIO(bloom_is_not_replaced_while_pages_survive,
             .faults = SIM_ALL & ~(SIM_LOST_REQUEST | SIM_LOST_REPLY | SIM_LATE_REQUEST),
             .max_skew_ms = WINDOW_MS / 4) {
    story *all = new_story();
    all->settings.window_ms *= 1000;
    user first = {.client = sim_client(NULL)};
    attach(all, &first);
    sim_ok(caskit_bloom_add(first.filter, CASKIT_STR("a"), &(caskit_bloom_answer){0}, NULL));
    caskit_bloom_close(first.filter);
    lose_header(first.client);
    sim_evict(":f:0:");
    all->losses_before = sim_lost("");
    for (size_t i = 0; i < PROCESSES; i++) {
        all->users[i].client = sim_client(NULL);
        sim_spawn(all->users[i].client, create_beside_orphans, all, i);
    }
    /* A list of keys that never comes must not pass for one without pages. */
    sim_delay(all->users[0].client, 0, "lru_crawler", 30000000);
    sim_run();
    caskit_client *last = sim_client(NULL);
    caskit_bloom_drop(last, CASKIT_STR("f"), NULL, NULL);
    sim_ok(caskit_bloom_create(NULL, last, CASKIT_STR("f"), &all->settings, NULL, NULL));
}
