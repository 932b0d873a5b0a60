/* Stops a client at each of its steps, and lets a rival, a loss or a crash strike there. */
#include "counter_case.h"

#include <harness/tap.h>

typedef enum deed {
    ADD,
    GROW,
    GET,
    MERGE,
    FLUSH,
    DEED_COUNT,
} deed;

typedef struct trial {
    caskit_shardcounter *victim;
    caskit_shardcounter *rival;
    size_t steps_left; /* Until the strike. */
    bool armed;
    bool struck;
    bool crashed;
    bool rival_comes;
    const char *lost_key;
    bool lost_first; /* Before the rival comes, or after. */
    tap_action action;
    int64_t expected;
    caskit_shardcounter_total rival_merge;
} trial;

static void run_rival(trial *self) {
    add(self->rival, 100);
    assert_ok(caskit_shardcounter_grow(self->rival, POST, 3, &fixture.error));
    for (int i = 0; i < 3; i++) {
        add(self->rival, 1000);
    }
    self->rival_merge = merge(self->rival);
    add(self->rival, -10);
    self->expected += 3090;
}

static tap_action strike(void *context, const tap_step *step) {
    trial *self = context;
    if (!self->armed || self->struck || self->steps_left-- > 0) {
        return self->crashed ? TAP_REFUSE : TAP_PASS;
    }
    self->struck = true;
    if (self->lost_key && self->lost_first) {
        evict(self->lost_key);
    }
    if (self->rival_comes) {
        run_rival(self);
    }
    if (self->lost_key && !self->lost_first) {
        evict(self->lost_key);
    }
    self->crashed = self->action != TAP_PASS;
    return self->action;
}

/* Notes what an add that went through makes the total, and what one in doubt may. */
static void do_deed(trial *self, deed what, int64_t *in_doubt, caskit_shardcounter_total *total) {
    caskit_status status = CASKIT_NOT_FOUND;
    if (what == ADD) {
        status = caskit_shardcounter_add(self->victim, POST, 1, NULL);
    } else if (what == FLUSH) {
        assert_ok(caskit_shardcounter_add_buffered(self->victim, POST, 1, &fixture.error));
        status = caskit_shardcounter_flush(self->victim, NULL, NULL);
    } else if (what == GROW) {
        caskit_shardcounter_grow(self->victim, POST, 4, NULL);
    } else {
        (what == GET ? caskit_shardcounter_get : caskit_shardcounter_merge)(self->victim, POST,
                                                                            total, NULL);
    }
    self->armed = self->crashed = false;
    /* What a flush could not send is still there for the next. */
    if (what == FLUSH && status != CASKIT_OK && status != CASKIT_OUTCOME_UNKNOWN) {
        assert_ok(status = caskit_shardcounter_flush(self->victim, NULL, &fixture.error));
    }
    require(self->action != TAP_PASS || status == CASKIT_OK || status == CASKIT_NOT_FOUND);
    self->expected += status == CASKIT_OK;
    *in_doubt = status == CASKIT_OUTCOME_UNKNOWN;
}

static void check_end(const trial *self, caskit_shardcounter_total end, int64_t in_doubt) {
    if (end.status == CASKIT_STATE_LOST) {
        require(self->lost_key);
    } else if (end.total != self->expected + in_doubt) {
        assert_total(end, self->expected ? CASKIT_OK : (caskit_status)end.status, self->expected);
    }
    /* The rival's -10 is all that can go missing downwards, so more means that something doubled.
     */
    require(end.total <= self->expected + in_doubt + 10);
}

static void check_answer(const trial *self, deed what, const caskit_shardcounter_total *seen,
                         int64_t at_start) {
    require(seen->status != CASKIT_STATE_LOST || self->lost_key);
    if (seen->status != CASKIT_OK || (what != GET && what != MERGE)) {
        return;
    }
    assert_in_range(seen->total, at_start, self->expected + 10);
    const caskit_shardcounter_total *other = &self->rival_merge;
    if (what == MERGE && other->status == CASKIT_OK && other->incarnation == seen->incarnation) {
        require(seen->n != other->n && (seen->n > other->n) == (seen->total > 1000));
    }
}

static void run_trial(trial *self, caskit_client *const clients[2], deed what, bool is_new) {
    flush_servers();
    self->rival = open_likes(clients[0], NULL);
    self->victim = open_likes(clients[1], NULL);
    if (!is_new) {
        assert_ok(caskit_shardcounter_grow(self->rival, POST, 2, &fixture.error));
        /* A part of the total that no shard holds. */
        restore(self->rival, 5, 1, 0);
        add(self->rival, 15);
        merge(self->rival);
        add(self->rival, 30);
        self->expected = 50;
    }
    int64_t at_start = self->expected;
    int64_t in_doubt;
    caskit_shardcounter_total seen = CASKIT_SHARDCOUNTER_TOTAL();
    self->armed = true;
    do_deed(self, what, &in_doubt, &seen);
    check_answer(self, what, &seen, at_start);
    check_end(self, get(self->rival), in_doubt);
    /* Whatever the victim has left half done, others go on. */
    add(self->rival, 5);
    self->expected += 5;
    check_end(self, merge(self->rival), in_doubt);
    close_all();
}

static void strike_at_each_step(const trial *plans, size_t count) {
    static trial self;
    static test_clock clock;
    clock = TEST_CLOCK();
    self = (trial){0};
    caskit_client *clients[] = {fixture.client,
                                tap_client(test_client(NULL, &clock), strike, &self)};
    size_t trials = 0;
    for (size_t i = 0; i < count * 2 * DEED_COUNT; i++) {
        for (size_t step = 0; step == 0 || self.struck; step++, trials++) {
            self = plans[i / 2 / DEED_COUNT];
            self.steps_left = step;
            run_trial(&self, clients, (deed)(i / 2 % DEED_COUNT), i % 2);
        }
    }
    print_message("%zu trials\n", trials);
    require(trials > 50 * count);
}

static void the_total_is_exact_with_a_rival_at_any_step(void **state) {
    strike_at_each_step(&(trial){.rival_comes = true}, 1);
}

static void the_total_is_exact_after_a_crash_at_any_step(void **state) {
    const trial plans[] = {
        {.action = TAP_REFUSE},
        {.action = TAP_LOSE_REPLY},
        {.action = TAP_LOSE_REPLY, .rival_comes = true},
    };
    strike_at_each_step(plans, COUNT(plans));
}

static void the_total_is_right_or_flagged_with_any_key_lost_at_any_step(void **state) {
    const char *keys[] = {BASE_KEY, BASE_KEY ":0", BASE_KEY ":1", BASE_KEY ":2"};
    trial plans[3 * COUNT(keys)];
    for (size_t i = 0; i < COUNT(plans); i++) {
        plans[i] =
            (trial){.lost_key = keys[i / 3], .rival_comes = i % 3 > 0, .lost_first = i % 3 == 1};
    }
    strike_at_each_step(plans, COUNT(plans));
}

static void restore_counts_nothing_twice_whatever_strikes(void **state) {
    const trial plans[] = {
        {.rival_comes = true}, {.action = TAP_LOSE_REPLY}, {.lost_key = BASE_KEY}};
    static trial self;
    static test_clock clock;
    clock = TEST_CLOCK();
    caskit_shardcounter *victim =
        open_likes(tap_client(test_client(NULL, &clock), strike, &self), NULL);
    caskit_shardcounter *rival = open_likes(NULL, OPTIONS(.shards = 2));
    for (size_t i = 0; i < COUNT(plans); i++) {
        for (size_t step = 0; step == 0 || self.struck; step++) {
            flush_servers();
            add(rival, 20);
            add(rival, 30);
            caskit_shardcounter_total stored = merge(rival);
            evict(BASE_KEY);
            self = plans[i];
            self.rival = rival;
            self.steps_left = step;
            self.armed = true;
            caskit_shardcounter_restore(victim, POST, 50, 1, stored.incarnation, NULL, NULL);
            self.armed = self.crashed = false;
            restore(victim, 50, 1, stored.incarnation);
            /* The rival's first add is lost if it reaches a shard before the new base lists it. */
            caskit_shardcounter_total end = get(rival);
            require(end.status == CASKIT_OK && end.epoch == 1);
            require(end.total == 50 + self.expected || end.total == 50 + self.expected - 100);
        }
    }
}

static tap_action lose_replies_to_adds(void *context, const tap_step *step) {
    return step->command && step->command->verb == CK_INCR ? TAP_LOSE_REPLY : TAP_PASS;
}

static void an_add_whose_reply_is_lost_is_not_sent_again(void **state) {
    caskit_shardcounter *likes = open_likes(NULL, NULL);
    add(likes, 0);
    caskit_shardcounter *victim =
        open_likes(tap_client(test_client(NULL, NULL), lose_replies_to_adds, NULL), NULL);
    assert_fails(caskit_shardcounter_add(victim, POST, 1, &fixture.error), CASKIT_OUTCOME_UNKNOWN,
                 "may or may not");
    assert_total(get(likes), CASKIT_OK, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        COUNTER_TEST(the_total_is_exact_with_a_rival_at_any_step),
        COUNTER_TEST(the_total_is_exact_after_a_crash_at_any_step),
        COUNTER_TEST(the_total_is_right_or_flagged_with_any_key_lost_at_any_step),
        COUNTER_TEST(restore_counts_nothing_twice_whatever_strikes),
        COUNTER_TEST(an_add_whose_reply_is_lost_is_not_sent_again),
    };
    return RUN_TESTS(tests, 2);
}
