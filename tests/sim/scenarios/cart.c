/* Carts. Each add puts in one unit of a SKU of its own, so that every unit can be traced. */
#include <sim/sim.h>

#include <caskit/cart.h>

#include <string.h>

enum {
    MAX_ACTORS = 6,
    CALLS_EACH = 6,
    MAX_CALLS = MAX_ACTORS * CALLS_EACH,
    CART_COUNT = 3,
};

typedef struct plan {
    /* Carts are merged in any direction, and a failed call is sent again. Both rest on what carts
     * remember, so where those can be lost, merges go only into the last cart. */
    bool free_for_all;
    bool mixes_policies;
    uint64_t lifetime_ms;
} plan;

typedef struct deed {
    bool is_add;
    bool in_doubt; /* A copy is under way, or has ended as unknown. */
    bool done;
    uint64_t incarnation, version; /* That it made, where the result tells. */
} deed;

typedef struct story {
    plan plan;
    caskit_cart *handles[MAX_ACTORS];
    deed deeds[MAX_CALLS];
    size_t deed_count;
} story;

typedef enum cleanup_task {
    ADD,
    MERGE,
    CHECKOUT,
    REOPEN,
} cleanup_task;

typedef struct intent {
    cleanup_task cleanup_task;
    size_t id;
    caskit_bytes cart, into;
    uint32_t on_conflict;
} intent;

static caskit_bytes name_of(uint64_t cart) {
    return (caskit_bytes){&"abc"[cart], 1};
}

static intent draw_intent(story *all) {
    static const cleanup_task mix[] = {ADD,   ADD,   ADD,      ADD,    MERGE,
                                       MERGE, MERGE, CHECKOUT, REOPEN, REOPEN};
    cleanup_task drawn = mix[sim_random(0, sizeof mix / sizeof mix[0] - 1)];
    bool one_way = drawn == MERGE && !all->plan.free_for_all;
    uint64_t cart = sim_random(0, CART_COUNT - 1 - one_way);
    uint64_t into = one_way ? CART_COUNT - 1 : (cart + sim_random(1, CART_COUNT - 1)) % CART_COUNT;
    uint64_t policy = all->plan.mixes_policies && sim_one_in(2) ? sim_random(1, 3) : 0;
    return (intent){drawn, all->deed_count++, name_of(cart), name_of(into), (uint32_t)policy};
}

static caskit_status send(caskit_cart *carts, const intent *wanted, caskit_cart_result *result) {
    caskit_bytes id = {&wanted->id, sizeof wanted->id};
    caskit_cart_request request = CASKIT_CART_REQUEST(.operation_id = id);
    switch (wanted->cleanup_task) {
    case ADD:
        return caskit_cart_add(carts, wanted->cart, id, 1, 0, &request, result, NULL);
    case MERGE:
        request.on_conflict = wanted->on_conflict;
        return caskit_cart_merge(carts, wanted->cart, wanted->into, &request, result, NULL);
    case CHECKOUT:
        return caskit_cart_checkout(carts, wanted->cart, &request, result, NULL);
    default:
        return caskit_cart_reopen(carts, wanted->cart, &request, result, NULL);
    }
}

/* A checked-out cart keeps its version, so two winners of one checkout would share it. */
static void claim_version(story *all, deed *mine, const caskit_cart_result *result) {
    for (const deed *other = all->deeds; other < all->deeds + all->deed_count; other++) {
        sim_check(other->incarnation != result->incarnation || other->version != result->version,
                  "two calls made one version of a cart");
    }
    mine->incarnation = result->incarnation;
    mine->version = result->version;
}

static void shop(void *context, size_t actor) {
    story *all = context;
    for (size_t call = 0; call < CALLS_EACH; call++) {
        intent wanted = draw_intent(all);
        deed *mine = &all->deeds[wanted.id];
        mine->is_add = wanted.cleanup_task == ADD;
        caskit_cart_result result = CASKIT_CART_RESULT();
        caskit_status status = CASKIT_UNAVAILABLE;
        for (int copy = 0; copy < (all->plan.free_for_all ? 3 : 1) && status != CASKIT_OK; copy++) {
            bool was_in_doubt = mine->in_doubt;
            mine->in_doubt = true;
            status = send(all->handles[actor], &wanted, &result);
            mine->in_doubt = was_in_doubt || status == CASKIT_OUTCOME_UNKNOWN;
            sim_trace("call %zu, errand %d: %s, %s", wanted.id, wanted.cleanup_task,
                      caskit_status_name(status), caskit_cart_outcome_name(result.outcome));
        }
        sim_check(status == CASKIT_OK || status == CASKIT_NOT_FOUND || all->plan.lifetime_ms ||
                      sim_struck(SIM_ALL & ~SIM_CLOCKS) > 0,
                  "call %zu ended as %s with no fault", wanted.id, caskit_status_name(status));
        mine->done = result.done;
        if (wanted.cleanup_task == CHECKOUT
                ? result.done
                : wanted.cleanup_task != MERGE && result.outcome == CASKIT_CART_APPLIED) {
            claim_version(all, mine, &result);
        }
        sim_sleep_us((int64_t)sim_random(0, all->plan.lifetime_ms * 500 + 500));
    }
}

/* That the read succeeds shows that no merge has left the cart frozen. */
static void count_units(caskit_cart *carts, size_t cart, uint64_t *units) {
    caskit_cart_result result = CASKIT_CART_RESULT();
    caskit_status status = caskit_cart_read(carts, name_of(cart), &result, NULL);
    sim_ok(status == CASKIT_NOT_FOUND ? CASKIT_OK : status);
    sim_check(status != CASKIT_OK || result.line_count > 0, "a cart came to be with no line");
    for (size_t i = 0; i < result.line_count; i++) {
        caskit_cart_line line = CASKIT_CART_LINE();
        sim_ok(caskit_cart_lines_get(result.lines, i, &line, NULL));
        size_t id;
        memcpy(&id, line.sku.data, sizeof id);
        units[id] += line.quantity;
    }
    caskit_cart_lines_free(result.lines);
}

static void check_units(const story *all) {
    caskit_cart *carts;
    sim_ok(caskit_cart_open(&carts, sim_client(NULL), "shop", NULL, NULL));
    uint64_t units[MAX_CALLS];
    /* The first pass finishes the merges that crashes have left. */
    for (int pass = 0; pass < 2; pass++) {
        memset(units, 0, sizeof units);
        for (size_t cart = 0; cart < CART_COUNT; cart++) {
            count_units(carts, cart, units);
        }
    }
    caskit_cart_close(carts);
    bool intact = sim_lost("") == 0 && all->plan.lifetime_ms == 0;
    for (size_t id = 0; id < all->deed_count; id++) {
        const deed *made = &all->deeds[id];
        sim_check(units[id] <= 1, "add %zu counts twice", id);
        sim_check(units[id] == 0 || made->done || made->in_doubt, "add %zu failed, and counts", id);
        sim_check(units[id] > 0 || !(made->is_add && made->done && intact), "add %zu is lost", id);
    }
}

static void play(plan chosen) {
    story *all = sim_alloc(sizeof *all);
    all->plan = chosen;
    size_t actors = sim_random(2, MAX_ACTORS);
    caskit_client *client = NULL;
    for (size_t i = 0; i < actors; i++) {
        client = i == 0 || sim_one_in(2) ? sim_client(NULL) : client;
        sim_ok(caskit_cart_open(&all->handles[i], client, "shop",
                                &CASKIT_CART_OPTIONS(.lifetime_ms = chosen.lifetime_ms), NULL));
        sim_spawn(client, shop, all, i);
    }
    sim_run();
    check_units(all);
    for (size_t i = 0; i < actors; i++) {
        caskit_cart_close(all->handles[i]);
    }
}

SIM_SCENARIO(cart_keeps_each_unit_once, .faults = SIM_ALL & ~SIM_DATA_LOSS, .max_skew_ms = 400) {
    play((plan){.free_for_all = true});
}

SIM_SCENARIO(cart_mixes_merge_policies, .faults = SIM_ALL & ~SIM_DATA_LOSS, .max_skew_ms = 400) {
    play((plan){.free_for_all = true, .mixes_policies = true});
}

SIM_SCENARIO(cart_merges_at_most_once_amid_loss, .faults = SIM_ALL, .max_skew_ms = 400) {
    bool mixes_policies = sim_one_in(3);
    play((plan){.mixes_policies = mixes_policies,
                .lifetime_ms = sim_one_in(2) ? 0 : sim_random(1, 1000)});
}
