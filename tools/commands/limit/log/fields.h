/* What the readers of every log format share: fields, clients and times. Pure. */
#ifndef TOOLS_LOG_FIELDS_H
#define TOOLS_LOG_FIELDS_H

#include <caskit/base.h>

#include <stdbool.h>

/* A part of a line. */
typedef struct log_text {
    const char *start;
    const char *end;
} log_text;

typedef struct log_entry {
    log_text client;
    int64_t time_ms; /* Since 1970, UTC. */
} log_entry;

size_t log_text_size(log_text text);
bool log_text_is(log_text text, const char *word);
bool log_text_begins(log_text text, const char *prefix);
bool log_text_has(log_text text, const char *part);

/* Takes the next field off `rest`. Spaces and tabs separate fields. Empty when none is left. */
log_text log_take_field(log_text *rest);

/* Whether the text is an IPv4 or IPv6 address and nothing else. */
bool log_is_address(log_text text);

/* The first of a list of forwarded addresses, without its port or brackets. Text that is not made
 * of addresses, such as the user "shop:42", is returned whole. */
log_text log_client(log_text text);

/* For formats that always add ":PORT", also to an IPv6 address without brackets. False if the text
 * is not of that form. */
bool log_client_before_port(log_text text, log_text *client);

/* Reads ISO 8601, or 10/Oct/2000:13:55:36 -0700. Both may have a fraction, and are UTC if they name
 * no zone. False for other text, and for a time before 1970. */
bool log_parse_date(log_text text, int64_t *time_ms);

/* Reads a decimal number of seconds, milliseconds, microseconds or nanoseconds since 1970. Its size
 * tells the unit, for any time from 1974 to the year 5000. */
bool log_parse_epoch(log_text text, int64_t *time_ms);

#endif
