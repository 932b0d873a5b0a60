#include "input/text.h"

#include <inttypes.h>
#include <string.h>

static bool begins_with(caskit_bytes text, const char *prefix) {
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

bool text_check_first_line(cli_context *cli, const char *source, caskit_bytes line,
                           bool is_whole_file) {
    if (begins_with(line, "\xff\xfe") || begins_with(line, "\xfe\xff")) {
        return cli_fail(cli, CLI_USAGE,
                        "%s is in UTF-16; convert it with 'iconv -f UTF-16 -t UTF-8'", source);
    }
    if (is_whole_file && memchr(line.data, '\r', line.size)) {
        cli_warn("%s has CR but no LF, and counts as one line; if CR ends its lines, "
                 "convert it with \"tr '\\r' '\\n'\"",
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
