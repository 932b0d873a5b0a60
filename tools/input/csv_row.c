#include "input/csv_row.h"

#include "input/buffer.h"

#include <csv.h>

#include <string.h>

enum {
    /* libcsv grows its memory by this much at a time. */
    GROWTH = 64 << 10,
    OPTIONS = CSV_REPALL_NL,
};

struct csv_row {
    struct csv_parser parser;
    byte_buffer text; /* All fields, one after the other. */
    byte_buffer ends; /* A uint32_t for each: where it ends in the text. */
    bool reads_quotes;
    bool drops_padding;
    bool ended;
    bool went_on; /* A field came after the end, which therefore was a CR alone. */
};

static int is_space(unsigned char character) {
    return character == ' ';
}

static int is_never_space(unsigned char character) {
    (void)character;
    return 0;
}

void csv_row_drop_padding(csv_row *self, bool drops) {
    self->drops_padding = drops && csv_get_delim(&self->parser) != ' ';
    csv_set_space_func(&self->parser, self->drops_padding ? is_space : is_never_space);
}

csv_row *csv_row_new(char separator, bool reads_quotes) {
    csv_row *self = calloc(1, sizeof *self);
    if (self) {
        self->reads_quotes = reads_quotes;
        csv_init(&self->parser, OPTIONS | CSV_STRICT);
        csv_set_delim(&self->parser, (unsigned char)separator);
        csv_row_drop_padding(self, true);
        csv_set_blk_size(&self->parser, GROWTH);
    }
    return self;
}

void csv_row_free(csv_row *self) {
    if (self) {
        csv_free(&self->parser);
        buffer_free(&self->text);
        buffer_free(&self->ends);
    }
    free(self);
}

static void on_field(void *bytes, size_t size, void *context) {
    csv_row *self = context;
    buffer_append(&self->text, bytes, size);
    uint32_t end = (uint32_t)self->text.size;
    buffer_append(&self->ends, &end, sizeof end);
    self->went_on |= self->ended;
}

static void on_row(int terminator, void *context) {
    (void)terminator;
    csv_row *self = context;
    self->ended = true;
}

static size_t parse(csv_row *self, const char *text, size_t size) {
    return csv_parse(&self->parser, text, size, on_field, on_row, self);
}

/* Strict, since a stray quote within quotes would swallow the rows after it. One in a field without
 * quotes, as in `5" disk`, has only one meaning, and is let through. */
static bool parse_strictly(csv_row *self, const char *text, size_t size) {
    size_t done = parse(self, text, size);
    while (done < size && csv_error(&self->parser) == CSV_EPARSE && !self->parser.quoted) {
        csv_set_opts(&self->parser, OPTIONS);
        done += parse(self, text + done, 1);
        csv_set_opts(&self->parser, OPTIONS | CSV_STRICT);
        done += parse(self, text + done, size - done);
    }
    return done == size;
}

static void add_plain_field(csv_row *self, const char *start, const char *end) {
    while (self->drops_padding && start < end && *start == ' ') {
        start++;
    }
    while (self->drops_padding && start < end && end[-1] == ' ') {
        end--;
    }
    on_field((void *)start, (size_t)(end - start), self);
}

/* libcsv always takes some byte for the quote, so a line without quoting is split here. */
static csv_row_state split_plainly(csv_row *self, const char *text, size_t size) {
    while (size > 0 && (text[size - 1] == '\n' || text[size - 1] == '\r')) {
        size--;
    }
    if (memchr(text, '\r', size)) {
        return CSV_ROW_STRAY_RETURN;
    }
    const char *end = text + size;
    int separator = csv_get_delim(&self->parser);
    for (const char *found; (found = memchr(text, separator, (size_t)(end - text)));
         text = found + 1) {
        add_plain_field(self, text, found);
    }
    add_plain_field(self, text, end);
    self->ended = true;
    return self->text.failed || self->ends.failed ? CSV_ROW_NO_MEMORY : CSV_ROW_WHOLE;
}

csv_row_state csv_row_add_line(csv_row *self, caskit_bytes line) {
    if (self->ended) {
        self->text.size = self->ends.size = 0;
        self->ended = false;
    }
    const char *text = line.data;
    if (!self->reads_quotes) {
        return split_plainly(self, text, line.size);
    }
    bool has_end = line.size > 0 && (text[line.size - 1] == '\n' || text[line.size - 1] == '\r');
    bool parsed = parse_strictly(self, text, line.size) && (has_end || parse(self, "\n", 1) == 1);
    if (self->text.failed || self->ends.failed ||
        (!parsed && csv_error(&self->parser) != CSV_EPARSE)) {
        return CSV_ROW_NO_MEMORY;
    }
    if (self->went_on || (self->ended && self->parser.quoted)) {
        return CSV_ROW_STRAY_RETURN;
    }
    return !parsed ? CSV_ROW_STRAY_QUOTE : self->ended ? CSV_ROW_WHOLE : CSV_ROW_IN_QUOTES;
}

size_t csv_row_count(const csv_row *self) {
    return self->ends.size / sizeof(uint32_t);
}

static size_t end_of_field(const csv_row *self, size_t index) {
    uint32_t end;
    memcpy(&end, self->ends.data + index * sizeof end, sizeof end);
    return end;
}

caskit_bytes csv_row_field(const csv_row *self, size_t index) {
    if (index >= csv_row_count(self) || self->text.size == 0) {
        return (caskit_bytes){"", 0};
    }
    size_t start = index > 0 ? end_of_field(self, index - 1) : 0;
    return (caskit_bytes){self->text.data + start, end_of_field(self, index) - start};
}

caskit_bytes csv_trimmed(caskit_bytes bytes) {
    const char *start = bytes.data;
    const char *end = start + bytes.size;
    while (start < end && *start == ' ') {
        start++;
    }
    while (start < end && (end[-1] == ' ' || end[-1] == '\r' || end[-1] == '\n')) {
        end--;
    }
    return (caskit_bytes){start, (size_t)(end - start)};
}

size_t csv_row_filled(const csv_row *self, size_t first) {
    size_t filled = 0;
    for (size_t i = first; i < csv_row_count(self); i++) {
        filled += csv_trimmed(csv_row_field(self, i)).size > 0;
    }
    return filled;
}
