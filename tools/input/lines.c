#include "input/lines.h"

#include "cli/output.h"
#include "input/source.h"
#include "input/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    BUFFER_SIZE = 8 << 20,
    /* A pipe holds little, so a fast writer gets a moment to fill it again. */
    REFILL_MS = 2,
    MAX_REFILLS = 128,
    PAUSE_MS = 200,
};

typedef struct line_options {
    bool skips_nuls; /* At the start. */
    line_batch_fn on_batch;
    input_pause_fn on_pause;
    void *context;
} line_options;

typedef struct line_reader {
    cli_context *cli;
    source *source;
    line_options options;
    line_ends ends;
    bool ended;
    bool failed;  /* A failure is reported after the whole lines that came before it. */
    size_t start; /* The bytes from here to `size` are not yet passed on. */
    size_t size;
    line_batch batch;
    caskit_bytes lines[MAX_BATCH_LINES];
    uint8_t end_sizes[MAX_BATCH_LINES];
    char buffer[BUFFER_SIZE];
} line_reader;

static void skip_nuls(line_reader *reader) {
    while (reader->start < reader->size && reader->buffer[reader->start] == '\0') {
        reader->start++;
    }
    reader->options.skips_nuls = reader->start == reader->size;
}

static bool fill(line_reader *reader) {
    const line_options *options = &reader->options;
    if (reader->failed) {
        return cli_fail(reader->cli, CLI_USAGE, "cannot read %s: %s", reader->batch.source,
                        source_failure(reader->source));
    }
    if (options->on_pause && !source_ready(reader->source, PAUSE_MS) &&
        !options->on_pause(reader->cli, options->context)) {
        return false;
    }
    reader->size -= reader->start;
    memmove(reader->buffer, reader->buffer + reader->start, reader->size);
    reader->start = 0;
    size_t room = BUFFER_SIZE;
    for (size_t refills = 0; refills < MAX_REFILLS && reader->size < room; refills++) {
        ssize_t got =
            source_read(reader->source, reader->buffer + reader->size, room - reader->size);
        reader->size += got > 0 ? (size_t)got : 0;
        reader->ended = got == 0;
        reader->failed = got == -1;
        if (reader->ended || reader->failed ||
            !source_ready(reader->source, got >= PIPE_BUF ? REFILL_MS : 0)) {
            break;
        }
    }
    if (options->skips_nuls) {
        skip_nuls(reader);
    }
    return true;
}

/* Gathers whole lines into the batch. False if it met bad input after them. */
static bool split(line_reader *reader) {
    line_batch *batch = &reader->batch;
    while (batch->count < MAX_BATCH_LINES && reader->start < reader->size) {
        const char *start = reader->buffer + reader->start;
        size_t left = reader->size - reader->start;
        caskit_bytes rest = {start, left};
        bool is_all = reader->ended || left > CASKIT_MAX_NAME_SIZE + TEXT_LINE_SLACK;
        if (reader->ends == ENDS_UNKNOWN) {
            reader->ends = text_learn_ends(rest, is_all, false);
        }
        uint8_t end_size;
        const char *next = text_find_end(reader->ends, start, rest, reader->ended, &end_size);
        if (!next && !is_all) {
            break;
        }
        size_t whole_size = next ? (size_t)(next - start) : left;
        caskit_bytes line = {start, whole_size - end_size};
        uint64_t number = batch->first_number + batch->count;
        if (number == 1 && !text_check_first_line(reader->cli, batch->source, line, reader->ends)) {
            return false;
        }
        line = number == 1 ? text_without_bom(line) : line;
        if (line.size > CASKIT_MAX_NAME_SIZE) {
            return text_refuse_long_line(reader->cli, batch->source, number, line,
                                         CASKIT_MAX_NAME_SIZE);
        }
        reader->start += whole_size;
        /* A file of nothing but a byte-order mark has no line. */
        if (line.size > 0 || end_size > 0) {
            reader->lines[batch->count] = line;
            reader->end_sizes[batch->count++] = end_size;
        }
    }
    return true;
}

static bool pass_on_batches(line_reader *reader) {
    const line_options *options = &reader->options;
    line_batch *batch = &reader->batch;
    for (;;) {
        bool valid = split(reader);
        bool had_lines = batch->count > 0;
        if (had_lines && !(options->on_batch(reader->cli, options->context, batch) &&
                           output_flush(reader->cli))) {
            return false;
        }
        batch->first_number += batch->count;
        batch->count = 0;
        if (!valid || (!had_lines && reader->ended)) {
            return valid;
        }
        if (!had_lines && !fill(reader)) {
            return false;
        }
    }
}

static bool read_batches(cli_context *cli, const char *path, line_options options) {
    line_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        return cli_fail(cli, CLI_FAILED, "out of memory");
    }
    reader->cli = cli;
    reader->options = options;
    reader->batch = (line_batch){source_name(path), 1, 0, reader->lines, reader->end_sizes};
    reader->source = source_open(cli, path);
    bool reached_end = reader->source && pass_on_batches(reader);
    source_close(reader->source);
    free(reader);
    return reached_end;
}

bool read_lines(cli_context *cli, const char *path, line_batch_fn on_batch, void *context) {
    return read_batches(cli, path, (line_options){.on_batch = on_batch, .context = context});
}

bool read_log_lines(cli_context *cli, const char *path, line_batch_fn on_batch,
                    input_pause_fn on_pause, void *context) {
    /* The NULs of a device such as /dev/zero never end. */
    bool skips_nuls = !S_ISCHR(source_mode(path));
    return read_batches(cli, path, (line_options){skips_nuls, on_batch, on_pause, context});
}
