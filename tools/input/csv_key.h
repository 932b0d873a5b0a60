/* The keys of the rows of CSV files that begin with a header. */
#ifndef TOOLS_CSV_KEY_H
#define TOOLS_CSV_KEY_H

#include "input/csv_quotes.h"
#include "input/keys.h"

/* For the end of a message on bad quoting. */
#define CSV_QUOTES_ADVICE "; if quotes are plain text in this file, give --csv-quotes off"

typedef struct csv_key_reader csv_key_reader;

/* With a `separator` of 0, each file's header decides it. With `same_header`, a file whose columns
 * or separator differ from the first file's is refused. NULL when out of memory. */
csv_key_reader *csv_key_reader_new(const key_fields *columns, char separator, csv_quotes quotes,
                                   bool same_header);
void csv_key_reader_free(csv_key_reader *self);

/* Takes the next line, with its end. No more can be read after a bad record. */
key_outcome csv_key_read(csv_key_reader *self, caskit_bytes line, record_key *key);

/* The next line is the first of another file. */
void csv_key_end_file(csv_key_reader *self);

#endif
