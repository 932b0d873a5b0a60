#include "cli/escape.h"

#include <stdbool.h>
#include <wchar.h>

enum {
    STRAY_BYTE_BASE = 0xdc00
};

typedef struct character {
    uint32_t code;
    size_t size;
    bool printable; /* Neither a C0 or C1 control, nor DEL, nor a byte that is not UTF-8. */
} character;

static character character_at(caskit_bytes text, size_t offset) {
    const char *start = (const char *)text.data + offset;
    unsigned char byte = (unsigned char)*start;
    if (byte < 0x80) {
        return (character){byte, 1, byte >= ' ' && byte != 0x7f};
    }
    wchar_t code = 0;
    size_t size = mbrtowc(&code, start, text.size - offset, &(mbstate_t){0});
    if (size > text.size - offset || code > 0x10ffff) {
        return (character){STRAY_BYTE_BASE + (uint32_t)byte, 1, false};
    }
    return (character){(uint32_t)code, size, code >= 0xa0};
}

const char *escape_sequence(uint32_t code) {
    switch (code) {
    case '\\':
        return "\\\\";
    case '\t':
        return "\\t";
    case '\n':
        return "\\n";
    case '\r':
        return "\\r";
    default:
        return NULL;
    }
}

void escape_field(FILE *out, caskit_bytes text) {
    const unsigned char *bytes = text.data;
    for (size_t i = 0; i < text.size; i++) {
        const char *escape = escape_sequence(bytes[i]);
        if (escape) {
            fputs(escape, out);
        } else {
            putc_unlocked(bytes[i], out);
        }
    }
}

static void put_visibly(FILE *out, caskit_bytes text, bool doubles_backslashes) {
    const unsigned char *bytes = text.data;
    for (size_t i = 0; i < text.size;) {
        character next = character_at(text, i);
        const char *escape = escape_sequence(next.code);
        if (escape && (doubles_backslashes || next.code != '\\')) {
            fputs(escape, out);
        } else if (next.printable) {
            fwrite_unlocked(bytes + i, 1, next.size, out);
        } else {
            for (size_t j = 0; j < next.size; j++) {
                fprintf(out, "\\x%02x", bytes[i + j]);
            }
        }
        i += next.size;
    }
}

void escape_visibly(FILE *out, caskit_bytes text) {
    put_visibly(out, text, true);
}

void escape_message(FILE *out, caskit_bytes text) {
    put_visibly(out, text, false);
}

void escape_json(FILE *out, caskit_bytes text) {
    putc_unlocked('"', out);
    for (size_t i = 0; i < text.size;) {
        character next = character_at(text, i);
        const char *escape = next.code == '"' ? "\\\"" : escape_sequence(next.code);
        if (escape) {
            fputs(escape, out);
        } else if (next.printable) {
            fwrite_unlocked((const char *)text.data + i, 1, next.size, out);
        } else {
            fprintf(out, "\\u%04x", next.code);
        }
        i += next.size;
    }
    putc_unlocked('"', out);
}
