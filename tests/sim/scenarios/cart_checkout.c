/* Checkouts of one cart that lapse while their winners are still paying. */
#include <sim/sim.h>

#include <caskit/cart.h>

#define CART CASKIT_STR("cart")

enum {
    MAX_ACTORS = 4,
    ROUNDS = 4,
    MAX_PAYMENTS = MAX_ACTORS * ROUNDS,
    /* A read, an add, two copies of the checkout and two of the completion. */
    MAX_READINGS = MAX_PAYMENTS * 6,
    MAX_SKEW_MS = 400,
    MAX_LAPSE_MS = 1000,
};

/* The cart as one call's result showed it. */
typedef struct reading {
    uint64_t incarnation, version;
    int64_t at_us;
} reading;

typedef struct payment {
    int64_t earliest_lapse_us;
    reading won; /* All zeros unless it was told so. */
    bool lost;
    bool completed;
} payment;

typedef struct story {
    caskit_cart *handles[MAX_ACTORS];
    payment payments[MAX_PAYMENTS];
    reading readings[MAX_READINGS];
    size_t reading_count;
} story;

static reading note(story *all, const caskit_cart_result *result) {
    caskit_cart_lines_free(result->lines);
    reading seen = {result->incarnation, result->version, sim_now_us()};
    all->readings[all->reading_count++] = seen;
    return seen;
}

static void take_answer(payment *mine, const caskit_cart_result *result) {
    sim_check(!(mine->lost && result->done), "a checkout won after it was told that it had lost");
    mine->lost |= result->outcome == CASKIT_CART_REOPENED;
}

static void pay(story *all, caskit_cart *carts, size_t number) {
    payment *mine = &all->payments[number];
    caskit_cart_result result = CASKIT_CART_RESULT();
    caskit_cart_request request = CASKIT_CART_REQUEST(.operation_id = {&number, sizeof number},
                                                      .lapse_ms = sim_random(1, MAX_LAPSE_MS));
    /* Clocks count in whole milliseconds, which costs one more. */
    int64_t slack_ms = 1 + (sim_enabled(SIM_CLOCKS) ? MAX_SKEW_MS : 0);
    mine->earliest_lapse_us = sim_now_us() + ((int64_t)request.lapse_ms - slack_ms) * 1000;
    for (int copy = 0; copy < 2 && !mine->won.version; copy++) {
        caskit_cart_checkout(carts, CART, &request, &result, NULL);
        take_answer(mine, &result);
        reading seen = note(all, &result);
        mine->won = result.done ? seen : mine->won;
    }
    bool walks_away = sim_one_in(4);
    for (int copy = 0; copy < 2 && mine->won.version && !walks_away; copy++) {
        sim_sleep_us((int64_t)sim_random(0, request.lapse_ms * 1500));
        caskit_cart_complete(carts, CART, request.operation_id, &result, NULL);
        take_answer(mine, &result);
        sim_check(result.outcome != CASKIT_CART_REOPENED || !mine->completed,
                  "a completed checkout was told that it had lost");
        mine->completed |= result.done;
        note(all, &result);
    }
}

static void shop(void *context, size_t actor) {
    story *all = context;
    caskit_cart *carts = all->handles[actor];
    for (size_t round = 0; round < ROUNDS; round++) {
        caskit_cart_result result = CASKIT_CART_RESULT();
        caskit_cart_read(carts, CART, &result, NULL);
        note(all, &result);
        sim_sleep_us((int64_t)sim_random(0, MAX_LAPSE_MS * UINT64_C(500)));
        caskit_cart_add(carts, CART, CASKIT_STR("tea"), 1, 450, NULL, &result, NULL);
        note(all, &result);
        pay(all, carts, actor * ROUNDS + round);
    }
}

/* Nobody reopens by hand, so any later version of the cart shows that the checkout has lapsed. */
static void check_payment(const story *all, const payment *mine) {
    for (const reading *seen = all->readings; seen < all->readings + all->reading_count; seen++) {
        if (seen->incarnation == mine->won.incarnation && seen->version > mine->won.version) {
            sim_check(!mine->completed, "a checkout was completed, and also seen to lapse");
            sim_check(seen->at_us >= mine->earliest_lapse_us, "a checkout lapsed early");
        }
    }
    for (const payment *other = all->payments; other < mine; other++) {
        sim_check(!(mine->completed && other->completed) ||
                      mine->won.incarnation != other->won.incarnation,
                  "one cart became two orders");
    }
}

SIM_SCENARIO(cart_checkout_lapses_or_completes, .faults = SIM_ALL, .max_skew_ms = MAX_SKEW_MS) {
    story *all = sim_alloc(sizeof *all);
    size_t actors = sim_random(2, MAX_ACTORS);
    caskit_client *client = NULL;
    for (size_t i = 0; i < actors; i++) {
        client = i == 0 || !sim_one_in(3) ? sim_client(NULL) : client;
        sim_ok(caskit_cart_open(&all->handles[i], client, "shop", NULL, NULL));
        sim_spawn(client, shop, all, i);
    }
    sim_run();
    for (size_t i = 0; i < MAX_PAYMENTS; i++) {
        check_payment(all, &all->payments[i]);
    }
    for (size_t i = 0; i < actors; i++) {
        caskit_cart_close(all->handles[i]);
    }

    sim_sleep_us((MAX_LAPSE_MS + MAX_SKEW_MS) * INT64_C(1000));
    caskit_cart *carts;
    caskit_cart_result result = CASKIT_CART_RESULT();
    sim_ok(caskit_cart_open(&carts, sim_client(NULL), "shop", NULL, NULL));
    sim_ok(caskit_cart_add(carts, CART, CASKIT_STR("tea"), 1, 450, NULL, &result, NULL));
    sim_check(result.done, "the cart stays frozen");
    caskit_cart_close(carts);
}
