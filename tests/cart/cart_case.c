#include "cart_case.h"

#include <inttypes.h>
#include <stdio.h>

caskit_cart *carts;
test_clock cart_clock;
caskit_cart_result last;

static caskit_cart *handles[16];
static size_t handle_count;

caskit_cart *open_carts(caskit_client *client) {
    require(handle_count < COUNT(handles));
    assert_ok(caskit_cart_open(&handles[handle_count], client, "shop", NULL, &fixture.error));
    return handles[handle_count++];
}

caskit_client *uncached_client(test_clock *clock) {
    return test_client(&CASKIT_CLIENT_OPTIONS(.cache_bytes = CASKIT_NO_CACHE), clock);
}

int cart_set_up(void **state) {
    int failed = fixture_set_up(state);
    cart_clock = TEST_CLOCK();
    last = CASKIT_CART_RESULT();
    carts = open_carts(uncached_client(&cart_clock));
    return failed;
}

int cart_tear_down(void **state) {
    while (handle_count > 0) {
        caskit_cart_close(handles[--handle_count]);
    }
    return fixture_tear_down(state);
}

void add(const char *cart, const char *sku, uint64_t quantity) {
    assert_outcome(caskit_cart_add(carts, S(cart), S(sku), quantity, 0, NULL, OUT), "applied");
}

caskit_status merge(caskit_cart *handle, const char *from, const char *into) {
    return caskit_cart_merge(handle, S(from), S(into), NULL, OUT);
}

const char *shown(const char *cart) {
    static char text[512];
    caskit_status status = caskit_cart_read(carts, S(cart), OUT);
    if (status == CASKIT_NOT_FOUND) {
        return "missing";
    }
    assert_ok(status);
    text[0] = '\0';
    FILE *out = fmemopen(text, sizeof text - 1, "w");
    require(out);
    for (size_t i = 0; i < last.line_count; i++) {
        caskit_cart_line line = CASKIT_CART_LINE();
        assert_ok(caskit_cart_lines_get(last.lines, i, &line, &fixture.error));
        fprintf(out, "%s%.*s:%" PRIu64, i ? " " : "", (int)line.sku.size,
                (const char *)line.sku.data, line.quantity);
        if (line.unit_price) {
            fprintf(out, "@%" PRId64, line.unit_price);
        }
        if (line.attributes.size) {
            fprintf(out, "(%.*s)", (int)line.attributes.size, (const char *)line.attributes.data);
        }
    }
    fclose(out);
    caskit_cart_lines_free(last.lines);
    last.lines = NULL;
    return text;
}

void evict(const char *key) {
    server *holder = server_with(key);
    if (holder) {
        server_delete(holder, key);
    }
}

tap_action lose_first_reply(void *lost, const tap_step *step) {
    bool loses = step->command && !*(bool *)lost;
    *(bool *)lost |= loses;
    return loses ? TAP_LOSE_REPLY : TAP_PASS;
}
