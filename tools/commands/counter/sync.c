#include "sync.h"

#include "cli/clock.h"
#include "cli/output.h"
#include "open.h"

#include <inttypes.h>
#include <search.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

enum {
    DEFAULT_INTERVAL_MS = 1000,
    FIRST_BACK_OFF_MS = 100,
    LONGEST_BACK_OFF_MS = 5000,
    /* The steps of a long sweep are reported together, this often. */
    REPORT_EVERY_MS = 1000,
    /* A service repeats a warning this often, though each of its steps finds the cause. */
    WARN_EVERY_MS = 60000,
    /* How often in a row `--once` starts again after losing to other syncers. */
    MAX_LOST_RACES = 5,
    /* How often `--once` tries rows that are locked. */
    LOCK_POLL_MS = 100,
    /* The library looks for this many in any case. */
    LEAST_MAX_SHARDS = 16,
    /* A longer name would push the cause out of the message. */
    SHOWN_NAME_SIZE = 200,
};

typedef struct service {
    cli_context *cli;
    bool once;
    uint64_t interval_ms;
    database *database;
    caskit_shardcounter_table *table;
    caskit_shardcounter *counters;
    sigset_t stop_signals;
    bool stopping;
    bool is_set_up;
    bool has_synced;
    bool has_refused;
    bool has_missed; /* As of the last step. */
    bool accepts_missed;
    bool starts_sweep;
    bool takes_over;
    bool recounts;
    uint64_t locked; /* As of the last step. */
    int64_t locked_since_ms;
    bool has_warned; /* Since the last report. */
    void *warnings;  /* A search tree of those that were printed lately. */
    int64_t warnings_since_ms;
    unsigned failures; /* In a row. */
    int64_t synced_at_ms;
    int64_t reported_at_ms;
    caskit_shardcounter_synced unreported;
} service;

/* The signals are blocked and only taken here, so they interrupt no statement. */
static bool stops_within(service *self, uint64_t duration_ms) {
    struct timespec duration = {(time_t)(duration_ms / 1000), (long)(duration_ms % 1000) * 1000000};
    self->stopping = self->stopping || sigtimedwait(&self->stop_signals, NULL, &duration) > 0;
    return self->stopping;
}

/* One step can hold many transactions. After a signal, none is begun. */
static caskit_status execute_until_stopped(void *context, const char *sql,
                                           const char *const *parameters, size_t count,
                                           caskit_shardcounter_result *result,
                                           caskit_error *error) {
    service *self = context;
    return strcmp(sql, "BEGIN") == 0 && stops_within(self, 0)
               ? CASKIT_CANCELLED
               : database_execute(self->database, sql, parameters, count, result, error);
}

static int compare_warnings(const void *left, const void *right) {
    return strcmp(left, right);
}

/* Returns false if it has been printed lately. */
static bool warn(service *self, const char *warning) {
    if (monotonic_ms() - self->warnings_since_ms >= WARN_EVERY_MS) {
        tdestroy(self->warnings, free);
        self->warnings = NULL;
        self->warnings_since_ms = monotonic_ms();
    }
    if (tfind(warning, &self->warnings, compare_warnings)) {
        return false;
    }
    char *copy = strdup(warning);
    if (copy && !tsearch(copy, &self->warnings, compare_warnings)) {
        free(copy);
    }
    cli_warn("%s", warning);
    self->has_warned = true;
    return true;
}

static void warn_of_refusal(void *context, caskit_bytes name, const caskit_error *cause) {
    service *self = context;
    self->has_refused = true;
    char warning[sizeof "refused : " + SHOWN_NAME_SIZE + sizeof cause->message];
    (void)snprintf(warning, sizeof warning, "refused %.*s: %s",
                   (int)MIN(name.size, SHOWN_NAME_SIZE), (const char *)name.data, cause->message);
    warn(self, warning);
}

static void tally(caskit_shardcounter_synced *sum, const caskit_shardcounter_synced *step) {
    sum->changed += step->changed;
    sum->swept += step->swept;
    sum->written += step->written;
    sum->lost += step->lost;
    sum->refused += step->refused;
    sum->left_out += step->left_out;
    sum->lag_ms = MAX(step->lag_ms, sum->lag_ms);
}

static void print_counts(const caskit_shardcounter_synced *sum) {
    cli_warn("%" PRIu64 " changed, %" PRIu64 " swept, %" PRIu64 " written, %" PRIu64
             " lost, %" PRIu64 " refused, lag %" PRIu64 " ms",
             sum->changed, sum->swept, sum->written, sum->lost, sum->refused, sum->lag_ms);
}

static void report(service *self) {
    cli_context *cli = self->cli;
    const caskit_shardcounter_synced *sum = &self->unreported;
    if (cli->json) {
        output_uint(cli, "changed", sum->changed);
        output_uint(cli, "swept", sum->swept);
        output_uint(cli, "written", sum->written);
        output_uint(cli, "lost", sum->lost);
        output_uint(cli, "refused", sum->refused);
        output_uint(cli, "lag_ms", sum->lag_ms);
        output_uint(cli, "left_out", sum->left_out);
        output_bool(cli, "missed", self->has_missed);
        output_end_record(cli);
        self->stopping |= !output_flush(cli);
    } else {
        print_counts(sum);
    }
    if (sum->left_out > 0) {
        cli_warn("memcached shows no room for %" PRIu64 " counters that it has lost; their rows "
                 "are whole, and an add or a read with --database brings each back",
                 sum->left_out);
    }
    self->unreported = CASKIT_SHARDCOUNTER_SYNCED();
    self->has_warned = false;
    self->reported_at_ms = monotonic_ms();
}

/* With recounts, sweeps that find nothing are routine. */
static bool has_news(const service *self) {
    const caskit_shardcounter_synced *sum = &self->unreported;
    return sum->changed > 0 || (sum->swept > 0 && (self->once || !self->recounts)) ||
           sum->written > 0 || self->has_warned;
}

/* With `--once` the counts keep rising, so that its one report covers the whole run. */
static void show_progress(service *self) {
    if (!has_news(self) || monotonic_ms() - self->reported_at_ms < REPORT_EVERY_MS) {
        return;
    }
    if (self->once) {
        print_counts(&self->unreported);
        self->reported_at_ms = monotonic_ms();
    } else {
        report(self);
    }
}

/* The table is made only at the start. One that vanishes later has taken totals with it, and an
 * empty one in its place would hide that. */
static caskit_status take_step(service *self, bool *more) {
    caskit_error *error = &self->cli->error;
    caskit_status status = database_connect(self->database, !self->is_set_up, error);
    if (status == CASKIT_OK && !self->is_set_up) {
        status = caskit_shardcounter_table_set_up(self->table, error);
        self->is_set_up = status == CASKIT_OK;
    }
    if (status != CASKIT_OK) {
        return status;
    }
    caskit_shardcounter_sync_options options =
        CASKIT_SHARDCOUNTER_SYNC_OPTIONS(.leave_missing = cli_has(self->cli, "--leave-missing"),
                                         .on_refused = warn_of_refusal, .context = self,
                                         .accept_missed = self->accepts_missed,
                                         .sweep = self->starts_sweep,
                                         .take_over = self->takes_over);
    caskit_shardcounter_synced step = CASKIT_SHARDCOUNTER_SYNCED();
    status = caskit_shardcounter_sync(
        self->counters, caskit_shardcounter_table_database(self->table), &options, &step, error);
    tally(&self->unreported, &step);
    /* Another step would accept what this one has found, before anybody has read of it. */
    self->accepts_missed = false;
    if (status == CASKIT_OK) {
        self->has_missed = step.missed.status != CASKIT_OK;
        self->starts_sweep = self->takes_over = false;
        self->locked_since_ms = self->locked > 0 ? self->locked_since_ms : monotonic_ms();
        self->locked = step.locked;
    }
    if (step.missed.status != CASKIT_OK && warn(self, step.missed.message)) {
        cli_warn("each sync will say so until one is run with --accept-missed");
    }
    if (self->locked > 0 &&
        monotonic_ms() - self->locked_since_ms >= database_timeout_ms(self->database)) {
        self->has_refused = true;
        warn(
            self,
            "rows have been locked for longer than --database-timeout, and lack their latest adds");
    } else if (self->once && self->locked > 0 && !step.more) {
        stops_within(self, LOCK_POLL_MS);
        step.more = true;
    }
    *more = step.more;
    return status;
}

/* A service that has never worked is probably set up wrongly, unless a server is just down. */
static bool is_worth_retrying(const service *self, caskit_status status) {
    if (self->once) {
        return status == CASKIT_CONTENTION && self->failures < MAX_LOST_RACES;
    }
    return self->has_synced || status == CASKIT_UNAVAILABLE || status == CASKIT_CONTENTION ||
           status == CASKIT_SERVER_FULL;
}

static void back_off(service *self) {
    uint64_t pause_ms =
        MIN((uint64_t)FIRST_BACK_OFF_MS << MIN(self->failures, 16), LONGEST_BACK_OFF_MS);
    self->failures++;
    cli_warn("%s; lag at least %" PRId64 " ms; next try in %" PRIu64 " ms",
             self->cli->error.message, monotonic_ms() - self->synced_at_ms, pause_ms);
    database_disconnect(self->database);
    stops_within(self, pause_ms);
}

/* Returns true once the table is up to date, and false if a signal or a failure came first. */
static bool catch_up(service *self) {
    while (!stops_within(self, 0)) {
        bool more = false;
        caskit_status status = take_step(self, &more);
        if (status == CASKIT_OK) {
            if (self->failures > 0) {
                cli_warn("syncing again");
            }
            self->failures = 0;
            self->has_synced = true;
            self->synced_at_ms = monotonic_ms();
            if (!more) {
                return true;
            }
        } else if (self->stopping) {
            break;
        } else if (is_worth_retrying(self, status)) {
            back_off(self);
        } else {
            return cli_fail(self->cli, CLI_FAILED, "%s", self->cli->error.message);
        }
        show_progress(self);
    }
    return self->once && cli_fail(self->cli, CLI_FAILED, "stopped before the table was up to date");
}

static void serve(service *self) {
    sigemptyset(&self->stop_signals);
    sigaddset(&self->stop_signals, SIGTERM);
    sigaddset(&self->stop_signals, SIGINT);
    sigprocmask(SIG_BLOCK, &self->stop_signals, NULL);
    self->synced_at_ms = self->reported_at_ms = self->warnings_since_ms = monotonic_ms();
    bool up_to_date;
    do {
        up_to_date = catch_up(self);
        if (has_news(self) || (self->once && up_to_date)) {
            report(self);
        }
    } while (up_to_date && !self->once && !stops_within(self, self->interval_ms));
    if (self->once && self->has_refused) {
        cli_raise_exit(self->cli, CLI_NO);
    }
    if (self->once && up_to_date && self->has_missed) {
        cli_raise_exit(self->cli, CLI_STATE_LOST);
    }
}

static bool open_synced_table(service *self) {
    caskit_shardcounter_table_options options = database_table_options(self->database);
    options.execute = execute_until_stopped;
    options.context = self;
    options.recount_from = cli_value(self->cli, "--recount-from");
    return open_table(self->cli, &self->table, options);
}

void counter_sync(cli_context *cli) {
    service self = {.cli = cli,
                    .once = cli_has(cli, "--once"),
                    .accepts_missed = cli_has(cli, "--accept-missed"),
                    .starts_sweep = cli_has(cli, "--sweep"),
                    .takes_over = cli_has(cli, "--take-over"),
                    .recounts = cli_has(cli, "--recount-from"),
                    .interval_ms = DEFAULT_INTERVAL_MS,
                    .database = database_from_options(cli)};
    caskit_shardcounter_options options = CASKIT_SHARDCOUNTER_OPTIONS();
    if (self.database && cli_option_duration(cli, "--interval", false, &self.interval_ms) &&
        cli_option_uint(cli, "--max-shards", LEAST_MAX_SHARDS, CASKIT_SHARDCOUNTER_MAX_SHARDS,
                        &options.max_shards) &&
        open_synced_table(&self)) {
        self.counters = open_counters(cli, options);
    }
    if (self.counters) {
        serve(&self);
    }
    tdestroy(self.warnings, free);
    caskit_shardcounter_close(self.counters, NULL);
    caskit_shardcounter_table_close(self.table);
    database_free(self.database);
}
