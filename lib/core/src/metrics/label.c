/* Prometheus drops a whole scrape for one label that is not UTF-8, and a name may be any bytes. */
#include "metrics/tree.h"

#include <caskit-private/utf8.h>

#include <stdbool.h>
#include <string.h>

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* The size of the first character, or 0 if it is a control character or is not UTF-8. */
static size_t character_size(const unsigned char *bytes, size_t available) {
    uint32_t code;
    size_t size = caskit__utf8_character(bytes, available, &code);
    bool is_control = code < ' ' || (code >= 0x7f && code < 0xa0);
    return is_control ? 0 : size;
}

void caskit__metric_label(char label[CK_METRIC_MAX_LABEL_SIZE + 1], caskit_bytes name) {
    const unsigned char *bytes = name.data;
    size_t used = 0;
    for (size_t i = 0; i < name.size;) {
        size_t size = character_size(bytes + i, name.size - i);
        caskit_bytes shown =
            size > 0 ? (caskit_bytes){bytes + i, size} : caskit_str(REPLACEMENT_CHARACTER);
        if (used + shown.size > CK_METRIC_MAX_LABEL_SIZE) {
            break;
        }
        memcpy(label + used, shown.data, shown.size);
        used += shown.size;
        i += size > 0 ? size : 1;
    }
    label[used] = '\0';
}
