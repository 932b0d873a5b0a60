#include "input/csv_quotes.h"

#include <sys/param.h>

static size_t count_of(caskit_bytes text, char wanted) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++) {
        count += ((const char *)text.data)[i] == wanted;
    }
    return count;
}

/* The first column from `first` on whose field begins with a quote, or SIZE_MAX. */
static size_t find_quoted(caskit_bytes line, char separator, size_t first) {
    const char *text = line.data;
    size_t column = 0;
    bool at_start = true;
    for (size_t i = 0; i < line.size; i++) {
        if (at_start && text[i] == '"' && column >= first) {
            return column;
        }
        column += text[i] == separator;
        at_start = text[i] == separator || (at_start && text[i] == ' ');
    }
    return SIZE_MAX;
}

/* A writer that quotes the name of a column quotes its values too. */
bool csv_quotes_in_doubt(caskit_bytes header, char separator) {
    return separator != ',' && separator != ';' && find_quoted(header, separator, 0) == SIZE_MAX;
}

void plain_reading_add(plain_reading *self, caskit_bytes line, char separator) {
    size_t separators = count_of(line, separator);
    self->lines++;
    self->separators += separators;
    self->most_fields = MAX(self->most_fields, separators + 1);
}

/* Quotes that swallow a row swallow one of its separators too, if rows have any. So a line break
 * within a cell, as spreadsheets write it, raises no doubt. */
bool plain_reading_differs(const plain_reading *self, const csv_row *row, size_t column_count) {
    bool swallows =
        column_count == 1 ? self->lines > 1 : self->separators >= MAX(csv_row_count(row), 1);
    return swallows && self->most_fields <= column_count;
}

bool csv_quotes_are_needless(caskit_bytes line, char separator, const csv_row *row, size_t column) {
    caskit_bytes value = csv_row_field(row, column);
    return find_quoted(line, separator, column) == column && count_of(value, '"') == 0 &&
           count_of(value, separator) == 0;
}
