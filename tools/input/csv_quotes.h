/*
 * Whether a row means something else if its quotes are plain text. Pure.
 *
 * With commas and semicolons, a quote at the start of a field opens a quoted field. With tabs and
 * other separators, spreadsheets write it that way too, but databases and most scripts quote
 * nothing. Taking their quotes for quoting would join rows, or make two keys one.
 */
#ifndef TOOLS_CSV_QUOTES_H
#define TOOLS_CSV_QUOTES_H

#include "input/csv_row.h"

typedef enum csv_quotes {
    CSV_QUOTES_UNSTATED,
    CSV_QUOTES_ON,
    CSV_QUOTES_OFF,
} csv_quotes;

/* Whether a file with this header may be one that quotes nothing. */
bool csv_quotes_in_doubt(caskit_bytes header, char separator);

/* The lines of one row that was read with quoting, as they are without it. Zero it for each row. */
typedef struct plain_reading {
    size_t lines;
    size_t separators;
    size_t most_fields; /* In one line. */
} plain_reading;

void plain_reading_add(plain_reading *self, caskit_bytes line, char separator);

/* Whether the lines are also valid rows without quoting, with other columns or more of them. */
bool plain_reading_differs(const plain_reading *self, const csv_row *row, size_t column_count);

/* Whether that column of a row of one line is in quotes that its text has no need of. */
bool csv_quotes_are_needless(caskit_bytes line, char separator, const csv_row *row, size_t column);

#endif
