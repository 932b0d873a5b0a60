#include "report.h"

#include <stdio.h>
#include <unistd.h>

const char *const network_names[] = {[LOOPBACK] = "loopback", [DISTANT] = "distant"};
const char *const transport_names[] = {[PIPELINED] = "pipelined", [LIBMEMCACHED] = "libmemcached"};

void report_conditions(const stage_versions *versions, const bench_plan *plan, bool json) {
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    int run_ms = (int)(plan->run_us / 1000);
    if (json) {
        printf("{\"cores\":%ld,\"memcached\":\"%s\",\"redis\":\"%s\",\"redisbloom\":\"%s\","
               "\"runs\":%zu,\"run_ms\":%d}\n",
               cores, versions->memcached, versions->redis, versions->redisbloom, plan->runs,
               run_ms);
    } else {
        bool has_module = versions->redisbloom[0] != '\0';
        printf("Measured on %ld cores with memcached %s and Redis %s%s%s. Runs of each side: %zu, "
               "of %d ms.\n",
               cores, versions->memcached, versions->redis, has_module ? " with RedisBloom " : "",
               versions->redisbloom, plan->runs, run_ms);
        if (!has_module) {
            puts("Without `--redisbloom`, Redis's side of the Bloom rows was not measured.");
        }
    }
    fflush(stdout);
}

static bool has_peers(bench_table table) {
    return table == AGAINST_REDIS || table == AGAINST_PLAIN_CALL || table == IN_A_CLUSTER;
}

void report_heading(bench_table table, bool json) {
    static const char *const titles[] = {
        [AGAINST_REDIS] = "Against Redis",
        [AGAINST_PLAIN_CALL] = "Against caskit's plain call",
        [MANY_WRITERS] = "One value, many writers",
        [SHARDS] = "Shards",
        [FLOOR] = "The floor",
        [IN_A_CLUSTER] = "In a stable cluster",
    };
    if (json) {
        return;
    }
    printf("\n### %s\n\n", titles[table]);
    if (has_peers(table)) {
        puts("| Work | Network | Ops/s | p99 µs | Round trips | Peer | Its ops/s | Its p99 µs "
             "| Ratio | Aim | Ratio on libmemcached |\n"
             "|---|---|--:|--:|--:|---|--:|--:|--:|--:|--:|");
    } else if (table == FLOOR) {
        puts("| Work | Ops/s | p50 µs | p99 µs |\n|---|--:|--:|--:|");
    } else {
        puts("| Work | Network | Ops/s | p50 µs | p99 µs | Round trips | Conflicts "
             "| Ops/s on libmemcached |\n"
             "|---|---|--:|--:|--:|--:|--:|--:|");
    }
    fflush(stdout);
}

/* Three figures are more than the runs agree on. */
static void put_number(bool measured, double number) {
    double scale = number >= 1e6 ? 1e6 : number >= 1e4 ? 1e3 : 1;
    double shown = number / scale;
    int decimals = shown >= 100 ? 0 : shown >= 10 ? 1 : shown >= 0.1 || shown < 0.0005 ? 2 : 3;
    if (measured) {
        printf(" %.*f%s", decimals, shown, scale == 1e6 ? "M" : scale == 1e3 ? "k" : "");
    }
    fputs(" |", stdout);
}

static bool was_measured(const bench_figures *figures) {
    return figures->per_second > 0;
}

/* The one whose figures fill a line of a table. */
static const bench_comparison *shown_of(const bench_result *result) {
    return &result->on[was_measured(&result->on[PIPELINED].ours) ? PIPELINED : LIBMEMCACHED];
}

static void put_beside_peer(const bench_result *result) {
    const bench_comparison *shown = shown_of(result);
    bool has_peer = was_measured(&shown->peer);
    put_number(true, shown->ours.per_second);
    put_number(true, shown->ours.p99_us);
    put_number(true, shown->ours.waits);
    printf(" %s%s |", result->row->peer->label, has_peer ? "" : ": not measured");
    put_number(has_peer, shown->peer.per_second);
    put_number(has_peer, shown->peer.p99_us);
    double ratio = result->on[PIPELINED].ratio;
    double aim = result->row->aims[result->network];
    put_number(ratio > 0, ratio);
    if (aim > 0 && ratio > 0) {
        printf(" %g%s", aim, ratio < aim ? ", missed" : "");
    }
    fputs(" |", stdout);
    put_number(result->on[LIBMEMCACHED].ratio > 0, result->on[LIBMEMCACHED].ratio);
}

static void put_alone(const bench_result *result) {
    const bench_figures *shown = &shown_of(result)->ours;
    const bench_figures *on_libmemcached = &result->on[LIBMEMCACHED].ours;
    put_number(true, shown->per_second);
    put_number(true, shown->p50_us);
    put_number(true, shown->p99_us);
    if (result->row->table != FLOOR) {
        put_number(true, shown->waits);
        put_number(true, shown->conflicts);
        put_number(was_measured(on_libmemcached), on_libmemcached->per_second);
    }
}

static void put_table_row(const bench_result *result) {
    printf("| %s |", result->row->name);
    if (result->network == DISTANT) {
        printf(" %d µs |", DISTANCE_US);
    } else if (result->row->table != FLOOR) {
        fputs(" loopback |", stdout);
    }
    (has_peers(result->row->table) ? put_beside_peer : put_alone)(result);
    putchar('\n');
}

static void put_json_figures(const bench_figures *figures) {
    printf(",\"per_second\":%.1f,\"p50_us\":%.2f,\"p99_us\":%.2f", figures->per_second,
           figures->p50_us, figures->p99_us);
}

static void put_json_row(const bench_result *result, size_t transport) {
    const bench_row *row = result->row;
    const bench_comparison *both = &result->on[transport];
    printf("{\"work\":\"%s\",\"network\":\"%s\",\"transport\":\"%s\"", row->name,
           network_names[result->network], transport_names[transport]);
    put_json_figures(&both->ours);
    if (row->table != FLOOR) {
        printf(",\"waits\":%.6f,\"conflicts\":%.6f", both->ours.waits, both->ours.conflicts);
    }
    if (was_measured(&both->peer)) {
        printf(",\"peer\":{\"name\":\"%s\"", row->peer->label);
        put_json_figures(&both->peer);
        printf("},\"ratio\":%.3f", both->ratio);
    } else if (row->peer) {
        printf(",\"peer\":{\"name\":\"%s\",\"measured\":false}", row->peer->label);
    }
    if (transport == PIPELINED && row->aims[result->network] > 0) {
        printf(",\"aim\":%g", row->aims[result->network]);
    }
    puts("}");
}

void report_row(const bench_result *result, bool json) {
    if (!json) {
        put_table_row(result);
    }
    for (size_t i = 0; json && i < TRANSPORT_COUNT; i++) {
        if (was_measured(&result->on[i].ours)) {
            put_json_row(result, i);
        }
    }
    fflush(stdout);
}
