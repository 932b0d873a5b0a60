#include "input/csv_key.h"

#include "input/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* So many rows below a header are looked at for the true one, in case that was a title. */
    DOUBTED_ROWS = 10
};

struct csv_key_reader {
    const key_fields *columns;
    char given_separator;
    csv_quotes quotes;
    uint64_t header_line;
    bool same_header;

    header_search search;
    header_search below; /* Reads each doubted row as if it were the first. */
    size_t rows_above;
    csv_row *row; /* The search's, once it has found the header. NULL until then. */
    bool in_quotes;
    uint64_t rows;      /* Below this file's header. */
    bool has_gap;       /* A blank row has come there. */
    bool doubts_quotes; /* In this file. */
    plain_reading plain;
    size_t column_count;
    size_t named_columns;
    byte_buffer header;       /* The separator and the column names of this file. */
    byte_buffer first_header; /* And of the first. */
    byte_buffer scratch;
    char separator;
    size_t indexes[]; /* Of the key's columns. */
};

static void begin_file(csv_key_reader *self) {
    self->search = (header_search){.columns = self->columns,
                                   .separator = self->given_separator,
                                   .reads_quotes = self->quotes != CSV_QUOTES_OFF,
                                   .header_line = self->header_line};
    self->row = NULL;
    self->rows = 0;
    self->has_gap = false;
}

static void restart_below(csv_key_reader *self) {
    header_search_free(&self->below);
    self->below = (header_search){.columns = self->columns,
                                  .separator = self->given_separator,
                                  .reads_quotes = self->search.reads_quotes};
    if (self->search.has_sep_line) {
        self->below.separator = self->separator;
    }
}

csv_key_reader *csv_key_reader_new(const key_fields *columns, char separator, csv_quotes quotes,
                                   uint64_t header_line, bool same_header) {
    csv_key_reader *self = calloc(1, sizeof *self + columns->count * sizeof *self->indexes);
    if (self) {
        self->columns = columns;
        self->given_separator = separator;
        self->quotes = quotes;
        self->header_line = header_line;
        self->same_header = same_header;
        begin_file(self);
    }
    return self;
}

key_outcome csv_key_end_file(csv_key_reader *self, record_key *key) {
    bool lacks_header = !self->row && self->search.rows_above > 0;
    key_outcome outcome = lacks_header ? header_search_fail(&self->search, key) : KEY_NO_RECORD;
    header_search_free(&self->search);
    begin_file(self);
    return outcome;
}

size_t csv_key_take_rows_above(csv_key_reader *self) {
    size_t rows = self->rows_above;
    self->rows_above = 0;
    return rows;
}

void csv_key_reader_free(csv_key_reader *self) {
    if (self) {
        header_search_free(&self->search);
        header_search_free(&self->below);
        buffer_free(&self->header);
        buffer_free(&self->first_header);
        buffer_free(&self->scratch);
    }
    free(self);
}

/* Equal for rows with the same separator and fields, whatever their quotes and line ends. */
static void fingerprint(const csv_key_reader *self, byte_buffer *out) {
    out->size = 0;
    for (size_t i = 0; i < csv_row_count(self->row); i++) {
        caskit_bytes field = csv_trimmed(csv_row_field(self->row, i));
        buffer_append(out, field.data, field.size);
        buffer_append(out, (char[]){'\0', self->separator}, 2);
    }
}

/* As in "id, name". In other files a space is part of its value, with quotes or without. */
static bool is_padded(const csv_key_reader *self, caskit_bytes header) {
    const char *text = header.data;
    size_t padded = 0;
    bool in_quotes = false;
    for (size_t i = 0; i + 1 < header.size; i++) {
        in_quotes ^= text[i] == '"' && self->quotes != CSV_QUOTES_OFF;
        padded += !in_quotes && text[i] == self->separator && text[i + 1] == ' ';
    }
    return padded > 0 && padded + 1 == self->column_count;
}

static key_outcome read_header(csv_key_reader *self, caskit_bytes line, record_key *key) {
    key_outcome outcome = header_search_read(&self->search, line, key);
    if (outcome != KEY_HEADER) {
        return outcome;
    }
    self->row = self->search.row;
    self->separator = self->search.separator;
    self->rows_above += self->search.rows_above;
    self->column_count = csv_row_count(self->row);
    self->named_columns = csv_row_filled(self->row, 0);
    restart_below(self);
    /* A header of several lines has shown its quoting already. */
    self->doubts_quotes = self->quotes == CSV_QUOTES_UNSTATED && !self->in_quotes &&
                          csv_quotes_in_doubt(line, self->separator);
    csv_row_drop_padding(self->row, is_padded(self, line));
    for (size_t i = 0; i < self->columns->count; i++) {
        self->indexes[i] = csv_find_column(self->row, self->columns->names[i]);
        if (self->indexes[i] == CSV_SEVERAL_COLUMNS) {
            return key_fail(key, KEY_BAD_RECORD, "the header has several columns named '%s'",
                            self->columns->names[i]);
        }
    }
    bool is_first = self->first_header.size == 0;
    fingerprint(self, &self->header);
    if (is_first) {
        fingerprint(self, &self->first_header);
    }
    if (self->header.failed || self->first_header.failed) {
        return KEY_NO_MEMORY;
    }
    if (self->same_header && !buffer_equals(&self->first_header, buffer_bytes(&self->header))) {
        return key_fail(key, KEY_BAD_RECORD,
                        "the header has other columns, or another separator, than that of the "
                        "first file, so the rows cannot go into one output");
    }
    return is_first ? KEY_HEADER : KEY_NO_RECORD;
}

/* As where files were joined with `cat`. */
static bool repeats_header(csv_key_reader *self) {
    caskit_bytes first = csv_trimmed(csv_row_field(self->row, 0));
    if (first.size >= self->header.size || memcmp(first.data, self->header.data, first.size) != 0) {
        return false;
    }
    fingerprint(self, &self->scratch);
    return buffer_equals(&self->scratch, buffer_bytes(&self->header));
}

/* `line` is the row's last. */
static bool has_two_readings(const csv_key_reader *self, caskit_bytes line) {
    const plain_reading *plain = &self->plain;
    if (plain->lines == 0) {
        return false;
    }
    bool differs = plain_reading_differs(plain, self->row, self->column_count);
    /* With more lines or fields than that, the row has shown that it is quoted. */
    bool may_be_plain = plain->lines == 1 && plain->most_fields <= self->column_count;
    for (size_t i = 0; i < self->columns->count && may_be_plain; i++) {
        differs |= csv_quotes_are_needless(line, self->separator, self->row, self->indexes[i]);
    }
    return differs;
}

/* With one column, a row that reads like the header is a value. */
static bool is_filler(csv_key_reader *self, caskit_bytes line) {
    return csv_row_filled(self->row, 0) == 0 || (self->column_count > 1 && repeats_header(self)) ||
           (!self->in_quotes && header_search_saw_like(&self->search, line));
}

/* As in "Sorted by,id" and then "id,name", where the title was taken for the header. But the key's
 * name can also be a value, as in "id,language" and then "7,id". */
static bool may_be_true_header(const csv_key_reader *self, const csv_row *row) {
    return csv_row_count(row) > 1 && (csv_row_filled(row, 0) > self->named_columns ||
                                      (self->has_gap && self->rows == 0) || !csv_has_data(row));
}

/* KEY_HEADER if the line ends a row that may be the true header, with any separator. */
static key_outcome look_below(csv_key_reader *self, caskit_bytes line, record_key *key) {
    key_outcome outcome = header_search_read(&self->below, line, key);
    if (outcome == KEY_HEADER && !may_be_true_header(self, self->below.row)) {
        outcome = KEY_NO_RECORD;
    }
    if (outcome != KEY_UNFINISHED) {
        restart_below(self);
    }
    return outcome;
}

static key_outcome read_row(csv_key_reader *self, caskit_bytes line, record_key *key) {
    if (has_two_readings(self, line)) {
        return key_fail(key, KEY_BAD_RECORD,
                        "it can be read in two ways; give --csv-quotes on if the quote at the "
                        "start of a field opens a quoted field, or off if it is plain text");
    }
    if (csv_row_filled(self->row, self->column_count) > 0) {
        return key_fail(key, KEY_BAD_RECORD,
                        "the row has %zu fields and the header %zu; a field with '%c' in it needs "
                        "quotes%s",
                        csv_row_count(self->row), self->column_count, self->separator,
                        self->plain.lines > 1 ? CSV_QUOTES_ADVICE : "");
    }
    if (is_filler(self, line)) {
        self->has_gap |= csv_row_filled(self->row, 0) == 0;
        return KEY_NO_RECORD;
    }
    self->rows++;
    bool has_value = false;
    for (size_t i = 0; i < self->columns->count; i++) {
        caskit_bytes field = csv_row_field(self->row, self->indexes[i]);
        has_value |= field.size > 0;
        key_add_field(key, self->columns, i, field);
    }
    return self->scratch.failed ? KEY_NO_MEMORY
           : has_value
               ? KEY_FOUND
               : key_fail(key, KEY_MISSING, "column '%s' is empty", self->columns->names[0]);
}

static key_outcome read_row_line(csv_key_reader *self, caskit_bytes line, record_key *key) {
    if (!self->in_quotes) {
        self->plain = (plain_reading){0};
    }
    if (self->doubts_quotes && (self->in_quotes || memchr(line.data, '"', line.size))) {
        plain_reading_add(&self->plain, line, self->separator);
    }
    csv_row_state state = csv_row_add_line(self->row, line);
    bool is_doubted = !self->header_line && self->rows < DOUBTED_ROWS;
    key_outcome below = is_doubted ? look_below(self, line, key) : KEY_NO_RECORD;
    if (below == KEY_NO_MEMORY) {
        return below;
    }
    if (below == KEY_HEADER && !(state == CSV_ROW_WHOLE && repeats_header(self))) {
        return key_fail(key, KEY_BAD_RECORD,
                        "this row has '%s' too, so the one above may be a title and no header; "
                        "give the header's line with --csv-header-line",
                        self->columns->names[0]);
    }
    return state == CSV_ROW_WHOLE ? read_row(self, line, key) : csv_outcome_without_row(state, key);
}

key_outcome csv_key_read(csv_key_reader *self, caskit_bytes line, record_key *key) {
    line = self->in_quotes ? line : text_without_bom(line);
    key_outcome outcome = (self->row ? read_row_line : read_header)(self, line, key);
    self->in_quotes = outcome == KEY_UNFINISHED;
    return outcome;
}
