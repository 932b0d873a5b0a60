/* What all readers of lines check, so that a file that is not lines does not pass for them. */
#ifndef TOOLS_TEXT_H
#define TOOLS_TEXT_H

#include "cli/cli.h"

#include <string.h>

enum {
    /* What a line may have beyond its limit while its LF has yet to come: a BOM and a CR. */
    TEXT_LINE_SLACK = 4
};

/* The bytes after a UTF-8 byte-order mark, if they begin with one. */
static inline caskit_bytes text_without_bom(caskit_bytes text) {
    bool has_bom = text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0;
    return has_bom ? (caskit_bytes){(const char *)text.data + 3, text.size - 3} : text;
}

/* Refuses UTF-16, and warns of a file whose lines end in CR alone. `is_whole_file` says that no LF
 * follows the line. Returns whether to go on. */
bool text_check_first_line(cli_context *cli, const char *source, caskit_bytes line,
                           bool is_whole_file);

/* Reports the line, and returns false. */
bool text_refuse_long_line(cli_context *cli, const char *source, uint64_t number, caskit_bytes line,
                           size_t limit);

#endif
