/* The latest IDs that a cart has seen, each with a number, kept in their stored form. Pure. */
#ifndef CASKIT_CART_RECENT_IDS_H
#define CASKIT_CART_RECENT_IDS_H

#include <caskit-private/codec.h>

/* An `id` of 0 stands for no entry. */
typedef struct cart_entry {
    uint64_t id;
    uint64_t value;
} cart_entry;

typedef struct recent_ids {
    caskit_bytes stored;
    cart_entry added; /* A step adds at most one. It replaces a stored entry of the same ID. */
} recent_ids;

size_t caskit__recent_ids_count(const recent_ids *ids);

/* Looks among the stored entries. */
bool caskit__recent_ids_find(const recent_ids *ids, uint64_t id, uint64_t *value);

recent_ids caskit__recent_ids_read(ck_reader *reader, size_t most);

/* Drops the oldest entry if the added one needs its room. */
void caskit__recent_ids_pack(ck_buffer *out, const recent_ids *ids, size_t most);

/* The first 8 bytes of the SHA-256, and never 0. */
uint64_t caskit__cart_digest(caskit_bytes bytes);

#endif
