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

/* The size of the stored entries, if none has the ID. */
static size_t offset_of(const recent_ids *ids, uint64_t id) {
    const unsigned char *entries = ids->stored.data;
    size_t at = 0;
    while (at < ids->stored.size && number_at(entries + at) != id) {
        at += ENTRY_SIZE;
    }
    return at;
}

bool caskit__recent_ids_find(const recent_ids *ids, uint64_t id, uint64_t *value) {
    size_t at = id != 0 ? offset_of(ids, id) : ids->stored.size;
    if (at == ids->stored.size) {
        return false;
    }
    *value = number_at((const unsigned char *)ids->stored.data + at + sizeof id);
    return true;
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
    const char *stored = ids->stored.data;
    size_t place = offset_of(ids, ids->added.id);
    bool replaces = place < ids->stored.size;
    size_t first = !replaces && caskit__recent_ids_count(ids) == most ? ENTRY_SIZE : 0;
    size_t rest = replaces ? place + ENTRY_SIZE : place;
    uint64_t added[] = {htobe64(ids->added.id), htobe64(ids->added.value)};
    ck_buffer entries = {0};
    caskit__buffer_append(&entries, stored + first, place - first);
    caskit__buffer_append(&entries, added, sizeof added);
    caskit__buffer_append(&entries, stored + rest, ids->stored.size - rest);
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
