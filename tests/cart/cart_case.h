/* Shorthand for tests of carts. */
#ifndef TESTS_CART_CASE_H
#define TESTS_CART_CASE_H

#include <caskit/cart.h>

#include <harness/harness.h>
#include <harness/tap.h>

#define S(text) CASKIT_STR(text)
#define CART_KEY(name) "ck::cart:shop:" name
#define WITH_ID(id) (&CASKIT_CART_REQUEST(.operation_id = S(id)))
#define CHANGE(verb, ...) CASKIT_CART_CHANGE(.action = CASKIT_CART_##verb, __VA_ARGS__)
/* The last two arguments of a call. */
#define OUT &last, &fixture.error
#define assert_outcome(call, expected)                                                             \
    (assert_ok(call), assert_string_equal(caskit_cart_outcome_name(last.outcome), expected))
#define assert_cart(name, expected) assert_string_equal(shown(name), expected)

/* A handle on the test's clock whose client caches nothing, so that a test may delete its keys. */
extern caskit_cart *carts;
extern test_clock cart_clock;
extern caskit_cart_result last;

#define CART_TEST(function) cmocka_unit_test_setup_teardown(function, cart_set_up, cart_tear_down)
int cart_set_up(void **state);
int cart_tear_down(void **state);

/* A handle of the same family, closed after the test. */
caskit_cart *open_carts(caskit_client *client);
caskit_client *uncached_client(test_clock *clock);

void add(const char *cart, const char *sku, uint64_t quantity);
caskit_status merge(caskit_cart *handle, const char *from, const char *into);

/* As in "A:3 B:1@250", or "missing". It lasts until the next call, and fills `last`. */
const char *shown(const char *cart);

void evict(const char *key);

/* The context is a bool, which it sets. Clear it to lose the next write's reply too. */
tap_action lose_first_reply(void *lost, const tap_step *step);

#endif
