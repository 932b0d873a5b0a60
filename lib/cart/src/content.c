#include "content.h"

#include <caskit-private/checks.h>

#include <stdlib.h>
#include <string.h>

caskit_status caskit__cart_edits_begin(cart_edits *edits, size_t most, caskit_error *error) {
    *edits = (cart_edits){.each = malloc(CK_MAX(most, 1) * sizeof *edits->each)};
    return edits->each ? CASKIT_OK : CK_NO_MEMORY(error);
}

void caskit__cart_edits_append(cart_edits *edits, const caskit_cart_change *change) {
    if (change->action == CASKIT_CART_CLEAR) {
        edits->clears = true;
        edits->count = 0;
        return;
    }
    edits->each[edits->count] = (cart_edit){
        .action = (caskit_cart_action)change->action,
        .given = {change->sku, change->quantity, change->unit_price, change->attributes},
        .sets_quantity = change->sets_quantity,
        .sets_price = change->sets_price || change->unit_price != 0,
        .order = edits->count,
    };
    edits->count++;
    edits->creates |= change->quantity > 0 && change->action != CASKIT_CART_UPDATE;
}

static int compare_skus(caskit_bytes a, caskit_bytes b) {
    return a.size != b.size ? (a.size < b.size ? -1 : 1) : memcmp(a.data, b.data, a.size);
}

static int compare_edits(const void *first, const void *second) {
    const cart_edit *a = first;
    const cart_edit *b = second;
    int by_sku = compare_skus(a->given.sku, b->given.sku);
    return by_sku != 0 ? by_sku : (a->order > b->order) - (a->order < b->order);
}

void caskit__cart_edits_sort(cart_edits *edits) {
    qsort(edits->each, edits->count, sizeof *edits->each, compare_edits);
}

static cart_edit *first_edit_of(const cart_edits *edits, caskit_bytes sku) {
    cart_edit *first = NULL;
    for (size_t low = 0, high = edits->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = compare_skus(edits->each[middle].given.sku, sku);
        if (order < 0) {
            low = middle + 1;
        } else {
            high = middle;
            first = order == 0 ? &edits->each[middle] : NULL;
        }
    }
    return first;
}

static caskit_status overflow(caskit_error *error, const char *what) {
    return CK_FAIL(error, CASKIT_OVER_LIMIT, "the cart's total %s would not fit 63 bits", what);
}

caskit_status caskit__cart_content_tally(cart_content *content, caskit_error *error) {
    *content = (cart_content){.lines = content->lines, .count = content->count};
    for (size_t i = 0; i < content->count; i++) {
        const cart_line *line = &content->lines[i];
        int64_t price;
        if (__builtin_add_overflow(content->total_quantity, line->quantity,
                                   &content->total_quantity)) {
            return overflow(error, "quantity");
        }
        if (__builtin_mul_overflow(line->unit_price, line->quantity, &price) ||
            __builtin_add_overflow(content->total_price, price, &content->total_price)) {
            return overflow(error, "price");
        }
        content->bytes += line->sku.size + line->attributes.size;
    }
    if (content->count > CASKIT_CART_MAX_LINES) {
        return CK_FAIL(error, CASKIT_OVER_LIMIT,
                       "the cart would have %zu lines, over the limit of %d", content->count,
                       CASKIT_CART_MAX_LINES);
    }
    if (content->bytes > CASKIT_CART_MAX_BYTES) {
        return CK_FAIL(error, CASKIT_OVER_LIMIT,
                       "the cart would have %zu bytes of SKUs and attributes, over the limit of %d",
                       content->bytes, CASKIT_CART_MAX_BYTES);
    }
    return CASKIT_OK;
}

static caskit_status find_lines(const cart_content *content, cart_edits *edits,
                                caskit_error *error) {
    for (size_t i = 0; i < edits->count; i++) {
        edits->each[i].found = NULL;
    }
    for (size_t i = 0; i < content->count; i++) {
        cart_edit *edit = first_edit_of(edits, content->lines[i].sku);
        if (edit && edit->found) {
            return CK_FAIL(error, CASKIT_CORRUPT_VALUE, "the stored cart has one SKU twice");
        }
        if (edit) {
            edit->found = &content->lines[i];
        }
    }
    return CASKIT_OK;
}

static void take_price_and_attributes(cart_line *line, const cart_edit *edit) {
    line->unit_price = edit->sets_price ? edit->given.unit_price : line->unit_price;
    line->attributes = edit->given.attributes.data ? edit->given.attributes : line->attributes;
}

/* Attributes can hold a size or an engraving. Units that differ in them cannot share a line. */
static bool would_mix(const cart_line *line, const cart_edit *edit,
                      caskit_cart_on_conflict on_conflict) {
    bool joins =
        line->quantity > 0 && (on_conflict == CASKIT_CART_SUM || on_conflict == CASKIT_CART_MAX);
    return joins && edit->given.attributes.data &&
           !caskit__bytes_equal(line->attributes, edit->given.attributes);
}

static caskit_status add_to_line(cart_line *line, const cart_edit *edit,
                                 caskit_cart_on_conflict on_conflict, caskit_error *error) {
    if (would_mix(line, edit, on_conflict)) {
        return CK_FAIL(error, CASKIT_MISMATCH, "the cart has this SKU with other attributes");
    }
    uint64_t quantity = edit->given.quantity;
    switch (line->quantity > 0 ? on_conflict : CASKIT_CART_SUM) {
    case CASKIT_CART_SUM:
        if (__builtin_add_overflow(line->quantity, quantity, &line->quantity)) {
            return overflow(error, "quantity");
        }
        break;
    case CASKIT_CART_MAX:
        line->quantity = CK_MAX(line->quantity, quantity);
        break;
    case CASKIT_CART_KEEP:
        return CASKIT_OK;
    case CASKIT_CART_REPLACE:
        *line = (cart_line){.sku = line->sku, .quantity = quantity};
        break;
    }
    take_price_and_attributes(line, edit);
    return CASKIT_OK;
}

/* A line of quantity 0 is missing, and is dropped at the end. So is a new price for it. */
static caskit_status edit_line(cart_line *line, const cart_edit *edit,
                               caskit_cart_on_conflict on_conflict, caskit_error *error) {
    if (edit->action == CASKIT_CART_ADD) {
        return add_to_line(line, edit, on_conflict, error);
    }
    if (edit->action == CASKIT_CART_UPDATE && line->quantity == 0) {
        return CK_FAIL(error, CASKIT_NOT_FOUND, "the cart has no such line");
    }
    bool keeps_quantity = edit->action == CASKIT_CART_REPRICE ||
                          (edit->action == CASKIT_CART_UPDATE && !edit->sets_quantity);
    line->quantity = keeps_quantity ? line->quantity : edit->given.quantity;
    take_price_and_attributes(line, edit);
    return CASKIT_OK;
}

/* Each edit has a place after the old lines, so that new lines fall into the order of the call. */
static caskit_status run_edits(cart_content *content, const cart_edits *edits,
                               caskit_error *error) {
    cart_line *places = content->lines + content->count;
    content->count += edits->count;
    cart_line *line = NULL;
    for (size_t i = 0; i < edits->count; i++) {
        const cart_edit *edit = &edits->each[i];
        if (i == 0 || compare_skus(edit->given.sku, edits->each[i - 1].given.sku) != 0) {
            line = edit->found;
        }
        places[edit->order] = (cart_line){.sku = edit->given.sku, .attributes = {"", 0}};
        if (!line || line->quantity == 0) {
            line = &places[edit->order];
        }
        CK_TRY(edit_line(line, edit, edits->on_conflict, error));
    }
    return CASKIT_OK;
}

static caskit_status edit_in_place(cart_content *content, cart_edits *edits, caskit_error *error) {
    CK_TRY(find_lines(content, edits, error));
    CK_TRY(run_edits(content, edits, error));
    size_t kept = 0;
    for (size_t i = 0; i < content->count; i++) {
        if (content->lines[i].quantity > 0) {
            content->lines[kept++] = content->lines[i];
        }
    }
    content->count = kept;
    return caskit__cart_content_tally(content, error);
}

caskit_status caskit__cart_content_edit(cart_content *content, cart_edits *edits,
                                        caskit_error *error) {
    cart_content edited = {.count = edits->clears ? 0 : content->count};
    edited.lines = calloc(edited.count + edits->count + 1, sizeof *edited.lines);
    if (!edited.lines) {
        return CK_NO_MEMORY(error);
    }
    if (edited.count > 0) {
        memcpy(edited.lines, content->lines, edited.count * sizeof *edited.lines);
    }
    caskit_status status = edit_in_place(&edited, edits, error);
    caskit__cart_content_free(status == CASKIT_OK ? content : &edited);
    if (status == CASKIT_OK) {
        *content = edited;
    }
    return status;
}

void caskit__cart_content_free(cart_content *content) {
    free(content->lines);
    *content = (cart_content){0};
}
