/* Finds the header of a CSV file, and with it the separator, below any titles and `sep=` line. */
#ifndef TOOLS_CSV_HEADER_H
#define TOOLS_CSV_HEADER_H

#include "input/csv_row.h"
#include "input/keys.h"

#define CSV_USUAL_SEPARATORS ",;\t|"
#define CSV_NO_COLUMN SIZE_MAX
#define CSV_SEVERAL_COLUMNS (SIZE_MAX - 1)

/* For the end of a message on bad quoting. */
#define CSV_QUOTES_ADVICE "; if quotes are plain text in this file, give --csv-quotes off"

/* One way to read the rows. */
typedef struct header_guess {
    csv_row *row;
    csv_row_state state;
    size_t most_filled; /* The most fields with text in a row since the last blank one. */
} header_guess;

/* For one file. Set the first four fields, and zero the rest. */
typedef struct header_search {
    const key_fields *columns;
    char separator; /* 0 leaves it to the file. After KEY_HEADER, the header's. */
    bool reads_quotes;
    uint64_t header_line; /* From 1, or 0 to search. */

    uint64_t lines;
    bool has_sep_line;
    bool has_fence;
    size_t rows_above; /* Not counting blank ones. */
    csv_row *row;      /* After KEY_HEADER, the header. It goes on to read the rows. */

    header_guess guesses[sizeof CSV_USUAL_SEPARATORS - 1];
    /* The row with the most fields, which a message shows if no row has the key's columns. */
    size_t likeliest_filled;
    const char *likeliest_lacks;
    char likeliest[200];
} header_search;

/* Takes the next line. KEY_NO_RECORD for a row above the header. */
key_outcome header_search_read(header_search *self, caskit_bytes line, record_key *key);

/* Says that no row is the header, and returns KEY_BAD_RECORD. */
key_outcome header_search_fail(const header_search *self, record_key *key);
void header_search_free(header_search *self);

/* Whether a field reads like data, as a number or an address does, and not like a column's name. */
bool csv_has_data(const csv_row *row);

/* Case and surrounding spaces count only where they tell two columns apart. */
size_t csv_find_column(const csv_row *header, const char *name);

/* Whether the line is a `sep=` line or a Markdown fence, in a file that had one above its header.
 */
bool header_search_saw_like(const header_search *self, caskit_bytes line);

/* For any state but CSV_ROW_WHOLE. */
key_outcome csv_outcome_without_row(csv_row_state state, record_key *key);

#endif
