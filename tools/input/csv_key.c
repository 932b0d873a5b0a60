#include "input/csv_key.h"

#include "input/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#define USUAL_SEPARATORS ",;\t|"
#define NO_COLUMN SIZE_MAX
#define SEVERAL_COLUMNS (SIZE_MAX - 1)

enum {
    MAX_SEPARATORS = sizeof USUAL_SEPARATORS - 1,
    SHOWN_HEADER_SIZE = 200,
};

/* One way to read the header. */
typedef struct header_guess {
    csv_row *row;
    csv_row_state state;
} header_guess;

struct csv_key_reader {
    const key_fields *columns;
    char separators[MAX_SEPARATORS + 1];
    csv_quotes quotes;
    bool same_header;

    header_guess guesses[MAX_SEPARATORS]; /* One for each separator, while the header is read. */
    csv_row *row;                         /* The guess that won. NULL until then. */
    bool in_quotes;
    bool doubts_quotes; /* In this file. */
    plain_reading plain;
    size_t column_count;
    byte_buffer header;       /* The separator and the column names of this file. */
    byte_buffer first_header; /* And of the first. */
    byte_buffer scratch;
    char separator;
    size_t indexes[]; /* Of the key's columns. */
};

csv_key_reader *csv_key_reader_new(const key_fields *columns, char separator, csv_quotes quotes,
                                   bool same_header) {
    csv_key_reader *self = calloc(1, sizeof *self + columns->count * sizeof *self->indexes);
    if (self) {
        self->columns = columns;
        self->quotes = quotes;
        self->same_header = same_header;
        memcpy(self->separators, separator ? &separator : USUAL_SEPARATORS,
               separator ? 1 : MAX_SEPARATORS);
    }
    return self;
}

void csv_key_end_file(csv_key_reader *self) {
    for (size_t i = 0; i < MAX_SEPARATORS; i++) {
        csv_row_free(self->guesses[i].row);
        self->guesses[i] = (header_guess){0};
    }
    self->row = NULL;
}

void csv_key_reader_free(csv_key_reader *self) {
    if (self) {
        csv_key_end_file(self);
        buffer_free(&self->header);
        buffer_free(&self->first_header);
        buffer_free(&self->scratch);
    }
    free(self);
}

static caskit_bytes trimmed(caskit_bytes bytes) {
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

static size_t match_column(const csv_row *header, const char *name, bool exactly) {
    size_t found = NO_COLUMN;
    size_t size = strlen(name);
    for (size_t i = 0; i < csv_row_count(header); i++) {
        caskit_bytes field = exactly ? csv_row_field(header, i) : trimmed(csv_row_field(header, i));
        if (field.size == size && (exactly ? strncmp : strncasecmp)(field.data, name, size) == 0) {
            found = found == NO_COLUMN ? i : SEVERAL_COLUMNS;
        }
    }
    return found;
}

/* Case and surrounding spaces count only where they tell two columns apart. */
static size_t find_column(const csv_row *header, const char *name) {
    size_t found = match_column(header, name, true);
    return found != NO_COLUMN ? found : match_column(header, name, false);
}

/* NULL if the header has all of the key's columns. */
static const char *lacking_column(const csv_key_reader *self, const csv_row *header) {
    for (size_t i = 0; i < self->columns->count; i++) {
        if (find_column(header, self->columns->names[i]) == NO_COLUMN) {
            return self->columns->names[i];
        }
    }
    return NULL;
}

static bool is_empty_from(const csv_row *row, size_t first) {
    for (size_t i = first; i < csv_row_count(row); i++) {
        if (trimmed(csv_row_field(row, i)).size > 0) {
            return false;
        }
    }
    return true;
}

static key_outcome outcome_without_row(csv_row_state state, record_key *key) {
    switch (state) {
    case CSV_ROW_IN_QUOTES:
        return KEY_UNFINISHED;
    case CSV_ROW_STRAY_QUOTE:
        return key_fail(key, KEY_BAD_RECORD,
                        "text follows a closing quote; a quote within quotes is written as "
                        "\"\"" CSV_QUOTES_ADVICE);
    case CSV_ROW_STRAY_RETURN:
        return key_fail(key, KEY_BAD_RECORD,
                        "it has a CR outside quotes; if CR ends the rows, convert the file with "
                        "\"tr '\\r' '\\n'\"");
    default:
        return KEY_NO_MEMORY;
    }
}

/* Equal for rows with the same separator and fields, whatever their quotes and line ends. */
static void fingerprint(const csv_key_reader *self, byte_buffer *out) {
    out->size = 0;
    for (size_t i = 0; i < csv_row_count(self->row); i++) {
        caskit_bytes field = trimmed(csv_row_field(self->row, i));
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

static key_outcome adopt_header(csv_key_reader *self, size_t guess, caskit_bytes line,
                                record_key *key) {
    self->row = self->guesses[guess].row;
    self->separator = self->separators[guess];
    self->column_count = csv_row_count(self->row);
    /* A header of several lines has shown its quoting already. */
    self->doubts_quotes = self->quotes == CSV_QUOTES_UNSTATED && !self->in_quotes &&
                          csv_quotes_in_doubt(line, self->separator);
    csv_row_drop_padding(self->row, is_padded(self, line));
    for (size_t i = 0; i < self->columns->count; i++) {
        self->indexes[i] = find_column(self->row, self->columns->names[i]);
        if (self->indexes[i] == SEVERAL_COLUMNS) {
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

/* A guess with the key's columns beats one that needs more lines, which beats the rest. Among
 * equals, the more columns the better. */
static size_t score_guess(const csv_key_reader *self, const header_guess *guess) {
    switch (guess->state) {
    case CSV_ROW_NO_MEMORY:
        return SIZE_MAX;
    case CSV_ROW_IN_QUOTES:
        return UINT32_MAX / 2;
    case CSV_ROW_WHOLE:
        return (lacking_column(self, guess->row) ? 1 : UINT32_MAX / 2) + csv_row_count(guess->row);
    default:
        return 0;
    }
}

static key_outcome read_header(csv_key_reader *self, caskit_bytes line, record_key *key) {
    size_t best = 0;
    size_t best_score = 0;
    for (size_t i = 0; self->separators[i]; i++) {
        header_guess *guess = &self->guesses[i];
        if (!guess->row) {
            guess->row = csv_row_new(self->separators[i], self->quotes != CSV_QUOTES_OFF);
            guess->state = CSV_ROW_IN_QUOTES;
        }
        if (guess->state == CSV_ROW_IN_QUOTES) {
            guess->state = guess->row ? csv_row_add_line(guess->row, line) : CSV_ROW_NO_MEMORY;
            size_t score = score_guess(self, guess);
            best = score >= best_score + (best_score > 0) ? i : best;
            best_score = MAX(score, best_score);
        }
    }
    const header_guess *guess = &self->guesses[best];
    if (guess->state != CSV_ROW_WHOLE) {
        return outcome_without_row(guess->state, key);
    }
    const char *lacking = lacking_column(self, guess->row);
    if (!lacking) {
        return adopt_header(self, best, line, key);
    }
    if (is_empty_from(guess->row, 0)) {
        csv_key_end_file(self);
        return KEY_NO_RECORD;
    }
    line = trimmed(line);
    return key_fail(key, KEY_BAD_RECORD,
                    "the header has no column '%s'; the first row must name the columns, and it "
                    "is: %.*s",
                    lacking, (int)MIN(line.size, SHOWN_HEADER_SIZE), (const char *)line.data);
}

/* As where files were joined with `cat`. */
static bool repeats_header(csv_key_reader *self) {
    caskit_bytes first = trimmed(csv_row_field(self->row, 0));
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

static key_outcome read_row(csv_key_reader *self, caskit_bytes line, record_key *key) {
    if (has_two_readings(self, line)) {
        return key_fail(key, KEY_BAD_RECORD,
                        "it can be read in two ways; give --csv-quotes on if the quote at the "
                        "start of a field opens a quoted field, or off if it is plain text");
    }
    if (!is_empty_from(self->row, self->column_count)) {
        return key_fail(key, KEY_BAD_RECORD,
                        "the row has %zu fields and the header %zu; a field with '%c' in it needs "
                        "quotes%s",
                        csv_row_count(self->row), self->column_count, self->separator,
                        self->plain.lines > 1 ? CSV_QUOTES_ADVICE : "");
    }
    /* With one column, a row that reads like the header is a value. */
    if (is_empty_from(self->row, 0) || (self->column_count > 1 && repeats_header(self))) {
        return KEY_NO_RECORD;
    }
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
    return state == CSV_ROW_WHOLE ? read_row(self, line, key) : outcome_without_row(state, key);
}

key_outcome csv_key_read(csv_key_reader *self, caskit_bytes line, record_key *key) {
    line = self->in_quotes ? line : text_without_bom(line);
    key_outcome outcome = (self->row ? read_row_line : read_header)(self, line, key);
    self->in_quotes = outcome == KEY_UNFINISHED;
    return outcome;
}
