#include "servers/loss_report.h"

#include <caskit-private/checks.h>
#include <caskit-private/store.h>

#include <string.h>

#define UNTOLD UINT64_MAX

/* Leaves room to multiply a time, and to add counts. */
#define MAX_SECONDS UINT32_MAX

/* The value of the first line with this name, or no bytes. */
static caskit_bytes find_value(caskit_bytes lines, const char *name) {
    while (lines.size > 0) {
        caskit_bytes line = caskit__split(&lines, '\n');
        if (caskit__bytes_equal(caskit__split(&line, ' '), caskit_str(name))) {
            return line;
        }
    }
    return lines;
}

/* Reads "1.6.18" as 10618, and "1.25" as 125. 0 if it has another form. */
static uint64_t read_dotted(caskit_bytes text) {
    uint64_t number = 0;
    for (uint64_t part; text.size > 0; number = number * 100 + part) {
        if (!caskit__parse_uint(caskit__split(&text, '.'), &part)) {
            return 0;
        }
    }
    return number;
}

static bool parse_stats(ck_loss_report *self, caskit_bytes lines) {
    uint64_t time_s = 0;
    uint64_t busy_deletes = 0;
    uint64_t drops = UNTOLD; /* Only the versions whose mover drops items count them. */
    uint64_t is_moving = 0;
    self->now.uptime_s = self->evictions = UNTOLD;
    caskit__stats_each(
        lines, caskit__take_numbers,
        CK_NUMBERS({"uptime", &self->now.uptime_s}, {"time", &time_s},
                   {"curr_connections", &self->connections}, {"curr_items", &self->items},
                   {"total_items", &self->items_ever}, {"evictions", &self->evictions},
                   {"limit_maxbytes", &self->memory_limit}, {"cmd_flush", &self->flushes},
                   {"slab_reassign_evictions_nomem", &drops},
                   {"slab_reassign_busy_deletes", &busy_deletes},
                   {"slab_reassign_rescues", &self->mover_rescues},
                   {"slab_reassign_running", &is_moving}));
    self->now.started_s = time_s - self->now.uptime_s;
    self->mover_drops = busy_deletes + (drops == UNTOLD ? 0 : drops);
    self->mover_may_be_dropping = is_moving && drops != UNTOLD;
    uint64_t version = read_dotted(find_value(lines, "version"));
    self->flushes_by_token = version >= 10500 && version < 10625;
    return self->now.uptime_s < time_s && time_s <= MAX_SECONDS && self->evictions != UNTOLD &&
           caskit__stats_are_of_a_server(lines);
}

static bool parse_settings(ck_loss_report *self, caskit_bytes lines) {
    uint64_t has_temp_lru = 0;
    self->oldest = UNTOLD;
    self->evicts = self->allows_flush = 1;
    caskit__stats_each(
        lines, caskit__take_numbers,
        CK_NUMBERS({"oldest", &self->oldest}, {"evictions", &self->evicts},
                   {"flush_enabled", &self->allows_flush}, {"lru_segmented", &self->is_segmented},
                   {"item_size_max", &self->most_item_size}, {"temp_lru", &has_temp_lru},
                   {"temporary_ttl", &self->temporary_ttl_s}));
    self->temporary_ttl_s = has_temp_lru ? CK_MIN(self->temporary_ttl_s, MAX_SECONDS) : 0;
    self->growth_percent = read_dotted(find_value(lines, "growth_factor"));
    return self->oldest <= MAX_SECONDS;
}

/* The names are "CLASS:NAME" in `stats slabs`, and "items:CLASS:NAME" in `stats items`. */
static void take_class_stat(void *classes, caskit_bytes name, caskit_bytes value) {
    uint64_t number;
    if (!caskit__parse_uint(caskit__split(&name, ':'), &number) &&
        !caskit__parse_uint(caskit__split(&name, ':'), &number)) {
        return;
    }
    ck_class_report *class = (ck_class_report *)classes + CK_MIN(number, CK_REPORT_CLASSES - 1);
    caskit__take_numbers(
        CK_NUMBERS({"chunk_size", &class->chunk_size}, {"total_pages", &class->pages},
                   {"free_chunks", &class->free_chunks}, {"number", &class->items},
                   {"number_cold", &class->cold_items}, {"age_hot", &class->hot_age_s},
                   {"age", &class->cold_age_s}, {"moves_to_warm", &class->moves_to_warm},
                   {"evicted", &class->evicted}, {"moves_to_cold", &class->moves_to_cold}),
        name, value);
}

bool caskit__loss_report_parse(ck_loss_report *report, caskit_bytes stats, caskit_bytes settings,
                               caskit_bytes slabs, caskit_bytes items) {
    memset(report, 0, sizeof *report);
    report->has_slabs = slabs.data != NULL;
    report->has_items = items.data != NULL;
    caskit__stats_each(slabs, take_class_stat, report->classes);
    if (!caskit__parse_uint(find_value(slabs, "total_malloced"), &report->memory_taken)) {
        report->memory_taken = UINT64_MAX;
    }
    caskit__stats_each(items, take_class_stat, report->classes);
    return parse_stats(report, stats) && parse_settings(report, settings);
}
