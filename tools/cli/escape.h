/* Writes text that others chose, so that it cannot end a field or steer a terminal. */
#ifndef TOOLS_ESCAPE_H
#define TOOLS_ESCAPE_H

#include <caskit/base.h>

#include <stdio.h>

/* The two characters that stand for a backslash, tab, LF or CR; NULL for any other character. Keys
 * of several fields are built with these too, so a change would alter the items of stored filters.
 */
const char *escape_sequence(uint32_t code);

/* For scripts: writes backslash, tab, LF and CR as \\, \t, \n and \r, and alters nothing else. */
void escape_field(FILE *out, caskit_bytes text);

/* For people: the same, and \xNN for each byte of another control character or of bad UTF-8. */
void escape_visibly(FILE *out, caskit_bytes text);

/* As escape_visibly, but backslashes stay single, since a message may quote a shell command. */
void escape_message(FILE *out, caskit_bytes text);

/* With its quotes. A byte that is not UTF-8 becomes U+DC80 to U+DCFF, as in Python's
 * surrogateescape. */
void escape_json(FILE *out, caskit_bytes text);

#endif
