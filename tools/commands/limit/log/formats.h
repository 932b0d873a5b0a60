/* The readers behind access_log.h, one for each family of formats. Each returns NULL, or why the
 * line is not a request. */
#ifndef TOOLS_LOG_FORMATS_H
#define TOOLS_LOG_FORMATS_H

#include "access_log.h"

/* Formats with the time in brackets: Common and Combined Log Format, and HAProxy's. */
const char *bracketed_log_parse(log_text line, log_entry *entry);

/* `names` is what follows "#Fields:". */
w3c_columns w3c_log_columns(log_text names);
const char *w3c_log_parse(const w3c_columns *columns, log_text line, log_entry *entry);

const char *json_log_parse(json_log *log, log_text line, log_entry *entry);

#endif
