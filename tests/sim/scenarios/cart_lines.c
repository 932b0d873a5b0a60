/* What becomes of a cart's lines under restores, updates and repricing, and under merge policies.
 */
#include <sim/sim.h>

#include <caskit/cart.h>

#define USER CASKIT_STR("user")

enum {
    MAX_ACTORS = 5,
    CALLS_EACH = 8,
    SKU_COUNT = 3,
    SIZE_COUNT = 2,
    SAVED_QUANTITY = 3,
    UPDATED_QUANTITY = 100,
};

typedef struct story {
    caskit_cart *handles[MAX_ACTORS];
    size_t actors;
    caskit_cart_on_conflict policy;
    bool merged[MAX_ACTORS]; /* Some call has said so of this guest cart. */
    bool user_ended;
    uint64_t begun[SIZE_COUNT], added[SIZE_COUNT]; /* Units of each size. */
} story;

static caskit_bytes letter(uint64_t index) {
    return (caskit_bytes){&"abcde"[index], 1};
}

static void play(story *all, sim_actor_fn actor) {
    caskit_client *client = NULL;
    for (size_t i = 0; i < all->actors; i++) {
        client = i == 0 || sim_one_in(2) ? sim_client(NULL) : client;
        sim_ok(caskit_cart_open(&all->handles[i], client, "shop", NULL, NULL));
        sim_spawn(client, actor, all, i);
    }
    sim_run();
    for (size_t i = 0; i < all->actors; i++) {
        caskit_cart_close(all->handles[i]);
    }
}

/* Every call gives all lines one price, so lines that differ show half of a change. */
static void check_lines(const caskit_cart_result *result) {
    for (size_t i = 0; i < result->line_count; i++) {
        caskit_cart_line line = CASKIT_CART_LINE();
        sim_ok(caskit_cart_lines_get(result->lines, i, &line, NULL));
        sim_check(line.unit_price > 0, "a line came back with no price");
        sim_check(line.quantity == SAVED_QUANTITY || line.quantity == UPDATED_QUANTITY,
                  "a restore added to a cart that exists");
        sim_check(line.unit_price * (int64_t)result->total_quantity == result->total_price,
                  "the lines have prices of different lists");
    }
}

static void use_a_tab(void *context, size_t actor) {
    caskit_cart *carts = ((story *)context)->handles[actor];
    for (size_t call = 0; call < CALLS_EACH; call++) {
        caskit_cart_request request = CASKIT_CART_REQUEST(.with_lines = 1);
        caskit_cart_result result = CASKIT_CART_RESULT();
        caskit_bytes sku = letter(sim_random(0, SKU_COUNT - 1));
        uint64_t cleanup_task = call == 0 ? 0 : sim_random(0, 3);
        if (cleanup_task <= 1) {
            request.if_absent = cleanup_task == 0;
            int64_t price = (int64_t)sim_random(1, 1000);
            caskit_cart_change lines[SKU_COUNT];
            for (size_t i = 0; i < SKU_COUNT; i++) {
                lines[i] = CASKIT_CART_CHANGE(.action = request.if_absent ? CASKIT_CART_ADD
                                                                          : CASKIT_CART_REPRICE,
                                              .sku = letter(i), .quantity = SAVED_QUANTITY,
                                              .unit_price = price);
            }
            caskit_cart_apply(carts, USER, lines, SKU_COUNT, &request, &result, NULL);
        } else if (cleanup_task == 2) {
            caskit_cart_remove(carts, USER, sku, &request, &result, NULL);
        } else {
            caskit_cart_update(carts, USER, sku, UPDATED_QUANTITY, CASKIT_CART_UNCHANGED, &request,
                               &result, NULL);
        }
        check_lines(&result);
        caskit_cart_lines_free(result.lines);
        sim_sleep_us((int64_t)sim_random(0, 500));
    }
}

SIM_SCENARIO(cart_lines_stay_whole, .faults = SIM_ALL, .max_skew_ms = 400) {
    story *all = sim_alloc(sizeof *all);
    all->actors = sim_random(2, MAX_ACTORS);
    play(all, use_a_tab);
}

/* A bit of its own, so that a quantity tells which guests it came from. */
static uint64_t guest_quantity(size_t guest) {
    return UINT64_C(2) << guest;
}

/* A read knows no policy, and finishes any merge that it finds. */
static void sign_in(void *context, size_t actor) {
    story *all = context;
    for (size_t call = 0; call < CALLS_EACH / 2; call++) {
        size_t guest = sim_random(0, all->actors - 1);
        caskit_cart_result result = CASKIT_CART_RESULT();
        if (sim_one_in(2)) {
            caskit_cart_read(all->handles[actor], letter(guest), &result, NULL);
            caskit_cart_lines_free(result.lines);
        } else {
            caskit_cart_merge(all->handles[actor], letter(guest), USER,
                              &CASKIT_CART_REQUEST(.on_conflict = all->policy), &result, NULL);
            all->merged[guest] |= result.done;
        }
    }
}

static bool fits_policy(caskit_cart_on_conflict policy, uint64_t quantity, uint64_t guests) {
    if (policy == CASKIT_CART_KEEP || guests == 0) {
        return quantity == SAVED_QUANTITY;
    }
    uint64_t largest = UINT64_C(1) << (63 - __builtin_clzll(guests));
    if (policy == CASKIT_CART_MAX) {
        return quantity == (largest > SAVED_QUANTITY ? largest : SAVED_QUANTITY);
    }
    return policy == CASKIT_CART_SUM ? quantity == SAVED_QUANTITY + guests
                                     : __builtin_popcountll(quantity) == 1 && (quantity & guests);
}

/* On a new client, whose connections no fault has broken. */
static caskit_cart *open_carts(void) {
    caskit_cart *carts;
    sim_ok(caskit_cart_open(&carts, sim_client(NULL), "shop", NULL, NULL));
    return carts;
}

/* Draws the number of guests and the policy too. */
static void fill_carts(story *all) {
    all->actors = sim_random(2, MAX_ACTORS);
    all->policy = (caskit_cart_on_conflict)sim_random(CASKIT_CART_SUM, CASKIT_CART_REPLACE);
    caskit_cart *carts = open_carts();
    caskit_cart_result result = CASKIT_CART_RESULT();
    sim_ok(caskit_cart_add(carts, USER, letter(0), SAVED_QUANTITY, 0, NULL, &result, NULL));
    for (size_t i = 0; i < all->actors; i++) {
        sim_ok(caskit_cart_add(carts, letter(i), letter(0), guest_quantity(i), 0, NULL, &result,
                               NULL));
    }
    caskit_cart_close(carts);
}

SIM_SCENARIO(cart_merges_keep_their_policy, .faults = SIM_ALL & ~SIM_DATA_LOSS,
             .max_skew_ms = 400) {
    story *all = sim_alloc(sizeof *all);
    fill_carts(all);
    play(all, sign_in);

    caskit_cart *carts = open_carts();
    caskit_cart_result result = CASKIT_CART_RESULT();
    uint64_t gone = 0;
    for (size_t i = 0; i < all->actors; i++) {
        caskit_status status = caskit_cart_read(carts, letter(i), &result, NULL);
        caskit_cart_lines_free(result.lines);
        sim_check(status == CASKIT_NOT_FOUND || (status == CASKIT_OK && !all->merged[i]),
                  "guest %zu is left over", i);
        gone += status == CASKIT_NOT_FOUND ? guest_quantity(i) : 0;
    }
    sim_ok(caskit_cart_read(carts, USER, &result, NULL));
    caskit_cart_lines_free(result.lines);
    sim_check(result.version == 1 + (uint64_t)__builtin_popcountll(gone),
              "a merge applied twice, or not at all");
    sim_check(fits_policy(all->policy, result.total_quantity, gone), "a merge lost its policy");
    caskit_cart_close(carts);
}

/* One actor ends the user's cart and the others sign in, so nobody may make it again. */
static void sign_in_or_order(void *context, size_t actor) {
    story *all = context;
    caskit_cart *carts = all->handles[actor];
    caskit_cart_result result = CASKIT_CART_RESULT();
    sim_sleep_us((int64_t)sim_random(0, 2000));
    if (actor == 0) {
        caskit_cart_delete(carts, USER, NULL, &result, NULL);
        all->user_ended = result.done;
    } else {
        caskit_cart_request request =
            CASKIT_CART_REQUEST(.on_conflict = all->policy, .into_existing = 1);
        caskit_cart_merge(carts, letter(actor), USER, &request, &result, NULL);
    }
}

SIM_SCENARIO(cart_merges_make_no_target, .faults = SIM_ALL, .max_skew_ms = 400) {
    story *all = sim_alloc(sizeof *all);
    fill_carts(all);
    play(all, sign_in_or_order);

    caskit_cart *carts = open_carts();
    caskit_status status = CASKIT_OK;
    /* The guests come first, since a read of one finishes its merge. */
    for (size_t i = 0; i <= all->actors; i++) {
        caskit_cart_result result = CASKIT_CART_RESULT();
        status = caskit_cart_read(carts, i < all->actors ? letter(i) : USER, &result, NULL);
        caskit_cart_lines_free(result.lines);
    }
    sim_check(status == CASKIT_NOT_FOUND || !all->user_ended, "a merge made its target");
    caskit_cart_close(carts);
}

/* All carts get the same SKU, with a letter for its size. Any cart may be merged into any other. */
static void pick_sizes(void *context, size_t actor) {
    story *all = context;
    for (size_t call = 0; call < CALLS_EACH; call++) {
        caskit_cart_result result = CASKIT_CART_RESULT();
        uint64_t cart = sim_random(0, all->actors - 1);
        if (sim_one_in(2)) {
            uint64_t into = (cart + sim_random(1, all->actors - 1)) % all->actors;
            caskit_cart_merge(all->handles[actor], letter(cart), letter(into), NULL, &result, NULL);
            continue;
        }
        uint64_t size = sim_random(0, SIZE_COUNT - 1);
        caskit_cart_change jacket = CASKIT_CART_CHANGE(.action = CASKIT_CART_ADD, .sku = letter(0),
                                                       .quantity = 1, .attributes = letter(size));
        all->begun[size]++;
        caskit_status status =
            caskit_cart_apply(all->handles[actor], letter(cart), &jacket, 1, NULL, &result, NULL);
        all->added[size] += result.done;
        all->begun[size] -= !result.done && status != CASKIT_OUTCOME_UNKNOWN;
    }
}

SIM_SCENARIO(cart_units_keep_their_size, .faults = SIM_ALL & ~SIM_DATA_LOSS, .max_skew_ms = 400) {
    story *all = sim_alloc(sizeof *all);
    all->actors = sim_random(2, MAX_ACTORS);
    play(all, pick_sizes);

    caskit_cart *carts = open_carts();
    uint64_t units[SIZE_COUNT] = {0};
    /* The first pass finishes the merges that crashes have left. */
    for (size_t i = 0; i < 2 * all->actors; i++) {
        caskit_cart_result result = CASKIT_CART_RESULT();
        caskit_cart_line line = CASKIT_CART_LINE();
        caskit_cart_read(carts, letter(i % all->actors), &result, NULL);
        if (i >= all->actors && caskit_cart_lines_get(result.lines, 0, &line, NULL) == CASKIT_OK) {
            units[*(const char *)line.attributes.data - 'a'] += line.quantity;
        }
        caskit_cart_lines_free(result.lines);
    }
    for (size_t size = 0; size < SIZE_COUNT; size++) {
        sim_check(units[size] >= all->added[size] && units[size] <= all->begun[size],
                  "a unit has changed its size, is lost, or counts twice");
    }
    caskit_cart_close(carts);
}
