#include "call.h"
#include "lines.h"

#include "commands/tables.h"

typedef caskit_status (*whole_cart_fn)(caskit_cart *, caskit_bytes, const caskit_cart_request *,
                                       caskit_cart_result *, caskit_error *);

static void on_whole_cart(cli_context *cli, whole_cart_fn change) {
    cart_call call;
    if (cart_call_begin(&call, cli)) {
        cart_call_end(&call,
                      change(call.carts, call.cart, &call.request, &call.result, &cli->error),
                      cart_print_lines);
    }
}

static void look(cli_context *cli, cart_print_fn print) {
    cart_call call;
    if (cart_call_begin(&call, cli)) {
        cart_call_end(&call, caskit_cart_read(call.carts, call.cart, &call.result, &cli->error),
                      print);
    }
}

static void print_nothing(cli_context *cli, const caskit_cart_result *result) {
    (void)cli, (void)result;
}

static void merge(cli_context *cli) {
    cart_call call;
    if (cart_call_begin(&call, cli)) {
        cart_call_end(&call,
                      caskit_cart_merge(call.carts, call.cart, CASKIT_STR(cli->arguments[1]),
                                        &call.request, &call.result, &cli->error),
                      cart_print_lines);
    }
}

static void complete(cli_context *cli) {
    cart_call call;
    if (!cli_has(cli, "--op-id")) {
        cli_fail(cli, CLI_USAGE, "give the --op-id of the checkout to complete");
    } else if (cart_call_begin(&call, cli)) {
        cart_call_end(&call,
                      caskit_cart_complete(call.carts, call.cart, call.request.operation_id,
                                           &call.result, &cli->error),
                      print_nothing);
    }
}

static void clear(cli_context *cli) {
    on_whole_cart(cli, caskit_cart_clear);
}

static void checkout(cli_context *cli) {
    on_whole_cart(cli, caskit_cart_checkout);
}

static void reopen(cli_context *cli) {
    on_whole_cart(cli, caskit_cart_reopen);
}

static void delete_cart(cli_context *cli) {
    on_whole_cart(cli, caskit_cart_delete);
}

static void show(cli_context *cli) {
    look(cli, cart_print_lines);
}

static void info(cli_context *cli) {
    look(cli, cart_print_info);
}

/* clang-format off */
#define FAMILY {"--family", "NAME", "the family that the cart is in (default: default)", false}
#define ONCE_AND_LIFETIME \
    {"--op-id", "ID", "apply once, however often this is sent", false}, \
    {"--ttl", "DURATION", "the lifetime after each change, or forever (default: as it is, or 14d)", \
     false}
#define OF_ANY_CHANGE \
    ONCE_AND_LIFETIME, \
    {"--if-incarnation", "HEX", "only if the cart has this incarnation", false}, \
    {"--if-version", "N", "and only if it has this version", false}, \
    FAMILY
#define OF_A_LINE \
    {"--price", "N", "the unit price in minor units (default: as it is, or 0)", false}, \
    {"--attributes", "TEXT", "keep this with the line; --json shows it", false}, \
    OF_ANY_CHANGE
/* clang-format on */

static const cli_option read_options[] = {FAMILY, {0}};
static const cli_option change_options[] = {OF_ANY_CHANGE, {0}};
static const cli_option set_options[] = {OF_A_LINE, {0}};
static const cli_option create_options[] = {ONCE_AND_LIFETIME, FAMILY, {0}};
static const cli_option add_options[] = {
    {"--if-absent", NULL, "only if there is no such cart", false},
    OF_A_LINE,
    {0},
};
static const cli_option update_options[] = {
    {"--quantity", "N", "the quantity; 0 removes the line (default: as it is)", false},
    OF_A_LINE,
    {0},
};
static const cli_option merge_options[] = {
    {"--on-conflict", "POLICY",
     "for a line that both have: sum the quantities (the default), take their max, keep the line "
     "of INTO, or replace it",
     false},
    {"--into-existing", NULL, "exit 1 if INTO does not exist, instead of creating it", false},
    OF_ANY_CHANGE,
    {0},
};
static const cli_option checkout_options[] = {
    {"--lapse", "DURATION", "open the cart again after this time (default: never)", false},
    OF_ANY_CHANGE,
    {0},
};
static const cli_option complete_options[] = {
    {"--op-id", "ID", "the --op-id that the checkout had (required)", false},
    FAMILY,
    {0},
};

#define PRINTS_CART "Prints the cart as 'cart show' does. "

const cli_command cart_commands[] = {
    {
        .name = "cart add",
        .arguments = "CART SKU [QTY]",
        .least_arguments = 2,
        .most_arguments = 3,
        .options = add_options,
        .summary = "Add to a line's quantity",
        .details = "QTY is 1 unless given. Creates the cart if need be. " PRINTS_CART
                   "Exits 1 if it is checked out, is not as expected, has the SKU with other "
                   "--attributes, or exists despite "
                   "--if-absent. Exits 2 if --op-id was used for a different change.",
        .example = "caskit cart add user42 tea 2 --price 450 --op-id click-17",
        .run = cart_add,
    },
    {
        .name = "cart update",
        .arguments = "CART SKU",
        .least_arguments = 2,
        .most_arguments = 2,
        .options = update_options,
        .summary = "Change a line that exists",
        .details = "Changes only what is given. " PRINTS_CART
                   "Exits 1 if there is no such line, and otherwise as 'cart add' does.",
        .example = "caskit cart update user42 tea --quantity 3",
        .run = cart_update,
    },
    {
        .name = "cart reprice",
        .arguments = "CART SKU PRICE [SKU PRICE]...",
        .least_arguments = 3,
        .most_arguments = CLI_ANY,
        .options = change_options,
        .summary = "Set the prices of many lines in one step",
        .details = "Passes over a SKU that the cart lacks. " PRINTS_CART
                   "Exits 1 if there is no such cart, or it is checked out.",
        .example = "caskit cart reprice user42 tea 475 cup 950",
        .run = cart_reprice,
    },
    {
        .name = "cart create",
        .arguments = "CART [SKU QTY PRICE]...",
        .least_arguments = 1,
        .most_arguments = CLI_ANY,
        .options = create_options,
        .summary = "Make a cart with its lines, unless it exists",
        .details = PRINTS_CART "Of racing commands only one makes it, and the others exit 1.",
        .example = "caskit cart create user42 tea 2 450 cup 1 900",
        .run = cart_create,
    },
    {
        .name = "cart set",
        .arguments = "CART SKU QTY",
        .least_arguments = 3,
        .most_arguments = 3,
        .options = set_options,
        .summary = "Set a line's quantity",
        .details = "Makes the line if need be, with the price 0 unless one is given; 'cart update' "
                   "does not. A QTY of 0 removes the line. Prints and exits as 'cart add' does.",
        .example = "caskit cart set user42 tea 5",
        .run = cart_set,
    },
    {
        .name = "cart remove",
        .arguments = "CART SKU",
        .least_arguments = 2,
        .most_arguments = 2,
        .options = change_options,
        .summary = "Remove a line, if it is there",
        .details = PRINTS_CART "Exits 1 if there is no such cart, or it is checked out.",
        .example = "caskit cart remove user42 tea",
        .run = cart_remove,
    },
    {
        .name = "cart clear",
        .arguments = "CART",
        .least_arguments = 1,
        .most_arguments = 1,
        .options = change_options,
        .summary = "Remove every line",
        .details = "Prints nothing. Exits 1 if there is no such cart, or it is checked out.",
        .example = "caskit cart clear user42",
        .run = clear,
    },
    {
        .name = "cart show",
        .arguments = "CART",
        .least_arguments = 1,
        .most_arguments = 1,
        .options = read_options,
        .summary = "List a cart's lines",
        .details = "Prints SKU, quantity and unit price for each line, in the order first added. "
                   "Exits 1 if there is no such cart.",
        .example = "caskit cart show user42",
        .run = show,
    },
    {
        .name = "cart info",
        .arguments = "CART",
        .least_arguments = 1,
        .most_arguments = 1,
        .options = read_options,
        .summary = "Show a cart's totals and version",
        .details = "Prints open or checked_out, the number of lines, the total quantity, the total "
                   "price, the incarnation, the version, and when it expires in ms since 1970 (0 "
                   "for never). Exits 1 if there is no such cart.",
        .example = "caskit cart info user42 --json",
        .run = info,
    },
    {
        .name = "cart merge",
        .arguments = "FROM INTO",
        .least_arguments = 2,
        .most_arguments = 2,
        .options = merge_options,
        .summary = "Move one cart's lines into another",
        .details = "Moves the lines of FROM to INTO, at most once, and ends FROM. It is safe to "
                   "repeat. Prints INTO as 'cart show' does. Exits 1 if FROM does not exist, "
                   "either is checked out, or sum or max meets lines whose attributes differ. "
                   "--ttl concerns INTO, and the --if options FROM.",
        .example = "caskit cart merge guest7 user42 --on-conflict max",
        .run = merge,
    },
    {
        .name = "cart checkout",
        .arguments = "CART",
        .least_arguments = 1,
        .most_arguments = 1,
        .options = checkout_options,
        .summary = "Freeze a cart for its order",
        .details = PRINTS_CART "Exits 0 for the one winner, also when it repeats its --op-id while "
                               "its checkout is in force, and 1 for others.",
        .example = "caskit cart checkout user42 --op-id order-1001 --lapse 15m",
        .run = checkout,
    },
    {
        .name = "cart complete",
        .arguments = "CART",
        .least_arguments = 1,
        .most_arguments = 1,
        .options = complete_options,
        .summary = "End a cart whose checkout is still in force",
        .details = "Prints nothing. It is safe to repeat. Exits 1 if the checkout has lapsed, was "
                   "undone or is unknown; then do not place the order.",
        .example = "caskit cart complete user42 --op-id order-1001",
        .run = complete,
    },
    {
        .name = "cart reopen",
        .arguments = "CART",
        .least_arguments = 1,
        .most_arguments = 1,
        .options = change_options,
        .summary = "Undo a checkout",
        .details = PRINTS_CART "Exits 1 if there is no such cart.",
        .example = "caskit cart reopen user42",
        .run = reopen,
    },
    {
        .name = "cart delete",
        .arguments = "CART",
        .least_arguments = 1,
        .most_arguments = 1,
        .options = change_options,
        .summary = "End a cart, checked out or not",
        .details = "Prints nothing. Exits 1 if there is no such cart.",
        .example = "caskit cart delete user42",
        .run = delete_cart,
    },
    {0},
};
