/* Where lines end, and the checks that keep a file that is not lines from passing for them. */
#ifndef TOOLS_TEXT_H
#define TOOLS_TEXT_H

#include "cli/cli.h"

#include <string.h>

enum {
    /* What a line may have beyond its limit while its LF has yet to come: a BOM and a CR. */
    TEXT_LINE_SLACK = 4
};

#define TEXT_BOM "\xef\xbb\xbf"

/* The bytes after a UTF-8 byte-order mark, if they begin with one. */
static inline caskit_bytes text_without_bom(caskit_bytes text) {
    bool has_bom = text.size >= 3 && memcmp(text.data, TEXT_BOM, 3) == 0;
    return has_bom ? (caskit_bytes){(const char *)text.data + 3, text.size - 3} : text;
}

/* Whether the line opens or closes a block of code in Markdown, as in text copied from a page. */
static inline bool text_is_fence(caskit_bytes line) {
    return line.size >= 3 && memcmp(line.data, "```", 3) == 0;
}

typedef enum line_ends {
    ENDS_UNKNOWN,
    ENDS_LF,  /* Or CRLF. A CR alone is part of its line. */
    ENDS_ANY, /* CR, LF or CRLF. */
    ENDS_NUL,
} line_ends;

/* Tells from the start of a file how its lines end, or ENDS_UNKNOWN if that takes more of it. A CR
 * alone counts only where no LF comes in time, or if `cr_is_never_text`. `is_all` says that no more
 * will be read before the first line is taken. */
line_ends text_learn_ends(caskit_bytes start, bool is_all, bool cr_is_never_text);

/* The size of the end of the line at `line`, whose last byte is at `last`. */
static inline uint8_t text_end_size(const char *line, const char *last) {
    return *last == '\n' && last > line && last[-1] == '\r' ? 2 : 1;
}

/* Finds the end of the line that begins at `line`, looking from `from` on. Returns the byte after
 * it and sets its size, or returns NULL. Unless `is_all`, a last CR waits for the LF that may
 * follow. */
const char *text_find_end(line_ends ends, const char *line, caskit_bytes from, bool is_all,
                          uint8_t *end_size);

/* Refuses UTF-16, and warns if CR may have been meant to end lines. Returns whether to go on. */
bool text_check_first_line(cli_context *cli, const char *source, caskit_bytes line, line_ends ends);

/* Reports the line, and returns false. */
bool text_refuse_long_line(cli_context *cli, const char *source, uint64_t number, caskit_bytes line,
                           size_t limit);

#endif
