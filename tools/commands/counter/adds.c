#include "adds.h"

#include "input/lines.h"
#include "open.h"

#include <inttypes.h>

static caskit_shardcounter *open_for_adds(cli_context *cli, caskit_shardcounter_options options) {
    options.track_changes = cli_has(cli, "--track-changes");
    return open_counters(cli, options);
}

/* Nothing is buffered by now, so only a notice to the change feed can fail. */
static void close_after_adds(cli_context *cli, caskit_shardcounter *counters) {
    if (caskit_shardcounter_close(counters, &cli->error) != CASKIT_OK &&
        (cli->exit_code == CLI_DONE || cli_has(cli, "--track-changes"))) {
        cli_fail(cli, CLI_UNKNOWN, "%s", cli->error.message);
        cli_warn("do not repeat the adds; 'counter sync' finds them after each counter's next "
                 "add, which may be of 0");
    }
}

void counter_add(cli_context *cli) {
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
    caskit_shardcounter *counters = open_for_adds(cli, CASKIT_SHARDCOUNTER_OPTIONS());
    caskit_bytes name = CASKIT_STR(cli->arguments[0]);
    if (counters && (shards == 0 ||
                     cli_ok(cli, caskit_shardcounter_grow(counters, name, shards, &cli->error)))) {
        cli_ok(cli, caskit_shardcounter_add(counters, name, delta, &cli->error));
    }
    close_after_adds(cli, counters);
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

/* Other clients that create the same counters hold up some sums, so flushing is repeated as long as
 * it sends any. */
static caskit_status flush_lines(const feed_run *run, bool *sent_any, caskit_error *error) {
    caskit_shardcounter_flushed flushed = CASKIT_SHARDCOUNTER_FLUSHED();
    caskit_status status;
    do {
        status = caskit_shardcounter_flush(run->counters, &flushed, error);
        *sent_any |= flushed.sent > 0 || flushed.unknown > 0;
    } while (flushed.sent > 0 && (status == CASKIT_CONTENTION || status == CASKIT_UNAVAILABLE));
    /* If every sum got out, only a notice has failed, and each later flush tries it again. */
    return flushed.kept == 0 && flushed.unknown == 0 ? CASKIT_OK : status;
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
    /* Take the lines back out of the buffer, or closing the counters might send them after all. */
    (void)buffer_lines(run, batch, -1, NULL);
    return cli_fail(cli, run->counted_any ? CLI_UNKNOWN : CLI_FAILED,
                    "lines from %" PRIu64 " on are not counted", batch->first_number);
}

/* The buffer holds a whole batch and never grows old, so only flush_lines sends. */
void counter_feed(cli_context *cli) {
    feed_run run = {.counters = open_for_adds(
                        cli, CASKIT_SHARDCOUNTER_OPTIONS(.buffer_counters = MAX_BATCH_LINES,
                                                         .buffer_ms = CASKIT_MAX_DURATION_MS))};
    if (run.counters && !read_lines(cli, cli->arguments[0], feed_batch, &run) && run.counted_any &&
        !run.batch_failed) {
        cli_fail(cli, CLI_UNKNOWN,
                 "lines 1 to %" PRIu64 " are counted; lines from %" PRIu64 " on are not counted",
                 run.lines_done, run.lines_done + 1);
    }
    close_after_adds(cli, run.counters);
}
