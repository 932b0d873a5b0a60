#include <caskit/cart.h>

#include <inttypes.h>
#include <stdio.h>

int main(int argc, char **argv) {
    caskit_error error;
    caskit_client *client = NULL;
    caskit_cart *carts = NULL;
    caskit_cart_request once = CASKIT_CART_REQUEST(.operation_id = CASKIT_STR("click-17"));
    caskit_cart_result cart = CASKIT_CART_RESULT();
    const char *servers = argc > 1 ? argv[1] : NULL;

    int failed = caskit_client_new(&client, &CASKIT_CLIENT_OPTIONS(.servers = servers), &error) ||
                 caskit_cart_open(&carts, client, "default", NULL, &error) ||
                 caskit_cart_add(carts, CASKIT_STR("user42"), CASKIT_STR("tea"), 2, 450, &once,
                                 &cart, &error);
    if (failed) {
        puts(error.message);
    } else {
        printf("%s; total %" PRId64 "\n", caskit_cart_outcome_name(cart.outcome), cart.total_price);
    }

    caskit_cart_close(carts);
    caskit_client_free(client);
    return failed;
}
