/* Results on standard output: a record a line, as fields between tabs or as a JSON object. */
#ifndef TOOLS_OUTPUT_H
#define TOOLS_OUTPUT_H

#include "cli/cli.h"

#include <stdio.h>

/* `name` shows only in JSON. */
void output_bytes(cli_context *cli, const char *name, caskit_bytes value);
void output_text(cli_context *cli, const char *name, const char *value);
void output_int(cli_context *cli, const char *name, int64_t value);
void output_uint(cli_context *cli, const char *name, uint64_t value);
void output_bool(cli_context *cli, const char *name, bool value);
/* 16 hexadecimal digits, as text, since many JSON readers round numbers that large. */
void output_incarnation(cli_context *cli, uint64_t incarnation);
/* Begins a field whose value the caller prints. */
void output_field(cli_context *cli, const char *name);
void output_end_record(cli_context *cli);

/* Each reports a failed write once, and returns whether there has been none. */
bool output_flush(cli_context *cli);
bool output_close(cli_context *cli);

#endif
