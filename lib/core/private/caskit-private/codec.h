/* msgpack, one item at a time. Failures stick, so a decoder or encoder checks once at its end. */
#ifndef CASKIT_PRIVATE_CODEC_H
#define CASKIT_PRIVATE_CODEC_H

#include <caskit-private/buffer.h>

#include <endian.h>
#include <string.h>

/* Leaves room to add to, so that no stored number can cause an overflow. */
#define CK_MAX_STORED_NUMBER (UINT64_C(1) << 62)

/* Most stored items are unsigned numbers and short arrays. A call would be all of their cost, so
 * they are read here, and small numbers are written here. */
enum {
    CK_LAST_FIXINT = 0x7f,
    CK_FIXARRAY = 0x90,
    CK_LAST_FIXARRAY = 0x9f,
    CK_NIL = 0xc0,
    CK_UINT8 = 0xcc,
    CK_UINT64 = 0xcf,
};

CASKIT_API void caskit__pack_array(ck_buffer *out, size_t count);
CASKIT_API void caskit__pack_any_uint(ck_buffer *out, uint64_t number);
static inline void caskit__pack_uint(ck_buffer *out, uint64_t number) {
    if (number <= CK_LAST_FIXINT && out->size < out->capacity) {
        out->data[out->size++] = (unsigned char)number;
    } else {
        caskit__pack_any_uint(out, number);
    }
}
/* As 32 or 64 bits however small the number is, for a value that must keep its size. */
CASKIT_API void caskit__pack_wide32(ck_buffer *out, uint64_t number);
CASKIT_API void caskit__pack_wide64(ck_buffer *out, uint64_t number);
/* Numbers by turns as caskit__pack_wide64 and _wide32 write them, in a fraction of the time. */
void caskit__pack_wide_pairs(ck_buffer *out, const uint64_t *numbers, size_t pairs);
CASKIT_API void caskit__pack_any_int(ck_buffer *out, int64_t number);
static inline void caskit__pack_int(ck_buffer *out, int64_t number) {
    if (number >= 0) {
        caskit__pack_uint(out, (uint64_t)number);
    } else {
        caskit__pack_any_int(out, number);
    }
}
CASKIT_API void caskit__pack_bytes(ck_buffer *out, caskit_bytes bytes);
CASKIT_API void caskit__pack_text(ck_buffer *out, const char *text);
CASKIT_API void caskit__pack_nil(ck_buffer *out);

/* Reads in place and never allocates. After a failure, every read gives zero or no bytes. */
typedef struct ck_reader {
    const unsigned char *next;
    const unsigned char *end;
    bool failed;
} ck_reader;

static inline ck_reader caskit__reader(caskit_bytes bytes) {
    const unsigned char *start = bytes.size ? bytes.data : (const unsigned char *)"";
    return (ck_reader){.next = start, .end = start + bytes.size};
}

/* The next byte, or nil's at the end and after a failure. */
static inline unsigned caskit__peek_head(const ck_reader *reader) {
    return !reader->failed && reader->next < reader->end ? *reader->next : CK_NIL;
}

/* Returns the count, which is at most `most` and at most the number of bytes left. */
CASKIT_API size_t caskit__read_any_array(ck_reader *reader, size_t most);
static inline size_t caskit__read_array(ck_reader *reader, size_t most) {
    size_t count = caskit__peek_head(reader) - CK_FIXARRAY;
    if (count > CK_LAST_FIXARRAY - CK_FIXARRAY || count > most ||
        count >= (size_t)(reader->end - reader->next)) {
        return caskit__read_any_array(reader, most);
    }
    reader->next++;
    return count;
}
/* An array of exactly `count` items. */
CASKIT_API void caskit__read_tuple(ck_reader *reader, size_t count);
CASKIT_API uint64_t caskit__read_any_uint(ck_reader *reader, uint64_t most);
__attribute__((always_inline)) static inline uint64_t caskit__read_uint(ck_reader *reader,
                                                                        uint64_t most) {
    unsigned head = caskit__peek_head(reader);
    if (head <= CK_LAST_FIXINT && head <= most) {
        reader->next++;
        return head;
    }
    uint64_t number;
    if (head >= CK_UINT8 && head <= CK_UINT64 &&
        (size_t)(reader->end - reader->next) > sizeof number) {
        unsigned width = 1U << (head - CK_UINT8);
        memcpy(&number, reader->next + 1, sizeof number);
        number = be64toh(number) >> (64 - 8 * width);
        if (number <= most) {
            reader->next += 1 + width;
            return number;
        }
    }
    return caskit__read_any_uint(reader, most);
}
/* Twice `pairs` unsigned numbers of any width. Quickest on what caskit__pack_wide_pairs wrote. */
void caskit__read_pairs(ck_reader *reader, uint64_t *numbers, size_t pairs);
CASKIT_API int64_t caskit__read_int(ck_reader *reader);
CASKIT_API caskit_bytes caskit__read_bytes(ck_reader *reader, size_t most);
CASKIT_API caskit_bytes caskit__read_text(ck_reader *reader, size_t most);
/* Takes the next item only if it is nil. */
CASKIT_API bool caskit__read_nil(ck_reader *reader);

/* Fails the reader unless a decoder's own condition holds. */
static inline void caskit__read_require(ck_reader *reader, bool condition) {
    reader->failed |= !condition;
}
/* An array of up to `most` rows with `width` items each. Returns the number of rows. */
static inline size_t caskit__read_rows(ck_reader *reader, size_t most, size_t width) {
    size_t items = caskit__read_array(reader, most * width);
    caskit__read_require(reader, items % width == 0);
    return items / width;
}
/* True if nothing failed and nothing is left over. */
CASKIT_API bool caskit__read_complete(const ck_reader *reader);

#endif
