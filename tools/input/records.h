/* Cuts the bytes of files into records, finds their keys, and puts both into a batch's store. */
#ifndef TOOLS_RECORDS_H
#define TOOLS_RECORDS_H

#include "input/batch_store.h"
#include "input/csv_key.h"
#include "input/item_batch.h"
#include "input/json_key.h"
#include "input/record_format.h"

enum {
    /* For a record with a key in it. An item itself has at most CASKIT_MAX_NAME_SIZE bytes. */
    MAX_RECORD_SIZE = 4 << 20
};

typedef struct record_cutter {
    cli_context *cli;
    const record_format *format;
    batch_store *store;
    json_key_reader json;
    csv_key_reader *csv;
    record_key key;

    input_place next;  /* Where the unfinished record begins. */
    size_t unfinished; /* Its bytes so far, which are the last of the store's text. */
    /* If it is a CSV row of several lines: the size and the number of its whole lines so far. */
    size_t line_start;
    uint64_t whole_lines;

    input_place first; /* Of the records in the store. */
    input_place last;
    uint64_t keyless; /* Records that were passed or skipped. */
} record_cutter;

/* False after reporting a failure. Free the cutter either way. */
bool cutter_init(record_cutter *self, cli_context *cli, const record_format *format,
                 batch_store *store, bool joins_files);
void cutter_free(record_cutter *self);

void cutter_begin_file(record_cutter *self, const char *name);

/* Takes `size` new bytes at `place`, which store_text_room gave. 0 of them end the file. False
 * after reporting bad input; the records before it are in the store. */
bool cutter_take(record_cutter *self, const char *place, size_t size);

/* Reports it, and returns false. */
bool cutter_out_of_memory(const record_cutter *self);

#endif
