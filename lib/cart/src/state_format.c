#include "state.h"

#include "checkout_digest.h"

#include <caskit-private/checks.h>

#include <stdlib.h>

enum {
    STATE_FIELDS = 10,
    LINE_FIELDS = 4,
    MERGE_FIELDS = 8,
    /* This phase is read as CART_MERGING, and never written. */
    OLD_MERGING_PHASE = 4,
};

cart_state caskit__cart_vacant(void) {
    caskit_bytes nothing = {"", 0};
    return (cart_state){
        .operations.stored = nothing, .merges.stored = nothing, .merged_into = nothing};
}

static uint64_t read_lifetime(ck_reader *reader) {
    uint64_t lifetime_ms = caskit__read_uint(reader, UINT64_MAX);
    caskit__read_require(reader, lifetime_ms <= CASKIT_MAX_DURATION_MS ||
                                     lifetime_ms == CASKIT_CART_FOREVER);
    return lifetime_ms;
}

/* A tail goes into a command, so it must be no more than the name part of a key. */
static caskit_bytes read_key_tail(ck_reader *reader) {
    caskit_bytes tail = caskit__read_bytes(reader, MAX_KEY_TAIL_SIZE);
    const unsigned char *text = tail.data;
    for (size_t i = 0; i < tail.size; i++) {
        caskit__read_require(reader,
                             text[i] > ' ' && text[i] <= '~' && (text[i] == ':') == (i == 0));
    }
    return tail;
}

static void read_merge(ck_reader *reader, cart_merge *merge) {
    caskit__read_tuple(reader, MERGE_FIELDS);
    merge->id = caskit__read_uint(reader, UINT64_MAX);
    merge->target = read_key_tail(reader);
    merge->target_value = caskit__read_uint(reader, UINT64_MAX);
    merge->target_merges = caskit__read_uint(reader, CK_MAX_STORED_NUMBER);
    merge->lifetime_ms = read_lifetime(reader);
    merge->new_lifetime_ms = read_lifetime(reader);
    merge->operation.id = caskit__read_uint(reader, UINT64_MAX);
    merge->operation.value = caskit__read_uint(reader, UINT64_MAX);
    caskit__read_require(reader, merge->id && merge->target.size && merge->new_lifetime_ms);
}

static void pack_merge(ck_buffer *out, const cart_merge *merge) {
    caskit__pack_array(out, MERGE_FIELDS);
    caskit__pack_uint(out, merge->id);
    caskit__pack_bytes(out, merge->target);
    caskit__pack_uint(out, merge->target_value);
    caskit__pack_uint(out, merge->target_merges);
    caskit__pack_uint(out, merge->lifetime_ms);
    caskit__pack_uint(out, merge->new_lifetime_ms);
    caskit__pack_uint(out, merge->operation.id);
    caskit__pack_uint(out, merge->operation.value);
}

static void read_detail(ck_reader *reader, cart_state *cart) {
    switch (cart->phase) {
    case CART_VACANT:
        cart->merged_into = read_key_tail(reader);
        break;
    case CART_OPEN:
        caskit__read_require(reader, caskit__read_nil(reader));
        break;
    case CART_CHECKED_OUT:
        cart->winner = caskit__read_uint(reader, UINT64_MAX);
        break;
    case CART_MERGING:
        read_merge(reader, &cart->merge);
        break;
    }
}

static void pack_detail(ck_buffer *out, const cart_state *cart) {
    switch (cart->phase) {
    case CART_VACANT:
        caskit__pack_bytes(out, cart->merged_into);
        break;
    case CART_OPEN:
        caskit__pack_nil(out);
        break;
    case CART_CHECKED_OUT:
        caskit__pack_uint(out, cart->winner);
        break;
    case CART_MERGING:
        pack_merge(out, &cart->merge);
        break;
    }
}

static caskit_status read_content(ck_reader *reader, cart_content *content, caskit_error *error) {
    size_t count = caskit__read_rows(reader, CASKIT_CART_MAX_LINES, LINE_FIELDS);
    if (count > 0 && !(content->lines = malloc(count * sizeof *content->lines))) {
        return CK_NO_MEMORY(error);
    }
    for (; content->count < count; content->count++) {
        cart_line *line = &content->lines[content->count];
        line->sku = caskit__read_bytes(reader, CASKIT_MAX_NAME_SIZE);
        line->quantity = caskit__read_uint(reader, INT64_MAX);
        line->unit_price = (int64_t)caskit__read_uint(reader, INT64_MAX);
        line->attributes = caskit__read_nil(reader)
                               ? (caskit_bytes){"", 0}
                               : caskit__read_bytes(reader, CASKIT_MAX_NAME_SIZE);
        caskit__read_require(reader, line->quantity > 0);
    }
    caskit__read_require(reader, caskit__cart_content_tally(content, NULL) == CASKIT_OK);
    return CASKIT_OK;
}

static void pack_content(ck_buffer *out, const cart_content *content) {
    caskit__pack_array(out, content->count * LINE_FIELDS);
    for (size_t i = 0; i < content->count; i++) {
        const cart_line *line = &content->lines[i];
        caskit__pack_bytes(out, line->sku);
        caskit__pack_uint(out, line->quantity);
        caskit__pack_int(out, line->unit_price);
        if (line->attributes.size == 0) {
            caskit__pack_nil(out);
        } else {
            caskit__pack_bytes(out, line->attributes);
        }
    }
}

static bool is_consistent(const cart_state *cart) {
    bool exists = cart->incarnation != 0 && cart->version != 0 && cart->lifetime_ms != 0;
    bool is_vacant =
        cart->incarnation == 0 && cart->version == 0 && cart->content.count == 0 && !cart->in_doubt;
    return (cart->phase == CART_VACANT ? is_vacant : exists) &&
           caskit__recent_ids_count(&cart->merges) <= cart->merge_count;
}

caskit_status caskit__cart_decode(cart_state *cart, caskit_bytes body, caskit_error *error) {
    *cart = caskit__cart_vacant();
    ck_reader reader = caskit__reader(body);
    caskit__read_tuple(&reader, STATE_FIELDS);
    uint64_t phase = caskit__read_uint(&reader, OLD_MERGING_PHASE);
    cart->phase = phase == OLD_MERGING_PHASE ? CART_MERGING : (cart_phase)phase;
    read_detail(&reader, cart);
    cart->incarnation = caskit__read_uint(&reader, UINT64_MAX);
    cart->version = caskit__read_uint(&reader, CK_MAX_STORED_NUMBER);
    cart->lifetime_ms = read_lifetime(&reader);
    cart->in_doubt = caskit__read_uint(&reader, 1);
    CK_TRY(read_content(&reader, &cart->content, error));
    cart->operations = caskit__recent_ids_read(&reader, CASKIT_CART_MAX_OPERATIONS);
    cart->merge_count = caskit__read_uint(&reader, CK_MAX_STORED_NUMBER);
    cart->merges = caskit__recent_ids_read(&reader, CASKIT_CART_MAX_MERGES);
    if (!caskit__read_complete(&reader) || !is_consistent(cart)) {
        return CK_FAIL(error, CASKIT_CORRUPT_VALUE, "the stored cart is damaged");
    }
    uint64_t digest;
    if (caskit__recent_ids_find(&cart->operations, cart->winner, &digest)) {
        cart->lapses_at_ms = caskit__checkout_lapses_at_ms(digest);
    }
    return CASKIT_OK;
}

void caskit__cart_encode(ck_buffer *out, const cart_state *cart) {
    caskit__pack_array(out, STATE_FIELDS);
    caskit__pack_uint(out, cart->phase);
    pack_detail(out, cart);
    caskit__pack_uint(out, cart->incarnation);
    caskit__pack_uint(out, cart->version);
    caskit__pack_uint(out, cart->lifetime_ms);
    caskit__pack_uint(out, cart->in_doubt);
    pack_content(out, &cart->content);
    caskit__recent_ids_pack(out, &cart->operations, CASKIT_CART_MAX_OPERATIONS);
    caskit__pack_uint(out, cart->merge_count);
    caskit__recent_ids_pack(out, &cart->merges, CASKIT_CART_MAX_MERGES);
}
