#include "cart_ledger.h"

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

size_t caskit__cart_ledger_count(const cart_ledger *ledger) {
    return ledger->stored.size / ENTRY_SIZE;
}

bool caskit__cart_ledger_find(const cart_ledger *ledger, uint64_t id, uint64_t *value) {
    const unsigned char *entries = ledger->stored.data;
    for (size_t at = 0; id != 0 && at < ledger->stored.size; at += ENTRY_SIZE) {
        if (number_at(entries + at) == id) {
            *value = number_at(entries + at + sizeof id);
            return true;
        }
    }
    return false;
}

cart_ledger caskit__cart_ledger_read(ck_reader *reader, size_t most) {
    cart_ledger ledger = {.stored = caskit__read_bytes(reader, most * ENTRY_SIZE)};
    caskit__read_require(reader, ledger.stored.size % ENTRY_SIZE == 0);
    return ledger;
}

void caskit__cart_ledger_pack(ck_buffer *out, const cart_ledger *ledger, size_t most) {
    if (ledger->added.id == 0) {
        caskit__pack_bytes(out, ledger->stored);
        return;
    }
    size_t dropped = caskit__cart_ledger_count(ledger) == most ? ENTRY_SIZE : 0;
    uint64_t added[] = {htobe64(ledger->added.id), htobe64(ledger->added.value)};
    ck_buffer entries = {0};
    caskit__buffer_append(&entries, (const char *)ledger->stored.data + dropped,
                          ledger->stored.size - dropped);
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
