#include "input/keys.h"

#include "cli/escape.h"

#include <stdarg.h>
#include <stdio.h>

void key_add_field(record_key *key, const key_fields *fields, size_t index, caskit_bytes value) {
    if (index == 0) {
        key->bytes.size = 0;
    } else {
        buffer_append_text(&key->bytes, "\t");
    }
    const char *text = value.data;
    size_t copied = 0;
    for (size_t i = 0; fields->count > 1 && i < value.size; i++) {
        const char *escape = escape_sequence((unsigned char)text[i]);
        if (escape) {
            buffer_append(&key->bytes, text + copied, i - copied);
            buffer_append_text(&key->bytes, escape);
            copied = i + 1;
        }
    }
    buffer_append(&key->bytes, text + copied, value.size - copied);
}

key_outcome key_fail(record_key *key, key_outcome outcome, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): false, and only as a run's second file
    vsnprintf(key->cause, sizeof key->cause, format, arguments);
    va_end(arguments);
    return outcome;
}
