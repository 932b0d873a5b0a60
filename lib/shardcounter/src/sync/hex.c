#include "sync/hex.h"

#include <string.h>

static const unsigned char digits[] = "0123456789abcdef";

void caskit__hex_encode_from(ck_buffer *buffer, size_t start) {
    size_t size = buffer->size - start;
    if (buffer->failed || !caskit__buffer_extend(buffer, size + 1)) {
        return;
    }
    unsigned char *bytes = buffer->data + start;
    bytes[2 * size] = '\0';
    for (size_t i = size; i-- > 0;) {
        unsigned char byte = bytes[i];
        bytes[2 * i] = digits[byte >> 4];
        bytes[2 * i + 1] = digits[byte & 15];
    }
}

bool caskit__hex_decode(unsigned char *bytes, caskit_bytes text) {
    const unsigned char *next = text.data;
    for (size_t i = 0; i < text.size / 2; i++) {
        const unsigned char *high = memchr(digits, next[2 * i], 16);
        const unsigned char *low = memchr(digits, next[2 * i + 1], 16);
        if (!high || !low) {
            return false;
        }
        bytes[i] = (unsigned char)((high - digits) << 4 | (low - digits));
    }
    return text.size % 2 == 0;
}
