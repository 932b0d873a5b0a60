#include <caskit-private/server_report.h>

#include <caskit-private/checks.h>
#include <caskit-private/store.h>

/* Leaves room to multiply a time, and to add counts. */
#define MAX_SECONDS UINT32_MAX

typedef struct named_number {
    const char *name;
    uint64_t *value;
} named_number;

#define NUMBERS(...) ((named_number[]){__VA_ARGS__, {0}})

/* Reads "1.6.18" as 10618, and "1.25" as 125. A part such as "18-rc1" counts as the highest. */
static uint64_t read_dotted(caskit_bytes text) {
    uint64_t number = 0;
    for (uint64_t part; text.size > 0;) {
        number = number * 100 + (caskit__parse_uint(caskit__split(&text, '.'), &part) ? part : 99);
    }
    return number;
}

static void take_line(caskit_bytes line, const named_number *numbers) {
    caskit_bytes name = caskit__split(&line, ' ');
    for (const named_number *each = numbers; each->name && name.size > 0; each++) {
        /* A reply can have a thousand lines, and the first letter rules out most. */
        if (each->name[0] == *(const char *)name.data && ck_is_word(name, each->name) &&
            !caskit__parse_uint(line, each->value)) {
            *each->value = memchr(line.data, '.', line.size)
                               ? read_dotted(line)
                               : ck_is_word(line, "yes") || ck_is_word(line, "on");
        }
    }
}

static bool parse_stats(ck_server_report *self, caskit_bytes lines) {
    uint64_t busy_deletes = 0;
    uint64_t is_moving = 0;
    bool is_proxy = false;
    self->now.uptime_s = self->evictions = self->mover_evictions = CK_UNTOLD;
    const named_number *numbers = NUMBERS(
        {"version", &self->version}, {"uptime", &self->now.uptime_s}, {"time", &self->time_s},
        {"curr_connections", &self->connections}, {"curr_items", &self->items},
        {"total_items", &self->items_ever}, {"evictions", &self->evictions},
        {"limit_maxbytes", &self->memory_limit}, {"cmd_flush", &self->flushes},
        {"store_no_memory", &self->refused_writes}, {"slab_global_page_pool", &self->pooled_pages},
        {"slab_reassign_evictions_nomem", &self->mover_evictions},
        {"slab_reassign_busy_deletes", &busy_deletes},
        {"slab_reassign_rescues", &self->mover_rescues}, {"slab_reassign_running", &is_moving});
    while (lines.size > 0) {
        is_proxy |= ck_begins_with(lines, CASKIT_STR("proxy_"));
        self->stores_items |= ck_begins_with(lines, CASKIT_STR("curr_items "));
        take_line(caskit__split(&lines, '\n'), numbers);
    }
    self->stores_items &= !is_proxy;
    bool is_date = self->time_s > CK_MAX_TTL_S && self->time_s <= INT32_MAX;
    self->clock_s = self->stores_items && is_date ? (int64_t)self->time_s : 0;
    self->now.started_s = self->time_s - self->now.uptime_s;
    bool mover_evicts = self->mover_evictions != CK_UNTOLD;
    self->mover_drops = busy_deletes + (mover_evicts ? self->mover_evictions : 0);
    self->mover_may_be_dropping = is_moving && mover_evicts;
    self->flushes_by_token = self->version >= 10500 && self->version < 10625;
    return self->now.uptime_s < self->time_s && self->time_s <= MAX_SECONDS &&
           self->evictions != CK_UNTOLD && self->stores_items;
}

static bool parse_settings(ck_server_report *self, caskit_bytes lines) {
    uint64_t has_temp_lru = 0;
    self->oldest = CK_UNTOLD;
    self->evicts = self->allows_flush = 1;
    const named_number *numbers = NUMBERS(
        {"oldest", &self->oldest}, {"evictions", &self->evicts},
        {"flush_enabled", &self->allows_flush}, {"lru_segmented", &self->is_segmented},
        {"item_size_max", &self->most_item_size}, {"temp_lru", &has_temp_lru},
        {"temporary_ttl", &self->temporary_ttl_s}, {"idle_timeout", &self->idle_timeout_s},
        {"slab_automove", &self->moves_slabs}, {"slab_automove_window", &self->mover_window_s},
        {"chunk_size", &self->least_data_size}, {"slab_chunk_max", &self->most_chunk_size},
        {"growth_factor", &self->growth_percent});
    while (lines.size > 0) {
        take_line(caskit__split(&lines, '\n'), numbers);
    }
    self->temporary_ttl_s = has_temp_lru ? CK_MIN(self->temporary_ttl_s, MAX_SECONDS) : 0;
    return self->oldest <= MAX_SECONDS;
}

/* The names are "CLASS:NAME" in `stats slabs`, and "items:CLASS:NAME" in `stats items`. */
static void parse_classes(ck_server_report *self, caskit_bytes lines) {
    for (uint64_t number; lines.size > 0;) {
        caskit_bytes line = caskit__split(&lines, '\n');
        take_line(line, NUMBERS({"total_malloced", &self->memory_taken}));
        ck_skip_prefix(&line, CASKIT_STR("items:"));
        if (!caskit__parse_uint(caskit__split(&line, ':'), &number)) {
            continue;
        }
        ck_class_report *class = &self->classes[CK_MIN(number, CK_SLAB_CLASSES - 1)];
        take_line(line,
                  NUMBERS({"chunk_size", &class->chunk_size}, {"total_pages", &class->pages},
                          {"used_chunks", &class->used_chunks},
                          {"free_chunks", &class->free_chunks}, {"number", &class->items},
                          {"number_cold", &class->cold_items}, {"age_hot", &class->hot_age_s},
                          {"age", &class->cold_age_s}, {"moves_to_warm", &class->moves_to_warm},
                          {"evicted", &class->evicted}, {"moves_to_cold", &class->moves_to_cold}));
    }
}

bool caskit__report_parse(ck_server_report *report, caskit_bytes stats, caskit_bytes settings,
                          caskit_bytes slabs, caskit_bytes items) {
    *report = (ck_server_report){.has_slabs = slabs.data != NULL,
                                 .has_items = items.data != NULL,
                                 .memory_taken = CK_UNTOLD};
    parse_classes(report, slabs);
    parse_classes(report, items);
    bool has_settings = parse_settings(report, settings);
    return parse_stats(report, stats) && has_settings;
}
