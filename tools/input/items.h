/* The items of files, in batches and in bounded memory. An item is a whole record, or its key. */
#ifndef TOOLS_ITEMS_H
#define TOOLS_ITEMS_H

#include "cli/cli.h"
#include "input/item_batch.h"

/* For the option table of each command that calls items_open. */
/* clang-format off */
#define ITEM_OPTIONS                                                                               \
    {"-z", NULL, "records end in NUL, not in a line break", false},                                \
    {"--json-key", "PATH", "each record is JSON, and its item is this field, as in user.id; "      \
                           "repeat it for a key of several fields", true},                         \
    {"--csv-key", "COLUMN", "the input is CSV with a header, and a row's item is this column; "    \
                            "repeat it for a key of several columns", true},                       \
    {"--csv-separator", "CHAR", "one character, or tab (default: the comma, semicolon, tab or | "  \
                                "that gives the header those columns)", false},                    \
    {"--csv-quotes", "on|off", "whether a quote at the start of a field opens a quoted field "     \
                               "(default: on, but a TSV row that can be read both ways is an "     \
                               "error)", false},                                                   \
    {"--csv-header-line", "N", "the header's line in each file (default: the first with the "      \
                               "key's columns)", false},                                           \
    {"--missing-key", "ACTION", "for a record without the key: stop (default), pass or skip",      \
     false},                                                                                       \
    {"--batch-memory", "SIZE", "the memory for a batch of input (default: 32 bytes for each "      \
                               "item of the filter's capacity, from 64M to 240M)", false}
/* clang-format on */

typedef struct item_reader item_reader;

typedef struct item_plan {
    /* NULL, or ends in NULL. A path of "-", or no path at all, is standard input. */
    char *const *paths;
    /* The records go into one output, so all CSV files must have the same columns. */
    bool joins_files;
    /* Gives the filter's capacity, which sizes the batches. It is called at most once, and only for
     * a long input. NULL keeps the batches at the least default. */
    uint64_t (*capacity)(void *context);
    void *context;
} item_plan;

/* Checks ITEM_OPTIONS and that the files can be read, but reads nothing yet. NULL after reporting
 * a failure. */
item_reader *items_open(cli_context *cli, item_plan plan);

/* A batch holds what has arrived, so a record from a slow pipe is passed on at once. It lasts until
 * the next call. NULL at the end, and after bad input, which is reported. The records before bad
 * input still come first. */
const item_batch *items_next(item_reader *self);

/* Returns whether all input was read without a fault. Accepts NULL, and then returns false. */
bool items_close(item_reader *self);

#endif
