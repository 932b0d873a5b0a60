/* memcached as far as caskit can tell. test_contract.c keeps it like the real one. */
#include "world.h"

#include <caskit-private/buffer.h>
#include <caskit-private/checks.h>
#include <caskit-private/hash.h>

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUCKET_COUNT = 64,
    MAX_BYTES = 256 << 20,
    MAX_ITEM_SIZE = 1 << 20,
    ITEM_OVERHEAD = 59,
    MAX_TTL_S = 2592000,
    CLASS_COUNT = 8,
    /* How long the servers have been up when a seed begins. */
    FIRST_UPTIME_S = 1000000,
};

/* Outlives its value, for the sake of `token` and `losses`. */
typedef struct item {
    struct item *next_in_bucket;
    struct item *next;
    ck_key key;
    bool stored;
    ck_buffer value;
    uint32_t flags;
    int64_t expires_at_s; /* 0 for never. */
    /* Counted for each key, which makes it likely that an old token fits after a restart. */
    uint64_t token;
    uint64_t losses;
    int64_t written_at_s;
} item;

typedef struct machine {
    item *buckets[BUCKET_COUNT];
    item *items;
    uint64_t life;
    int64_t started_s;
    struct counts {
        uint64_t evictions, items_ever, flushes, oldest;
        uint64_t evicted[CLASS_COUNT + 1];
        bool has_page[CLASS_COUNT + 1];
    } counts;
    int64_t tick_offset_us;
    int64_t down_until_us;
    int64_t full_until_us;
    int64_t paused_until_us;
    int64_t stale_until_us; /* Until then, the clock is `stale_s`. */
    int64_t stale_s;
} machine;

static machine machines[SIM_MAX_SERVERS];
static sim_watch_fn watcher;
static void *watcher_context;
static bool drops_claims;

void sim_drop_claims(void) {
    drops_claims = true;
}

void sim_watch(sim_watch_fn function, void *context) {
    watcher = function;
    watcher_context = context;
}

void servers_begin(void) {
    drops_claims = false;
    for (size_t i = 0; i < SIM_MAX_SERVERS; i++) {
        machines[i] = (machine){.tick_offset_us = (int64_t)sim_random(0, UINT64_C(7200000000)) -
                                                  INT64_C(3600000000)};
        machines[i].started_s = SIM_START_US / 1000000 - FIRST_UPTIME_S;
    }
}

void servers_end(void) {
    for (size_t i = 0; i < SIM_MAX_SERVERS; i++) {
        for (item *entry = machines[i].items; entry; entry = entry->next) {
            caskit__buffer_free(&entry->value);
        }
    }
}

/* The clock ticks in seconds, and now and then misses a tick and then jumps by two. */
static int64_t clock_s(const machine *self) {
    int64_t seconds = (sim_now_us() + self->tick_offset_us) / 1000000;
    return sim_now_us() < self->stale_until_us ? self->stale_s : seconds - (seconds % 4 == 0);
}

static uint64_t uptime_s(const machine *self) {
    return (uint64_t)(clock_s(self) - self->started_s + 2);
}

/* Some servers are of a version whose flush can miss an item of the same second. */
static bool flushes_by_time(const machine *self) {
    return self->tick_offset_us % 2 == 0;
}

static size_t chunk_size(size_t class) {
    return class == CLASS_COUNT ? MAX_ITEM_SIZE / 2 : (size_t)64 << class;
}

static size_t class_of(const item *entry) {
    size_t class = 1;
    while (class < CLASS_COUNT &&
           chunk_size(class) < entry->value.size + entry->key.size + ITEM_OVERHEAD) {
        class ++;
    }
    return class;
}

static bool is_live(const machine *self, const item *entry) {
    return entry->stored && (entry->expires_at_s == 0 || clock_s(self) < entry->expires_at_s);
}

static item *find(machine *self, const ck_key *key) {
    item **place = &self->buckets[caskit__hash(caskit__key_bytes(key)).low % BUCKET_COUNT];
    while (*place && !caskit__key_equal(&(*place)->key, key)) {
        place = &(*place)->next_in_bucket;
    }
    if (!*place) {
        item *entry = sim_alloc(sizeof *entry);
        *entry = (item){.next = self->items, .key = *key};
        *place = self->items = entry;
    }
    return *place;
}

/* `value.data` is NULL to remove it. */
static void change(machine *self, item *entry, caskit_bytes value, bool lost) {
    sim_change seen = {
        .server = (size_t)(self - machines), .key = entry->key.text, .after = value, .lost = lost};
    if (is_live(self, entry)) {
        seen.before = caskit__buffer_bytes(&entry->value);
    }
    bool is_claim = strcmp(entry->key.text, "ck::cluster:record:3") == 0;
    if (watcher && !is_claim && strcmp(entry->key.text, "ck::cluster:record:4") != 0) {
        watcher(watcher_context, &seen);
    }
    entry->stored = value.data != NULL && !(is_claim && drops_claims);
    entry->token += entry->stored;
    caskit__buffer_clear(&entry->value);
    caskit__buffer_append(&entry->value, value.data, value.size);
    entry->written_at_s = clock_s(self);
    self->counts.items_ever += entry->stored;
    self->counts.has_page[class_of(entry)] |= entry->stored;
}

static void lose(machine *self, item *entry) {
    if (is_live(self, entry)) {
        sim_trace("lost %s", entry->key.text);
        entry->losses++;
        change(self, entry, (caskit_bytes){0}, true);
    }
}

static void evict(machine *self, item *entry) {
    self->counts.evictions += is_live(self, entry);
    self->counts.evicted[class_of(entry)] += is_live(self, entry);
    lose(self, entry);
}

static void set_ttl(const machine *self, item *entry, uint32_t exptime) {
    entry->expires_at_s = exptime == 0 || exptime > MAX_TTL_S ? exptime : clock_s(self) + exptime;
}

bool servers_get(size_t server, const ck_key *key, sim_value *found) {
    item *entry = find(&machines[server], key);
    *found = (sim_value){caskit__buffer_bytes(&entry->value), entry->flags, entry->token};
    return is_live(&machines[server], entry);
}

/* It keeps the flags and the TTL. */
static ck_reply append(machine *self, item *entry, caskit_bytes tail) {
    if (!is_live(self, entry) ||
        entry->value.size + tail.size + entry->key.size + ITEM_OVERHEAD > MAX_ITEM_SIZE) {
        return CK_MISSING;
    }
    ck_buffer joined = {0};
    caskit__buffer_append(&joined, entry->value.data, entry->value.size);
    caskit__buffer_append(&joined, tail.data, tail.size);
    change(self, entry, caskit__buffer_bytes(&joined), false);
    caskit__buffer_free(&joined);
    return CK_DONE;
}

static ck_reply store(machine *self, item *entry, const sim_request *request) {
    const ck_command *command = &request->command;
    if (command->value.size + entry->key.size + ITEM_OVERHEAD > MAX_ITEM_SIZE) {
        return CK_TOO_BIG;
    }
    if (sim_now_us() < self->full_until_us) {
        return command->verb == CK_APPEND && sim_one_in(2) ? CK_MISSING : CK_FULL;
    }
    if (command->verb == CK_APPEND) {
        return append(self, entry, command->value);
    }
    bool live = is_live(self, entry);
    if (command->verb == CK_CAS && !live) {
        return CK_MISSING;
    }
    if (live && (command->verb == CK_ADD || command->token.cas != entry->token)) {
        return CK_EXISTS;
    }
    change(self, entry, command->value, false);
    entry->flags = command->flags;
    set_ttl(self, entry, request->exptime);
    return CK_DONE;
}

/* A number that gets shorter keeps its place, and is padded with spaces. */
static ck_reply count(machine *self, item *entry, const ck_command *command, uint64_t *number) {
    caskit_bytes digits = caskit__buffer_bytes(&entry->value);
    while (digits.size > 0 && entry->value.data[digits.size - 1] == ' ') {
        digits.size--;
    }
    uint64_t old;
    if (entry->value.size > 24 || !caskit__parse_uint(digits, &old)) {
        return CK_NOT_NUMERIC;
    }
    if (sim_now_us() < self->full_until_us) {
        return CK_FULL;
    }
    *number = command->verb == CK_INCR ? old + command->delta : old - CK_MIN(old, command->delta);
    char text[32];
    snprintf(text, sizeof text, "%-*" PRIu64, (int)entry->value.size, *number);
    change(self, entry, caskit_str(text), false);
    return CK_DONE;
}

ck_reply servers_execute(size_t server, const sim_request *request, uint64_t *number) {
    const ck_command *command = &request->command;
    machine *self = &machines[server];
    item *entry = find(self, command->key);
    if (command->verb <= CK_APPEND) {
        return store(self, entry, request);
    }
    if (!is_live(self, entry)) {
        return CK_MISSING;
    }
    if (command->verb == CK_TOUCH) {
        set_ttl(self, entry, request->exptime);
    } else if (command->verb == CK_DELETE) {
        change(self, entry, (caskit_bytes){0}, false);
    } else {
        return count(self, entry, command, number);
    }
    return CK_DONE;
}

static void say_number(sim_stat_fn on_stat, void *context, const char *prefix, size_t class,
                       const char *stat, uint64_t number) {
    char name[40];
    char value[24];
    snprintf(name, sizeof name, "%s%zu:%s", prefix, class, stat);
    snprintf(value, sizeof value, "%" PRIu64, number);
    on_stat(context, caskit_str(name), caskit_str(value));
}

/* Any item can be evicted at any time, so none is ever said to be old. */
static void class_stats(const machine *self, const char *group, sim_stat_fn on_stat,
                        void *context) {
    uint64_t items[CLASS_COUNT + 1] = {0};
    for (const item *entry = self->items; entry; entry = entry->next) {
        items[class_of(entry)] += is_live(self, entry);
    }
    for (size_t i = 1; i <= CLASS_COUNT; i++) {
        if (strcmp(group, "slabs") == 0 && self->counts.has_page[i]) {
            say_number(on_stat, context, "", i, "chunk_size", chunk_size(i));
            say_number(on_stat, context, "", i, "total_pages", 1);
            say_number(on_stat, context, "", i, "free_chunks", 1000);
        } else if (strcmp(group, "items") == 0 && items[i] > 0) {
            say_number(on_stat, context, "items:", i, "number", items[i]);
            say_number(on_stat, context, "items:", i, "evicted", self->counts.evicted[i]);
        }
    }
}

void servers_stats(size_t server, const char *group, sim_stat_fn on_stat, void *context) {
    const machine *self = &machines[server];
    size_t items = 0;
    size_t bytes = 0;
    for (const item *entry = self->items; entry; entry = entry->next) {
        items += is_live(self, entry);
        bytes += is_live(self, entry) ? entry->value.size + entry->key.size + ITEM_OVERHEAD : 0;
    }
    const struct {
        const char *group, *name, *text;
        uint64_t number;
    } lines[] = {
        {"", "time", NULL, (uint64_t)clock_s(self)},
        {"", "limit_maxbytes", NULL, MAX_BYTES},
        {"", "bytes", NULL, bytes},
        {"", "curr_items", NULL, items},
        {"", "evictions", NULL, self->counts.evictions},
        /* So many could take all free memory at any moment, as an eviction by chance supposes. */
        {"", "curr_connections", NULL, sim_enabled(SIM_EVICTION) ? 1000 : 1},
        {"", "uptime", NULL, uptime_s(self)},
        {"", "version", flushes_by_time(self) ? "1.6.45" : "1.6.18", 0},
        {"", "total_items", NULL, self->counts.items_ever},
        {"", "cmd_flush", NULL, self->counts.flushes},
        {"settings", "oldest", NULL, self->counts.oldest},
        {"slabs", "total_malloced", NULL, bytes},
        {"settings", "maxbytes", NULL, MAX_BYTES},
        {"settings", "evictions", "on", 0},
        {"settings", "growth_factor", "1.25", 0},
        {"settings", "chunk_size", NULL, 48},
        {"settings", "cas_enabled", "yes", 0},
        {"settings", "item_size_max", NULL, MAX_ITEM_SIZE},
        {"settings", "flush_enabled", "yes", 0},
        {"settings", "temp_lru", "no", 0},
    };
    for (size_t i = 0; i < CK_COUNT(lines); i++) {
        char number[24];
        snprintf(number, sizeof number, "%" PRIu64, lines[i].number);
        if (strcmp(lines[i].group, group) == 0) {
            on_stat(context, caskit_str(lines[i].name),
                    caskit_str(lines[i].text ? lines[i].text : number));
        }
    }
    class_stats(self, group, on_stat, context);
}

void servers_dump(size_t server, ck_buffer *lines) {
    const machine *self = &machines[server];
    for (const item *entry = self->items; entry; entry = entry->next) {
        if (!is_live(self, entry)) {
            continue;
        }
        char text[128];
        caskit__buffer_append(lines, "key=", 4);
        for (const char *next = entry->key.text; *next; next++) {
            int size = snprintf(text, sizeof text, isalnum(*next) ? "%c" : "%%%02X", *next);
            caskit__buffer_append(lines, text, (size_t)size);
        }
        int size = snprintf(text, sizeof text,
                            " exp=%" PRId64 " la=1 cas=%" PRIu64 " fetch=no cls=1 size=%zu\n",
                            entry->expires_at_s ? entry->expires_at_s : -1, entry->token,
                            entry->value.size + entry->key.size + ITEM_OVERHEAD);
        caskit__buffer_append(lines, text, (size_t)size);
    }
}

void servers_evict(size_t server, const ck_key *key) {
    machine *self = &machines[server];
    item *chosen = key ? find(self, key) : NULL;
    uint64_t seen = 0;
    for (item *entry = key ? NULL : self->items; entry; entry = entry->next) {
        chosen = is_live(self, entry) && sim_one_in(++seen) ? entry : chosen;
    }
    if (chosen) {
        evict(self, chosen);
    }
}

void servers_flush(size_t server) {
    machine *self = &machines[server];
    self->counts.flushes++;
    self->counts.oldest = uptime_s(self) + 59;
    for (item *entry = self->items; entry; entry = entry->next) {
        /* Only for a marker does it matter that a value survives. */
        bool is_missed = flushes_by_time(self) && entry->written_at_s == clock_s(self) &&
                         strstr(entry->key.text, "caskit:marker");
        if (!is_missed) {
            lose(self, entry);
        }
    }
}

void servers_restart(size_t server, int64_t down_us) {
    machine *self = &machines[server];
    for (item *entry = self->items; entry; entry = entry->next) {
        lose(self, entry);
        entry->token = 0;
    }
    self->life++;
    self->counts = (struct counts){0};
    self->started_s = (sim_now_us() + down_us + self->tick_offset_us) / 1000000;
    self->full_until_us = self->paused_until_us = self->stale_until_us = 0;
    network_break_connections(server);
    self->down_until_us = sim_now_us() + down_us;
}

void servers_fill(size_t server, int64_t duration_us) {
    machines[server].full_until_us = sim_now_us() + duration_us;
}

void servers_pause(size_t server, int64_t duration_us, int64_t stale_us) {
    machine *self = &machines[server];
    self->stale_s = clock_s(self);
    self->paused_until_us = CK_MAX(self->paused_until_us, sim_now_us() + duration_us);
    self->stale_until_us = self->paused_until_us + stale_us;
}

int64_t servers_paused_until_us(size_t server) {
    return machines[server].paused_until_us;
}

void servers_accept(size_t server) {
    machines[server].stale_until_us = 0;
}

bool servers_up(size_t server) {
    return sim_now_us() >= machines[server].down_until_us;
}

uint64_t servers_life(size_t server) {
    return machines[server].life;
}

int64_t servers_healthy_at_us(void) {
    int64_t time_us = 0;
    for (size_t i = 0; i < SIM_MAX_SERVERS; i++) {
        time_us = CK_MAX(time_us, CK_MAX(machines[i].down_until_us, machines[i].full_until_us));
        time_us = CK_MAX(time_us, machines[i].stale_until_us);
    }
    return time_us;
}

uint64_t sim_lost(const char *part) {
    uint64_t losses = 0;
    for (size_t i = 0; i < SIM_MAX_SERVERS; i++) {
        for (const item *entry = machines[i].items; entry; entry = entry->next) {
            losses += entry->losses > 0 && strstr(entry->key.text, part) ? entry->losses : 0;
        }
    }
    return losses;
}

void sim_evict(const char *part) {
    fault_count(SIM_EVICTION);
    for (size_t i = 0; i < SIM_MAX_SERVERS; i++) {
        for (item *entry = machines[i].items; entry; entry = entry->next) {
            if (strstr(entry->key.text, part)) {
                evict(&machines[i], entry);
            }
        }
    }
}

void sim_evict_from(size_t server, const char *key) {
    fault_count(SIM_EVICTION);
    for (item *entry = machines[server].items; entry; entry = entry->next) {
        if (strcmp(entry->key.text, key) == 0) {
            evict(&machines[server], entry);
        }
    }
}

void sim_flush_servers(void) {
    fault_count(SIM_FLUSH);
    for (size_t i = 0; i < SIM_MAX_SERVERS; i++) {
        servers_flush(i);
    }
}

void sim_stop_server(size_t server, int64_t duration_us) {
    fault_count(SIM_RESTART);
    servers_restart(server, duration_us);
}

void sim_restart_servers(void) {
    fault_count(SIM_RESTART);
    for (size_t i = 0; i < SIM_MAX_SERVERS; i++) {
        servers_restart(i, 0);
    }
}

void sim_pause_servers(int64_t duration_us) {
    fault_count(SIM_SERVER_PAUSE);
    for (size_t i = 0; i < SIM_MAX_SERVERS; i++) {
        servers_pause(i, duration_us, 1000000);
    }
}
