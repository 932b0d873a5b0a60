#include "stream.h"

#include "cli/output.h"
#include "cli/progress.h"
#include "cli/streams.h"
#include "filter.h"
#include "input/items.h"
#include "input/source.h"
#include "input/text.h"
#include "interrupts.h"
#include "opening.h"
#include "report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Many short runs add up, so even a small chance of a dropped record is worth a warning. */
#define NEGLIGIBLE_CHANCE 1e-6

typedef struct item_stream {
    cli_context *cli;
    filter_opening opening;
    caskit_bloom *filter;
    bool adds;
    bool dedups;
    caskit_bloom_answer *answers; /* One for each item of the batch. */
    size_t answer_room;

    uint64_t items;
    uint64_t unknown;
    uint64_t seen;
    input_place last; /* Of the records that went to the filter. */
    bool warned_over_full;
    bool needs_terminator; /* The last record printed was the end of a file, and had none. */
} item_stream;

static const char *record_word(const item_stream *self) {
    return cli_has(self->cli, "-z") ? "record" : "line";
}

static record_role role_of(const item_batch *batch, size_t record) {
    return batch->roles ? (record_role)batch->roles[record] : RECORD_KEYED;
}

static void print_answer(item_stream *self, const item_batch *batch, size_t record, size_t item) {
    cli_context *cli = self->cli;
    record_role role = role_of(batch, record);
    output_text(cli, "answer",
                role == RECORD_KEYED    ? caskit_bloom_answer_name(self->answers[item])
                : role == RECORD_HEADER ? "header"
                                        : "keyless");
    if (cli->json && role == RECORD_KEYED) {
        output_bytes(cli, "item", batch->items[item]);
    }
    if (cli->json && batch->roles) {
        output_bytes(cli, "record", batch->records[record]);
    }
    output_end_record(cli);
    if (role == RECORD_KEYED && self->answers[item] == CASKIT_BLOOM_ABSENT) {
        cli_raise_exit(cli, CLI_NO);
    }
}

static bool is_seen(const item_stream *self, record_role role, size_t item) {
    return role == RECORD_KEYED && self->answers[item] == CASKIT_BLOOM_SEEN;
}

static void print_answers(item_stream *self, const item_batch *batch) {
    for (size_t record = 0, item = 0; record < batch->record_count; record++) {
        record_role role = role_of(batch, record);
        if (self->dedups ? !is_seen(self, role, item) : role != RECORD_HEADER) {
            print_answer(self, batch, record, item);
        }
        item += role == RECORD_KEYED;
    }
}

static void write_run(item_stream *self, const char *start, const char *end, uint8_t end_size) {
    if (self->needs_terminator) {
        putchar_unlocked(cli_has(self->cli, "-z") ? '\0' : '\n');
    }
    fwrite_unlocked(start, 1, (size_t)(end - start), stdout);
    self->needs_terminator = end_size == 0;
}

/* Records mostly follow each other in memory, and a run of them is one write. */
static void print_unseen(item_stream *self, const item_batch *batch) {
    const char *start = NULL;
    const char *end = NULL;
    uint8_t end_size = 0;
    if (batch->header_lacks_bom && role_of(batch, 0) == RECORD_HEADER) {
        fputs_unlocked(TEXT_BOM, stdout);
    }
    for (size_t record = 0, item = 0; record < batch->record_count; record++) {
        record_role role = role_of(batch, record);
        if (!is_seen(self, role, item)) {
            caskit_bytes text = batch->records[record];
            if (text.data != end || end_size == 0) {
                if (start) {
                    write_run(self, start, end, end_size);
                }
                start = text.data;
            }
            end_size = batch->end_sizes[record];
            end = (const char *)text.data + text.size + end_size;
        }
        item += role == RECORD_KEYED;
    }
    if (start) {
        write_run(self, start, end, end_size);
    }
}

static bool flush_answers(const item_stream *self, const item_batch *batch) {
    bool written = output_flush(self->cli);
    if (!written && self->adds) {
        bool spans_files = batch->first.source != batch->last.source;
        cli_warn("%ss %" PRIu64 "%s%s to %" PRIu64
                 " of %s went to the filter, but their output may be missing",
                 record_word(self), batch->first.line, spans_files ? " of " : "",
                 spans_files ? batch->first.source : "", batch->last.line, batch->last.source);
    }
    return written;
}

static bool reserve_answers(item_stream *self, size_t count) {
    if (count >= self->answer_room) {
        free(self->answers);
        self->answers = malloc((count + 1) * sizeof *self->answers);
        self->answer_room = self->answers ? count + 1 : 0;
    }
    return self->answers || cli_fail(self->cli, CLI_FAILED, "out of memory");
}

/* A batch that fails is still printed: its new items are in the filter, and would be lost. */
static bool pass_batch(item_stream *self, const item_batch *batch) {
    cli_context *cli = self->cli;
    if (!reserve_answers(self, batch->count)) {
        return false;
    }
    caskit_status status = (self->adds ? caskit_bloom_add_many : caskit_bloom_check_many)(
        self->filter, batch->items, batch->count, self->answers, &cli->error);
    if (status == CASKIT_INVALID_ARGUMENT) {
        return bloom_ok(cli, status);
    }
    self->items += batch->count;
    self->last = batch->last;
    (self->dedups && !cli->json ? print_unseen : print_answers)(self, batch);
    bool written = flush_answers(self, batch);
    uint64_t unknown = 0;
    for (size_t i = 0; i < batch->count; i++) {
        unknown += self->answers[i] == CASKIT_BLOOM_UNKNOWN;
        self->seen += self->answers[i] == CASKIT_BLOOM_SEEN;
    }
    if (!bloom_ok(cli, status) || !written) {
        if (self->dedups && written && unknown > 0) {
            cli_warn("%" PRIu64 " of the printed records were not judged, and may be repeats; %s",
                     unknown,
                     status == CASKIT_OVER_LIMIT
                         ? "while the filter is over-full, a second run prints them again, and "
                           "also those that it has taken"
                         : "a second run may print them again");
        }
        return false;
    }
    self->unknown += unknown;
    if (!self->warned_over_full && caskit_bloom_over_full(self->filter)) {
        self->warned_over_full = true;
        bloom_warn_over_full();
    }
    if (!streams_output_is_terminal()) {
        progress_show("%" PRIu64 " %s", self->items, batch->roles ? "records" : "lines");
    }
    return true;
}

static void warn_of_false_positives(const item_stream *self) {
    caskit_bloom_summary summary = bloom_summary(self->filter);
    double dropped =
        summary.false_seen < (double)self->seen ? summary.false_seen : (double)self->seen;
    if (dropped > 0.5) {
        cli_warn("about %.0f of the %" PRIu64
                 " dropped records were probably no repeats, but false "
                 "positives of a filter with an error rate of %g; one with a lower --error-rate "
                 "drops fewer",
                 dropped, self->seen, summary.error_rate);
    } else if (dropped > NEGLIGIBLE_CHANCE && summary.error_rate > DEDUP_ERROR_RATE) {
        cli_warn("the dropped records (%" PRIu64 ") may not all be repeats: about one such run in "
                 "%.0f loses a new one to this filter, whose error rate is %g; one with a lower "
                 "--error-rate drops fewer",
                 self->seen, 1 / dropped, summary.error_rate);
    }
}

static void stream_end(item_stream *self, bool reached_end) {
    progress_clear();
    if (self->dedups) {
        warn_of_false_positives(self);
    }
    if (!reached_end && self->items > 0) {
        /* Exit 2 or 3 would say that nothing was added, and that the output can be thrown away. */
        cli_fail(self->cli, self->adds ? CLI_STATE_LOST : CLI_USAGE,
                 "stopped after %s %" PRIu64 " of %s", record_word(self), self->last.line,
                 self->last.source);
    }
    if (self->unknown > 0 && bloom_summary(self->filter).has_source) {
        cli_fail(self->cli, CLI_STATE_LOST,
                 "pages of the filter are lost or not filled yet: %" PRIu64 " of %" PRIu64
                 " answers are unknown; " BLOOM_FILL_ADVICE,
                 self->unknown, self->items);
    } else if (self->unknown > 0) {
        cli_fail(self->cli, CLI_STATE_LOST,
                 "memcached has lost pages of the filter: %" PRIu64 " of %" PRIu64
                 " answers are unknown; " BLOOM_REPAIR_ADVICE ", unless it is windowed",
                 self->unknown, self->items);
    }
    caskit_bloom_close(self->filter);
    free(self->answers);
}

static bool has_filter(item_stream *self) {
    self->filter = opening_finish(&self->opening, self->cli);
    return self->filter != NULL;
}

static uint64_t filter_capacity(void *context) {
    item_stream *self = context;
    return has_filter(self) ? bloom_summary(self->filter).capacity : 0;
}

/* A mistyped option or file must show before a filter is made, or takes the files ahead of it. */
static void pass_files(item_stream *self, char *const *paths) {
    cli_context *cli = self->cli;
    item_reader *reader = items_open(cli, (item_plan){paths, self->dedups, filter_capacity, self});
    /* A pipe may stay silent, and a failure to make the filter must not wait for it. */
    bool overlaps = cli_has(cli, "--create") && S_ISREG(source_mode(paths ? *paths : NULL));
    if (reader) {
        opening_begin(&self->opening, cli, overlaps);
    }
    bool going = reader && (overlaps || has_filter(self));
    while (going) {
        const item_batch *batch = items_next(reader);
        going = has_filter(self);
        if (!going || !batch) {
            break;
        }
        if (self->adds) {
            interrupts_defer();
        }
        going = pass_batch(self, batch);
        interrupts_allow();
    }
    progress_clear();
    stream_end(self, items_close(reader) && going);
}

static void pass_arguments(item_stream *self) {
    cli_context *cli = self->cli;
    for (const cli_option *option = cli->command->options; option->name; option++) {
        if (cli_has(cli, option->name) && strcmp(option->name, ALLOW_OVER_FULL) != 0) {
            cli_fail(cli, CLI_USAGE,
                     "%s is for standard input, and the arguments are items; give "
                     "a file as in '<FILE'",
                     option->name);
            return;
        }
    }
    size_t count = cli->argument_count - 1;
    caskit_bytes *items = malloc(count * sizeof *items);
    if (!items) {
        cli_fail(cli, CLI_FAILED, "out of memory");
        return;
    }
    for (size_t i = 0; i < count; i++) {
        items[i] = CASKIT_STR(cli->arguments[i + 1]);
    }
    const char *name = "the arguments";
    item_batch batch = {count, items, count, items, .first = {name, 1}, .last = {name, count}};
    self->filter = bloom_open(cli);
    stream_end(self, self->filter && pass_batch(self, &batch));
    free(items);
}

static void answer_items(cli_context *cli, bool adds) {
    item_stream self = {.cli = cli, .adds = adds};
    if (cli->argument_count > 1) {
        pass_arguments(&self);
    } else {
        pass_files(&self, NULL);
    }
}

void bloom_add(cli_context *cli) {
    answer_items(cli, true);
}

void bloom_check(cli_context *cli) {
    streams_end_with_reader();
    answer_items(cli, false);
}

void bloom_dedup(cli_context *cli) {
    static const char *const settings[] = {"--capacity", "--error-rate", "--window", "--fixed"};
    bool creates = cli_has(cli, "--create");
    for (size_t i = 0; i < sizeof settings / sizeof settings[0]; i++) {
        if (!creates && cli_has(cli, settings[i])) {
            cli_fail(cli, CLI_USAGE, "%s needs --create", settings[i]);
            return;
        }
    }
    pass_files(&(item_stream){.cli = cli, .adds = true, .dedups = true}, cli->arguments + 1);
}
