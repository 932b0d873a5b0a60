/* The keys of the rows of CSV files with a header. */
#ifndef TOOLS_CSV_KEY_H
#define TOOLS_CSV_KEY_H

#include "input/csv_header.h"
#include "input/csv_quotes.h"

typedef struct csv_key_reader csv_key_reader;

/* With a `separator` of 0, each file's header decides it, and with a `header_line` of 0 that is
 * searched for. With `same_header`, a file whose columns or separator differ from the first file's
 * is refused. NULL when out of memory. */
csv_key_reader *csv_key_reader_new(const key_fields *columns, char separator, csv_quotes quotes,
                                   uint64_t header_line, bool same_header);
void csv_key_reader_free(csv_key_reader *self);

/* Takes the next line, with its end. No more can be read after a bad record. */
key_outcome csv_key_read(csv_key_reader *self, caskit_bytes line, record_key *key);

/* How many rows were left out above a header that has been read since the last call. */
size_t csv_key_take_rows_above(csv_key_reader *self);

/* The next line is the first of another file. KEY_BAD_RECORD if this one had rows but no header. */
key_outcome csv_key_end_file(csv_key_reader *self, record_key *key);

#endif
