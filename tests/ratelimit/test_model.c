/* Seeded traces through the limiter's journal, against a plain log of every admission. */
#include "journal/journal.h"
#include "judge.h"

#include <caskit-private/envelope.h>

#include <harness/harness.h>

enum {
    TRACE_LENGTH = 1500
};

typedef struct trace {
    uint64_t random;
    limit_rules rules;
    int64_t now_ms;
    uint64_t fold_every;
    uint64_t records;
    ck_buffer value;
    size_t largest_body;
    size_t admitted;
    int64_t times_ms[TRACE_LENGTH];
    uint64_t costs[TRACE_LENGTH];
} trace;

static uint64_t log_sum(const trace *self, int64_t after_ms) {
    uint64_t sum = 0;
    for (size_t i = self->admitted; i > 0 && self->times_ms[i - 1] > after_ms; i--) {
        sum += self->costs[i - 1];
    }
    return sum;
}

/* With each window made longer by window/`stretch`, unless that is 0. */
static bool log_has_room(const trace *self, uint64_t cost, int64_t at_ms, uint64_t stretch) {
    for (size_t i = 0; i < self->rules.count; i++) {
        limit_rule rule = self->rules.at[i];
        uint64_t window_ms =
            rule.window_ms + (stretch && rule.limit > 128 ? rule.window_ms / stretch : 0);
        if (log_sum(self, at_ms - (int64_t)window_ms) + cost > rule.limit) {
            return false;
        }
    }
    return true;
}

static limit_journal *replayed(const trace *self, own_record *own) {
    static limit_journal journal;
    caskit__limit_begin(&journal, 1);
    if (self->value.size > 0) {
        assert_ok(caskit__limit_replay(&journal, caskit__buffer_bytes(&self->value), own, 0,
                                       &fixture.error));
    }
    return &journal;
}

static void fold(trace *self) {
    ck_buffer folded = {0};
    ck_buffer body = {0};
    limit_journal *journal = replayed(self, NULL);
    caskit__limit_fold(&folded, journal, 0, self->now_ms);
    caskit__history_encode(&body, &journal->history);
    self->largest_body = CK_MAX(self->largest_body, body.size);
    caskit__buffer_free(&body);
    caskit__buffer_free(&self->value);
    self->value = folded;
}

static own_record append(trace *self, journal_record record) {
    if (self->records % self->fold_every == 0) {
        fold(self);
    }
    own_record own = {.record = record};
    own.record.id = ++self->records;
    own.record.time_ms = self->now_ms;
    caskit__record_encode(&self->value, &own.record);
    replayed(self, &own);
    return own;
}

static caskit_ratelimit_decision peek(const trace *self, uint64_t cost, int64_t at_ms) {
    caskit_ratelimit_decision decision;
    journal_record hit = {RECORD_HIT, .rules = self->rules};
    caskit__judge(&replayed(self, NULL)->history, &hit, cost, false, at_ms, &decision);
    return decision;
}

static caskit_ratelimit_decision hit(trace *self, uint64_t cost) {
    own_record own = append(self, (journal_record){RECORD_HIT, .cost = cost, .named = true,
                                                   .name = self->admitted << 40 | 1UL << 63,
                                                   .rules = self->rules});
    caskit_ratelimit_decision decision =
        own.verdict.outcome > 0 ? own.decision : peek(self, cost, self->now_ms);
    assert_int_equal(decision.allowed, own.verdict.outcome > 0);
    return decision;
}

static void check_wait(trace *self, uint64_t cost, uint64_t wait_ms, bool exact) {
    if (wait_ms != CASKIT_RATELIMIT_NEVER) {
        int64_t then_ms = self->now_ms + (int64_t)wait_ms;
        assert_true(peek(self, cost, then_ms).allowed);
        assert_false(peek(self, cost, then_ms - 1).allowed);
        assert_true(!exact || !log_has_room(self, cost, then_ms - 1, 0));
    }
}

static void hit_and_compare(trace *self, uint64_t cost, bool exact) {
    caskit_ratelimit_decision decision = hit(self, cost);
    if (decision.allowed) {
        assert_true(log_has_room(self, cost, self->now_ms, 0));
        self->times_ms[self->admitted] = self->now_ms;
        self->costs[self->admitted++] = cost;
    } else {
        assert_false(log_has_room(self, cost, self->now_ms, 64));
        check_wait(self, cost, decision.retry_after_ms, exact);
    }
    for (size_t i = 0; i < self->rules.count; i++) {
        limit_rule rule = self->rules.at[i];
        uint64_t remaining = rule.limit - log_sum(self, self->now_ms - (int64_t)rule.window_ms);
        assert_in_range(decision.rule_remaining[i], rule.limit <= 128 ? remaining : 0, remaining);
    }
}

static void refund_a_recent_one(trace *self) {
    size_t index = self->admitted - 1 - random_between(&self->random, 0, 40) % self->admitted;
    journal_record refund = {RECORD_REFUND, .name = index << 40 | 1UL << 63};
    uint64_t refunded = append(self, refund).verdict.outcome;
    assert_true(refunded == 0 || refunded == self->costs[index]);
    self->costs[index] -= refunded;
}

static uint64_t random_scale(uint64_t *random, uint64_t most) {
    return 1 + (next_random(random) % most >>
                random_between(random, 0, 63 - (uint64_t)__builtin_clzll(most)));
}

static void run_trace(uint64_t seed, uint64_t most_limit, uint64_t fold_every) {
    static trace self;
    self = (trace){.random = seed, .now_ms = TEST_CLOCK_START_MS, .fold_every = fold_every};
    self.rules.count = random_between(&self.random, 1, seed % 2 ? 1 : 4);
    require(self.rules.count > 0);
    for (size_t i = 0; i < self.rules.count; i++) {
        self.rules.at[i] = (limit_rule){random_scale(&self.random, most_limit),
                                        random_scale(&self.random, 40000000000), .shadow = 0};
    }
    for (size_t i = 0; i < TRACE_LENGTH; i++) {
        /* Paced by one of the rules, so that each of them gets to refuse. */
        limit_rule pace = self.rules.at[(i / 300) % self.rules.count];
        uint64_t calls = pace.limit < 400 ? pace.limit : 400;
        uint64_t gap_ms = random_between(&self.random, 0, 1 + 3 * pace.window_ms / calls / 2);
        self.now_ms += next_random(&self.random) % 4 ? (int64_t)gap_ms : 0;
        uint64_t cost = random_between(&self.random, 1, 2 * pace.limit / calls - 1);
        hit_and_compare(&self, next_random(&self.random) % 50 ? cost : cost * 5, most_limit <= 128);
        if (self.admitted > 0 && next_random(&self.random) % 20 == 0) {
            refund_a_recent_one(&self);
        }
    }
    /* The most that the envelope adds, with every writer's record at its widest. */
    size_t envelope_size = 60 + CK_MAX_WRITERS * (9 + 5);
    assert_in_range(self.largest_body + envelope_size, 0, 2048 * self.rules.count);
    caskit__buffer_free(&self.value);
}

static void limits_up_to_128_decide_as_an_exact_log(void **state) {
    for (uint64_t seed = 1; seed <= 100; seed++) {
        run_trace(seed, 128, FOLD_EVERY);
    }
}

static void limits_up_to_a_million_are_never_exceeded_in_bounded_space(void **state) {
    for (uint64_t seed = 1; seed <= 100; seed++) {
        run_trace(seed, 1000000, FOLD_EVERY);
    }
}

static void a_journal_decides_the_same_however_often_it_is_folded(void **state) {
    for (uint64_t seed = 1; seed <= 40; seed++) {
        run_trace(seed, seed % 4 < 2 ? 128 : 1000000, 1 + seed * seed % 150);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(limits_up_to_128_decide_as_an_exact_log),
        TEST(limits_up_to_a_million_are_never_exceeded_in_bounded_space),
        TEST(a_journal_decides_the_same_however_often_it_is_folded),
    };
    return RUN_TESTS(tests, 0);
}
