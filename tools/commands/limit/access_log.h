/* One line of a log in Common or Combined Log Format. Pure. */
#ifndef TOOLS_ACCESS_LOG_H
#define TOOLS_ACCESS_LOG_H

#include <caskit/base.h>

typedef struct log_entry {
    caskit_bytes client; /* Borrowed from the line. */
    int64_t time_s;      /* Since 1970, UTC. */
} log_entry;

/* Returns NULL, or why the line is not an entry. */
const char *access_log_parse(caskit_bytes line, log_entry *entry);

#endif
