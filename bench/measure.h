/* Runs the sides of a row in turn, and takes the medians. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "stage.h"

enum {
    MAX_RUNS = 99
};

enum {
    PIPELINED,
    LIBMEMCACHED,
    TRANSPORT_COUNT
};

typedef struct bench_plan {
    size_t runs;
    int64_t run_us;
    bool skips[TRANSPORT_COUNT];
} bench_plan;

/* All but the first are for one `operate`. Waits and conflicts are known only through caskit. All
 * are 0 for a side that was not measured. */
typedef struct bench_figures {
    double per_second;
    double p50_us;
    double p99_us;
    double waits;
    double conflicts;
} bench_figures;

typedef struct bench_comparison {
    bench_figures ours;
    bench_figures peer;
    double ratio; /* The median over the rounds; 0 unless both sides were measured. */
} bench_comparison;

typedef struct bench_result {
    const bench_row *row;
    bench_network network;
    bench_comparison on[TRANSPORT_COUNT];
} bench_result;

bench_result measure_row(const bench_stage *stage, const bench_row *row, bench_network network,
                         const bench_plan *plan);

/* Sorts the values. */
double median(double *values, size_t count);

#endif
