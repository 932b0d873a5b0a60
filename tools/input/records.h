/* Splits the bytes of files into records, finds their keys, and puts both into a batch's store. */
#ifndef TOOLS_RECORDS_H
#define TOOLS_RECORDS_H

#include "input/batch_store.h"
#include "input/csv_key.h"
#include "input/item_batch.h"
#include "input/json_key.h"
#include "input/record_format.h"
#include "input/text.h"

enum {
    /* For a record with a key in it. An item itself has at most CASKIT_MAX_NAME_SIZE bytes. */
    MAX_RECORD_SIZE = 4 << 20
};

typedef struct record_splitter {
    cli_context *cli;
    const record_format *format;
    batch_store *store;
    json_key_reader json;
    csv_key_reader *csv;
    record_key key;

    line_ends ends; /* Of this file. */
    bool has_bom;
    input_place next;  /* Where the unfinished record begins. */
    size_t unfinished; /* Its bytes so far, which are the last of the store's text. */
    /* If it is a CSV row of several lines: the size and the number of its whole lines so far. */
    size_t line_start;
    uint64_t whole_lines;

    input_place first; /* Of the records in the store. */
    input_place last;
    uint64_t keyless;       /* Records that were passed or skipped. */
    uint64_t above_headers; /* Rows that were left out. */
    bool header_lacks_bom;
} record_splitter;

/* False after reporting a failure. Free the splitter either way. */
bool splitter_init(record_splitter *self, cli_context *cli, const record_format *format,
                   batch_store *store, bool joins_files);
void splitter_free(record_splitter *self);

void splitter_begin_file(record_splitter *self, const char *name);

/* Takes `size` new bytes at `place`, which store_text_room gave. 0 of them end the file. False
 * after reporting bad input; the records before it are in the store. */
bool splitter_take(record_splitter *self, const char *place, size_t size);

/* Reports the lack of memory, and returns false. */
bool splitter_out_of_memory(const record_splitter *self);

#endif
