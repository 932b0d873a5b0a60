#include "measure.h"

#include <support/process.h>
#include <support/race.h>

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Latencies are counted in buckets that are 4% apart. */
enum {
    BUCKETS_PER_DOUBLING = 16,
    BUCKET_COUNT = 40 * BUCKETS_PER_DOUBLING
};

/* In memory that all workers share. */
typedef struct run_totals {
    _Atomic size_t arrived;
    _Atomic size_t departed;
    _Atomic int64_t began_ns;
    _Atomic int64_t ended_ns;
    _Atomic uint64_t operations, turns, effects, waits, conflicts;
    _Atomic uint64_t latencies[BUCKET_COUNT];
} run_totals;

typedef struct run {
    const bench_stage *stage;
    const bench_row *row;
    const bench_side *side;
    int64_t duration_ns;
    size_t workers;
    caskit_client *shared_client;
    run_totals *totals;
} run;

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static caskit_counts counts_of(const bench_worker *worker) {
    caskit_counts counts = CASKIT_COUNTS();
    caskit_counts more = CASKIT_COUNTS();
    MUST(caskit_client_counts(worker->client, &counts, &bench_error));
    if (worker->other_client) {
        MUST(caskit_client_counts(worker->other_client, &more, &bench_error));
    }
    counts.round_trips += more.round_trips;
    counts.conflicts += more.conflicts;
    return counts;
}

static void wait_for_the_start(const run *self) {
    if (++self->totals->arrived == self->workers) {
        self->totals->began_ns = now_ns();
    }
    /* Bounded, since a worker that has failed never arrives. */
    for (int waited_ms = 0; self->totals->began_ns == 0; waited_ms++) {
        EXPECT(waited_ms < 60000);
        sleep_ms(1);
    }
}

static void operate_until_the_end(const run *self, bench_worker *worker) {
    uint64_t latencies[BUCKET_COUNT] = {0};
    uint64_t operations = 0;
    int64_t until_ns = self->totals->began_ns + self->duration_ns;
    int64_t before_ns = now_ns();
    for (uint64_t done; (done = self->side->operate(worker)) > 0;) {
        int64_t after_ns = now_ns();
        latencies[(size_t)(log2((double)(after_ns - before_ns + 1)) * BUCKETS_PER_DOUBLING)]++;
        operations += done;
        worker->turn++;
        before_ns = after_ns;
        if (after_ns >= until_ns) {
            break;
        }
    }
    if (self->side->finish) {
        self->side->finish(worker);
    }
    self->totals->ended_ns = now_ns();
    self->totals->operations += operations;
    for (size_t i = 0; i < BUCKET_COUNT; i++) {
        self->totals->latencies[i] += latencies[i];
        self->totals->turns += latencies[i];
    }
}

static bench_worker open_worker(const run *self, size_t index) {
    bench_worker worker =
        stage_worker(self->stage, self->row, self->side, index, self->shared_client);
    if (self->side->open) {
        self->side->open(&worker);
    }
    return worker;
}

static bool work(void *context, size_t index) {
    const run *self = context;
    bench_worker worker = open_worker(self, index);
    caskit_counts before = counts_of(&worker);
    wait_for_the_start(self);
    operate_until_the_end(self, &worker);
    self->totals->effects += worker.effects;
    /* Threads share one client, so only the last of them reads its counts. */
    if (++self->totals->departed == self->workers || !self->shared_client) {
        self->totals->waits += counts_of(&worker).round_trips - before.round_trips;
        self->totals->conflicts += counts_of(&worker).conflicts - before.conflicts;
    }
    return true;
}

/* In a process of its own, so that nothing outlasts the run. */
static bool conduct(void *context, size_t index) {
    (void)index;
    run *self = context;
    bench_worker stagehand = stage_worker(self->stage, self->row, self->side, self->workers, NULL);
    if (self->side->prepare) {
        self->side->prepare(&stagehand);
    }
    self->shared_client = self->row->threads ? bench_client(&stagehand) : NULL;
    if ((self->row->threads ? race_threads : race_processes)(self->workers, work, self) > 0) {
        return false;
    }
    if (self->side->verify) {
        bench_worker checker = open_worker(self, self->workers);
        self->side->verify(&checker, self->totals->effects);
    }
    return true;
}

static double percentile_us(const run_totals *totals, double share) {
    size_t bucket = 0;
    for (uint64_t below = totals->latencies[0]; (double)below < share * (double)totals->turns;) {
        below += totals->latencies[++bucket];
    }
    return exp2(((double)bucket + 0.5) / BUCKETS_PER_DOUBLING) / 1000;
}

static bench_figures run_side(run self, const bench_side *side) {
    run_totals *totals = memset(self.totals, 0, sizeof *totals);
    self.side = side;
    stage_clear(self.stage);
    if (race_processes(1, conduct, &self) > 0) {
        bench_fail(self.row->name);
    }
    double turns = (double)totals->turns;
    return (bench_figures){
        .per_second =
            (double)totals->operations * 1e9 / (double)(totals->ended_ns - totals->began_ns),
        .p50_us = percentile_us(totals, 0.5),
        .p99_us = percentile_us(totals, 0.99),
        .waits = (double)totals->waits / turns,
        .conflicts = (double)totals->conflicts / turns,
    };
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double median(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static bench_figures median_figures(const bench_figures *runs, size_t count) {
    double columns[5][MAX_RUNS];
    for (size_t i = 0; i < count; i++) {
        columns[0][i] = runs[i].per_second;
        columns[1][i] = runs[i].p50_us;
        columns[2][i] = runs[i].p99_us;
        columns[3][i] = runs[i].waits;
        columns[4][i] = runs[i].conflicts;
    }
    return (bench_figures){median(columns[0], count), median(columns[1], count),
                           median(columns[2], count), median(columns[3], count),
                           median(columns[4], count)};
}

bench_result measure_row(const bench_stage *stage, const bench_row *row, bench_plan plan) {
    run self = {
        .stage = stage,
        .row = row,
        .duration_ns = plan.run_us * 1000,
        .workers = row->workers ? row->workers : 1,
        .totals = shared_memory(sizeof(run_totals)),
    };
    bench_figures ours[MAX_RUNS];
    bench_figures peer[MAX_RUNS] = {0};
    double ratios[MAX_RUNS] = {0};
    for (size_t i = 0; i < plan.runs; i++) {
        ours[i] = run_side(self, row->ours);
        if (row->peer) {
            peer[i] = run_side(self, row->peer);
            ratios[i] = ours[i].per_second / peer[i].per_second;
        }
    }
    return (bench_result){median_figures(ours, plan.runs), median_figures(peer, plan.runs),
                          median(ratios, plan.runs)};
}
