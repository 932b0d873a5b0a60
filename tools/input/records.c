#include "input/records.h"

#include <inttypes.h>
#include <string.h>

bool splitter_out_of_memory(const record_splitter *self) {
    return cli_fail(self->cli, CLI_FAILED, "out of memory; a smaller --batch-memory needs less");
}

bool splitter_init(record_splitter *self, cli_context *cli, const record_format *format,
                   batch_store *store, bool joins_files) {
    *self = (record_splitter){.cli = cli, .format = format, .store = store};
    store->keyed = format->syntax != KEY_IS_RECORD;
    if (format->syntax == KEY_IN_CSV) {
        self->csv = csv_key_reader_new(&format->fields, format->separator, format->quotes,
                                       format->header_line, joins_files);
        return self->csv || splitter_out_of_memory(self);
    }
    return true;
}

void splitter_free(record_splitter *self) {
    json_key_reader_free(&self->json);
    csv_key_reader_free(self->csv);
    buffer_free(&self->key.bytes);
}

void splitter_begin_file(record_splitter *self, const char *name) {
    self->next = (input_place){name, 1};
    self->ends = self->format->terminator ? ENDS_UNKNOWN : ENDS_NUL;
}

static bool refuse(const record_splitter *self, const char *cause, const char *advice) {
    return cli_fail(self->cli, CLI_USAGE, "%s: %s %" PRIu64 ": %s%s", self->next.source,
                    self->format->terminator ? "line" : "record", self->next.line, cause, advice);
}

static size_t size_limit(const record_splitter *self) {
    return self->store->keyed ? MAX_RECORD_SIZE : CASKIT_MAX_NAME_SIZE;
}

static bool refuse_long_record(record_splitter *self, caskit_bytes record) {
    if (self->format->terminator && self->whole_lines == 0) {
        return text_refuse_long_line(self->cli, self->next.source, self->next.line, record,
                                     size_limit(self));
    }
    key_fail(&self->key, KEY_BAD_RECORD, "it is over the limit of %zu bytes", size_limit(self));
    return refuse(self, self->key.cause,
                  self->csv ? "; a quote in it may never be closed" CSV_QUOTES_ADVICE
                            : "; with -z, NUL must end it");
}

/* Moves on by so many lines, which gave the last `kept` records of the store. */
static void pass_lines(record_splitter *self, uint64_t lines, size_t kept) {
    if (kept > 0) {
        self->first = kept == self->store->record_count ? self->next : self->first;
        self->last = (input_place){self->next.source, self->next.line + lines - 1};
    }
    self->next.line += lines;
}

static bool accept_outcome(record_splitter *self, key_outcome outcome) {
    if (outcome == KEY_NO_MEMORY || self->key.bytes.failed) {
        return splitter_out_of_memory(self);
    }
    switch (outcome) {
    case KEY_FOUND:
        if (self->key.bytes.size > CASKIT_MAX_NAME_SIZE) {
            key_fail(&self->key, KEY_BAD_RECORD, "the key is over the limit of %d bytes",
                     CASKIT_MAX_NAME_SIZE);
            return refuse(self, self->key.cause, "");
        }
        return store_add_key(self->store, buffer_bytes(&self->key.bytes)) ||
               splitter_out_of_memory(self);
    case KEY_MISSING:
        if (self->format->keyless == KEYLESS_STOP) {
            return refuse(self, self->key.cause, "; --missing-key pass or skip would go on");
        }
        self->keyless++;
        return true;
    case KEY_HEADER:
        self->header_lacks_bom = self->has_bom && self->next.line > 1;
        /* Falls through. */
    case KEY_NO_RECORD:
        self->above_headers += self->csv ? csv_key_take_rows_above(self->csv) : 0;
        return true;
    case KEY_BAD_RECORD:
        return refuse(self, self->key.cause, "");
    default:
        return true;
    }
}

/* `record` is all of it so far, and its last line is new. */
static bool take_keyed_line(record_splitter *self, caskit_bytes record, uint8_t end_size) {
    size_t whole_size = record.size + end_size;
    caskit_bytes line = {(const char *)record.data + self->line_start,
                         whole_size - self->line_start};
    key_outcome outcome = self->csv ? csv_key_read(self->csv, line, &self->key)
                                    : json_key_read(&self->json, &self->format->fields,
                                                    text_without_bom(record), &self->key);
    self->whole_lines++;
    self->line_start = outcome == KEY_UNFINISHED ? whole_size : 0;
    if (outcome == KEY_UNFINISHED) {
        return true;
    }
    if (!accept_outcome(self, outcome)) {
        return false;
    }
    bool kept =
        outcome == KEY_MISSING ? self->format->keyless == KEYLESS_PASS : outcome != KEY_NO_RECORD;
    batch_store *store = self->store;
    if (kept) {
        /* A spreadsheet needs the byte-order mark before the header to read the output as UTF-8. */
        store->records[store->record_count] =
            outcome == KEY_HEADER ? record : text_without_bom(record);
        store->end_sizes[store->record_count] = end_size;
        store->roles[store->record_count++] = outcome == KEY_FOUND    ? RECORD_KEYED
                                              : outcome == KEY_HEADER ? RECORD_HEADER
                                                                      : RECORD_KEYLESS;
    }
    pass_lines(self, self->whole_lines, kept);
    self->whole_lines = 0;
    return true;
}

static bool take_line(record_splitter *self, caskit_bytes record, uint8_t end_size) {
    bool is_first = self->next.line == 1 && self->whole_lines == 0;
    /* In CSV a CR may be in quotes, and any other is refused. */
    if (is_first && !text_check_first_line(self->cli, self->next.source, record,
                                           self->csv ? ENDS_ANY : self->ends)) {
        return false;
    }
    caskit_bytes bare = is_first ? text_without_bom(record) : record;
    self->has_bom = is_first ? bare.size < record.size : self->has_bom;
    if (bare.size > size_limit(self)) {
        return refuse_long_record(self, bare);
    }
    batch_store *store = self->store;
    if (store->keyed) {
        return take_keyed_line(self, record, end_size);
    }
    /* A file of nothing but a byte-order mark has no line. */
    bool kept = bare.size > 0 || end_size > 0;
    store->records[store->record_count] = bare;
    store->end_sizes[store->record_count] = end_size;
    store->record_count += kept;
    pass_lines(self, 1, kept);
    return true;
}

/* A shortcut for take_line, through the ordinary records of input without keys. Returns where they
 * end. */
static const char *take_plain_run(record_splitter *self, const char *start, const char *end) {
    batch_store *store = self->store;
    caskit_bytes *records = store->records + store->record_count;
    uint8_t *end_sizes = store->end_sizes + store->record_count;
    char terminator = self->format->terminator;
    size_t count = 0;
    for (const char *found; (found = memchr(start, terminator, (size_t)(end - start))) &&
                            found - start <= CASKIT_MAX_NAME_SIZE;
         start = found + 1) {
        uint8_t end_size = text_end_size(start, found);
        records[count] = (caskit_bytes){start, (size_t)(found - start) + 1 - end_size};
        end_sizes[count++] = end_size;
    }
    store->record_count += count;
    pass_lines(self, count, count);
    return start;
}

static bool end_file(record_splitter *self) {
    if (self->line_start > 0) {
        return refuse(self, "a quote is never closed", CSV_QUOTES_ADVICE);
    }
    self->next.line -= self->next.line > 1;
    return !self->csv || accept_outcome(self, csv_key_end_file(self->csv, &self->key));
}

bool splitter_take(record_splitter *self, const char *place, size_t size) {
    const char *start = place - self->unfinished;
    const char *end = place + size;
    size_t longest = size_limit(self) + TEXT_LINE_SLACK;
    if (self->ends == ENDS_UNKNOWN) {
        caskit_bytes all = {start, (size_t)(end - start)};
        self->ends = text_learn_ends(all, size == 0 || all.size > longest, self->csv != NULL);
        place = self->ends == ENDS_ANY ? start : place;
    } else if (self->ends == ENDS_ANY && self->unfinished > self->line_start) {
        place--; /* It may be a CR that has waited. */
    }
    if (!store_reserve_records(self->store, (size_t)(end - place) + 1)) {
        return splitter_out_of_memory(self);
    }
    uint8_t end_size;
    while ((place = text_find_end(self->ends, start, (caskit_bytes){place, (size_t)(end - place)},
                                  size == 0, &end_size))) {
        if (!take_line(self, (caskit_bytes){start, (size_t)(place - start) - end_size}, end_size)) {
            return false;
        }
        if (!self->store->keyed && self->ends != ENDS_ANY) {
            place = take_plain_run(self, place, end);
        }
        start = self->line_start > 0 ? start : place;
    }
    caskit_bytes rest = {start, (size_t)(end - start)};
    self->unfinished = size > 0 ? rest.size : 0;
    /* The rest is a last line, or is too long to wait for its end. */
    bool is_line = rest.size > (size > 0 ? longest : self->line_start);
    return (!is_line || take_line(self, rest, 0)) && (size > 0 || end_file(self));
}
