#include "input/csv_header.h"

#include "input/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

enum {
    /* Past these, it is likelier that the column's name is mistyped. */
    MOST_ROWS_ABOVE = 100,
    YEAR_DIGITS = 4,
};

void header_search_free(header_search *self) {
    for (size_t i = 0; i < sizeof self->guesses / sizeof self->guesses[0]; i++) {
        csv_row_free(self->guesses[i].row);
    }
}

/* The separator that a line such as `sep=;` gives to Excel, or 0 for any other line. */
static char stated_separator(caskit_bytes line) {
    line = csv_trimmed(line);
    const char *text = line.data;
    bool is_quoted = line.size > 2 && text[0] == '"' && text[line.size - 1] == '"';
    text += is_quoted;
    bool states_one = line.size == (is_quoted ? 7 : 5) && strncasecmp(text, "sep=", 4) == 0;
    return (char)(states_one && text[4] != '"' ? text[4] : '\0');
}

bool header_search_saw_like(const header_search *self, caskit_bytes line) {
    return (self->has_sep_line && stated_separator(line) == self->separator) ||
           (self->has_fence && text_is_fence(line));
}

static size_t match_column(const csv_row *header, const char *name, bool exactly) {
    size_t found = CSV_NO_COLUMN;
    size_t size = strlen(name);
    for (size_t i = 0; i < csv_row_count(header); i++) {
        caskit_bytes field =
            exactly ? csv_row_field(header, i) : csv_trimmed(csv_row_field(header, i));
        if (field.size == size && (exactly ? strncmp : strncasecmp)(field.data, name, size) == 0) {
            found = found == CSV_NO_COLUMN ? i : CSV_SEVERAL_COLUMNS;
        }
    }
    return found;
}

size_t csv_find_column(const csv_row *header, const char *name) {
    size_t found = match_column(header, name, true);
    return found != CSV_NO_COLUMN ? found : match_column(header, name, false);
}

/* A name can have a few digits, as in "line1", or be a year. */
static bool is_data(caskit_bytes field) {
    const char *text = field.data;
    size_t digits = 0;
    size_t letters = 0;
    for (size_t i = 0; i < field.size; i++) {
        digits += text[i] >= '0' && text[i] <= '9';
        letters += (unsigned char)text[i] >= 'A';
    }
    bool is_year = field.size == YEAR_DIGITS && digits == YEAR_DIGITS;
    return digits > YEAR_DIGITS || (digits > 0 && letters == 0 && !is_year) ||
           (field.size > 1 && memchr(text + 1, '@', field.size - 1));
}

bool csv_has_data(const csv_row *row) {
    bool has_data = false;
    for (size_t i = 0; i < csv_row_count(row); i++) {
        has_data |= is_data(csv_trimmed(csv_row_field(row, i)));
    }
    return has_data;
}

/* NULL if the header has all of the key's columns. */
static const char *lacking_column(const header_search *self, const csv_row *header) {
    for (size_t i = 0; i < self->columns->count; i++) {
        if (csv_find_column(header, self->columns->names[i]) == CSV_NO_COLUMN) {
            return self->columns->names[i];
        }
    }
    return NULL;
}

key_outcome csv_outcome_without_row(csv_row_state state, record_key *key) {
    switch (state) {
    case CSV_ROW_IN_QUOTES:
        return KEY_UNFINISHED;
    case CSV_ROW_STRAY_QUOTE:
        return key_fail(key, KEY_BAD_RECORD,
                        "text follows a closing quote; a quote within quotes is written as "
                        "\"\"" CSV_QUOTES_ADVICE);
    case CSV_ROW_STRAY_RETURN:
        return key_fail(key, KEY_BAD_RECORD,
                        "it has a CR outside quotes, though the first row ends in LF; if CR ends "
                        "rows too, convert the file with \"tr '\\r' '\\n'\"");
    default:
        return KEY_NO_MEMORY;
    }
}

/* A guess with the key's columns beats one that needs more lines, which beats the rest. Among
 * equals, the more columns the better. */
static size_t score_guess(const header_search *self, const header_guess *guess) {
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

static size_t guess_count(const header_search *self) {
    return self->separator ? 1 : strlen(CSV_USUAL_SEPARATORS);
}

static char separator_of(const header_search *self, size_t guess) {
    return (char)(self->separator ? self->separator : CSV_USUAL_SEPARATORS[guess]);
}

static size_t best_guess(header_search *self, caskit_bytes line) {
    size_t best = 0;
    size_t best_score = 0;
    for (size_t i = 0; i < guess_count(self); i++) {
        header_guess *guess = &self->guesses[i];
        if (!guess->row) {
            guess->row = csv_row_new(separator_of(self, i), self->reads_quotes);
            guess->state = CSV_ROW_IN_QUOTES;
        }
        if (guess->state == CSV_ROW_IN_QUOTES) {
            guess->state = guess->row ? csv_row_add_line(guess->row, line) : CSV_ROW_NO_MEMORY;
            size_t score = score_guess(self, guess);
            best = score >= best_score + (best_score > 0) ? i : best;
            best_score = MAX(score, best_score);
        }
    }
    return best;
}

static size_t filled_in(const header_guess *guess) {
    return guess->state == CSV_ROW_WHOLE ? csv_row_filled(guess->row, 0) : 1;
}

key_outcome header_search_fail(const header_search *self, record_key *key) {
    if (self->header_line) {
        return key_fail(key, KEY_BAD_RECORD,
                        "line %" PRIu64 " (--csv-header-line) has no column '%s'",
                        self->header_line,
                        self->likeliest_lacks ? self->likeliest_lacks : self->columns->names[0]);
    }
    return key_fail(key, KEY_BAD_RECORD,
                    "the header has no column '%s'; the first row must name the columns, after any "
                    "titles, and it seems to be: %s",
                    self->likeliest_lacks, self->likeliest);
}

static key_outcome pass_row(header_search *self, const header_guess *best, caskit_bytes line,
                            record_key *key) {
    size_t filled = filled_in(best);
    if (filled > self->likeliest_filled) {
        line = csv_trimmed(line);
        self->likeliest_filled = filled;
        self->likeliest_lacks = best->state == CSV_ROW_WHOLE ? lacking_column(self, best->row)
                                                             : self->columns->names[0];
        snprintf(self->likeliest, sizeof self->likeliest, "%.*s", (int)line.size,
                 (const char *)line.data);
    }
    for (size_t i = 0; i < guess_count(self); i++) {
        header_guess *guess = &self->guesses[i];
        size_t most_filled = filled > 0 ? MAX(guess->most_filled, filled_in(guess)) : 0;
        csv_row_free(guess->row);
        *guess = (header_guess){.most_filled = most_filled};
    }
    self->rows_above += filled > 0;
    bool gives_up = self->header_line || self->rows_above > MOST_ROWS_ABOVE;
    return gives_up ? header_search_fail(self, key) : KEY_NO_RECORD;
}

/* A title may have quotes anywhere. A row with the column's name in it is a faulty header. */
static bool may_be_title(const header_search *self, const header_guess *guess, caskit_bytes line) {
    const char *name = self->columns->names[0];
    return guess->state == CSV_ROW_STRAY_QUOTE && !memmem(line.data, line.size, name, strlen(name));
}

key_outcome header_search_read(header_search *self, caskit_bytes line, record_key *key) {
    self->lines++;
    char stated = stated_separator(line);
    if (stated && !self->guesses[0].row) {
        self->separator = (char)(self->separator ? self->separator : stated);
        self->has_sep_line = true;
        return KEY_NO_RECORD;
    }
    if (text_is_fence(line) && !self->guesses[0].row) {
        self->has_fence = true;
        return KEY_NO_RECORD;
    }
    if (self->lines < self->header_line) {
        self->rows_above += csv_trimmed(line).size > 0;
        return KEY_NO_RECORD;
    }
    size_t best = best_guess(self, line);
    const header_guess *guess = &self->guesses[best];
    if (guess->state != CSV_ROW_WHOLE && !may_be_title(self, guess, line)) {
        return csv_outcome_without_row(guess->state, key);
    }
    if (guess->state != CSV_ROW_WHOLE || lacking_column(self, guess->row)) {
        return pass_row(self, guess, line, key);
    }
    /* With a mistyped name, a value could pass for the header, and the rows above it be lost. */
    if (guess->most_filled >= filled_in(guess)) {
        return key_fail(key, KEY_BAD_RECORD,
                        "this row has '%s', but one above it has as many fields, and may be the "
                        "header: %s; if this is the header, put a blank line before it, or give "
                        "its line with --csv-header-line",
                        self->columns->names[0], self->likeliest);
    }
    self->row = guess->row;
    self->separator = separator_of(self, best);
    return KEY_HEADER;
}
