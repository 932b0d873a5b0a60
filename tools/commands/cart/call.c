#include "call.h"

#include "cli/output.h"

#include <stdlib.h>
#include <string.h>

static bool read_incarnation(cli_context *cli, uint64_t *incarnation) {
    const char *text = cli_value(cli, "--if-incarnation");
    if (!text) {
        return true;
    }
    bool is_hex = strlen(text) == 16 && strspn(text, "0123456789abcdefABCDEF") == 16;
    *incarnation = is_hex ? strtoull(text, NULL, 16) : 0;
    return *incarnation != 0 ||
           cli_fail(cli, CLI_USAGE,
                    "--if-incarnation must be the 16 digits that 'cart info' prints, not '%s'",
                    text);
}

static bool read_lifetime(cli_context *cli, uint64_t *lifetime_ms) {
    const char *text = cli_value(cli, "--ttl");
    if (text && strcmp(text, "forever") == 0) {
        *lifetime_ms = CASKIT_CART_FOREVER;
        return true;
    }
    return cli_option_duration(cli, "--ttl", false, lifetime_ms);
}

static bool read_policy(cli_context *cli, uint32_t *on_conflict) {
    static const char *const names[] = {
        [CASKIT_CART_SUM] = "sum",
        [CASKIT_CART_MAX] = "max",
        [CASKIT_CART_KEEP] = "keep",
        [CASKIT_CART_REPLACE] = "replace",
    };
    const char *text = cli_value(cli, "--on-conflict");
    for (uint32_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        if (!text || strcmp(text, names[i]) == 0) {
            *on_conflict = i;
            return true;
        }
    }
    return cli_fail(cli, CLI_USAGE, "--on-conflict must be sum, max, keep or replace, not '%s'",
                    text);
}

bool cart_call_begin(cart_call *call, cli_context *cli) {
    *call = (cart_call){
        .cli = cli,
        .cart = CASKIT_STR(cli->arguments[0]),
        .request = CASKIT_CART_REQUEST(.with_lines = 1, .if_absent = cli_has(cli, "--if-absent"),
                                       .into_existing = cli_has(cli, "--into-existing")),
        .result = CASKIT_CART_RESULT(),
    };
    caskit_cart_request *request = &call->request;
    if (cli_has(cli, "--op-id")) {
        request->operation_id = CASKIT_STR(cli_value(cli, "--op-id"));
    }
    const char *family = cli_has(cli, "--family") ? cli_value(cli, "--family") : "default";
    return read_lifetime(cli, &request->lifetime_ms) && read_policy(cli, &request->on_conflict) &&
           cli_option_duration(cli, "--lapse", false, &request->lapse_ms) &&
           read_incarnation(cli, &request->expected_incarnation) &&
           cli_option_uint(cli, "--if-version", 1, UINT64_MAX, &request->expected_version) &&
           cli_ok(cli, caskit_cart_open(&call->carts, cli->client, family, NULL, &cli->error));
}

void cart_print_lines(cli_context *cli, const caskit_cart_result *result) {
    caskit_cart_line line = CASKIT_CART_LINE();
    for (size_t i = 0; i < result->line_count &&
                       cli_ok(cli, caskit_cart_lines_get(result->lines, i, &line, &cli->error));
         i++) {
        output_bytes(cli, "sku", line.sku);
        output_uint(cli, "quantity", line.quantity);
        output_int(cli, "unit_price", line.unit_price);
        if (cli->json) {
            output_bytes(cli, "attributes", line.attributes);
        }
        output_end_record(cli);
    }
}

void cart_print_info(cli_context *cli, const caskit_cart_result *result) {
    output_text(cli, "state", result->checked_out ? "checked_out" : "open");
    output_uint(cli, "lines", result->line_count);
    output_uint(cli, "total_quantity", result->total_quantity);
    output_int(cli, "total_price", result->total_price);
    output_incarnation(cli, result->incarnation);
    output_uint(cli, "version", result->version);
    output_int(cli, "expires_at_ms", result->expires_at_ms);
    if (cli->json) {
        output_int(cli, "lapses_at_ms", result->lapses_at_ms);
    }
    output_end_record(cli);
}

/* Reports a refusal, and returns whether there was none. */
static bool accepted(cli_context *cli, uint32_t outcome) {
    switch (outcome) {
    case CASKIT_CART_VERSION_DIFFERS:
        return cli_fail(cli, CLI_NO, "the cart's incarnation or version differs");
    case CASKIT_CART_CHECKED_OUT:
        return cli_fail(cli, CLI_NO, "the cart is already checked out");
    case CASKIT_CART_TARGET_CHECKED_OUT:
        return cli_fail(cli, CLI_NO, "the cart to merge into is checked out");
    case CASKIT_CART_REOPENED:
        return cli_fail(cli, CLI_NO, "this checkout is no longer in force; use a new --op-id");
    case CASKIT_CART_ID_REUSED:
        return cli_fail(cli, CLI_USAGE, "this --op-id was used for a different change");
    case CASKIT_CART_NO_SUCH_LINE:
        return cli_fail(cli, CLI_NO, "the cart has no such line");
    case CASKIT_CART_EXISTS:
        return cli_fail(cli, CLI_NO, "the cart already exists");
    case CASKIT_CART_COMPLETED:
        return cli_fail(cli, CLI_NO, "this checkout has already been completed");
    case CASKIT_CART_NO_SUCH_CHECKOUT:
        return cli_fail(cli, CLI_NO, "the cart knows of no checkout with this --op-id");
    case CASKIT_CART_NO_TARGET:
        return cli_fail(cli, CLI_NO, "the cart to merge into does not exist");
    case CASKIT_CART_ATTRIBUTES_DIFFER:
        return cli_fail(cli, CLI_NO,
                        cli_has(cli, "--attributes")
                            ? "the cart has this SKU with other attributes; give each variant a "
                              "SKU of its own, or change the line with 'cart update'"
                            : "both carts have one SKU with different attributes; choose a line "
                              "with --on-conflict keep or replace");
    default:
        return true;
    }
}

void cart_call_end(cart_call *call, caskit_status status, cart_print_fn print) {
    if (cli_ok(call->cli, status) && accepted(call->cli, call->result.outcome)) {
        print(call->cli, &call->result);
    }
    caskit_cart_lines_free(call->result.lines);
    caskit_cart_close(call->carts);
}
