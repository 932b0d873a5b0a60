/* The readers behind access_log.h, one for each family of formats. Each returns NULL, or why the
 * line is not a request. */
#ifndef TOOLS_LOG_FORMATS_H
#define TOOLS_LOG_FORMATS_H

#include "fields.h"
#include "input/buffer.h"
#include "input/json_record.h"

/* What a W3C log's "#Fields:" line said. Columns count from 1, and 0 is one that is missing. */
typedef struct w3c_columns {
    size_t count;
    size_t date;
    size_t time;
    size_t client;
} w3c_columns;

typedef struct json_log {
    const char *client_key;
    const char *time_key;
    json_record record;
    byte_buffer client_digits;
    byte_buffer time_digits;
    char fault[320];
} json_log;

/* Formats with the time in brackets: Common and Combined Log Format, and HAProxy's. */
const char *bracketed_log_parse(log_text line, log_entry *entry);

/* `names` is what follows "#Fields:". */
w3c_columns w3c_log_columns(log_text names);
const char *w3c_log_parse(const w3c_columns *columns, log_text line, log_entry *entry);

const char *json_log_parse(json_log *log, log_text line, log_entry *entry);

#endif
