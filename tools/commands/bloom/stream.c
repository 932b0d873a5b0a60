/* The commands that pass items through a filter: `bloom add`, `bloom check` and `dedup`. */
#include "bloom.h"
#include "cli/output.h"
#include "cli/streams.h"
#include "input/lines.h"
#include "input/source.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    DEDUP_CAPACITY = 1000000
};

typedef struct item_stream {
    caskit_bloom *filter;
    bool adds;
    void (*print)(cli_context *cli, struct item_stream *self, const line_batch *batch);
    uint64_t items;
    uint64_t unknown;
    const char *last_source; /* With `last_number`, the last line that went to the filter. */
    uint64_t last_number;
    bool warned_over_full;
    bool owes_line_end; /* The last line printed was the end of a file, and had none. */
    caskit_bloom_answer answers[BULK_FACTOR * MAX_BATCH_LINES];
} item_stream;

static void print_answers(cli_context *cli, item_stream *self, const line_batch *batch) {
    for (size_t i = 0; i < batch->count; i++) {
        output_text(cli, "answer", caskit_bloom_answer_name(self->answers[i]));
        if (cli->json) {
            output_bytes(cli, "item", batch->lines[i]);
        }
        output_end_record(cli);
        if (self->answers[i] == CASKIT_BLOOM_ABSENT) {
            cli_raise_exit(cli, CLI_NO);
        }
    }
}

static void print_unseen_as_json(cli_context *cli, item_stream *self, const line_batch *batch) {
    for (size_t i = 0; i < batch->count; i++) {
        if (self->answers[i] != CASKIT_BLOOM_SEEN) {
            output_text(cli, "answer", caskit_bloom_answer_name(self->answers[i]));
            output_bytes(cli, "item", batch->lines[i]);
            output_end_record(cli);
        }
    }
}

/* Lines follow each other in memory, so a run of them is one write. */
static void print_unseen(cli_context *cli, item_stream *self, const line_batch *batch) {
    (void)cli;
    for (size_t i = 0; i < batch->count; i++) {
        if (self->answers[i] == CASKIT_BLOOM_SEEN) {
            continue;
        }
        const char *start = batch->lines[i].data;
        while (i + 1 < batch->count && self->answers[i + 1] != CASKIT_BLOOM_SEEN) {
            i++;
        }
        const char *end = (const char *)batch->lines[i].data + batch->lines[i].size;
        if (self->owes_line_end) {
            putchar_unlocked('\n');
        }
        fwrite_unlocked(start, 1, (size_t)(end - start) + batch->end_sizes[i], stdout);
        self->owes_line_end = batch->end_sizes[i] == 0;
    }
}

static bool flush_answers(cli_context *cli, const item_stream *self, const line_batch *batch) {
    bool written = output_flush(cli);
    if (!written && self->adds) {
        cli_warn("lines %" PRIu64 " to %" PRIu64
                 " of %s went to the filter, but their output may be missing",
                 batch->first_number, self->last_number, batch->source);
    }
    return written;
}

/* A batch that fails is still printed: its new items are in the filter, and would be lost. */
static bool pass_batch(cli_context *cli, void *context, const line_batch *batch) {
    item_stream *self = context;
    caskit_status status = (self->adds ? caskit_bloom_add_many : caskit_bloom_check_many)(
        self->filter, batch->lines, batch->count, self->answers, &cli->error);
    if (status == CASKIT_INVALID_ARGUMENT) {
        return bloom_ok(cli, status);
    }
    self->items += batch->count;
    self->last_source = batch->source;
    self->last_number = batch->first_number + batch->count - 1;
    self->print(cli, self, batch);
    bool written = flush_answers(cli, self, batch);
    if (!bloom_ok(cli, status) || !written) {
        return false;
    }
    for (size_t i = 0; i < batch->count; i++) {
        self->unknown += self->answers[i] == CASKIT_BLOOM_UNKNOWN;
    }
    if (!self->warned_over_full && caskit_bloom_over_full(self->filter)) {
        self->warned_over_full = true;
        bloom_warn_over_full();
    }
    if (!streams_output_is_terminal()) {
        bloom_progress("%" PRIu64 " lines", self->items);
    }
    return true;
}

/* Takes over the filter, which may be NULL. */
static item_stream *stream_new(cli_context *cli, caskit_bloom *filter, bool adds) {
    item_stream *self = filter ? calloc(1, sizeof *self) : NULL;
    if (self) {
        self->filter = filter;
        self->adds = adds;
        self->print = print_answers;
    } else if (filter) {
        caskit_bloom_close(filter);
        cli_fail(cli, CLI_FAILED, "out of memory");
    }
    return self;
}

static void stream_end(cli_context *cli, item_stream *self, bool reached_end) {
    bloom_progress_clear();
    if (!reached_end && self->items > 0) {
        /* Exit 2 or 3 would say that nothing was added, and that the output can be thrown away. */
        cli_fail(cli, self->adds ? CLI_STATE_LOST : CLI_USAGE,
                 "stopped after line %" PRIu64 " of %s", self->last_number, self->last_source);
    }
    if (self->unknown > 0) {
        cli_fail(cli, CLI_STATE_LOST,
                 "memcached has lost pages of the filter: %" PRIu64 " of %" PRIu64
                 " answers are unknown; load or rebuild it",
                 self->unknown, self->items);
    }
    caskit_bloom_close(self->filter);
    free(self);
}

static bool pass_arguments(cli_context *cli, item_stream *self) {
    size_t total = cli->argument_count - 1;
    caskit_bytes *items = malloc(total * sizeof *items);
    bool going = items || cli_fail(cli, CLI_FAILED, "out of memory");
    for (size_t i = 0; items && i < total; i++) {
        items[i] = CASKIT_STR(cli->arguments[i + 1]);
    }
    for (size_t done = 0; items && going && done < total; done += MAX_BATCH_LINES) {
        size_t count = total - done < MAX_BATCH_LINES ? total - done : MAX_BATCH_LINES;
        going = pass_batch(cli, self,
                           &(line_batch){"the arguments", done + 1, count, items + done, NULL});
    }
    free(items);
    return going;
}

static void answer_items(cli_context *cli, bool adds) {
    item_stream *self = stream_new(cli, bloom_open(cli), adds);
    if (!self) {
        return;
    }
    stream_end(cli, self,
               cli->argument_count > 1 ? pass_arguments(cli, self)
                                       : read_lines_in_bulk(cli, NULL, pass_batch, self));
}

void bloom_add(cli_context *cli) {
    answer_items(cli, true);
}

void bloom_check(cli_context *cli) {
    streams_end_with_reader();
    answer_items(cli, false);
}

/* A mistyped file must show before the files ahead of it have gone into the filter. */
static bool check_dedup_usage(cli_context *cli) {
    for (const cli_option *option = cli->command->options; option->name; option++) {
        if (cli_has(cli, option->name) && !cli_has(cli, "--create")) {
            return cli_fail(cli, CLI_USAGE, "%s needs --create", option->name);
        }
    }
    return source_check_all(cli, cli->arguments + 1);
}

void bloom_dedup(cli_context *cli) {
    if (!check_dedup_usage(cli)) {
        return;
    }
    caskit_bloom *filter =
        cli_has(cli, "--create") ? bloom_create(cli, DEDUP_CAPACITY) : bloom_open(cli);
    item_stream *self = stream_new(cli, filter, true);
    if (!self) {
        return;
    }
    self->print = cli->json ? print_unseen_as_json : print_unseen;
    /* With no file, the first path is NULL, which is standard input. */
    char **path = cli->arguments + 1;
    bool going = read_lines_in_bulk(cli, *path, pass_batch, self);
    while (going && *path && *++path) {
        going = read_lines_in_bulk(cli, *path, pass_batch, self);
    }
    stream_end(cli, self, going);
}
