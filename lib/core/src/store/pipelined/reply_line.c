#include "store/pipelined/reply_line.h"

#include <caskit-private/checks.h>

#define LITERAL(text)                                                                              \
    { text, sizeof(text) - 1 }

typedef struct known_line {
    caskit_bytes text;
    ck_line_kind kind;
} known_line;

static const known_line whole_lines[] = {
    {LITERAL("END"), CK_LINE_END},
    {LITERAL("STORED"), CK_LINE_STORED},
    {LITERAL("EXISTS"), CK_LINE_EXISTS},
    {LITERAL("NOT_STORED"), CK_LINE_NOT_STORED},
    {LITERAL("NOT_FOUND"), CK_LINE_NOT_FOUND},
    {LITERAL("DELETED"), CK_LINE_DELETED},
    {LITERAL("TOUCHED"), CK_LINE_TOUCHED},
    {LITERAL("SERVER_ERROR out of memory"), CK_LINE_FULL},
};

/* The first that fits counts. */
static const known_line beginnings[] = {
    {LITERAL("SERVER_ERROR out of memory storing"), CK_LINE_FULL},
    {LITERAL("SERVER_ERROR Out of memory during read"), CK_LINE_FULL},
    /* A server that has no room for its replies drops those to earlier commands too. */
    {LITERAL("SERVER_ERROR out of memory"), CK_LINE_NONSENSE},
    {LITERAL("SERVER_ERROR object too large"), CK_LINE_TOO_BIG},
    {LITERAL("SERVER_ERROR"), CK_LINE_SERVER_ERROR},
    {LITERAL("CLIENT_ERROR cannot increment or decrement"), CK_LINE_NOT_NUMERIC},
    {LITERAL("CLIENT_ERROR unauthenticated"), CK_LINE_NEEDS_LOGIN},
    {LITERAL("CLIENT_ERROR"), CK_LINE_ERROR},
    {LITERAL("ERROR Too many open connections"), CK_LINE_TOO_MANY_CONNECTIONS},
    {LITERAL("ERROR"), CK_LINE_ERROR},
};

static ck_line value_line(caskit_bytes whole, caskit_bytes rest) {
    ck_line line = {.kind = CK_LINE_VALUE, .text = caskit__split(&rest, ' ')};
    uint64_t flags;
    bool sound = caskit__parse_uint(caskit__split(&rest, ' '), &flags) && flags <= UINT32_MAX &&
                 caskit__parse_uint(caskit__split(&rest, ' '), &line.size) &&
                 caskit__parse_uint(rest, &line.number);
    if (!sound) {
        return (ck_line){.kind = CK_LINE_NONSENSE, .text = whole};
    }
    line.flags = (uint32_t)flags;
    return line;
}

ck_line caskit__reply_line(caskit_bytes bytes) {
    if (bytes.size < 2 || ((const char *)bytes.data)[bytes.size - 2] != '\r') {
        return (ck_line){.kind = CK_LINE_NONSENSE, .text = bytes};
    }
    ck_line line = {.kind = CK_LINE_NUMBER, .text = {bytes.data, bytes.size - 2}};
    caskit_bytes rest = line.text;
    if (ck_skip_prefix(&rest, (caskit_bytes)LITERAL("VALUE "))) {
        return value_line(line.text, rest);
    }
    if (caskit__parse_uint(line.text, &line.number)) {
        return line;
    }
    for (size_t i = 0; i < CK_COUNT(whole_lines); i++) {
        if (caskit__bytes_equal(line.text, whole_lines[i].text)) {
            return (ck_line){.kind = whole_lines[i].kind, .text = line.text};
        }
    }
    if (ck_skip_prefix(&rest, (caskit_bytes)LITERAL("STAT "))) {
        return (ck_line){.kind = CK_LINE_STAT, .text = rest};
    }
    for (size_t i = 0; i < CK_COUNT(beginnings); i++) {
        if (ck_skip_prefix(&rest, beginnings[i].text)) {
            return (ck_line){.kind = beginnings[i].kind, .text = line.text};
        }
    }
    return (ck_line){.kind = CK_LINE_NONSENSE, .text = line.text};
}
