#include <caskit-private/utf8.h>

#include <stdbool.h>

size_t caskit__utf8_character(const unsigned char *bytes, size_t available, uint32_t *code) {
    *code = bytes[0];
    if (bytes[0] < 0x80) {
        return 1;
    }
    size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || size > available) {
        return 0;
    }
    *code &= 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return 0;
        }
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    static const uint32_t least_code[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code >= least_code[size] && *code <= 0x10ffff && !is_surrogate ? size : 0;
}
