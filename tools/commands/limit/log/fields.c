#include "fields.h"

#include <string.h>

size_t log_text_size(log_text text) {
    return (size_t)(text.end - text.start);
}

bool log_text_is(log_text text, const char *word) {
    return log_text_size(text) == strlen(word) && log_text_begins(text, word);
}

bool log_text_begins(log_text text, const char *prefix) {
    return log_text_size(text) >= strlen(prefix) && memcmp(text.start, prefix, strlen(prefix)) == 0;
}

bool log_text_has(log_text text, const char *part) {
    return memmem(text.start, log_text_size(text), part, strlen(part)) != NULL;
}

static bool is_separator(char character) {
    return character == ' ' || character == '\t';
}

log_text log_take_field(log_text *rest) {
    while (rest->start < rest->end && is_separator(*rest->start)) {
        rest->start++;
    }
    const char *start = rest->start;
    while (rest->start < rest->end && !is_separator(*rest->start)) {
        rest->start++;
    }
    return (log_text){start, rest->start};
}
