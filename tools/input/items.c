#include "input/items.h"

#include "cli/clock.h"
#include "cli/quantity.h"
#include "input/records.h"
#include "input/source.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
    READ_SIZE = 128 << 10,

    /* A batch rewrites nearly every page of a filter, so a larger filter gets larger batches. */
    LEAST_DEFAULT_MEMORY = 64000000,
    MOST_DEFAULT_MEMORY = 240000000,
    MEMORY_PER_CAPACITY = 32,
    LEAST_MEMORY = 1000000,

    /* A pipe holds little, so its writer gets time to go on: the more it has sent, the longer. */
    FIRST_WAIT_US = 2000,
    BYTES_PER_WAIT_US = 4,
    LONGEST_SILENCE_US = 200000,
    /* All waits for one batch take at most a second for each 16 MB of its memory. */
    MEMORY_PER_WAIT_US = 16,
};

_Static_assert(MAX_RECORD_SIZE + 2 * READ_SIZE <= STORE_BLOCK_SIZE, "a record must fit a block");

struct item_reader {
    cli_context *cli;
    item_plan plan;    /* Its paths are those that are yet to be opened. */
    uint64_t memory;   /* For a batch. */
    bool memory_final; /* It was given, or has been fitted to the filter. */
    record_format format;
    source *source; /* NULL between files. */
    bool failed;
    batch_store store;
    record_splitter splitter;
    int64_t waited_us; /* For this batch. */
    item_batch batch;
};

static bool read_memory(item_reader *self) {
    const char *text = cli_value(self->cli, "--batch-memory");
    self->memory = LEAST_DEFAULT_MEMORY;
    self->memory_final = text || !self->plan.capacity;
    return !text || (quantity_parse_bytes(text, &self->memory) && self->memory >= LEAST_MEMORY) ||
           cli_fail(self->cli, CLI_USAGE,
                    "--batch-memory must be a size of at least 1M, as in 500M or 2G, not '%s'",
                    text);
}

static void free_reader(item_reader *self) {
    source_close(self->source);
    splitter_free(&self->splitter);
    store_free(&self->store);
    record_format_free(&self->format);
    free(self);
}

item_reader *items_open(cli_context *cli, item_plan plan) {
    static char dash[] = "-";
    static char *const standard_input[] = {dash, NULL};
    item_reader *self = calloc(1, sizeof *self);
    if (!self) {
        cli_fail(cli, CLI_FAILED, "out of memory");
        return NULL;
    }
    self->cli = cli;
    self->plan = plan;
    self->plan.paths = plan.paths && plan.paths[0] ? plan.paths : standard_input;
    if (record_format_read(cli, &self->format) && read_memory(self) &&
        source_check_all(cli, self->plan.paths) &&
        splitter_init(&self->splitter, cli, &self->format, &self->store, plan.joins_files)) {
        return self;
    }
    free_reader(self);
    return NULL;
}

static bool open_next_file(item_reader *self) {
    const char *path = *self->plan.paths++;
    splitter_begin_file(&self->splitter, source_name(path));
    self->source = source_open(self->cli, path);
    return self->source != NULL;
}

static bool read_more(item_reader *self) {
    char *place = store_text_room(&self->store, self->splitter.unfinished, READ_SIZE);
    if (!place) {
        return splitter_out_of_memory(&self->splitter);
    }
    ssize_t got = source_read(self->source, place, READ_SIZE);
    if (got == READ_NOT_YET) {
        return true;
    }
    if (got < 0) {
        return cli_fail(self->cli, CLI_USAGE, "cannot read %s: %s", self->splitter.next.source,
                        source_failure(self->source));
    }
    if (got == 0) {
        source_close(self->source);
        self->source = NULL;
    }
    store_keep_text(&self->store, (size_t)got);
    return splitter_take(&self->splitter, place, (size_t)got);
}

static bool is_full(item_reader *self) {
    if (!self->memory_final && store_size(&self->store) >= self->memory) {
        uint64_t wanted = self->plan.capacity(self->plan.context) * MEMORY_PER_CAPACITY;
        self->memory = MIN(MAX(wanted, LEAST_DEFAULT_MEMORY), MOST_DEFAULT_MEMORY);
        self->memory_final = true;
    }
    return store_size(&self->store) >= self->memory;
}

static bool more_comes_soon(item_reader *self) {
    if (!self->source) {
        /* Opening a pipe, and learning its format, can take any time. */
        return S_ISREG(source_mode(*self->plan.paths));
    }
    size_t bytes = self->store.text.total;
    uint64_t allowed_us = bytes < PIPE_BUF ? 0 : FIRST_WAIT_US + bytes / BYTES_PER_WAIT_US;
    int64_t left_us = (int64_t)MIN(allowed_us, self->memory / MEMORY_PER_WAIT_US) - self->waited_us;
    int64_t began_us = monotonic_us();
    bool ready = source_ready(self->source, (int)(MIN(MAX(left_us, 0), LONGEST_SILENCE_US) / 1000));
    self->waited_us += monotonic_us() - began_us;
    return ready;
}

const item_batch *items_next(item_reader *self) {
    batch_store *store = &self->store;
    store->record_count = 0;
    self->waited_us = 0;
    while (!self->failed && (self->source || *self->plan.paths)) {
        if (store->record_count > 0 && (is_full(self) || !more_comes_soon(self))) {
            break;
        }
        /* Also drops the text of records that were skipped. A long record stays where it is. */
        if (store->record_count == 0 && store->text.total > self->splitter.unfinished) {
            store_restart(store, self->splitter.unfinished);
        }
        self->failed = !(self->source ? read_more(self) : open_next_file(self));
    }
    self->batch = (item_batch){
        .count = store->keyed ? store->item_count : store->record_count,
        .items = store->keyed ? store->items : store->records,
        .record_count = store->record_count,
        .records = store->records,
        .end_sizes = store->end_sizes,
        .roles = store->roles,
        .header_lacks_bom = self->splitter.header_lacks_bom,
        .first = self->splitter.first,
        .last = self->splitter.last,
    };
    return store->record_count > 0 ? &self->batch : NULL;
}

bool items_close(item_reader *self) {
    if (!self) {
        return false;
    }
    if (self->splitter.keyless > 0) {
        cli_warn("records without the key: %" PRIu64 " %s", self->splitter.keyless,
                 self->format.keyless == KEYLESS_PASS ? "passed" : "skipped");
    }
    if (self->splitter.above_headers > 0) {
        cli_warn("rows above the header: %" PRIu64 " left out", self->splitter.above_headers);
    }
    bool read_all = !self->failed && !self->source && !*self->plan.paths;
    free_reader(self);
    return read_all;
}
