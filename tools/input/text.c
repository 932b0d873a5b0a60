#include "input/text.h"

#include <inttypes.h>
#include <string.h>

static bool begins_with(caskit_bytes text, const char *prefix) {
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

line_ends text_learn_ends(caskit_bytes start, bool is_all, bool cr_is_never_text) {
    const char *text = start.data;
    const char *feed = memchr(text, '\n', start.size);
    size_t first_size = feed ? (size_t)(feed - text) : start.size;
    /* A CR in the last place may be half of a CRLF. */
    bool has_cr = memchr(text, '\r', first_size - (first_size > 0 && (feed || !is_all))) != NULL;
    if (has_cr && (cr_is_never_text || first_size > CASKIT_MAX_NAME_SIZE || (!feed && is_all))) {
        return ENDS_ANY;
    }
    return feed || is_all ? ENDS_LF : ENDS_UNKNOWN;
}

static const char *find_any_end(const char *next, const char *end, bool is_all) {
    while (next < end && *next != '\r' && *next != '\n') {
        next++;
    }
    if (next == end || (*next == '\r' && next + 1 == end && !is_all)) {
        return NULL;
    }
    return next + (*next == '\r' && next + 1 < end && next[1] == '\n');
}

const char *text_find_end(line_ends ends, const char *line, caskit_bytes from, bool is_all,
                          uint8_t *end_size) {
    const char *last = ends == ENDS_ANY
                           ? find_any_end(from.data, (const char *)from.data + from.size, is_all)
                           : memchr(from.data, ends == ENDS_NUL ? '\0' : '\n', from.size);
    *end_size = last ? text_end_size(line, last) : 0;
    return last ? last + 1 : NULL;
}

bool text_check_first_line(cli_context *cli, const char *source, caskit_bytes line,
                           line_ends ends) {
    if (begins_with(line, "\xff\xfe") || begins_with(line, "\xfe\xff")) {
        return cli_fail(cli, CLI_USAGE,
                        "%s is in UTF-16; convert it with 'iconv -f UTF-16 -t UTF-8'", source);
    }
    if (ends == ENDS_LF && memchr(line.data, '\r', line.size)) {
        cli_warn("%s has lines that end in LF, so the CR in its first line counts as text; if CR "
                 "ends lines too, convert it with \"tr '\\r' '\\n'\"",
                 source);
    }
    return true;
}

bool text_refuse_long_line(cli_context *cli, const char *source, uint64_t number, caskit_bytes line,
                           size_t limit) {
    bool begins_with_nul = *(const char *)line.data == '\0';
    return cli_fail(cli, CLI_USAGE, "%s: line %" PRIu64 " is over the limit of %zu bytes%s", source,
                    number, limit,
                    begins_with_nul ? "; it begins with NULs, which \"tr -d '\\0'\" removes" : "");
}
