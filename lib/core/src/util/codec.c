#include <caskit-private/codec.h>

#include <msgpack.h>

enum {
    FIXMAP = 0x80,
    FIXSTR = 0xa0,
    LAST_FIXSTR = 0xbf,
    BIN8 = 0xc4,
    UINT32 = 0xce,
    ARRAY16 = 0xdc,
    ARRAY32 = 0xdd,
    MAP32 = 0xdf,
};

/* A uint 64 and a uint 32, as they are stored. */
typedef struct __attribute__((packed, may_alias)) wide_pair {
    uint8_t first_head;
    uint64_t first;
    uint8_t second_head;
    uint32_t second;
} wide_pair;

/* Most items are a few bytes that fit, and inlined here they need no call. The packer has just
 * stored the head and the number apart, and a read across both would wait for those stores. */
static inline int append_packed(void *buffer, const char *data, size_t size) {
    ck_buffer *out = buffer;
    if (size > 0 && !out->failed && size <= out->capacity - out->size) {
        unsigned char *room = out->data + out->size;
        room[0] = (unsigned char)data[0];
        memcpy(room + 1, data + 1, size - 1);
        out->size += size;
    } else {
        caskit__buffer_append(out, data, size);
    }
    return 0;
}

#define PACKER(out) (&(msgpack_packer){.data = (out), .callback = append_packed})

void caskit__pack_array(ck_buffer *out, size_t count) {
    msgpack_pack_array(PACKER(out), count);
}

void caskit__pack_any_uint(ck_buffer *out, uint64_t number) {
    msgpack_pack_uint64(PACKER(out), number);
}

void caskit__pack_wide32(ck_buffer *out, uint64_t number) {
    if (number > UINT32_MAX) {
        caskit__pack_wide64(out, number);
    } else {
        msgpack_pack_fix_uint32(PACKER(out), (uint32_t)number);
    }
}

void caskit__pack_wide64(ck_buffer *out, uint64_t number) {
    msgpack_pack_fix_uint64(PACKER(out), number);
}

void caskit__pack_wide_pairs(ck_buffer *out, const uint64_t *numbers, size_t pairs) {
    size_t fitting = 0;
    while (fitting < pairs && numbers[2 * fitting + 1] <= UINT32_MAX) {
        fitting++;
    }
    wide_pair *room = (wide_pair *)caskit__buffer_extend(out, fitting * sizeof *room);
    for (size_t i = 0; room && i < fitting; i++) {
        room[i] = (wide_pair){CK_UINT64, htobe64(numbers[2 * i]), UINT32,
                              htobe32((uint32_t)numbers[2 * i + 1])};
    }
    for (size_t i = fitting; i < pairs; i++) {
        caskit__pack_wide64(out, numbers[2 * i]);
        caskit__pack_wide32(out, numbers[2 * i + 1]);
    }
}

void caskit__pack_any_int(ck_buffer *out, int64_t number) {
    msgpack_pack_int64(PACKER(out), number);
}

void caskit__pack_bytes(ck_buffer *out, caskit_bytes bytes) {
    msgpack_pack_bin_with_body(PACKER(out), bytes.data, bytes.size);
}

void caskit__pack_text(ck_buffer *out, const char *text) {
    msgpack_pack_str_with_body(PACKER(out), text, strlen(text));
}

void caskit__pack_nil(ck_buffer *out) {
    msgpack_pack_nil(PACKER(out));
}

static size_t bytes_left(const ck_reader *reader) {
    return (size_t)(reader->end - reader->next);
}

static bool require(ck_reader *reader, bool condition) {
    caskit__read_require(reader, condition);
    return !reader->failed;
}

bool caskit__read_complete(const ck_reader *reader) {
    return !reader->failed && bytes_left(reader) == 0;
}

static uint64_t take_big_endian(ck_reader *reader, size_t width) {
    uint64_t number = 0;
    for (size_t i = 0; i < width; i++) {
        number = number << 8 | *reader->next++;
    }
    return number;
}

/* msgpack-c allocates for whatever count an array declares, so it never sees an array's head. */
size_t caskit__read_any_array(ck_reader *reader, size_t most) {
    if (!require(reader, bytes_left(reader) > 0)) {
        return 0;
    }
    unsigned head = *reader->next++;
    size_t width = head == ARRAY16 ? 2 : head == ARRAY32 ? 4 : 0;
    bool is_array = width > 0 || (head >= CK_FIXARRAY && head <= CK_LAST_FIXARRAY);
    if (!require(reader, is_array && width <= bytes_left(reader))) {
        return 0;
    }
    size_t count = width ? (size_t)take_big_endian(reader, width) : head - CK_FIXARRAY;
    return require(reader, count <= most && count <= bytes_left(reader)) ? count : 0;
}

void caskit__read_tuple(ck_reader *reader, size_t count) {
    require(reader, caskit__read_array(reader, count) == count);
}

static bool is_container(unsigned head) {
    return (head >= FIXMAP && head <= CK_LAST_FIXARRAY) || (head >= ARRAY16 && head <= MAP32);
}

/* Nil on failure. */
static msgpack_object read_scalar(ck_reader *reader) {
    msgpack_object object = {.type = MSGPACK_OBJECT_NIL};
    if (!require(reader, bytes_left(reader) > 0 && !is_container(*reader->next))) {
        return object;
    }
    /* Only containers draw on the zone, but without one the unpacker would allocate its own. */
    msgpack_zone unused = {0};
    size_t used = 0;
    msgpack_unpack_return outcome =
        msgpack_unpack((const char *)reader->next, bytes_left(reader), &used, &unused, &object);
    if (!require(reader, outcome > MSGPACK_UNPACK_CONTINUE)) {
        return (msgpack_object){.type = MSGPACK_OBJECT_NIL};
    }
    reader->next += used;
    return object;
}

uint64_t caskit__read_any_uint(ck_reader *reader, uint64_t most) {
    uint64_t number;
    /* Most values end in such a number, and setting up the unpacker would be all of the cost. */
    unsigned head = caskit__peek_head(reader);
    size_t width = head >= CK_UINT8 && head <= CK_UINT64 ? (size_t)1 << (head - CK_UINT8) : 0;
    if (width > 0 && width < bytes_left(reader)) {
        reader->next++;
        number = take_big_endian(reader, width);
    } else {
        msgpack_object object = read_scalar(reader);
        require(reader, object.type == MSGPACK_OBJECT_POSITIVE_INTEGER);
        number = object.via.u64;
    }
    return require(reader, number <= most) ? number : 0;
}

void caskit__read_pairs(ck_reader *reader, uint64_t *numbers, size_t pairs) {
    const wide_pair *stored = (const wide_pair *)reader->next;
    size_t room = reader->failed ? 0 : bytes_left(reader) / sizeof *stored;
    size_t wide = 0;
    for (; wide < pairs && wide < room; wide++) {
        if (stored[wide].first_head != CK_UINT64 || stored[wide].second_head != UINT32) {
            break;
        }
        numbers[2 * wide] = be64toh(stored[wide].first);
        numbers[2 * wide + 1] = be32toh(stored[wide].second);
    }
    reader->next += wide * sizeof *stored;
    for (size_t i = 2 * wide; i < 2 * pairs; i++) {
        numbers[i] = caskit__read_uint(reader, UINT64_MAX);
    }
}

int64_t caskit__read_int(ck_reader *reader) {
    unsigned head = caskit__peek_head(reader);
    if (head <= CK_LAST_FIXINT || (head >= CK_UINT8 && head <= CK_UINT64)) {
        return (int64_t)caskit__read_uint(reader, INT64_MAX);
    }
    msgpack_object object = read_scalar(reader);
    bool fits = object.type == MSGPACK_OBJECT_NEGATIVE_INTEGER ||
                (object.type == MSGPACK_OBJECT_POSITIVE_INTEGER && object.via.u64 <= INT64_MAX);
    return require(reader, fits) ? object.via.i64 : 0;
}

/* For bytes that follow a head of `head_size`, which are not worth setting up the unpacker. */
static caskit_bytes take_short(ck_reader *reader, size_t head_size, size_t size, size_t most) {
    if (!require(reader, size <= most && size <= bytes_left(reader) - head_size)) {
        return (caskit_bytes){"", 0};
    }
    reader->next += head_size + size;
    return (caskit_bytes){reader->next - size, size};
}

caskit_bytes caskit__read_bytes(ck_reader *reader, size_t most) {
    if (caskit__peek_head(reader) == BIN8 && bytes_left(reader) >= 2) {
        return take_short(reader, 2, reader->next[1], most);
    }
    msgpack_object object = read_scalar(reader);
    bool fits = object.type == MSGPACK_OBJECT_BIN && object.via.bin.size <= most;
    return require(reader, fits) && object.via.bin.size > 0
               ? (caskit_bytes){object.via.bin.ptr, object.via.bin.size}
               : (caskit_bytes){"", 0};
}

caskit_bytes caskit__read_text(ck_reader *reader, size_t most) {
    unsigned head = caskit__peek_head(reader);
    if (head >= FIXSTR && head <= LAST_FIXSTR) {
        return take_short(reader, 1, head - FIXSTR, most);
    }
    msgpack_object object = read_scalar(reader);
    bool fits = object.type == MSGPACK_OBJECT_STR && object.via.str.size <= most;
    return require(reader, fits) && object.via.str.size > 0
               ? (caskit_bytes){object.via.str.ptr, object.via.str.size}
               : (caskit_bytes){"", 0};
}

bool caskit__read_nil(ck_reader *reader) {
    bool is_nil = !reader->failed && bytes_left(reader) > 0 && *reader->next == CK_NIL;
    reader->next += is_nil;
    return is_nil;
}
