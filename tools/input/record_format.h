/* What ITEM_OPTIONS say about the input. */
#ifndef TOOLS_RECORD_FORMAT_H
#define TOOLS_RECORD_FORMAT_H

#include "cli/cli.h"
#include "input/csv_quotes.h"
#include "input/keys.h"

typedef enum key_syntax {
    KEY_IS_RECORD,
    KEY_IN_JSON,
    KEY_IN_CSV,
} key_syntax;

typedef enum keyless_action {
    KEYLESS_STOP,
    KEYLESS_PASS,
    KEYLESS_SKIP,
} keyless_action;

typedef struct record_format {
    char terminator; /* LF or NUL. */
    key_syntax syntax;
    key_fields fields;
    char separator; /* 0 leaves it to the header. */
    csv_quotes quotes;
    uint64_t header_line; /* 0 has the header searched for. */
    keyless_action keyless;
} record_format;

/* False after reporting wrong usage. Free the format either way. */
bool record_format_read(cli_context *cli, record_format *format);
void record_format_free(record_format *format);

#endif
