#include "report.h"

#include <stdio.h>

void report_heading(bool json) {
    if (!json) {
        puts("| Work | Ops/s | p50 µs | p99 µs | Waits | Conflicts | Peer | Its ops/s | Its p99 µs "
             "| Ratio | Aim |\n"
             "|---|--:|--:|--:|--:|--:|---|--:|--:|--:|--:|");
    }
}

/* Three figures are more than the runs agree on. */
static void put_number(double number) {
    double scale = number >= 1e6 ? 1e6 : number >= 1e4 ? 1e3 : 1;
    double shown = number / scale;
    int decimals = shown >= 100 ? 0 : shown >= 10 ? 1 : 2;
    printf(" %.*f%s |", decimals, shown, scale == 1e6 ? "M" : scale == 1e3 ? "k" : "");
}

static void put_table_row(const bench_row *row, const bench_result *result) {
    printf("| %s |", row->name);
    put_number(result->ours.per_second);
    put_number(result->ours.p50_us);
    put_number(result->ours.p99_us);
    if (row->ours->bypasses_caskit) {
        fputs(" | |", stdout);
    } else {
        put_number(result->ours.waits);
        put_number(result->ours.conflicts);
    }
    if (!row->peer) {
        puts(" | | | | |");
        return;
    }
    printf(" %s |", row->peer->label);
    put_number(result->peer.per_second);
    put_number(result->peer.p99_us);
    put_number(result->ratio);
    if (row->target > 0) {
        printf(" %g%s", row->target, result->ratio < row->target ? ", missed" : "");
    }
    puts(" |");
}

static void put_json_figures(const bench_figures *figures) {
    printf("\"per_second\":%.1f,\"p50_us\":%.2f,\"p99_us\":%.2f", figures->per_second,
           figures->p50_us, figures->p99_us);
}

static void put_json_row(const bench_row *row, const bench_result *result) {
    printf("{\"work\":\"%s\",", row->name);
    put_json_figures(&result->ours);
    if (!row->ours->bypasses_caskit) {
        printf(",\"waits\":%.6f,\"conflicts\":%.6f", result->ours.waits, result->ours.conflicts);
    }
    if (row->peer) {
        printf(",\"peer\":{\"name\":\"%s\",", row->peer->label);
        put_json_figures(&result->peer);
        printf("},\"ratio\":%.3f", result->ratio);
    }
    if (row->target > 0) {
        printf(",\"aim\":%g", row->target);
    }
    puts("}");
}

void report_row(const bench_row *row, const bench_result *result, bool json) {
    (json ? put_json_row : put_table_row)(row, result);
    fflush(stdout);
}
