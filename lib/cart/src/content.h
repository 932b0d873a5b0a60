/* The lines of a cart, their sums and limits, and edits to them. Pure. */
#ifndef CASKIT_CART_CONTENT_H
#define CASKIT_CART_CONTENT_H

#include <caskit/cart.h>

#include <stdbool.h>

typedef struct cart_line {
    caskit_bytes sku;
    uint64_t quantity;
    int64_t unit_price;
    caskit_bytes attributes;
} cart_line;

/* Owns the array of lines, and borrows their bytes. Zeroed is empty. */
typedef struct cart_content {
    cart_line *lines;
    size_t count;
    size_t bytes;
    int64_t total_quantity;
    int64_t total_price;
} cart_content;

typedef struct cart_edit {
    caskit_cart_action action;
    cart_line given;    /* NULL attributes keep the line's. */
    bool sets_quantity; /* Matters only to an update. */
    bool sets_price;
    size_t order;
    cart_line *found; /* Scratch: the SKU's line, noted in its first edit. */
} cart_edit;

/* Sorted by SKU, so that k edits to n lines take (n + k) log k steps whatever the SKUs are. */
typedef struct cart_edits {
    cart_edit *each;
    size_t count;
    bool clears;                         /* Before the edits. */
    bool creates;                        /* Some change puts a line in the cart. */
    caskit_cart_on_conflict on_conflict; /* What an add does to a line that exists. */
} cart_edits;

/* Makes room for `most` edits. Append them, sort them, and free `each` at the end. */
caskit_status caskit__cart_edits_begin(cart_edits *edits, size_t most, caskit_error *error);
void caskit__cart_edits_append(cart_edits *edits, const caskit_cart_change *change);
void caskit__cart_edits_sort(cart_edits *edits);

/* Works out the sums, and checks them and the size against the limits. */
caskit_status caskit__cart_content_tally(cart_content *content, caskit_error *error);

/* A failure leaves the content as it was. An update of a missing line is CASKIT_NOT_FOUND, and an
 * add to a line with other attributes CASKIT_MISMATCH. */
caskit_status caskit__cart_content_edit(cart_content *content, cart_edits *edits,
                                        caskit_error *error);

void caskit__cart_content_free(cart_content *content);

#endif
