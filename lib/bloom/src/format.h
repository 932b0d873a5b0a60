/* The stored forms: docs/formats/bloom.md. Each decoder is safe on any bytes. Pure. */
#ifndef BLOOM_FORMAT_H
#define BLOOM_FORMAT_H

#include "page.h"

#include <caskit-private/key.h>

extern const ck_kind caskit__bloom_header_kind;
extern const ck_kind caskit__bloom_copy_kind;
extern const ck_kind caskit__bloom_claim_kind;
const ck_kind *caskit__page_kind(const bloom_layout *layout);

/* The pages of an incarnation that was dropped or replaced, and that may not all be deleted yet. */
typedef struct bloom_remains {
    uint64_t incarnation; /* 0 for none. */
    uint32_t pages;
} bloom_remains;

typedef struct bloom_header {
    uint64_t incarnation; /* 0 if there is no filter, and then no layout. */
    bloom_layout layout;
    bloom_remains remains;
} bloom_header;

static inline bloom_remains pages_of(const bloom_header *header) {
    return (bloom_remains){header->incarnation, header->layout.pages};
}

void caskit__layout_encode(ck_buffer *out, const bloom_layout *layout);
bool caskit__layout_decode(bloom_layout *layout, caskit_bytes body);

void caskit__header_encode(ck_buffer *out, const bloom_header *header);
bool caskit__header_decode(bloom_header *header, caskit_bytes body);

/* A copy of the header, padded to `size` bytes if it has fewer. */
void caskit__header_copy_encode(ck_buffer *out, const bloom_header *header, size_t size);
bool caskit__header_copy_decode(bloom_header *header, caskit_bytes body);

/* Pads the page to its full size, if the layout asks for that. */
void caskit__page_encode(ck_buffer *out, const bloom_page *page, const bloom_layout *layout);
/* The page borrows from `body`. */
bool caskit__page_decode(bloom_page *page, const bloom_layout *layout, caskit_bytes body);

/* The same for a page as memcached has it: a small one has a tail, which is yet to be replayed. */
bool caskit__stored_page_decode(bloom_edit *edit, const bloom_layout *layout, caskit_bytes body);

/* For a page whose layout is lost: whether it is no stand-in, and has items that are live then. */
bool caskit__page_holds_items(caskit_bytes body, const bloom_moment *moment);

#endif
