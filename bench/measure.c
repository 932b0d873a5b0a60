#include "measure.h"

#include <support/process.h>
#include <support/race.h>

#include <math.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Latencies are counted in buckets that are 4% apart. */
enum {
    BUCKETS_PER_DOUBLING = 16,
    BUCKET_COUNT = 40 * BUCKETS_PER_DOUBLING
};

enum {
    MAX_WARM_UP_NS = 20000000,
    MAX_GATE_WAIT_S = 60,
};

typedef struct gate {
    _Atomic size_t arrived;
    sem_t opened;
} gate;

/* In memory that all workers share. */
typedef struct run_totals {
    gate start;
    gate end; /* A process that exits would take CPU time from those that are still being timed. */
    _Atomic int64_t began_ns;
    _Atomic int64_t ended_ns;
    _Atomic uint64_t operations, turns, effects, waits, conflicts;
    _Atomic uint64_t latencies[BUCKET_COUNT];
} run_totals;

typedef struct run {
    const bench_stage *stage;
    bench_entrant entrant;
    bool prepares;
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

/* Returns true at once for the last worker, which must then open the gate for the others. */
static bool arrive_last(const run *self, gate *at) {
    if (++at->arrived == self->workers) {
        return true;
    }
    /* Bounded, since a worker that has failed never arrives. */
    if (sem_timedwait(&at->opened, &(struct timespec){time(NULL) + MAX_GATE_WAIT_S, 0}) != 0) {
        bench_fail("a worker did not arrive");
    }
    return false;
}

static void open_gate(const run *self, gate *at) {
    for (size_t i = 1; i < self->workers; i++) {
        sem_post(&at->opened);
    }
}

/* Makes the connections, and fills what a client caches. */
static void warm_up(const run *self, bench_worker *worker) {
    int64_t fifth_ns = self->duration_ns / 5;
    int64_t until_ns = now_ns() + (fifth_ns < MAX_WARM_UP_NS ? fifth_ns : MAX_WARM_UP_NS);
    do {
        EXPECT(self->entrant.side->operate(worker) > 0);
        worker->turn++;
    } while (now_ns() < until_ns);
}

static void operate_until_the_end(const run *self, bench_worker *worker) {
    uint64_t latencies[BUCKET_COUNT] = {0};
    uint64_t operations = 0;
    int64_t until_ns = self->totals->began_ns + self->duration_ns;
    int64_t before_ns = now_ns();
    for (uint64_t done; (done = self->entrant.side->operate(worker)) > 0;) {
        int64_t after_ns = now_ns();
        latencies[(size_t)(log2((double)(after_ns - before_ns + 1)) * BUCKETS_PER_DOUBLING)]++;
        operations += done;
        worker->turn++;
        before_ns = after_ns;
        if (after_ns >= until_ns) {
            break;
        }
    }
    if (self->entrant.side->finish) {
        self->entrant.side->finish(worker);
    }
    self->totals->operations += operations;
    for (size_t i = 0; i < BUCKET_COUNT; i++) {
        self->totals->latencies[i] += latencies[i];
        self->totals->turns += latencies[i];
    }
}

static bench_worker open_worker(const run *self, size_t index) {
    bench_worker worker = stage_worker(self->stage, &self->entrant, index, self->shared_client);
    if (self->entrant.side->open) {
        self->entrant.side->open(&worker);
    }
    return worker;
}

static bool work(void *context, size_t index) {
    const run *self = context;
    run_totals *totals = self->totals;
    bench_worker worker = open_worker(self, index);
    warm_up(self, &worker);
    caskit_counts before = counts_of(&worker);
    bool is_last = arrive_last(self, &totals->start);
    if (is_last) {
        before = counts_of(&worker);
        stage_delay_replies(self->stage, true);
        totals->began_ns = now_ns();
        open_gate(self, &totals->start);
    }
    operate_until_the_end(self, &worker);
    if (arrive_last(self, &totals->end)) {
        totals->ended_ns = now_ns();
        open_gate(self, &totals->end);
    }
    totals->effects += worker.effects;
    /* Threads share one client, so only one of them reads its counts. */
    if (is_last || !self->shared_client) {
        totals->waits += counts_of(&worker).round_trips - before.round_trips;
        totals->conflicts += counts_of(&worker).conflicts - before.conflicts;
    }
    return true;
}

/* In a process of its own, so that nothing outlasts the run. */
static bool conduct(void *context, size_t index) {
    (void)index;
    run *self = context;
    const bench_side *side = self->entrant.side;
    if (side->prepare && self->prepares) {
        bench_entrant quickest = {self->entrant.row, side, LOOPBACK, CASKIT_TRANSPORT_PIPELINED};
        bench_worker stagehand = stage_worker(self->stage, &quickest, self->workers, NULL);
        side->prepare(&stagehand);
    }
    if (side->threads) {
        self->shared_client = stage_worker(self->stage, &self->entrant, 0, NULL).client;
    }
    if ((side->threads ? race_threads : race_processes)(self->workers, work, self) > 0) {
        return false;
    }
    stage_delay_replies(self->stage, false);
    if (side->verify) {
        self->entrant.network = LOOPBACK;
        bench_worker checker = open_worker(self, self->workers);
        side->verify(&checker, self->totals->effects);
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

static bench_figures run_once(run self) {
    run_totals *totals = memset(self.totals, 0, sizeof *totals);
    EXPECT(sem_init(&totals->start.opened, 1, 0) == 0 && sem_init(&totals->end.opened, 1, 0) == 0);
    if (race_processes(1, conduct, &self) > 0) {
        bench_fail(self.entrant.row->name);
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

/* Each side on each transport. A side that has no use for a transport has only one of these. */
typedef struct row_runs {
    size_t count;
    bench_entrant entrants[2 * TRANSPORT_COUNT];
    bench_figures figures[2 * TRANSPORT_COUNT][MAX_RUNS];
} row_runs;

/* Returns where the entrant's figures will be. */
static const bench_figures *enter(row_runs *all, bench_entrant entrant) {
    for (size_t i = 0; i < all->count; i++) {
        if (entrant.side->uses_redis && all->entrants[i].side == entrant.side) {
            return all->figures[i];
        }
    }
    all->entrants[all->count] = entrant;
    return all->figures[all->count++];
}

/* Each round begins with another entrant, so that none always follows the same one. */
static void run_rounds(run self, row_runs *all, const bench_row *row, size_t rounds) {
    for (size_t round = 0; round < rounds; round++) {
        for (size_t i = 0; i < all->count; i++) {
            size_t next = (round + i) % all->count;
            if (!row->reads_only || round + i == 0) {
                stage_clear(self.stage);
            }
            self.entrant = all->entrants[next];
            self.prepares = !row->reads_only || round == 0;
            all->figures[next][round] = run_once(self);
        }
    }
}

/* `peer` may be NULL. */
static bench_comparison compare(const bench_figures *ours, const bench_figures *peer, size_t runs) {
    bench_comparison result = {.ours = median_figures(ours, runs)};
    if (peer) {
        double ratios[MAX_RUNS];
        for (size_t i = 0; i < runs; i++) {
            ratios[i] = ours[i].per_second / peer[i].per_second;
        }
        result.peer = median_figures(peer, runs);
        result.ratio = median(ratios, runs);
    }
    return result;
}

bench_result measure_row(const bench_stage *stage, const bench_row *row, bench_network network,
                         const bench_plan *plan) {
    static const caskit_transport transports[] = {
        [PIPELINED] = CASKIT_TRANSPORT_PIPELINED, [LIBMEMCACHED] = CASKIT_TRANSPORT_LIBMEMCACHED};
    bool has_peer = row->peer && stage_can_run(stage, row->peer);
    row_runs all = {0};
    const bench_figures *ours[TRANSPORT_COUNT] = {0};
    const bench_figures *peer[TRANSPORT_COUNT] = {0};
    for (size_t i = 0; i < TRANSPORT_COUNT; i++) {
        bool runs = !plan->skips[i] && (i == PIPELINED || !row->only_pipelined);
        if (runs) {
            ours[i] = enter(&all, (bench_entrant){row, row->ours, network, transports[i]});
        }
        if (runs && has_peer) {
            peer[i] = enter(&all, (bench_entrant){row, row->peer, network, transports[i]});
        }
    }
    run each = {
        .stage = stage,
        .duration_ns = plan->run_us * 1000,
        .workers = bench_workers(row),
        .totals = shared_memory(sizeof(run_totals)),
    };
    run_rounds(each, &all, row, plan->runs);
    bench_result result = {.row = row, .network = network};
    for (size_t i = 0; i < TRANSPORT_COUNT; i++) {
        if (ours[i]) {
            result.on[i] = compare(ours[i], peer[i], plan->runs);
        }
    }
    return result;
}
