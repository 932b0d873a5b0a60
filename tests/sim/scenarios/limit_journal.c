/* The limiter. Besides what callers are told, this checks each verdict on the server. */
#include "limit_story.h"

#include "journal/journal.h"

#include <inttypes.h>
#include <string.h>

typedef struct counted_record {
    journal_verdict verdict;
    uint64_t origin;
} counted_record;

typedef struct ledger {
    limit_journal journal;
    counted_record records[4 * MAX_HITS];
    size_t count;
    size_t longest; /* Of the journals. */
    size_t writes;
} ledger;

static void note_record(ledger *all, counted_record new) {
    for (const counted_record *old = all->records; old < all->records + all->count; old++) {
        sim_check(old->verdict.id != new.verdict.id || old->origin != new.origin,
                  "a record has been sent twice");
    }
    sim_check(all->count < CK_COUNT(all->records), "the plan is too large");
    all->records[all->count++] = new;
}

static size_t count_records(limit_journal *journal, caskit_bytes value) {
    sim_ok(caskit__limit_replay(journal, value, NULL, 0, NULL));
    return journal->record_count;
}

/* The new records are those behind an append's old value, or behind a fold's head. */
static void note_write(void *context, const sim_change *seen) {
    ledger *all = context;
    limit_journal *journal = &all->journal;
    if (!seen->after.data || !strstr(seen->key, ":limit:")) {
        return;
    }
    all->writes++;
    bool is_append = seen->before.data && seen->before.size < seen->after.size &&
                     memcmp(seen->before.data, seen->after.data, seen->before.size) == 0;
    size_t old_count = is_append ? count_records(journal, seen->before) : 0;
    size_t count = count_records(journal, seen->after);
    sim_check(!is_append || count > old_count, "a record has been appended twice");
    sim_check(count - old_count <= MAX_VERDICTS, "the plan is too large");
    all->longest = CK_MAX(all->longest, count);
    for (size_t i = old_count; i < count; i++) {
        note_record(all,
                    (counted_record){journal->latest[i % MAX_VERDICTS], journal->envelope.origin});
    }
}

/* A late record is part of no short span of calls, so only its counted time can show a fault. */
static void check_counted_spans(const ledger *all, const plan *played) {
    int64_t span_ms = (int64_t)played->window_ms - (blur_us() / 1000 - 1);
    const counted_record *end = all->records + all->count;
    for (const counted_record *last = all->records; last < end; last++) {
        uint64_t admitted = 0;
        for (const counted_record *each = all->records; each < end; each++) {
            int64_t age_ms = last->verdict.time_ms - each->verdict.time_ms;
            admitted += each->origin == last->origin && each->verdict.outcome > 0 && age_ms >= 0 &&
                        age_ms < span_ms;
        }
        sim_check(admitted <= played->limit,
                  "%" PRIu64 " records count in the window up to record %td", admitted,
                  last - all->records);
    }
}

static const ledger *play_journalled(plan chosen) {
    ledger *all = sim_alloc(sizeof *all);
    chosen.watch = note_write;
    chosen.watcher = all;
    play(chosen);
    if (chosen.unit_costs) {
        check_counted_spans(all, &chosen);
    }
    return all;
}

LIMIT_SCENARIO(journal_is_exact) {
    plan chosen = usual_plan();
    chosen.calls = 16;
    chosen.most_rest_us /= sim_one_in(2) ? 1 : 50;
    chosen.unit_costs = !sim_one_in(4);
    play_journalled(chosen);
}

/* A writer that pauses before its fold prunes far ahead of the records, and a late one follows. */
SIM_SCENARIO(journal_takes_late_records, .faults = SIM_LATE_REQUEST | SIM_PAUSE) {
    play_journalled((plan){.clients = 2,
                           .threads = 1,
                           .calls = 80,
                           .limit = sim_random(2, 7),
                           .window_ms = 10,
                           .most_rest_us = 6000,
                           .unit_costs = true});
}

LIMIT_SCENARIO(journal_takes_a_flood_of_mixed_costs) {
    plan chosen = usual_plan();
    chosen.floods = true;
    chosen.limit = sim_random(4, 12);
    chosen.most_rest_us /= sim_one_in(2) ? 1 : 50;
    play_journalled(chosen);
}

LIMIT_SCENARIO(ratelimit_remembers_refusals) {
    plan chosen = usual_plan();
    chosen.most_rest_us /= 2;
    chosen.options.remember_refusal_ms = sim_random(5, 300);
    play_journalled(chosen);
}

LIMIT_SCENARIO(journal_is_exact_when_attempts_run_out) {
    play_journalled((plan){.clients = 5,
                           .threads = 1,
                           .calls = 6,
                           .limit = sim_random(5, 25),
                           .window_ms = 1000,
                           .max_attempts = sim_random(1, 2),
                           .options.on_failure = CASKIT_RATELIMIT_ALLOW});
}

LIMIT_SCENARIO(journal_refunds_once) {
    plan chosen = usual_plan();
    chosen.refunds = true;
    play_journalled(chosen);
}

/* Windows are longer than a request can be late. */
SIM_SCENARIO(journal_resets_erase_nothing_newer, .faults = SIM_NETWORK | SIM_PAUSE) {
    play_journalled((plan){.clients = 2,
                           .threads = 1,
                           .calls = 16,
                           .limit = 3,
                           .window_ms = 20000,
                           .most_rest_us = 1500000,
                           .resets = true});
}

LIMIT_SCENARIO(journal_reserves_permits) {
    play_journalled(plan_with_permits());
}

/* Hits are too few for the usual folds, and go on for longer than the first TTL. */
LIMIT_SCENARIO(journal_outlasts_its_ttl) {
    play_journalled((plan){.clients = 1,
                           .threads = 1,
                           .calls = 16,
                           .limit = 2,
                           .window_ms = 100000,
                           .most_rest_us = 90000000,
                           .unit_costs = true});
}

/* The threads of one process share their appends. */
LIMIT_SCENARIO(journal_takes_a_crowd_in_groups) {
    play_journalled((plan){
        .clients = 1, .threads = 48, .calls = 2, .limit = 60, .window_ms = 50, .unit_costs = true});
}

/* So many write that a fold hardly ever wins. */
LIMIT_SCENARIO(journal_stays_short_on_a_hot_subject) {
    plan chosen = {
        .clients = 8, .threads = 3, .calls = 28, .limit = 100, .window_ms = 2, .unit_costs = true};
    size_t longest = play_journalled(chosen)->longest;
    /* Each failed call may leave a record, and its caller goes on to the next. */
    size_t failures = sim_struck(SIM_ALL & ~SIM_CLOCKS) * chosen.clients * chosen.threads;
    sim_check(longest <= CK_FULL_JOURNAL + chosen.clients * chosen.threads + failures,
              "a journal has %zu records", longest);
}

SIM_SCENARIO(journal_takes_a_flood_of_refusals_as_reads, .faults = 0) {
    plan chosen = {.clients = sim_random(1, 3),
                   .threads = 1,
                   .calls = 30,
                   .limit = 3,
                   .window_ms = 10000,
                   .unit_costs = true};
    size_t writes = play_journalled(chosen)->writes;
    /* For each client: a refused record, a fold, and a first record that met no value. */
    sim_check(writes <= chosen.limit + 3 * chosen.clients, "%zu writes", writes);
}

static caskit_ratelimit_decision hit_once(caskit_ratelimit *limiter,
                                          const caskit_ratelimit_policy *policy) {
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    sim_ok(caskit_ratelimit_hit(limiter, policy, CASKIT_STR("s"), 1, &decision, NULL));
    return decision;
}

SIM_SCENARIO(decisions_say_when_a_window_holds_a_loss, .faults = 0, .percent_of_seeds = 10) {
    caskit_ratelimit *limiter;
    caskit_ratelimit_policy *policy;
    sim_ok(caskit_ratelimit_policy_parse(&policy, "5/30s", NULL));
    sim_ok(caskit_ratelimit_open(&limiter, sim_client(NULL), "api", NULL, NULL));
    sim_check(!hit_once(limiter, policy).after_loss, "a server that has lost nothing is doubted");
    sim_one_in(2) ? sim_restart_servers() : sim_flush_servers();
    sim_sleep_us(3000000);
    sim_check(hit_once(limiter, policy).after_loss, "a loss is not told");
    sim_sleep_us(26000000);
    sim_check(hit_once(limiter, policy).after_loss, "a loss is not told for the whole window");
    sim_sleep_us(10000000);
    sim_check(!hit_once(limiter, policy).after_loss, "a loss is told after it has left the window");
    caskit_ratelimit_close(limiter);
    caskit_ratelimit_policy_free(policy);
}

typedef struct two_clocks {
    caskit_ratelimit *fast, *right;
    caskit_ratelimit_policy *policy;
} two_clocks;

static void wait_as_told(two_clocks *all) {
    sim_check(hit_once(all->fast, all->policy).allowed, "the first hit was refused");
    for (uint64_t left = sim_random(0, 1); left > 0; left--) {
        hit_once(all->right, all->policy);
    }
    caskit_ratelimit_decision refusal = hit_once(all->right, all->policy);
    sim_check(!refusal.allowed && refusal.retry_after_ms <= 10000, "no refusal of one window");
    sim_sleep_us((int64_t)refusal.retry_after_ms * 1000);
    sim_check(hit_once(all->right, all->policy).allowed, "a refusal has outlasted its wait");
}

SIM_SCENARIO(journal_moves_back_times_from_the_future, .faults = 0) {
    two_clocks all;
    caskit_client *fast = sim_client(NULL);
    caskit_client *right = sim_client(NULL);
    sim_set_skew_us(fast, (int64_t)sim_random(100000, 3600000000));
    sim_ok(caskit_ratelimit_policy_parse(&all.policy, "1/10s", NULL));
    sim_ok(caskit_ratelimit_open(&all.fast, fast, "api", NULL, NULL));
    sim_ok(caskit_ratelimit_open(&all.right, right, "api", NULL, NULL));
    wait_as_told(&all);
    caskit_ratelimit_close(all.fast);
    caskit_ratelimit_close(all.right);
    caskit_ratelimit_policy_free(all.policy);
}
