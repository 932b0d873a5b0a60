/* A merge of guest {A:2} into user {A:1, B:1}, with something going wrong at each of its steps. */
#include "cart_case.h"

#include <string.h>

/* The steps of an undisturbed merge into a cart that exists. */
enum {
    READ_SOURCE,
    SURVEY,
    READ_TO_FREEZE,
    FREEZE,
    READ_TO_APPLY,
    APPLY,
    READ_TO_SETTLE,
    SETTLE,
    STEP_COUNT,
};

typedef struct fault {
    size_t at;
    tap_action action; /* At that step. */
    bool crashes;      /* Nothing is sent after that step. */
    void (*meanwhile)(void);
    size_t steps_seen;
} fault;

typedef struct merger {
    caskit_cart *carts;
    fault fault;
} merger;

static tap_action inject(void *context, const tap_step *step) {
    fault *self = context;
    size_t number = self->steps_seen++;
    if (number != self->at) {
        return number > self->at && self->crashes ? TAP_REFUSE : TAP_PASS;
    }
    if (self->meanwhile) {
        self->meanwhile();
    }
    return self->action;
}

static void open_merger(merger *self) {
    caskit_client_options options =
        CASKIT_CLIENT_OPTIONS(.cache_bytes = CASKIT_NO_CACHE, .timeout_ms = 20000);
    self->carts = open_carts(tap_client(test_client(&options, &cart_clock), inject, &self->fault));
}

static caskit_status merge_with(merger *self, fault planned, const char *from, const char *into) {
    self->fault = planned;
    return merge(self->carts, from, into);
}

static void fill_carts(void) {
    evict(CART_KEY("guest"));
    evict(CART_KEY("user"));
    add("guest", "A", 2);
    add("user", "A", 1);
    add("user", "B", 1);
}

/* Returns whether the source was left frozen. */
static bool crash_before(merger *self, size_t step) {
    fill_carts();
    assert_status(merge_with(self, (fault){.at = step, .action = TAP_REFUSE, .crashes = true},
                             "guest", "user"),
                  step > FREEZE ? CASKIT_OUTCOME_UNKNOWN : CASKIT_UNAVAILABLE);
    return step > FREEZE;
}

static void assert_merged(void) {
    assert_cart("guest", "missing");
    assert_cart("user", "A:3 B:1");
}

static void a_merge_stopped_at_any_step_and_repeated_leaves_the_right_cart(void **state) {
    merger first;
    merger second;
    open_merger(&first);
    open_merger(&second);
    for (size_t step = 0; step < STEP_COUNT; step++) {
        for (size_t again = 0; again <= STEP_COUNT; again++) {
            crash_before(&first, step);
            merge_with(&second, (fault){.at = again, .action = TAP_LOSE_REPLY, .crashes = true},
                       "guest", "user");
            assert_ok(merge(carts, "guest", "user"));
            assert_true(last.done);
            assert_merged();
        }
    }
    fill_carts();
    assert_ok(merge_with(&first, (fault){0}, "guest", "user"));
    assert_int_equal(first.fault.steps_seen, STEP_COUNT);
}

static void a_stopped_merge_into_a_new_cart_leaves_no_empty_one(void **state) {
    merger first;
    open_merger(&first);
    for (size_t step = 0; step <= STEP_COUNT; step++) {
        fill_carts();
        evict(CART_KEY("user"));
        require(merge_with(&first, (fault){.at = step, .action = TAP_LOSE_REPLY, .crashes = true},
                           "guest", "user"));
        assert_cart("user", step > APPLY ? "A:2" : "missing");
        assert_ok(merge(carts, "guest", "user"));
        assert_cart("user", "A:2");
    }
}

static void a_lost_write_or_reply_is_settled_within_the_call(void **state) {
    merger first;
    open_merger(&first);
    for (size_t step = FREEZE; step < STEP_COUNT; step += APPLY - FREEZE) {
        for (tap_action action = TAP_LOSE_REQUEST; action <= TAP_LOSE_REPLY; action++) {
            fill_carts();
            assert_outcome(
                merge_with(&first, (fault){.at = step, .action = action}, "guest", "user"),
                "applied");
            assert_merged();
        }
    }
}

static void any_call_on_the_source_finishes_a_merge_that_nobody_repeats(void **state) {
    merger first;
    open_merger(&first);
    for (size_t step = FREEZE + 1; step < STEP_COUNT; step++) {
        crash_before(&first, step);
        assert_merged();

        crash_before(&first, step);
        add("guest", "C", 1);
        assert_cart("guest", "C:1");
        assert_cart("user", "A:3 B:1");

        crash_before(&first, step);
        assert_status(caskit_cart_checkout(carts, S("guest"), NULL, OUT), CASKIT_NOT_FOUND);
        assert_merged();

        crash_before(&first, step);
        assert_status(merge(carts, "guest", "other"), CASKIT_NOT_FOUND);
        assert_merged();

        crash_before(&first, step);
        assert_outcome(merge(carts, "user", "guest"), "applied");
        assert_cart("guest", "A:3 B:1");
    }
}

static void lose_user(void) {
    evict(CART_KEY("user"));
}

static void replace_user(void) {
    lose_user();
    add("user", "C", 1);
}

static void expire_user(void) {
    assert_ok(
        caskit_cart_set(carts, S("user"), S("B"), 1, &CASKIT_CART_REQUEST(.lifetime_ms = 1), OUT));
    test_clock_advance_ms(&cart_clock, 1);
}

static void spoil_user(void) {
    server_set(server_with(CART_KEY("user")), CART_KEY("user"), "junk", 4);
}

static void a_lost_target_is_unknown_and_thaws_the_source(void **state) {
    void (*const losses[])(void) = {lose_user, replace_user, expire_user, spoil_user};
    merger first;
    open_merger(&first);
    for (size_t loss = 0; loss < COUNT(losses); loss++) {
        for (size_t step = FREEZE + 1; step < STEP_COUNT; step++) {
            crash_before(&first, step);
            losses[loss]();
            assert_fails(merge(carts, "guest", "user"), CASKIT_OUTCOME_UNKNOWN, "was lost");
            assert_cart("guest", "A:2");

            crash_before(&first, step);
            losses[loss]();
            add("guest", "A", 1);
            assert_cart("guest", "A:3");
        }
    }
    lose_user();
    assert_outcome(merge(carts, "guest", "user"), "applied");
}

static void lose_guest(void) {
    evict(CART_KEY("guest"));
}

static void a_lost_source_merges_at_most_once(void **state) {
    merger first;
    open_merger(&first);
    for (size_t step = 0; step < STEP_COUNT; step++) {
        fill_carts();
        assert_status(
            merge_with(&first, (fault){.at = step, .meanwhile = lose_guest}, "guest", "user"),
            step > FREEZE ? CASKIT_OK : CASKIT_NOT_FOUND);
        assert_status(merge(carts, "guest", "user"), CASKIT_NOT_FOUND);
        assert_cart("user", step > FREEZE ? "A:3 B:1" : "A:1 B:1");
    }
}

static void add_to_both(void) {
    add("guest", "A", 10);
    add("user", "B", 10);
}

static void rival_adds_at_any_step_are_kept(void **state) {
    merger first;
    open_merger(&first);
    for (size_t step = 0; step < STEP_COUNT; step++) {
        fill_carts();
        assert_outcome(
            merge_with(&first, (fault){.at = step, .meanwhile = add_to_both}, "guest", "user"),
            "applied");
        assert_cart("guest", step > FREEZE ? "A:10" : "missing");
        assert_cart("user", step > FREEZE ? "A:3 B:11" : "A:13 B:11");
    }
}

static void refuse_by_checkout(void) {
    assert_ok(caskit_cart_checkout(carts, S("user"), NULL, OUT));
    assert_cart("guest", "A:2");
    assert_ok(caskit_cart_reopen(carts, S("user"), NULL, OUT));
}

static void refuse_as_too_full(void) {
    add("user", "C", INT64_MAX - 2);
    assert_cart("guest", "A:2");
    assert_ok(caskit_cart_remove(carts, S("user"), S("C"), NULL, OUT));
}

static void give_attributes(const char *attributes) {
    caskit_cart_change change = CHANGE(UPDATE, .sku = S("A"), .attributes = S(attributes));
    assert_ok(caskit_cart_apply(carts, S("user"), &change, 1, NULL, OUT));
}

static void refuse_by_attributes(void) {
    give_attributes("red");
    assert_cart("guest", "A:2");
    give_attributes("");
}

static void expire_by_a_fast_clock(void) {
    assert_ok(caskit_cart_set(carts, S("user"), S("B"), 1, &CASKIT_CART_REQUEST(.lifetime_ms = 500),
                              OUT));
    cart_clock.wall_skew_us = 1000000;
    assert_cart("guest", "A:2");
    cart_clock.wall_skew_us = 0;
}

static void a_paused_merger_cannot_apply_once_its_source_has_thawed(void **state) {
    merger first;
    open_merger(&first);
    for (size_t step = READ_TO_APPLY; step <= APPLY; step++) {
        fill_carts();
        assert_outcome(merge_with(&first, (fault){.at = step, .meanwhile = refuse_by_checkout},
                                  "guest", "user"),
                       "target_checked_out");
        assert_outcome(merge_with(&first, (fault){.at = step, .meanwhile = refuse_by_attributes},
                                  "guest", "user"),
                       "attributes_differ");
        assert_status(merge_with(&first, (fault){.at = step, .meanwhile = refuse_as_too_full},
                                 "guest", "user"),
                      CASKIT_OVER_LIMIT);
        assert_cart("user", "A:1 B:1");
        assert_status(merge_with(&first, (fault){.at = step, .meanwhile = expire_by_a_fast_clock},
                                 "guest", "user"),
                      CASKIT_OUTCOME_UNKNOWN);
        assert_cart("user", "missing");
        assert_cart("guest", "A:2");
    }
}

static void lose_user_and_thaw(void) {
    lose_user();
    assert_cart("guest", "A:2");
}

static void a_merge_whose_source_came_back_is_not_acknowledged(void **state) {
    merger first;
    open_merger(&first);
    fill_carts();
    assert_status(
        merge_with(&first, (fault){.at = SETTLE, .meanwhile = lose_user_and_thaw}, "guest", "user"),
        CASKIT_OUTCOME_UNKNOWN);
}

static merger opposite;
static size_t opposite_step;

static void merge_the_other_way(void) {
    merge_with(&opposite, (fault){.at = opposite_step, .action = TAP_REFUSE, .crashes = true},
               "user", "guest");
}

static void merges_both_ways_end_in_one_cart(void **state) {
    merger first;
    open_merger(&first);
    open_merger(&opposite);
    for (size_t step = 0; step < STEP_COUNT; step++) {
        for (opposite_step = 0; opposite_step < (size_t)2 * STEP_COUNT; opposite_step++) {
            fill_carts();
            merge_with(&first, (fault){.at = step, .meanwhile = merge_the_other_way}, "guest",
                       "user");
            /* These two finish whatever is still frozen. */
            shown("guest");
            shown("user");
            bool in_user = strcmp(shown("guest"), "missing") == 0;
            assert_cart(in_user ? "user" : "guest", "A:3 B:1");
            assert_cart(in_user ? "guest" : "user", "missing");
        }
    }
}

static void merge_others(size_t count) {
    for (size_t i = 0; i < count; i++) {
        add("other", "C", 1);
        assert_ok(merge(carts, "other", "user"));
    }
}

static void a_merge_that_the_target_has_forgotten_is_never_applied_again(void **state) {
    merger first;
    open_merger(&first);
    crash_before(&first, SETTLE);
    merge_others(CASKIT_CART_MAX_MERGES - 1);
    assert_outcome(merge(carts, "guest", "user"), "repeated");

    crash_before(&first, SETTLE);
    merge_others(CASKIT_CART_MAX_MERGES);
    assert_fails(merge(carts, "guest", "user"), CASKIT_OUTCOME_UNKNOWN, "too many merges");
    add("guest", "D", 1);
    assert_fails(merge(carts, "guest", "user"), CASKIT_OUTCOME_UNKNOWN, "until it is cleared");
    assert_cart("guest", "A:2 D:1");
    assert_cart("user", "A:3 B:1 C:256");
    assert_ok(caskit_cart_clear(carts, S("guest"), NULL, OUT));
    add("guest", "D", 1);
    assert_outcome(merge(carts, "guest", "user"), "applied");
}

static void a_change_that_cannot_finish_a_merge_is_certainly_not_applied(void **state) {
    merger first;
    open_merger(&first);
    crash_before(&first, APPLY);
    first.fault = (fault){.at = 2, .action = TAP_LOSE_REPLY, .crashes = true};
    assert_fails(caskit_cart_add(first.carts, S("guest"), S("C"), 1, 0, NULL, OUT),
                 CASKIT_UNAVAILABLE, "must be finished first");
    assert_merged();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CART_TEST(a_merge_stopped_at_any_step_and_repeated_leaves_the_right_cart),
        CART_TEST(a_stopped_merge_into_a_new_cart_leaves_no_empty_one),
        CART_TEST(a_lost_write_or_reply_is_settled_within_the_call),
        CART_TEST(any_call_on_the_source_finishes_a_merge_that_nobody_repeats),
        CART_TEST(a_lost_target_is_unknown_and_thaws_the_source),
        CART_TEST(a_lost_source_merges_at_most_once),
        CART_TEST(rival_adds_at_any_step_are_kept),
        CART_TEST(a_paused_merger_cannot_apply_once_its_source_has_thawed),
        CART_TEST(a_merge_whose_source_came_back_is_not_acknowledged),
        CART_TEST(merges_both_ways_end_in_one_cart),
        CART_TEST(a_merge_that_the_target_has_forgotten_is_never_applied_again),
        CART_TEST(a_change_that_cannot_finish_a_merge_is_certainly_not_applied),
    };
    return RUN_TESTS(tests, 3);
}
