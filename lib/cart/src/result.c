#include "result.h"

#include <caskit-private/checks.h>

#include <stdlib.h>
#include <string.h>

/* The bytes of the lines follow in the same allocation. */
struct caskit_cart_lines {
    size_t count;
    cart_line each[];
};

static caskit_bytes copy_bytes(char **room, caskit_bytes bytes) {
    caskit_bytes copy = {memcpy(*room, bytes.data, bytes.size), bytes.size};
    *room += bytes.size;
    return copy;
}

static caskit_cart_lines *copy_lines(const cart_content *content) {
    caskit_cart_lines *lines =
        malloc(sizeof *lines + content->count * sizeof(cart_line) + content->bytes);
    if (!lines) {
        return NULL;
    }
    lines->count = content->count;
    char *room = (char *)(lines->each + content->count);
    for (size_t i = 0; i < content->count; i++) {
        cart_line *line = &lines->each[i];
        *line = content->lines[i];
        line->sku = copy_bytes(&room, line->sku);
        line->attributes = copy_bytes(&room, line->attributes);
    }
    return lines;
}

caskit_status caskit_cart_lines_get(const caskit_cart_lines *lines, size_t index,
                                    caskit_cart_line *line, caskit_error *error) {
    if (!lines || !line) {
        return CK_INVALID(error, "the lines or the place for the line is NULL");
    }
    if (index >= lines->count) {
        return CK_INVALID(error, "there is no line %zu in a cart of %zu", index, lines->count);
    }
    CK_TRY(caskit__struct_check(line, error));
    const cart_line *found = &lines->each[index];
    caskit_cart_line ours = {.sku = found->sku,
                             .quantity = found->quantity,
                             .unit_price = found->unit_price,
                             .attributes = found->attributes};
    caskit__struct_out(line, &ours, sizeof ours);
    return CASKIT_OK;
}

void caskit_cart_lines_free(caskit_cart_lines *lines) {
    free(lines);
}

caskit_status caskit__cart_result_begin(caskit_cart_result *result, caskit_error *error) {
    CK_TRY(ck_check_given(result, "place for the result", error));
    CK_TRY(caskit__struct_check(result, error));
    if (result->struct_size < offsetof(caskit_cart_result, incarnation)) {
        return CK_INVALID(error, "the result's struct_size leaves no room for the answer");
    }
    caskit__struct_out(result, &CASKIT_CART_RESULT(), sizeof(caskit_cart_result));
    return CASKIT_OK;
}

caskit_status caskit__cart_result_fill(caskit_cart_result *result, const cart_state *cart,
                                       bool with_lines, caskit_error *error) {
    *result = (caskit_cart_result){
        .lines = with_lines ? copy_lines(&cart->content) : NULL,
        .incarnation = cart->incarnation,
        .version = cart->version,
        .checked_out = cart->phase == CART_CHECKED_OUT,
        .line_count = cart->content.count,
        .total_quantity = (uint64_t)cart->content.total_quantity,
        .total_price = cart->content.total_price,
        .lapses_at_ms = cart->phase == CART_CHECKED_OUT ? cart->lapses_at_ms : 0,
    };
    return with_lines && !result->lines ? CK_NO_MEMORY(error) : CASKIT_OK;
}

void caskit__cart_result_clear(caskit_cart_result *result) {
    free(result->lines);
    *result = (caskit_cart_result){0};
}

const char *caskit_cart_outcome_name(uint32_t outcome) {
    static const char *const names[] = {
        [0] = "none",
        [CASKIT_CART_APPLIED] = "applied",
        [CASKIT_CART_REPEATED] = "repeated",
        [CASKIT_CART_VERSION_DIFFERS] = "version_differs",
        [CASKIT_CART_CHECKED_OUT] = "checked_out",
        [CASKIT_CART_TARGET_CHECKED_OUT] = "target_checked_out",
        [CASKIT_CART_REOPENED] = "reopened",
        [CASKIT_CART_ID_REUSED] = "id_reused",
        [CASKIT_CART_NO_SUCH_LINE] = "no_such_line",
        [CASKIT_CART_EXISTS] = "exists",
        [CASKIT_CART_COMPLETED] = "completed",
        [CASKIT_CART_NO_SUCH_CHECKOUT] = "no_such_checkout",
        [CASKIT_CART_NO_TARGET] = "no_target",
        [CASKIT_CART_ATTRIBUTES_DIFFER] = "attributes_differ",
    };
    return outcome < CK_COUNT(names) ? names[outcome] : "unknown";
}
