#include "cli/commands.h"
#include "cli/output.h"
#include "input/lines.h"

#include <caskit/shardcounter.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Looks for every shard that a counter can have, whatever its family's writers are set to. */
static caskit_shardcounter *open_counters(cli_context *cli, caskit_shardcounter_options options) {
    const char *family = cli_value(cli, "--family");
    caskit_shardcounter *counters = NULL;
    options.max_shards = CASKIT_SHARDCOUNTER_MAX_SHARDS;
    cli_ok(cli, caskit_shardcounter_open(&counters, cli->client, family ? family : "default",
                                         &options, &cli->error));
    return counters;
}

static void add(cli_context *cli) {
    int64_t delta = 1;
    uint64_t shards = 0;
    if (!cli_parse_int(cli, "DELTA", cli->arguments[1], &delta) ||
        !cli_option_uint(cli, "--shards", 1, CASKIT_SHARDCOUNTER_MAX_SHARDS, &shards)) {
        return;
    }
    /* The library would refuse it too, but only after the counter has grown. */
    if (delta < -CASKIT_SHARDCOUNTER_MAX_DELTA || delta > CASKIT_SHARDCOUNTER_MAX_DELTA) {
        cli_fail(cli, CLI_USAGE, "DELTA is over the limit of 10^15 either way");
        return;
    }
    caskit_shardcounter *counters = open_counters(cli, CASKIT_SHARDCOUNTER_OPTIONS());
    caskit_bytes name = CASKIT_STR(cli->arguments[0]);
    if (counters && (shards == 0 ||
                     cli_ok(cli, caskit_shardcounter_grow(counters, name, shards, &cli->error)))) {
        cli_ok(cli, caskit_shardcounter_add(counters, name, delta, &cli->error));
    }
    caskit_shardcounter_close(counters, NULL);
}

typedef struct feed_run {
    caskit_shardcounter *counters;
    bool counted_any;
    uint64_t lines_done;
    bool batch_failed;
} feed_run;

static caskit_status buffer_lines(const feed_run *run, const line_batch *batch, int64_t delta,
                                  caskit_error *error) {
    caskit_status status = CASKIT_OK;
    for (size_t i = 0; i < batch->count && status == CASKIT_OK; i++) {
        if (batch->lines[i].size > 0) {
            status = caskit_shardcounter_add_buffered(run->counters, batch->lines[i], delta, error);
        }
    }
    return status;
}

/* Rivals that create the same counters hold up some sums, so it goes on while others get out. */
static caskit_status flush_lines(const feed_run *run, bool *sent_any, caskit_error *error) {
    caskit_shardcounter_flushed flushed = CASKIT_SHARDCOUNTER_FLUSHED();
    caskit_status status;
    do {
        status = caskit_shardcounter_flush(run->counters, &flushed, error);
        *sent_any |= flushed.sent > 0 || flushed.unknown > 0;
    } while (flushed.sent > 0 && (status == CASKIT_CONTENTION || status == CASKIT_UNAVAILABLE));
    return status;
}

/* A batch is what has arrived, so a line from a slow pipe is flushed at once. */
static bool feed_batch(cli_context *cli, void *context, const line_batch *batch) {
    feed_run *run = context;
    bool sent_any = false;
    /* Only the first add can fail, when it allocates the buffer. */
    if (!cli_ok(cli, buffer_lines(run, batch, 1, &cli->error))) {
        return false;
    }
    bool counted = cli_ok(cli, flush_lines(run, &sent_any, &cli->error));
    run->counted_any |= sent_any;
    if (counted) {
        run->lines_done += batch->count;
        return true;
    }
    run->batch_failed = true;
    if (sent_any) {
        return cli_fail(cli, CLI_UNKNOWN,
                        "lines %" PRIu64 " to %" PRIu64
                        " may be counted only in part, and later ones are not counted",
                        batch->first_number, batch->first_number + batch->count - 1);
    }
    /* Or closing the counters might send them after all. */
    (void)buffer_lines(run, batch, -1, NULL);
    return cli_fail(cli, run->counted_any ? CLI_UNKNOWN : CLI_FAILED,
                    "lines from %" PRIu64 " on are not counted", batch->first_number);
}

/* The buffer holds a whole batch and never grows old, so only flush_lines sends. */
static void feed(cli_context *cli) {
    feed_run run = {.counters = open_counters(
                        cli, CASKIT_SHARDCOUNTER_OPTIONS(.buffer_counters = MAX_BATCH_LINES,
                                                         .buffer_ms = CASKIT_MAX_DURATION_MS))};
    if (run.counters && !read_lines(cli, cli->arguments[0], feed_batch, &run) && run.counted_any &&
        !run.batch_failed) {
        cli_fail(cli, CLI_UNKNOWN,
                 "lines 1 to %" PRIu64 " are counted; lines from %" PRIu64 " on are not counted",
                 run.lines_done, run.lines_done + 1);
    }
    caskit_shardcounter_close(run.counters, NULL);
}

static void print_total(cli_context *cli, const char *name, const caskit_shardcounter_total *total,
                        bool with_sequence) {
    if (cli->json) {
        output_text(cli, "name", name);
    }
    output_int(cli, "total", total->total);
    if (cli->json || with_sequence) {
        output_uint(cli, "epoch", total->epoch);
        output_uint(cli, "n", total->n);
    }
    if (cli->json) {
        output_bool(cli, "found", total->status != CASKIT_NOT_FOUND);
        output_bool(cli, "lost", total->lost != 0);
        output_uint(cli, "shards", total->shards);
        output_incarnation(cli, total->incarnation);
    }
    output_end_record(cli);
}

static bool is_answer(caskit_status status) {
    return status == CASKIT_OK || status == CASKIT_NOT_FOUND || status == CASKIT_STATE_LOST;
}

typedef caskit_status (*totals_fn)(caskit_shardcounter *counters, const caskit_bytes *names,
                                   size_t count, caskit_shardcounter_total *totals,
                                   caskit_error *error);

/* Lines are matched to names by their order, so none follows a counter that has no answer. */
static void print_totals(cli_context *cli, const caskit_shardcounter_total *totals,
                         bool with_sequence) {
    bool in_step = true;
    for (size_t i = 0; i < cli->argument_count; i++) {
        caskit_status status = (caskit_status)totals[i].status;
        cli_raise_exit(cli, cli_exit_for(status));
        in_step = is_answer(status) && (in_step || cli->json);
        if (in_step) {
            print_total(cli, cli->arguments[i], &totals[i], with_sequence);
        }
        if (status == CASKIT_STATE_LOST) {
            cli_warn("%s: memcached has lost %s, so the total may be wrong until 'counter restore'",
                     cli->arguments[i],
                     totals[i].lost & CASKIT_SHARDCOUNTER_LOST_BASE ? "the base" : "a shard");
        }
    }
}

static void report_totals(cli_context *cli, totals_fn find_totals, bool with_sequence) {
    size_t count = cli->argument_count;
    caskit_shardcounter *counters = open_counters(cli, CASKIT_SHARDCOUNTER_OPTIONS());
    caskit_bytes *names = calloc(count, sizeof *names);
    caskit_shardcounter_total *totals = calloc(count, sizeof *totals);
    if (!names || !totals) {
        cli_fail(cli, CLI_FAILED, "out of memory");
    } else if (counters) {
        for (size_t i = 0; i < count; i++) {
            names[i] = CASKIT_STR(cli->arguments[i]);
        }
        totals[0] = CASKIT_SHARDCOUNTER_TOTAL();
        caskit_status status = find_totals(counters, names, count, totals, &cli->error);
        if (status != CASKIT_INVALID_ARGUMENT) {
            print_totals(cli, totals, with_sequence);
        }
        if (!is_answer(status)) {
            cli_ok(cli, status);
        }
    }
    free(names);
    free(totals);
    caskit_shardcounter_close(counters, NULL);
}

static void get(cli_context *cli) {
    bool merged = cli_has(cli, "--merged");
    report_totals(cli, merged ? caskit_shardcounter_get_merged : caskit_shardcounter_get_many,
                  false);
}

static void merge(cli_context *cli) {
    report_totals(cli, caskit_shardcounter_merge_many, true);
}

static bool read_incarnation(cli_context *cli, uint64_t *incarnation) {
    const char *text = cli_value(cli, "--incarnation");
    if (text && (strlen(text) != 16 || strspn(text, "0123456789abcdefABCDEF") != 16)) {
        return cli_fail(cli, CLI_USAGE, "--incarnation must be 16 hexadecimal digits, not '%s'",
                        text);
    }
    *incarnation = text ? strtoull(text, NULL, 16) : 0;
    return true;
}

static void restore(cli_context *cli) {
    int64_t seed = 0;
    uint64_t epoch = 0;
    uint64_t incarnation = 0;
    if (!cli_parse_int(cli, "TOTAL", cli->arguments[1], &seed) ||
        !cli_option_uint(cli, "--epoch", 1, INT64_MAX, &epoch) ||
        !read_incarnation(cli, &incarnation)) {
        return;
    }
    if (epoch == 0) {
        cli_fail(cli, CLI_USAGE, "give an --epoch above the one that was stored with TOTAL");
        return;
    }
    caskit_shardcounter *counters = open_counters(cli, CASKIT_SHARDCOUNTER_OPTIONS());
    if (counters) {
        caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
        caskit_status status = caskit_shardcounter_restore(
            counters, CASKIT_STR(cli->arguments[0]), seed, epoch, incarnation, &total, &cli->error);
        if (cli_ok(cli, status) || status == CASKIT_STATE_LOST) {
            print_total(cli, cli->arguments[0], &total, true);
        }
    }
    caskit_shardcounter_close(counters, NULL);
}

#define FAMILY_OPTION                                                                              \
    {                                                                                              \
        "--family", "NAME", "the name that programs open these counters by (default: default)",    \
            false                                                                                  \
    }

static const cli_option family_options[] = {FAMILY_OPTION, {0}};

static const cli_option add_options[] = {
    {"--shards", "N", "first raise the counter's shards to N, at most 64", false},
    FAMILY_OPTION,
    {0},
};

static const cli_option get_options[] = {
    {"--merged", NULL, "print the totals as of the last merge", false},
    FAMILY_OPTION,
    {0},
};

static const cli_option restore_options[] = {
    {"--epoch", "N", "above the epoch that was stored with TOTAL", false},
    {"--incarnation", "HEX", "the one that 'counter merge --json' gave with TOTAL", false},
    FAMILY_OPTION,
    {0},
};

const cli_command counter_commands[] = {
    {
        .name = "counter add",
        .arguments = "NAME [DELTA]",
        .least_arguments = 1,
        .most_arguments = 2,
        .options = add_options,
        .summary = "Add to a counter, or subtract from it",
        .details = "Prints nothing. DELTA is 1 unless given, and at most 10^15 either way. Exits 5 "
                   "if the reply was lost; the add is not sent again.",
        .example = "caskit counter add post:42 -1",
        .run = add,
    },
    {
        .name = "counter feed",
        .arguments = "[FILE]",
        .most_arguments = 1,
        .options = family_options,
        .summary = "Add 1 to the counter that each line names",
        .details = "Reads FILE or standard input, skips empty lines, and prints nothing. The lines "
                   "that have arrived are summed, and sent as one add for each counter. A failure "
                   "stops it and names the lines that it affects. If no line was counted "
                   "it exits 2 for bad input or 3 for a failed server. Otherwise it exits 5: "
                   "running it again would count some twice.",
        .example = "cut -d' ' -f7 access.log | caskit counter feed",
        .run = feed,
    },
    {
        .name = "counter get",
        .arguments = "NAME...",
        .least_arguments = 1,
        .most_arguments = CLI_ANY,
        .options = get_options,
        .summary = "Print the totals of counters",
        .details = "Prints a total a line. A counter that is not found gives 0 and exit 1, and one "
                   "that has lost a part gives what is left and exit 4. The lines stop at a "
                   "counter that cannot be read, except with --json, where each has its name.",
        .example = "caskit counter get post:42 post:43",
        .run = get,
    },
    {
        .name = "counter merge",
        .arguments = "NAME...",
        .least_arguments = 1,
        .most_arguments = CLI_ANY,
        .options = family_options,
        .summary = "Record totals under a rising sequence, for a database",
        .details = "Prints total, epoch and n for each, and exits as 'counter get' does. A later "
                   "loss of a shard costs only the adds since. It is safe to repeat.",
        .example = "caskit counter merge post:42",
        .run = merge,
    },
    {
        .name = "counter restore",
        .arguments = "NAME TOTAL --epoch N",
        .least_arguments = 2,
        .most_arguments = 2,
        .options = restore_options,
        .summary = "Seed a lost counter with a total from a database",
        .details = "TOTAL replaces the merged total, and the adds since the last merge are kept; "
                   "with --incarnation, so are all others that cannot be in TOTAL. Prints total, "
                   "epoch and n. If the counter has epoch N already, nothing changes; if it has a "
                   "higher one, it exits 3.",
        .example = "caskit counter restore post:42 1500 --epoch 1",
        .run = restore,
    },
    {0},
};
