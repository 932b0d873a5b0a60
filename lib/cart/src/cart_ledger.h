/* The latest IDs that a cart has seen, each with a number, kept in their stored form. Pure. */
#ifndef CASKIT_CART_LEDGER_H
#define CASKIT_CART_LEDGER_H

#include <caskit-private/codec.h>

/* An `id` of 0 stands for no entry. */
typedef struct cart_entry {
    uint64_t id;
    uint64_t value;
} cart_entry;

typedef struct cart_ledger {
    caskit_bytes stored;
    cart_entry added; /* A step adds at most one. */
} cart_ledger;

size_t caskit__cart_ledger_count(const cart_ledger *ledger);

/* Looks among the stored entries. */
bool caskit__cart_ledger_find(const cart_ledger *ledger, uint64_t id, uint64_t *value);

cart_ledger caskit__cart_ledger_read(ck_reader *reader, size_t most);

/* Drops the oldest entry if the added one needs its room. */
void caskit__cart_ledger_pack(ck_buffer *out, const cart_ledger *ledger, size_t most);

/* The first 8 bytes of the SHA-256, and never 0. */
uint64_t caskit__cart_digest(caskit_bytes bytes);

#endif
