/* The fields of CSV rows, through libcsv. */
#ifndef TOOLS_CSV_ROW_H
#define TOOLS_CSV_ROW_H

#include <caskit/base.h>

#include <stdbool.h>

typedef struct csv_row csv_row;

typedef enum csv_row_state {
    CSV_ROW_WHOLE,
    CSV_ROW_IN_QUOTES, /* It goes on in the next line. */
    /* No more can be read after these. */
    CSV_ROW_STRAY_QUOTE,
    CSV_ROW_STRAY_RETURN,
    CSV_ROW_NO_MEMORY,
} csv_row_state;

/* Without `reads_quotes`, a quote is text like any other. NULL when out of memory. */
csv_row *csv_row_new(char separator, bool reads_quotes);
void csv_row_free(csv_row *self);

/* Whether spaces around a field, outside any quotes, are dropped. At first they are. */
void csv_row_drop_padding(csv_row *self, bool drops);

/* Takes a line with its end, if it has one. After a whole row, it begins the next. */
csv_row_state csv_row_add_line(csv_row *self, caskit_bytes line);

/* Of a whole row. A field comes without its quotes, and is empty past the last one. */
size_t csv_row_count(const csv_row *self);
caskit_bytes csv_row_field(const csv_row *self, size_t index);
/* How many fields from `first` on have more than spaces in them. */
size_t csv_row_filled(const csv_row *self, size_t first);

/* Without the spaces around it, and without a line end. */
caskit_bytes csv_trimmed(caskit_bytes bytes);

#endif
