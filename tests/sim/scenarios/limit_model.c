/*
 * Every kind of rule and record against a plain model. The model keeps each admission for good,
 * knows the calendar by itself, and finds a turn by trying each millisecond. It is fed the records
 * in the order in which they land on the server, and must come to the same verdicts.
 */
#include "limit_story.h"

#include "journal/journal.h"

#include <inttypes.h>
#include <string.h>

enum {
    DAY_MS = 86400000,
    LONGEST_WAIT_MS = 150,
};

typedef struct model_hit {
    uint64_t id;
    int64_t time_ms;
    uint64_t cost;
    int64_t slot_until_ms;
} model_hit;

typedef struct model {
    uint64_t origin;
    model_hit hits[MAX_HITS];
    size_t hit_count;
    uint64_t settled[MAX_HITS];
    size_t settled_count;
    int64_t blocked_until_ms;
    /* For today and tomorrow. */
    bool is_restored[2];
    int64_t restored_use[2];
} model;

typedef struct gateway {
    /* Below 128 ms no two admissions of a window are merged. */
    uint64_t limit, window_ms, ban_ms, quota, slots, lease_ms;
    int64_t midnight_ms;
    caskit_ratelimit_policy *policy;
    caskit_ratelimit *limiters[MAX_CLIENTS];
    model model;
    limit_journal journal;
} gateway;

static size_t day_of(const gateway *all, int64_t time_ms) {
    return time_ms >= all->midnight_ms;
}

static uint64_t used_on(const gateway *all, size_t day) {
    const model *self = &all->model;
    int64_t used = self->restored_use[day];
    for (size_t i = 0; i < self->hit_count; i++) {
        used += day_of(all, self->hits[i].time_ms) == day ? (int64_t)self->hits[i].cost : 0;
    }
    return (uint64_t)used;
}

static bool window_has_room(const gateway *all, uint64_t cost, int64_t time_ms) {
    for (size_t i = 0; i < all->model.hit_count; i++) {
        const model_hit *each = &all->model.hits[i];
        cost += each->time_ms > time_ms - (int64_t)all->window_ms ? each->cost : 0;
    }
    return cost <= all->limit;
}

static bool may_go(const gateway *all, const journal_record *hit, int64_t time_ms) {
    uint64_t held = 0;
    for (size_t i = 0; i < all->model.hit_count; i++) {
        const model_hit *each = &all->model.hits[i];
        held += each->slot_until_ms > time_ms;
        if (hit->wait_ms > 0 && each->cost > 0 && each->time_ms > time_ms) {
            return false;
        }
    }
    return window_has_room(all, hit->cost, time_ms) && (all->slots == 0 || held < all->slots) &&
           used_on(all, day_of(all, time_ms)) + hit->cost <= all->quota;
}

static void add_hit(gateway *all, model_hit hit) {
    sim_check(all->model.hit_count < MAX_HITS, "the plan is too large");
    all->model.hits[all->model.hit_count++] = hit;
}

/* Returns false if the hit must first ask for the day's use. */
static bool take_use_so_far(gateway *all, const journal_record *hit, int64_t now_ms) {
    size_t day = day_of(all, now_ms);
    const limit_rule *quota = &hit->rules.at[1];
    if (quota->restore == 0 || all->model.is_restored[day] ||
        day != day_of(all, quota->bounds_ms[0])) {
        return true;
    }
    if (quota->restore == RESTORE_WANTED) {
        return false;
    }
    int64_t missing = (int64_t)(quota->restore - RESTORE_GIVEN) - (int64_t)used_on(all, day);
    all->model.restored_use[day] += CK_MAX(missing, 0);
    all->model.is_restored[day] = true;
    return true;
}

static uint64_t model_a_hit(gateway *all, const journal_record *hit, int64_t now_ms) {
    if (!take_use_so_far(all, hit, now_ms)) {
        return OUTCOME_UNRESTORED;
    }
    if (now_ms < all->model.blocked_until_ms) {
        return 0;
    }
    for (uint64_t wait_ms = 0; wait_ms <= hit->wait_ms; wait_ms++) {
        int64_t time_ms = now_ms + (int64_t)wait_ms;
        if (may_go(all, hit, time_ms)) {
            add_hit(all, (model_hit){hit->id, time_ms, hit->cost,
                                     all->slots ? now_ms + (int64_t)all->lease_ms : 0});
            return 1 + wait_ms;
        }
    }
    if (!window_has_room(all, hit->cost, now_ms)) {
        all->model.blocked_until_ms = now_ms + (int64_t)all->ban_ms;
    }
    return 0;
}

static uint64_t model_a_settlement(gateway *all, const journal_record *record, model_hit *hit,
                                   int64_t now_ms) {
    model *self = &all->model;
    for (size_t i = self->settled_count - CK_MIN(self->settled_count, MAX_SETTLED);
         i < self->settled_count; i++) {
        if (self->settled[i] == record->name) {
            return 0;
        }
    }
    self->settled[self->settled_count++] = record->name;
    hit->slot_until_ms = 0;
    if (record->cost > hit->cost) {
        add_hit(all, (model_hit){.time_ms = now_ms, .cost = record->cost - hit->cost});
    } else {
        hit->cost = record->cost;
    }
    return 1;
}

static uint64_t model_a_record(gateway *all, const journal_record *record, int64_t now_ms) {
    model_hit lost = {0};
    model_hit *hit = &lost;
    for (size_t i = 0; i < all->model.hit_count; i++) {
        hit = record->name && all->model.hits[i].id == record->name ? &all->model.hits[i] : hit;
    }
    bool has_slot = hit->slot_until_ms > now_ms;
    switch (record->kind) {
    case RECORD_HIT:
        return model_a_hit(all, record, now_ms);
    case RECORD_CHARGE:
        if (!take_use_so_far(all, record, now_ms)) {
            return OUTCOME_UNRESTORED;
        }
        add_hit(all, (model_hit){.time_ms = now_ms, .cost = record->cost});
        return 1;
    case RECORD_SETTLE:
        return model_a_settlement(all, record, hit, now_ms);
    case RECORD_BLOCK:
        all->model.blocked_until_ms = now_ms + (int64_t)record->block_ms;
        return 1;
    default:
        hit->slot_until_ms =
            has_slot && record->kind == RECORD_RENEW ? now_ms + (int64_t)all->lease_ms : 0;
        return has_slot;
    }
}

/* The new records are those behind an append's old value, or behind a fold's head. */
static void check_write(void *context, const sim_change *seen) {
    gateway *all = context;
    limit_journal *journal = &all->journal;
    if (!seen->after.data || !strstr(seen->key, ":limit:")) {
        return;
    }
    sim_ok(caskit__limit_replay(journal, seen->after, NULL, 0, NULL));
    if (journal->envelope.origin != all->model.origin) {
        all->model = (model){.origin = journal->envelope.origin};
    }
    bool is_append = seen->before.data && seen->before.size < seen->after.size &&
                     memcmp(seen->before.data, seen->after.data, seen->before.size) == 0;
    const unsigned char *first_new =
        (const unsigned char *)seen->after.data + (is_append ? seen->before.size : 0);
    ck_reader reader = caskit__reader(journal->envelope.rest);
    caskit__history_read(&reader, &journal->history);
    caskit__head_decode(&reader, &journal->head);
    for (size_t number = 0; reader.next < reader.end; number++) {
        bool is_new = reader.next >= first_new;
        journal_record record = {0};
        caskit__record_decode(&reader, &record);
        const journal_verdict *verdict = &journal->latest[number % MAX_VERDICTS];
        uint64_t expected = is_new ? model_a_record(all, &record, verdict->time_ms) : 0;
        sim_check(!is_new || verdict->outcome == expected,
                  "a record of kind %d has the outcome %" PRIu64 ", and in the model %" PRIu64,
                  record.kind, verdict->outcome, expected);
    }
}

static void finish_call(gateway *all, caskit_ratelimit *limiter, const char *ticket) {
    caskit_bytes subject = CASKIT_STR("s");
    sim_sleep_us((int64_t)sim_random(0, all->window_ms * (sim_one_in(4) ? 2000 : 200)));
    if (sim_one_in(4)) {
        caskit_ratelimit_renew(limiter, subject, ticket, NULL);
        sim_sleep_us((int64_t)sim_random(0, all->lease_ms * 1000));
    }
    if (sim_one_in(4)) {
        caskit_ratelimit_release(limiter, subject, ticket, NULL);
    }
    for (uint64_t times = sim_random(0, 2); times > 0; times--) {
        caskit_ratelimit_settle(limiter, subject, ticket, sim_random(0, 5), NULL);
    }
}

static void make_calls(void *context, size_t client) {
    gateway *all = context;
    caskit_ratelimit *limiter = all->limiters[client];
    caskit_bytes subject = CASKIT_STR("s");
    for (int i = 0; i < 10; i++) {
        caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
        char ticket[CASKIT_RATELIMIT_TICKET_SIZE];
        uint64_t wait_ms = all->slots || sim_one_in(4) ? 0 : sim_random(1, LONGEST_WAIT_MS);
        if (sim_one_in(30)) {
            caskit_ratelimit_block(limiter, subject, sim_random(1, 30), NULL);
        } else if (sim_one_in(15)) {
            caskit_ratelimit_charge(limiter, all->policy, subject, sim_random(1, 6), &decision,
                                    NULL);
        } else if (caskit_ratelimit_book(limiter, all->policy, subject, sim_random(1, 4), wait_ms,
                                         ticket, &decision, NULL) == CASKIT_OK &&
                   decision.allowed) {
            sim_check(decision.wait_ms <= wait_ms, "a turn is further away than was allowed");
            finish_call(all, limiter, ticket);
        }
        sim_sleep_us((int64_t)sim_random(0, all->window_ms * 500));
    }
}

static caskit_status give_any_use(void *context, const caskit_ratelimit_period *period,
                                  uint64_t *used) {
    (void)period;
    *used = sim_random(0, ((gateway *)context)->quota / 2);
    return CASKIT_OK;
}

static void add_rule(gateway *all, caskit_ratelimit_rule rule) {
    sim_ok(caskit_ratelimit_policy_add_rule(all->policy, &rule, NULL));
}

static void run_gateway(uint64_t slots) {
    gateway *all = sim_alloc(sizeof *all);
    all->limit = sim_random(4, 16);
    all->window_ms = sim_random(10, 100);
    all->ban_ms = sim_one_in(2) ? sim_random(1, 60) : 0;
    all->quota = sim_random(10, 60);
    all->slots = slots;
    all->lease_ms = sim_random(5, 60);
    all->midnight_ms = (sim_now_us() / 1000 / DAY_MS + 2) * DAY_MS;
    sim_ok(caskit_ratelimit_policy_new(&all->policy, NULL));
    add_rule(all, CASKIT_RATELIMIT_RULE(.label = "burst", .limit = all->limit,
                                        .window_ms = all->window_ms, .ban_ms = all->ban_ms));
    add_rule(all, CASKIT_RATELIMIT_RULE(.label = "quota", .limit = all->quota,
                                        .kind = CASKIT_RATELIMIT_CALENDAR_DAY));
    if (slots > 0) {
        add_rule(all,
                 CASKIT_RATELIMIT_RULE(.label = "slots", .limit = slots, .window_ms = all->lease_ms,
                                       .kind = CASKIT_RATELIMIT_CONCURRENT));
    }
    caskit_ratelimit_options options =
        CASKIT_RATELIMIT_OPTIONS(.restore = sim_one_in(2) ? give_any_use : NULL,
                                 .restore_context = all);
    /* All clocks are moved alike, to just before midnight. */
    int64_t skew_us = all->midnight_ms * 1000 - sim_now_us() - (int64_t)sim_random(0, 400000);
    size_t clients = sim_random(1, 3);
    sim_watch(check_write, all);
    for (size_t i = 0; i < clients; i++) {
        caskit_client *client = sim_client(NULL);
        sim_set_skew_us(client, skew_us);
        sim_ok(caskit_ratelimit_open(&all->limiters[i], client, "api", &options, NULL));
        for (uint64_t threads = sim_random(1, 2); threads > 0; threads--) {
            sim_spawn(client, make_calls, all, i);
        }
    }
    sim_run();
    for (size_t i = 0; i < clients; i++) {
        caskit_ratelimit_close(all->limiters[i]);
    }
    caskit_ratelimit_policy_free(all->policy);
}

SIM_SCENARIO(slots_quotas_and_bans_match_a_plain_model, .faults = SIM_ALL & ~SIM_CLOCKS,
             .percent_of_seeds = 50) {
    run_gateway(sim_random(1, 3));
}

SIM_SCENARIO(bookings_match_a_plain_model, .faults = SIM_ALL & ~SIM_CLOCKS,
             .percent_of_seeds = 50) {
    run_gateway(0);
}
