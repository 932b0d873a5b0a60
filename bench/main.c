#include "dedup.h"
#include "report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: ./run bench [--json] [--quick] [--runs N] [--ms N] [--only TEXT]\n"
    "                   [--libmemcached | --transports]\n"
    "  --json          an object a line\n"
    "  --quick         one very short run of everything, to see that it works\n"
    "  --runs N        runs of each side, in turn (default 5, at most 99)\n"
    "  --ms N          the length of a run (default 400, at most 5000)\n"
    "  --only TEXT     the rows whose names hold TEXT, such as Bloom, dedup or nginx\n"
    "  --libmemcached  on that transport, in place of the pipelined one\n"
    "  --transports    the pipelined transport, with the same work on libmemcached as its peer\n";

typedef struct settings {
    bench_plan plan;
    size_t dedup_lines;
    const char *only;
    bool json;
    bool on_libmemcached;
    bool compares_transports;
} settings;

static bool read_number(const char *text, size_t most, size_t *number) {
    char *end;
    *number = text ? strtoul(text, &end, 10) : 0;
    return text && *end == '\0' && *number >= 1 && *number <= most;
}

static bool read_settings(settings *chosen, char **words) {
    for (const char *word; (word = *words++);) {
        size_t number;
        if (strcmp(word, "--json") == 0) {
            chosen->json = true;
        } else if (strcmp(word, "--libmemcached") == 0) {
            chosen->on_libmemcached = true;
        } else if (strcmp(word, "--transports") == 0) {
            chosen->compares_transports = true;
        } else if (strcmp(word, "--quick") == 0) {
            chosen->plan = (bench_plan){.runs = 1, .run_us = 5000};
            chosen->dedup_lines = 1000;
        } else if (strcmp(word, "--only") == 0 && *words) {
            chosen->only = *words++;
        } else if (strcmp(word, "--runs") == 0 && read_number(*words++, MAX_RUNS, &number)) {
            chosen->plan.runs = number;
        } else if (strcmp(word, "--ms") == 0 && read_number(*words++, 5000, &number)) {
            chosen->plan.run_us = (int64_t)number * 1000;
        } else {
            return false;
        }
    }
    return !(chosen->on_libmemcached && chosen->compares_transports);
}

static void run_row(const bench_stage *stage, bench_row row, const settings *chosen) {
    bench_side other_transport = *row.ours;
    other_transport.label = "libmemcached";
    other_transport.on_libmemcached = true;
    if (chosen->compares_transports) {
        row.peer = &other_transport;
        row.target = 0;
    }
    bench_result result = measure_row(stage, &row, chosen->plan);
    report_row(&row, &result, chosen->json);
}

int main(int argc, char **argv) {
    settings chosen = {.plan = {.runs = 5, .run_us = 400000}, .dedup_lines = 1000000, .only = ""};
    if (!read_settings(&chosen, argv + 1)) {
        bool asked = argc == 2 && strcmp(argv[1], "--help") == 0;
        fputs(usage, asked ? stdout : stderr);
        return asked ? 0 : 2;
    }
    const bench_row *const groups[] = {limiter_rows, bloom_rows, counter_rows, id_rows,
                                       lock_rows,    cart_rows,  update_rows,  floor_rows};
    bench_stage stage = {.transport = chosen.on_libmemcached ? CASKIT_TRANSPORT_LIBMEMCACHED
                                                             : CASKIT_TRANSPORT_PIPELINED};
    stage_start(&stage);
    report_heading(chosen.json);
    for (size_t i = 0; i < sizeof groups / sizeof groups[0]; i++) {
        for (const bench_row *row = groups[i]; row->name; row++) {
            if (strstr(row->name, chosen.only) &&
                !(chosen.compares_transports && row->ours->bypasses_caskit)) {
                run_row(&stage, *row, &chosen);
            }
        }
    }
    if (strstr("dedup", chosen.only) && !chosen.compares_transports) {
        measure_dedup(&stage, chosen.dedup_lines, chosen.plan.runs, chosen.json);
    }
    stage_stop(&stage);
    return 0;
}
