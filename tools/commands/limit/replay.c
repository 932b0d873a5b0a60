/*
 * `limit replay`. Servers log a request when it ends, and users name rotated files in any order, so
 * requests wait in a queue to be judged by time. Files are read to their end first. A pipe may
 * never end, so its requests wait only for a while.
 */
#include "replay.h"

#include "cli/clock.h"
#include "cli/output.h"
#include "cli/streams.h"
#include "input/lines.h"
#include "input/source.h"
#include "log/access_log.h"
#include "replay_judge.h"
#include "replay_skips.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

/* A pipe that never pauses is taken in rounds, each ended by one of these limits. A request is
 * judged at the end of the round after its own, so older ones from that round still go first. */
enum {
    ROUND_MS = 1000,
    ROUND_REQUESTS = 500000,
};

typedef struct replay {
    access_log log;
    replay_skips skips;
    replay_queue queue;
    replay_judge judge;
    uint64_t printed;
    bool judging_failed;
    bool in_rounds;
    int64_t round_ends_ms;
    size_t from_last_round; /* How many of the queue's requests. */
} replay;

static void print_verdicts(cli_context *cli, replay *self) {
    size_t count = 0;
    for (; count < self->queue.count && self->queue.requests[count].verdict != REPLAY_WAITING;
         count++) {
        const replay_request *request = &self->queue.requests[count];
        output_text(cli, "decision", request->verdict == REPLAY_ALLOWED ? "allowed" : "refused");
        output_bytes(cli, "client", request->client->name);
        output_end_record(cli);
    }
    replay_queue_drop(&self->queue, count);
    self->printed += count;
}

/* Judges and prints at least the first `due` requests of the queue, and begins a new round. */
static bool judge_due(cli_context *cli, replay *self, size_t due) {
    replay_skips_flush(&self->skips);
    replay_request **order = replay_queue_order(&self->queue, due);
    bool going = order || cli_fail(cli, CLI_FAILED, "out of memory");
    for (size_t i = 0; order && going && order[i]; i++) {
        going = replay_judge_decide(cli, &self->judge, order[i]);
    }
    free(order);
    print_verdicts(cli, self);
    self->judging_failed = !output_flush(cli) || !going;
    self->from_last_round = self->queue.count;
    self->round_ends_ms = monotonic_ms() + ROUND_MS;
    return !self->judging_failed;
}

static bool judge_all(cli_context *cli, void *context) {
    replay *self = context;
    return judge_due(cli, self, self->queue.count);
}

static bool round_is_over(const replay *self) {
    return self->queue.count - self->from_last_round >= ROUND_REQUESTS ||
           monotonic_ms() >= self->round_ends_ms;
}

static bool enqueue(cli_context *cli, replay *self, const log_entry *entry) {
    client_tally *client = replay_tally_client(
        &self->judge.tally, (caskit_bytes){entry->client.start, log_text_size(entry->client)});
    return (client && replay_queue_add(&self->queue, client, entry->time_ms)) ||
           cli_fail(cli, CLI_FAILED, "out of memory");
}

static bool read_batch(cli_context *cli, void *context, const line_batch *batch) {
    replay *self = context;
    for (size_t i = 0; i < batch->count; i++) {
        log_entry entry;
        const char *fault = NULL;
        log_line_kind kind = access_log_parse(&self->log, batch->lines[i], &entry, &fault);
        if (kind == LOG_UNREADABLE) {
            replay_skips_add(&self->skips, batch->source, batch->first_number + i, fault);
        } else if (kind == LOG_REQUEST && !enqueue(cli, self, &entry)) {
            return false;
        }
    }
    return !self->in_rounds || !round_is_over(self) || judge_due(cli, self, self->from_last_round);
}

/* With no file, the first path is NULL, which is standard input. */
static bool read_logs(cli_context *cli, replay *self) {
    char **path = cli->arguments;
    self->in_rounds = cli->argument_count <= 1 && !S_ISREG(source_mode(*path));
    self->round_ends_ms = monotonic_ms() + ROUND_MS;
    bool going;
    do {
        self->log.w3c = (w3c_columns){0};
        going = read_log_lines(cli, *path, read_batch, self->in_rounds ? judge_all : NULL, self);
    } while (going && *path && *++path);
    return going;
}

static void summarize(cli_context *cli, const replay *self) {
    const replay_tally *tally = &self->judge.tally;
    if (self->skips.count > 0) {
        cli_warn("lines skipped: %" PRIu64, self->skips.count);
    }
    if (self->skips.count > 0 && tally->requests == 0) {
        cli_fail(cli, CLI_USAGE, "%s",
                 self->log.json.client_key
                     ? "no line is a JSON object with a client and a time at those keys"
                     : "no line is in Common or Combined Log Format, or in another that 'caskit "
                       "limit replay --help' lists");
        return;
    }
    replay_tally_print(tally, self->judge.policy);
    if (self->judge.late > 0) {
        cli_warn("the pipe was too far out of order: %" PRIu64 " requests came after a newer one "
                 "of their client was judged, and count at its time; give the log as a file for "
                 "exact results",
                 self->judge.late);
    }
}

static bool read_json_keys(cli_context *cli, json_log *json) {
    json->client_key = cli_value(cli, "--client-key");
    json->time_key = cli_value(cli, "--time-key");
    return !json->client_key == !json->time_key ||
           cli_fail(cli, CLI_USAGE, "a JSON log needs both --client-key and --time-key");
}

/* The requests before bad input are still judged, but a summary would pass for that of all. */
static void run_replay(cli_context *cli, replay *self) {
    bool read_all = read_logs(cli, self);
    if (!self->judging_failed && judge_all(cli, self) && read_all) {
        summarize(cli, self);
    } else if (self->printed > 0 && !cli->output_failed) {
        cli_warn("stopped after printing %" PRIu64 " verdicts", self->printed);
    }
}

void limit_replay(cli_context *cli) {
    streams_end_with_reader();
    replay self = {.judge.tally.by_network = cli_has(cli, "--by-network")};
    if (read_json_keys(cli, &self.log.json) && replay_judge_open(cli, &self.judge) &&
        source_check_all(cli, cli->arguments)) {
        run_replay(cli, &self);
    }
    access_log_clear(&self.log);
    replay_queue_free(&self.queue);
    replay_judge_close(&self.judge);
}
