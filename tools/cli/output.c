#include "cli/output.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <wchar.h>

static const char *escape_for(unsigned char byte) {
    switch (byte) {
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

void output_escaped(FILE *out, caskit_bytes value) {
    const unsigned char *bytes = value.data;
    for (size_t i = 0; i < value.size; i++) {
        const char *escape = escape_for(bytes[i]);
        if (escape) {
            fputs(escape, out);
        } else {
            putc_unlocked(bytes[i], out);
        }
    }
}

/* The size of the UTF-8 character at `text`, or 0 if there is none. */
static size_t character_size(const char *text, size_t size) {
    wchar_t character = 0;
    size_t used = mbrtowc(&character, text, size, &(mbstate_t){0});
    return used <= size && character <= 0x10ffff ? used : 0;
}

/* A byte that is not UTF-8 becomes U+DC80 to U+DCFF, as in Python's surrogateescape. */
static void put_json_string(caskit_bytes value) {
    const char *text = value.data;
    putchar('"');
    for (size_t i = 0, size = 1; i < value.size; i += size ? size : 1) {
        unsigned char byte = (unsigned char)text[i];
        const char *escape = byte == '"' ? "\\\"" : escape_for(byte);
        size = byte < 0x80 ? 1 : character_size(text + i, value.size - i);
        if (escape) {
            fputs(escape, stdout);
        } else if (byte < ' ' || size == 0) {
            printf("\\u%04x", size == 0 ? 0xdc00U + byte : byte);
        } else {
            fwrite_unlocked(text + i, 1, size, stdout);
        }
    }
    putchar('"');
}

void output_field(cli_context *cli, const char *name) {
    if (cli->json) {
        printf("%c\"%s\":", cli->in_record ? ',' : '{', name);
    } else if (cli->in_record) {
        putchar_unlocked('\t');
    }
    cli->in_record = true;
}

void output_bytes(cli_context *cli, const char *name, caskit_bytes value) {
    output_field(cli, name);
    if (cli->json) {
        put_json_string(value);
    } else {
        output_escaped(stdout, value);
    }
}

void output_text(cli_context *cli, const char *name, const char *value) {
    output_bytes(cli, name, CASKIT_STR(value));
}

void output_int(cli_context *cli, const char *name, int64_t value) {
    output_field(cli, name);
    printf("%" PRId64, value);
}

void output_uint(cli_context *cli, const char *name, uint64_t value) {
    output_field(cli, name);
    printf("%" PRIu64, value);
}

void output_bool(cli_context *cli, const char *name, bool value) {
    output_field(cli, name);
    fputs(value ? "true" : "false", stdout);
}

void output_incarnation(cli_context *cli, uint64_t incarnation) {
    char digits[17];
    snprintf(digits, sizeof digits, "%016" PRIx64, incarnation);
    output_text(cli, "incarnation", digits);
}

void output_end_record(cli_context *cli) {
    if (cli->json) {
        putchar_unlocked('}');
    }
    putchar_unlocked('\n');
    cli->in_record = false;
}

bool output_flush(cli_context *cli) {
    if (!cli->output_failed && (fflush(stdout) != 0 || ferror(stdout))) {
        cli->output_failed = true;
        /* Not CLI_FAILED, which says that it is safe to run the command again. */
        cli_fail(cli, CLI_UNKNOWN, "cannot write the output: %s", strerror(errno));
    }
    return !cli->output_failed;
}
