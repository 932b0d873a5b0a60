/* Prometheus drops a whole scrape for one label that is not UTF-8, and a name may be any bytes. */
#include "metrics/tree.h"

#include <stdbool.h>
#include <string.h>

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* The size of the first character, or 0 if it is a control character or is not UTF-8. */
static size_t character_size(const unsigned char *bytes, size_t available) {
    if (bytes[0] < 0x80) {
        return bytes[0] >= ' ' && bytes[0] != 0x7f;
    }
    size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || size > available) {
        return 0;
    }
    uint32_t code = bytes[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    static const uint32_t least_code[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least_code[size] && code <= 0x10ffff && !is_surrogate ? size : 0;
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
