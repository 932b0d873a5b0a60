#include "lines.h"

#include "call.h"

#include <stdlib.h>

static void apply(cli_context *cli, const caskit_cart_change *changes, size_t count, bool creates) {
    cart_call call;
    if (cart_call_begin(&call, cli)) {
        call.request.if_absent |= creates;
        cart_call_end(&call,
                      caskit_cart_apply(call.carts, call.cart, changes, count, &call.request,
                                        &call.result, &cli->error),
                      cart_print_lines);
    }
}

/* NULL text gives no price. */
static bool read_price(cli_context *cli, const char *what, const char *text,
                       caskit_cart_change *change) {
    uint64_t price = 0;
    bool valid = cli_parse_uint(cli, what, text, 0, INT64_MAX, &price);
    change->unit_price = (int64_t)price;
    change->sets_price = text != NULL;
    return valid;
}

/* `what` names the quantity in messages. NULL text gives none, which for an add means 1. */
static void change_line(cli_context *cli, caskit_cart_action action, const char *what,
                        const char *quantity) {
    uint64_t least = action == CASKIT_CART_ADD;
    caskit_cart_change wanted =
        CASKIT_CART_CHANGE(.action = action, .sku = CASKIT_STR(cli->arguments[1]),
                           .quantity = least, .sets_quantity = quantity != NULL);
    if (cli_has(cli, "--attributes")) {
        wanted.attributes = CASKIT_STR(cli_value(cli, "--attributes"));
    }
    if (cli_parse_uint(cli, what, quantity, least, INT64_MAX, &wanted.quantity) &&
        read_price(cli, "--price", cli_value(cli, "--price"), &wanted)) {
        apply(cli, &wanted, 1, false);
    }
}

void cart_add(cli_context *cli) {
    change_line(cli, CASKIT_CART_ADD, "QTY", cli->arguments[2]);
}

void cart_set(cli_context *cli) {
    change_line(cli, CASKIT_CART_SET, "QTY", cli->arguments[2]);
}

void cart_update(cli_context *cli) {
    change_line(cli, CASKIT_CART_UPDATE, "--quantity", cli_value(cli, "--quantity"));
}

void cart_remove(cli_context *cli) {
    change_line(cli, CASKIT_CART_REMOVE, "QTY", NULL);
}

/* Each line is the words SKU PRICE, or for an add SKU QTY PRICE. With no line, the change is a
 * clear, which makes an empty cart. */
static void change_lines(cli_context *cli, caskit_cart_action action) {
    bool adds = action == CASKIT_CART_ADD;
    size_t words_each = adds ? 3 : 2;
    size_t count = (cli->argument_count - 1) / words_each;
    if ((cli->argument_count - 1) % words_each != 0) {
        cli_fail(cli, CLI_USAGE, "the last line is incomplete; usage: caskit %s %s",
                 cli->command->name, cli->command->arguments);
        return;
    }
    caskit_cart_change *changes = calloc(count + 1, sizeof *changes);
    if (!changes) {
        cli_fail(cli, CLI_FAILED, "out of memory");
        return;
    }
    changes[0] = CASKIT_CART_CHANGE(.action = CASKIT_CART_CLEAR);
    bool valid = true;
    for (size_t i = 0; i < count && valid; i++) {
        char **words = cli->arguments + 1 + i * words_each;
        changes[i] = CASKIT_CART_CHANGE(.action = action, .sku = CASKIT_STR(words[0]));
        valid = cli_parse_uint(cli, "QTY", adds ? words[1] : NULL, 1, INT64_MAX,
                               &changes[i].quantity) &&
                read_price(cli, "PRICE", words[words_each - 1], &changes[i]);
    }
    if (valid) {
        apply(cli, changes, count ? count : 1, adds);
    }
    free(changes);
}

void cart_reprice(cli_context *cli) {
    change_lines(cli, CASKIT_CART_REPRICE);
}

void cart_create(cli_context *cli) {
    change_lines(cli, CASKIT_CART_ADD);
}
