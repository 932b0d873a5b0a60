#include "recent_ids.h"

#include <caskit-private/hash.h>

#include <endian.h>
#include <string.h>

enum {
    ENTRY_SIZE = 2 * sizeof(uint64_t)
};

static uint64_t number_at(const unsigned char *bytes) {
    uint64_t number;
    memcpy(&number, bytes, sizeof number);
    return be64toh(number);
}

size_t caskit__recent_ids_count(const recent_ids *ids) {
    return ids->stored.size / ENTRY_SIZE;
}

bool caskit__recent_ids_find(const recent_ids *ids, uint64_t id, uint64_t *value) {
    const unsigned char *entries = ids->stored.data;
    for (size_t at = 0; id != 0 && at < ids->stored.size; at += ENTRY_SIZE) {
        if (number_at(entries + at) == id) {
            *value = number_at(entries + at + sizeof id);
            return true;
        }
    }
    return false;
}

recent_ids caskit__recent_ids_read(ck_reader *reader, size_t most) {
    recent_ids ids = {.stored = caskit__read_bytes(reader, most * ENTRY_SIZE)};
    caskit__read_require(reader, ids.stored.size % ENTRY_SIZE == 0);
    return ids;
}

void caskit__recent_ids_pack(ck_buffer *out, const recent_ids *ids, size_t most) {
    if (ids->added.id == 0) {
        caskit__pack_bytes(out, ids->stored);
        return;
    }
    size_t dropped = caskit__recent_ids_count(ids) == most ? ENTRY_SIZE : 0;
    uint64_t added[] = {htobe64(ids->added.id), htobe64(ids->added.value)};
    ck_buffer entries = {0};
    caskit__buffer_append(&entries, (const char *)ids->stored.data + dropped,
                          ids->stored.size - dropped);
    caskit__buffer_append(&entries, added, sizeof added);
    caskit__pack_bytes(out, caskit__buffer_bytes(&entries));
    out->failed |= entries.failed;
    caskit__buffer_free(&entries);
}

uint64_t caskit__cart_digest(caskit_bytes bytes) {
    unsigned char digest[CK_DIGEST_SIZE];
    caskit__digest(bytes, digest);
    uint64_t number = number_at(digest);
    return number ? number : 1;
}
