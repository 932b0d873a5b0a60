#include "sync/hex.h"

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

/* -1 for anything else. */
static int value_of(unsigned char digit) {
    if (digit >= '0' && digit <= '9') {
        return digit - '0';
    }
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

bool caskit__hex_decode(unsigned char *bytes, caskit_bytes text) {
    const unsigned char *next = text.data;
    for (size_t i = 0; i < text.size / 2; i++) {
        int high = value_of(next[2 * i]);
        int low = value_of(next[2 * i + 1]);
        if (high < 0 || low < 0) {
            return false;
        }
        bytes[i] = (unsigned char)(high << 4 | low);
    }
    return text.size % 2 == 0;
}
