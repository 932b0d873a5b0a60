/* Each policy for a line that both carts have, with something going wrong at each step. */
#include "apply_rule.h"
#include "cart_case.h"
#include "handle.h"

static const char *const merged[] = {
    [CASKIT_CART_SUM] = "A:5@7(red) B:6@5 U:1 G:1",
    [CASKIT_CART_MAX] = "A:3@7(red) B:4@5 U:1 G:1",
    [CASKIT_CART_KEEP] = "A:3@5(red) B:2@5 U:1 G:1",
    [CASKIT_CART_REPLACE] = "A:2@7(red) B:4 U:1 G:1",
};

static void fill_carts(void) {
    caskit_cart_change guest[] = {
        CHANGE(ADD, .sku = S("G"), .quantity = 1),
        CHANGE(ADD, .sku = S("A"), .quantity = 2, .unit_price = 7, .attributes = S("red")),
        CHANGE(ADD, .sku = S("B"), .quantity = 4),
    };
    caskit_cart_change user[] = {
        CHANGE(ADD, .sku = S("A"), .quantity = 3, .unit_price = 5, .attributes = S("red")),
        CHANGE(ADD, .sku = S("B"), .quantity = 2, .unit_price = 5),
        CHANGE(ADD, .sku = S("U"), .quantity = 1),
    };
    flush_servers();
    assert_ok(caskit_cart_apply(carts, S("guest"), guest, COUNT(guest), NULL, OUT));
    assert_ok(caskit_cart_apply(carts, S("user"), user, COUNT(user), NULL, OUT));
}

static caskit_status merge_by(caskit_cart *handle, uint32_t policy) {
    return caskit_cart_merge(handle, S("guest"), S("user"),
                             &CASKIT_CART_REQUEST(.on_conflict = policy), OUT);
}

/* The version shows a second application also where the lines would not. */
static void assert_merged_once(uint32_t policy) {
    assert_cart("guest", "missing");
    assert_cart("user", merged[policy]);
    assert_int_equal(last.version, 2);
}

/* The writes of a merge into a cart that exists. A sum needs no announcement. */
enum {
    ANNOUNCE,
    FREEZE,
    APPLY,
    SETTLE,
    WRITE_COUNT,
};

static struct {
    size_t next_write, struck_write;
    bool crashes;
    void (*meanwhile)(void);
} fault;

static tap_action lose_one_reply(void *nothing, const tap_step *step) {
    if (fault.next_write > fault.struck_write && fault.crashes) {
        return TAP_REFUSE;
    }
    if (!step->command || fault.next_write++ != fault.struck_write) {
        return TAP_PASS;
    }
    if (fault.meanwhile) {
        fault.meanwhile();
    }
    return TAP_LOSE_REPLY;
}

static caskit_cart *open_unlucky(void) {
    return open_carts(tap_client(uncached_client(&cart_clock), lose_one_reply, NULL));
}

static size_t first_write(uint32_t policy) {
    return policy == CASKIT_CART_SUM ? FREEZE : ANNOUNCE;
}

static void plan_fault(uint32_t policy, size_t write, bool crashes) {
    fill_carts();
    fault.next_write = first_write(policy);
    fault.struck_write = write;
    fault.crashes = crashes;
    fault.meanwhile = NULL;
}

static void each_policy_applies_once_whichever_reply_is_lost(void **state) {
    caskit_cart *unlucky = open_unlucky();
    for (uint32_t policy = 0; policy < COUNT(merged); policy++) {
        for (size_t write = first_write(policy); write < WRITE_COUNT; write++) {
            plan_fault(policy, write, false);
            assert_outcome(merge_by(unlucky, policy), "applied");
            assert_int_equal(fault.next_write, WRITE_COUNT);
            assert_outcome(merge_by(carts, policy), "repeated");
            assert_merged_once(policy);
        }
    }
}

static void whoever_finishes_a_crashed_merge_keeps_its_policy(void **state) {
    caskit_cart *unlucky = open_unlucky();
    for (uint32_t policy = 0; policy < COUNT(merged); policy++) {
        for (size_t write = FREEZE; write < WRITE_COUNT; write++) {
            plan_fault(policy, write, true);
            assert_status(merge_by(unlucky, policy), CASKIT_OUTCOME_UNKNOWN);
            assert_outcome(merge_by(carts, (policy + 1) % COUNT(merged)), "repeated");
            assert_merged_once(policy);
        }
    }
}

static void a_merge_that_was_only_announced_binds_nobody(void **state) {
    plan_fault(CASKIT_CART_KEEP, ANNOUNCE, true);
    assert_status(merge_by(open_unlucky(), CASKIT_CART_KEEP), CASKIT_UNAVAILABLE);
    assert_outcome(merge_by(carts, CASKIT_CART_SUM), "applied");
    assert_merged_once(CASKIT_CART_SUM);
}

static void a_forgotten_announcement_does_not_become_a_sum(void **state) {
    plan_fault(CASKIT_CART_KEEP, FREEZE, true);
    assert_status(merge_by(open_unlucky(), CASKIT_CART_KEEP), CASKIT_OUTCOME_UNKNOWN);
    for (size_t i = 0; i < CASKIT_CART_MAX_MERGES; i++) {
        add("other", "U", 1);
        assert_ok(merge(carts, "other", "user"));
    }
    assert_fails(merge_by(carts, CASKIT_CART_KEEP), CASKIT_OUTCOME_UNKNOWN, "too many merges");
    assert_cart("user", "A:3@5(red) B:2@5 U:257");
}

static void merge_user_away(void) {
    assert_outcome(caskit_cart_merge(carts, S("user"), S("next"),
                                     &CASKIT_CART_REQUEST(.on_conflict = CASKIT_CART_MAX), OUT),
                   "applied");
}

static void a_target_that_is_merged_away_meanwhile_begins_again(void **state) {
    plan_fault(CASKIT_CART_SUM, FREEZE, false);
    fault.meanwhile = merge_user_away;
    assert_outcome(merge_by(open_unlucky(), CASKIT_CART_SUM), "applied");
    assert_cart("user", "G:1 A:2@7(red) B:4");
    assert_cart("next", "A:3@5(red) B:2@5 U:1");
}

static caskit_status raise_count_rule(void *context, cart_turn *turn, caskit_error *error) {
    turn->cart.merge_count++;
    turn->effect = CART_NOTE;
    return CASKIT_OK;
}

/* A stored count can be that high: see "Values of release 1.1.0" in docs/formats/cart.md. */
static void raise_users_count(void) {
    ck_key key;
    assert_ok(caskit__key_member(&key, &carts->family, S("user"), "name", NULL));
    cart_call call = {.family = &carts->family};
    caskit__call_begin(&call.core, carts->client);
    assert_ok(caskit__call_end(&call.core, caskit__cart_apply(&call, &key, raise_count_rule, NULL),
                               NULL));
}

static void a_raised_count_of_merges_forgets_no_merge(void **state) {
    plan_fault(CASKIT_CART_SUM, FREEZE, false);
    fault.meanwhile = raise_users_count;
    assert_outcome(merge_by(open_unlucky(), CASKIT_CART_SUM), "applied");
    assert_merged_once(CASKIT_CART_SUM);
}

static void end_user(void) {
    assert_outcome(caskit_cart_delete(carts, S("user"), NULL, OUT), "applied");
}

static void a_merge_into_an_existing_cart_never_makes_one(void **state) {
    caskit_cart *unlucky = open_unlucky();
    for (uint32_t policy = 0; policy < COUNT(merged); policy++) {
        caskit_cart_request request =
            CASKIT_CART_REQUEST(.on_conflict = policy, .into_existing = 1);
        for (size_t write = ANNOUNCE; write <= APPLY; write++) {
            plan_fault(CASKIT_CART_MAX, write, false);
            fault.meanwhile = end_user;
            assert_outcome(caskit_cart_merge(unlucky, S("guest"), S("user"), &request, OUT),
                           "no_target");
            assert_cart("guest", "G:1 A:2@7(red) B:4");
            assert_cart("user", "missing");
        }
        fill_carts();
        assert_outcome(caskit_cart_merge(carts, S("guest"), S("user"), &request, OUT), "applied");
        assert_merged_once(policy);
    }
}

static void the_policy_is_checked_and_is_part_of_the_operation(void **state) {
    fill_carts();
    assert_fails(merge_by(carts, 4), CASKIT_INVALID_ARGUMENT, "on_conflict");
    caskit_cart_request request =
        CASKIT_CART_REQUEST(.operation_id = S("login"), .on_conflict = CASKIT_CART_MAX);
    assert_fails(caskit_cart_clear(carts, S("guest"), &request, OUT), CASKIT_INVALID_ARGUMENT,
                 "only for a merge");
    assert_outcome(caskit_cart_merge(carts, S("guest"), S("user"), &request, OUT), "applied");
    request.on_conflict = CASKIT_CART_KEEP;
    assert_outcome(caskit_cart_merge(carts, S("guest"), S("user"), &request, OUT), "id_reused");
}

static void a_merge_with_a_policy_takes_nine_round_trips(void **state) {
    caskit_client *client = uncached_client(&cart_clock);
    fill_carts();
    assert_outcome(merge_by(open_carts(client), CASKIT_CART_MAX), "applied");
    assert_int_equal(counts_of(client).round_trips, 9);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CART_TEST(each_policy_applies_once_whichever_reply_is_lost),
        CART_TEST(whoever_finishes_a_crashed_merge_keeps_its_policy),
        CART_TEST(a_merge_that_was_only_announced_binds_nobody),
        CART_TEST(a_forgotten_announcement_does_not_become_a_sum),
        CART_TEST(a_target_that_is_merged_away_meanwhile_begins_again),
        CART_TEST(a_raised_count_of_merges_forgets_no_merge),
        CART_TEST(a_merge_into_an_existing_cart_never_makes_one),
        CART_TEST(the_policy_is_checked_and_is_part_of_the_operation),
        CART_TEST(a_merge_with_a_policy_takes_nine_round_trips),
    };
    return RUN_TESTS(tests, 3);
}
