#include "dedup.h"
#include "freeze.h"
#include "report.h"
#include "settings.h"
#include "start_up.h"
#include "subject_memory.h"

#include <stdio.h>
#include <string.h>

static const bench_row *const groups[] = {limiter_rows, counter_rows, lock_rows,   bloom_rows,
                                          id_rows,      cart_rows,    update_rows, floor_rows};

static bool is_chosen(const bench_settings *chosen, const bench_row *row, bench_network network) {
    /* The rows of shards have a model of their own, and the floor is libmemcached's. A cluster's
     * record would lead its clients past the relay. */
    bool applies = network == LOOPBACK ||
                   (row->table != SHARDS && row->table != FLOOR && row->table != IN_A_CLUSTER);
    return applies && !(row->table == FLOOR && chosen->plan.skips[LIBMEMCACHED]) &&
           !(row->only_pipelined && chosen->plan.skips[PIPELINED]) &&
           settings_choose(chosen, row->name, network, row->aims[network]);
}

static void run_table(const bench_stage *stage, const bench_settings *chosen, bench_table table) {
    bench_plan plan = chosen->plan;
    plan.skips[PIPELINED] |= table == FLOOR;
    size_t lines = 0;
    for (size_t i = 0; i < sizeof groups / sizeof groups[0]; i++) {
        for (const bench_row *row = groups[i]; row->name; row++) {
            for (bench_network network = LOOPBACK; network < NETWORK_COUNT; network++) {
                if (row->table != table || !is_chosen(chosen, row, network)) {
                    continue;
                }
                if (lines++ == 0) {
                    report_heading(table, chosen->json);
                }
                bench_result result = measure_row(stage, row, network, &plan);
                report_row(&result, chosen->json);
            }
        }
    }
}

static bool names_a_row(const char *text) {
    bool found = strstr("dedup", text) || strstr(FREEZE_ROW, text) || strstr(MEMORY_ROW, text) ||
                 strstr(START_UP_ROW, text) || strstr(text, "nginx") == text ||
                 strstr(text, "Python") == text;
    for (size_t i = 0; i < sizeof groups / sizeof groups[0]; i++) {
        for (const bench_row *row = groups[i]; row->name; row++) {
            found |= strstr(row->name, text) != NULL;
        }
    }
    return found;
}

int main(int argc, char **argv) {
    (void)argc;
    bench_settings chosen;
    const char *stray = settings_read(&chosen, argv + 1);
    if (stray && strcmp(stray, "--help") == 0) {
        fputs(settings_usage, stdout);
        return 0;
    }
    if (stray) {
        fprintf(stderr, "bench: %s is unknown, or lacks a valid value\n%s", stray, settings_usage);
        return 2;
    }
    for (size_t i = 0; i < chosen.text_count; i++) {
        if (!names_a_row(chosen.texts[i])) {
            fprintf(stderr, "bench: no row has '%s' in its name\n", chosen.texts[i]);
            return 2;
        }
    }
    bench_stage stage = {0};
    stage_start(&stage, chosen.redis, chosen.redisbloom);
    stage_versions versions = stage_read_versions(&stage);
    report_conditions(&versions, &chosen.plan, chosen.json);
    for (bench_table table = AGAINST_REDIS; table < TABLE_COUNT; table++) {
        run_table(&stage, &chosen, table);
    }
    if (settings_choose(&chosen, MEMORY_ROW, LOOPBACK, 0)) {
        measure_subject_memory(&stage, chosen.json);
    }
    if (settings_choose(&chosen, FREEZE_ROW, LOOPBACK, 0)) {
        measure_freeze(chosen.cluster_keys, chosen.plan.runs, chosen.json);
    }
    if (settings_choose(&chosen, START_UP_ROW, LOOPBACK, 0)) {
        measure_start_up(&stage, chosen.redis, chosen.plan.runs, chosen.json);
    }
    if (settings_choose(&chosen, "dedup", LOOPBACK, 0)) {
        measure_dedup(&stage, chosen.dedup_lines, chosen.plan.runs, chosen.json);
    }
    stage_stop(&stage);
    return 0;
}
