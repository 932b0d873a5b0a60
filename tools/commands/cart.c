#include "cli/commands.h"
#include "cli/output.h"

#include <caskit/cart.h>

#include <stdlib.h>
#include <string.h>

/* What every cart command works with. */
typedef struct cart_job {
    cli_context *cli;
    caskit_cart *carts;
    caskit_bytes cart;
    caskit_cart_request request;
    caskit_cart_result result;
} cart_job;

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

static bool begin(cart_job *job, cli_context *cli) {
    *job = (cart_job){
        .cli = cli,
        .cart = CASKIT_STR(cli->arguments[0]),
        .request = CASKIT_CART_REQUEST(.with_lines = 1),
        .result = CASKIT_CART_RESULT(),
    };
    caskit_cart_request *request = &job->request;
    if (cli_has(cli, "--op-id")) {
        request->operation_id = CASKIT_STR(cli_value(cli, "--op-id"));
    }
    const char *family = cli_has(cli, "--family") ? cli_value(cli, "--family") : "default";
    return read_lifetime(cli, &request->lifetime_ms) &&
           read_incarnation(cli, &request->expected_incarnation) &&
           cli_option_uint(cli, "--if-version", 1, UINT64_MAX, &request->expected_version) &&
           cli_ok(cli, caskit_cart_open(&job->carts, cli->client, family, NULL, &cli->error));
}

static void print_lines(cli_context *cli, const caskit_cart_result *result) {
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

static void print_info(cli_context *cli, const caskit_cart_result *result) {
    output_text(cli, "state", result->checked_out ? "checked_out" : "open");
    output_uint(cli, "lines", result->line_count);
    output_uint(cli, "total_quantity", result->total_quantity);
    output_int(cli, "total_price", result->total_price);
    output_incarnation(cli, result->incarnation);
    output_uint(cli, "version", result->version);
    output_int(cli, "expires_at_ms", result->expires_at_ms);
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
    default:
        return true;
    }
}

static void end(cart_job *job, caskit_status status,
                void (*print)(cli_context *, const caskit_cart_result *)) {
    if (cli_ok(job->cli, status) && accepted(job->cli, job->result.outcome)) {
        print(job->cli, &job->result);
    }
    caskit_cart_lines_free(job->result.lines);
    caskit_cart_close(job->carts);
}

static void change(cli_context *cli, caskit_cart_action action) {
    caskit_cart_change wanted =
        CASKIT_CART_CHANGE(.action = action, .sku = CASKIT_STR(cli->arguments[1]), .quantity = 1,
                           .sets_price = cli_has(cli, "--price"));
    if (cli_has(cli, "--attributes")) {
        wanted.attributes = CASKIT_STR(cli_value(cli, "--attributes"));
    }
    uint64_t price = 0;
    cart_job job;
    if (cli_parse_uint(cli, "QTY", cli->arguments[2], action == CASKIT_CART_ADD, INT64_MAX,
                       &wanted.quantity) &&
        cli_option_uint(cli, "--price", 0, INT64_MAX, &price) && begin(&job, cli)) {
        wanted.unit_price = (int64_t)price;
        end(&job,
            caskit_cart_apply(job.carts, job.cart, &wanted, 1, &job.request, &job.result,
                              &cli->error),
            print_lines);
    }
}

typedef caskit_status (*whole_cart_fn)(caskit_cart *, caskit_bytes, const caskit_cart_request *,
                                       caskit_cart_result *, caskit_error *);

static void on_whole_cart(cli_context *cli, whole_cart_fn call) {
    cart_job job;
    if (begin(&job, cli)) {
        end(&job, call(job.carts, job.cart, &job.request, &job.result, &cli->error), print_lines);
    }
}

static void look(cli_context *cli, void (*print)(cli_context *, const caskit_cart_result *)) {
    cart_job job;
    if (begin(&job, cli)) {
        end(&job, caskit_cart_read(job.carts, job.cart, &job.result, &cli->error), print);
    }
}

static void merge(cli_context *cli) {
    cart_job job;
    if (begin(&job, cli)) {
        end(&job,
            caskit_cart_merge(job.carts, job.cart, CASKIT_STR(cli->arguments[1]), &job.request,
                              &job.result, &cli->error),
            print_lines);
    }
}

static void add(cli_context *cli) {
    change(cli, CASKIT_CART_ADD);
}

static void set(cli_context *cli) {
    change(cli, CASKIT_CART_SET);
}

static void remove_line(cli_context *cli) {
    change(cli, CASKIT_CART_REMOVE);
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
    look(cli, print_lines);
}

static void info(cli_context *cli) {
    look(cli, print_info);
}

/* Commands take this list from one of three places on. */
static const cli_option options[] = {
    {"--price", "N", "the unit price in minor units (default: as it is, or 0)", false},
    {"--attributes", "TEXT", "keep this with the line; --json shows it", false},
    {"--op-id", "ID", "apply once, however often this is sent", false},
    {"--ttl", "DURATION", "the lifetime after each change, or forever (default: as it is, or 14d)",
     false},
    {"--if-incarnation", "HEX", "only if the cart has this incarnation", false},
    {"--if-version", "N", "and only if it has this version", false},
    {"--family", "NAME", "the family that the cart is in (default: default)", false},
    {0},
};
#define LINE_OPTIONS options
#define CHANGE_OPTIONS (options + 2)
#define READ_OPTIONS (options + 6)

#define PRINTS_CART "Prints the cart as 'cart show' does. "

const cli_command cart_commands[] = {
    {
        .name = "cart add",
        .arguments = "CART SKU [QTY]",
        .least_arguments = 2,
        .most_arguments = 3,
        .options = LINE_OPTIONS,
        .summary = "Add to a line's quantity",
        .details = "QTY is 1 unless given. Creates the cart if need be. " PRINTS_CART
                   "Exits 1 if it is checked out or not as expected, and 2 if --op-id was used for "
                   "a different change.",
        .example = "caskit cart add user42 tea 2 --price 450 --op-id click-17",
        .run = add,
    },
    {
        .name = "cart set",
        .arguments = "CART SKU QTY",
        .least_arguments = 3,
        .most_arguments = 3,
        .options = LINE_OPTIONS,
        .summary = "Set a line's quantity",
        .details = "A QTY of 0 removes the line. Prints and exits as 'cart add' does.",
        .example = "caskit cart set user42 tea 5",
        .run = set,
    },
    {
        .name = "cart remove",
        .arguments = "CART SKU",
        .least_arguments = 2,
        .most_arguments = 2,
        .options = CHANGE_OPTIONS,
        .summary = "Remove a line, if it is there",
        .details = PRINTS_CART "Exits 1 if there is no such cart, or it is checked out.",
        .example = "caskit cart remove user42 tea",
        .run = remove_line,
    },
    {
        .name = "cart clear",
        .arguments = "CART",
        .least_arguments = 1,
        .most_arguments = 1,
        .options = CHANGE_OPTIONS,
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
        .options = READ_OPTIONS,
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
        .options = READ_OPTIONS,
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
        .options = CHANGE_OPTIONS,
        .summary = "Move one cart's lines into another",
        .details = "Adds the lines of FROM to INTO, at most once, and ends FROM. It is safe to "
                   "repeat. Prints INTO as 'cart show' does. Exits 1 if FROM does not exist or "
                   "either is checked out. --ttl concerns INTO, and the --if options FROM.",
        .example = "caskit cart merge guest7 user42",
        .run = merge,
    },
    {
        .name = "cart checkout",
        .arguments = "CART",
        .least_arguments = 1,
        .most_arguments = 1,
        .options = CHANGE_OPTIONS,
        .summary = "Freeze a cart for its order",
        .details = PRINTS_CART
        "Exits 0 for the one winner, also when it repeats its --op-id, and 1 for others.",
        .example = "caskit cart checkout user42 --op-id order-1001",
        .run = checkout,
    },
    {
        .name = "cart reopen",
        .arguments = "CART",
        .least_arguments = 1,
        .most_arguments = 1,
        .options = CHANGE_OPTIONS,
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
        .options = CHANGE_OPTIONS,
        .summary = "End a cart, checked out or not",
        .details = "Prints nothing. Exits 1 if there is no such cart.",
        .example = "caskit cart delete user42",
        .run = delete_cart,
    },
    {0},
};
