#include "cli/lines.h"

#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BUFFER_SIZE = 8 << 20,
    /* A pipe holds little, so a fast writer gets a moment to fill it again. */
    REFILL_MS = 2,
    MAX_REFILLS = 128,
};

static const char utf8_mark[] = "\xef\xbb\xbf";

typedef struct line_reader {
    cli_context *cli;
    int fd;
    size_t factor; /* Of the sizes above. Memory that a batch does not reach is never touched. */
    bool ended;
    int read_failure; /* An errno, reported after the whole lines that came before it. */
    size_t start;     /* The bytes from here to `size` are not yet passed on. */
    size_t size;
    line_batch batch;
    caskit_bytes lines[BULK_FACTOR * MAX_BATCH_LINES];
    uint8_t end_sizes[BULK_FACTOR * MAX_BATCH_LINES];
    char buffer[BULK_FACTOR * BUFFER_SIZE];
} line_reader;

static bool more_is_coming(const line_reader *reader, size_t last_read) {
    struct pollfd input = {.fd = reader->fd, .events = POLLIN};
    return poll(&input, 1, last_read >= PIPE_BUF ? REFILL_MS : 0) > 0;
}

static bool fill(line_reader *reader) {
    if (reader->read_failure != 0) {
        return cli_fail(reader->cli, CLI_USAGE, "cannot read %s: %s", reader->batch.source,
                        strerror(reader->read_failure));
    }
    reader->size -= reader->start;
    memmove(reader->buffer, reader->buffer + reader->start, reader->size);
    reader->start = 0;
    size_t room = reader->factor * BUFFER_SIZE;
    for (size_t refills = 0; refills < reader->factor * MAX_REFILLS && reader->size < room;
         refills++) {
        ssize_t got = read(reader->fd, reader->buffer + reader->size, room - reader->size);
        if (got < 0) {
            reader->read_failure = errno;
            break;
        }
        reader->size += (size_t)got;
        reader->ended = got == 0;
        if (reader->ended || !more_is_coming(reader, (size_t)got)) {
            break;
        }
    }
    return true;
}

static bool begins_with(caskit_bytes line, const char *prefix) {
    return line.size >= strlen(prefix) && memcmp(line.data, prefix, strlen(prefix)) == 0;
}

/* Such files would pass for lines, and give wrong answers without a word. */
static bool check_first_line(line_reader *reader, caskit_bytes *line) {
    const char *source = reader->batch.source;
    if (begins_with(*line, "\xff\xfe") || begins_with(*line, "\xfe\xff")) {
        return cli_fail(reader->cli, CLI_USAGE,
                        "%s is in UTF-16; convert it with 'iconv -f UTF-16 -t UTF-8'", source);
    }
    if (begins_with(*line, "\x1f\x8b\x08")) {
        return cli_fail(reader->cli, CLI_USAGE, "%s is compressed; pipe it through zcat", source);
    }
    if (begins_with(*line, utf8_mark)) {
        *line = (caskit_bytes){(const char *)line->data + 3, line->size - 3};
    }
    return true;
}

static void warn_of_bare_returns(const line_reader *reader, caskit_bytes only_line) {
    if (memchr(only_line.data, '\r', only_line.size)) {
        cli_warn("%s has CR but no LF, and counts as one line; if CR ends its lines, "
                 "convert it with \"tr '\\r' '\\n'\"",
                 reader->batch.source);
    }
}

/* Gathers whole lines into the batch. False if it met bad input after them. */
static bool split(line_reader *reader) {
    line_batch *batch = &reader->batch;
    while (batch->count < reader->factor * MAX_BATCH_LINES && reader->start < reader->size) {
        const char *start = reader->buffer + reader->start;
        size_t left = reader->size - reader->start;
        const char *feed = memchr(start, '\n', left);
        if (!feed && !reader->ended && left <= CASKIT_MAX_NAME_SIZE + sizeof utf8_mark) {
            break;
        }
        uint8_t end_size = !feed ? 0 : feed > start && feed[-1] == '\r' ? 2 : 1;
        size_t whole_size = feed ? (size_t)(feed - start) + 1 : left;
        caskit_bytes line = {start, whole_size - end_size};
        uint64_t number = batch->first_number + batch->count;
        if (number == 1 && !check_first_line(reader, &line)) {
            return false;
        }
        if (number == 1 && !feed) {
            warn_of_bare_returns(reader, line);
        }
        if (line.size > CASKIT_MAX_NAME_SIZE) {
            return cli_fail(reader->cli, CLI_USAGE,
                            "%s: line %" PRIu64 " is over the limit of %d bytes", batch->source,
                            number, CASKIT_MAX_NAME_SIZE);
        }
        reader->start += whole_size;
        /* A file of nothing but the mark has no line. */
        if (line.size > 0 || end_size > 0) {
            reader->lines[batch->count] = line;
            reader->end_sizes[batch->count++] = end_size;
        }
    }
    return true;
}

static bool pump(line_reader *reader, line_batch_fn on_batch, void *context) {
    line_batch *batch = &reader->batch;
    for (;;) {
        bool sound = split(reader);
        bool had_lines = batch->count > 0;
        if (had_lines && !(on_batch(reader->cli, context, batch) && output_flush(reader->cli))) {
            return false;
        }
        batch->first_number += batch->count;
        batch->count = 0;
        if (!sound || (!had_lines && reader->ended)) {
            return sound;
        }
        if (!had_lines && !fill(reader)) {
            return false;
        }
    }
}

static bool read_batches(cli_context *cli, const char *path, size_t factor, line_batch_fn on_batch,
                         void *context) {
    bool is_file = path && strcmp(path, "-") != 0;
    int fd = is_file ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    if (fd < 0) {
        return cli_fail(cli, CLI_USAGE, "cannot open %s: %s", path, strerror(errno));
    }
    line_reader *reader = calloc(1, sizeof *reader);
    if (reader) {
        reader->cli = cli;
        reader->fd = fd;
        reader->factor = factor;
        reader->batch =
            (line_batch){is_file ? path : "standard input", 1, 0, reader->lines, reader->end_sizes};
    }
    bool reached_end =
        reader ? pump(reader, on_batch, context) : cli_fail(cli, CLI_FAILED, "out of memory");
    free(reader);
    if (is_file) {
        close(fd);
    }
    return reached_end;
}

bool read_lines(cli_context *cli, const char *path, line_batch_fn on_batch, void *context) {
    return read_batches(cli, path, 1, on_batch, context);
}

bool read_lines_in_bulk(cli_context *cli, const char *path, line_batch_fn on_batch, void *context) {
    return read_batches(cli, path, BULK_FACTOR, on_batch, context);
}
