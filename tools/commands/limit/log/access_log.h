/* Finds the client and the time in the lines of a server's access log. Pure. */
#ifndef TOOLS_ACCESS_LOG_H
#define TOOLS_ACCESS_LOG_H

#include "formats.h"

/* One for each file. Begin with zeros, and for a JSON log set the two keys. */
typedef struct access_log {
    json_log json;
    w3c_columns w3c;
} access_log;

typedef enum log_line_kind {
    LOG_REQUEST,
    LOG_IGNORED, /* A blank line or a header. */
    LOG_UNREADABLE,
} log_line_kind;

/* Sets `entry` for a request, and `fault` for an unreadable line. Both last until the next call. */
log_line_kind access_log_parse(access_log *log, caskit_bytes line, log_entry *entry,
                               const char **fault);
void access_log_clear(access_log *log);

#endif
