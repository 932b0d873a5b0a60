#include "flush.h"

#include "addition.h"
#include "reconcile.h"
#include "statuses.h"

#include <caskit-private/clock.h>

#include <stdlib.h>

enum {
    /* Under a deadline, parts begin this small and double, so that some sums always get out. */
    FIRST_PART_SIZE = 125,
    /* The next part is begun only with this many times the time that the last one took. */
    PART_TIME_FACTOR = 3,
    /* A large part reads only one counter in this many first. */
    SAMPLE_SHARE = 4,
    /* It is large from this size for each server, so that the sample is sure to reach them all. */
    LEAST_SAMPLED_PART = 256,
};

typedef enum sum_stage {
    TO_PREPARE,
    TO_SEND,
    TO_FINISH, /* Its first `incr` has a reply. */
    SETTLED,
} sum_stage;

typedef struct pending_sum {
    int64_t *sum;
    sum_stage stage;
    caskit_status status; /* From TO_FINISH on. */
    addition add;
} pending_sum;

typedef struct flush_part {
    /* For the counters that a stage works on. */
    caskit_bytes names[CK_CHUNK_KEYS];
    caskit_shardcounter_total found[CK_CHUNK_KEYS];
    const caskit_bytes *all_names;
    herald news;
    size_t count;
    pending_sum all[];
} flush_part;

static uint64_t *word_of(const flush_run *run, const pending_sum *each, uint64_t *bit) {
    *bit = UINT64_C(1) << each->add.hash.high % 64;
    return &run->checked->words[each->add.hash.low % CK_COUNT(run->checked->words)];
}

static void note_checked(const flush_run *run, const pending_sum *each) {
    uint64_t bit;
    uint64_t *word = word_of(run, each, &bit);
    *word |= bit;
}

static bool all_are_checked(const flush_run *run, const flush_part *part) {
    bool all = true;
    for (size_t i = 0; i < part->count && all; i++) {
        uint64_t bit;
        const uint64_t *word = word_of(run, &part->all[i], &bit);
        all = (*word & bit) != 0 || part->all[i].stage == SETTLED;
    }
    return all;
}

static void settle(flush_run *run, pending_sum *each, caskit_status status, const char *message) {
    each->stage = SETTLED;
    each->status = status;
    caskit__addition_end(&each->add, status);
    if (status == CASKIT_OK) {
        run->flushed.sent++;
    } else if (status == CASKIT_OUTCOME_UNKNOWN) {
        run->flushed.unknown++;
        caskit__note_status(&run->doubt, status, message);
    } else {
        run->flushed.kept++;
        caskit__note_status(&run->failure, status, message);
    }
    *each->sum = may_be_applied(status) ? 0 : *each->sum;
}

/* Returns whether some were postponed while others got out, so that another batch is worth it. */
static bool send_batch(flush_run *run, ck_call *call, flush_part *part, bool on_trust) {
    pending_sum *all = part->all;
    size_t count = part->count;
    ck_request_list batch = {0};
    for (size_t i = 0; i < count; i++) {
        if (all[i].stage == TO_SEND) {
            ck_list_add(&batch, caskit__addition_request(&all[i].add, 0));
            batch.last->checks_first = on_trust;
        }
    }
    if (!batch.first) {
        return false;
    }
    caskit__call_renew(call);
    caskit__execute_heralded(call, &part->news, batch);
    bool any_answered = false;
    for (const pending_sum *each = all; each < all + count; each++) {
        any_answered |= each->stage == TO_SEND && each->add.request.reply == CK_DONE;
    }
    bool goes_on = false;
    for (pending_sum *each = all; each < all + count; each++) {
        bool postponed = each->stage == TO_SEND && each->add.request.reply == CK_POSTPONED;
        if (postponed && any_answered && run->deadline_us == NO_DEADLINE) {
            goes_on = true;
        } else if (each->stage == TO_SEND) {
            each->status = caskit__request_status(call, &each->add.request, &call->error);
            each->stage = TO_FINISH;
            bool has_other_shard =
                each->status == CASKIT_UNAVAILABLE && !postponed && each->add.route.shards > 1;
            if (each->status != CASKIT_OK && !has_other_shard) {
                settle(run, each, each->status, call->error.message);
            }
        }
    }
    return goes_on;
}

/*
 * The reconciliation creates all new counters together, and keeps the keys of the others from
 * eviction. Being a read, it also finds a dead server or connection while a sum can still be kept,
 * which an `incr` would leave in doubt.
 */
static void prepare_counters(flush_run *run, ck_call *call, flush_part *part) {
    size_t count = 0;
    for (const pending_sum *each = part->all; each < part->all + part->count; each++) {
        if (each->stage == TO_PREPARE) {
            part->names[count++] = each->add.name;
        }
    }
    if (count == 0) {
        return;
    }
    reconcile_request request = {.goal = GOAL_PREPARE,
                                 .glances = true,
                                 .shards = run->counters->options.shards,
                                 .partial = true};
    caskit__call_renew(call);
    caskit_status status =
        caskit__reconcile(run->counters, call, &request, part->names, count, part->found);
    caskit_error unprepared = call->error;
    bool has_time = !call->one_deadline || caskit__call_has_time(call);
    const caskit_shardcounter_total *found = part->found;
    for (pending_sum *each = part->all; each < part->all + part->count; each++) {
        if (each->stage != TO_PREPARE) {
            continue;
        }
        if (!has_total(found)) {
            settle(run, each, status, unprepared.message);
        } else if (!has_time) {
            settle(run, each, CASKIT_UNAVAILABLE, "timed out");
        } else {
            note_checked(run, each);
            each->add.route.shards = (uint32_t)found->shards;
            each->stage = TO_SEND;
        }
        found++;
    }
}

/* Sends the sums of counters that nobody has prepared. Those that meet no shard are still to do. */
static void send_on_trust(flush_run *run, ck_call *call, flush_part *part) {
    pending_sum *end = part->all + part->count;
    for (pending_sum *each = part->all; each < end; each++) {
        counter_route *route = &each->add.route;
        if (each->stage == TO_PREPARE && route->expires_at_ms == 0) {
            route->shards = CK_MAX(route->shards, (uint32_t)run->counters->options.shards);
            each->stage = TO_SEND;
        }
    }
    while (send_batch(run, call, part, true)) {
    }
    for (pending_sum *each = part->all; each < end; each++) {
        if (each->stage == TO_FINISH && each->add.request.reply != CK_DONE) {
            each->stage = TO_PREPARE;
        }
    }
}

/* Returns whether the servers answer and most counters exist, so that all may go on trust. Each
 * flush draws another sample, so a counter that is flushed often is still kept from eviction. */
static bool check_sample(flush_run *run, ck_call *call, flush_part *part) {
    if (run->counters->options.lifetime_ms != 0 ||
        part->count < LEAST_SAMPLED_PART * caskit__members(call->client).count) {
        return false;
    }
    size_t count = 0;
    for (size_t i = caskit__random(call->client) % SAMPLE_SHARE; i < part->count;
         i += SAMPLE_SHARE) {
        part->names[count++] = part->all_names[i];
    }
    reconcile_request request = {.goal = GOAL_GET, .shallow = true};
    caskit_status status =
        caskit__reconcile(run->counters, call, &request, part->names, count, part->found);
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        found += has_total(&part->found[i]);
    }
    bool passed = (status == CASKIT_OK || status == CASKIT_STATE_LOST) && 2 * found > count;
    for (size_t i = 0; i < part->count && passed; i++) {
        note_checked(run, &part->all[i]);
    }
    return passed;
}

static void finish_sums(flush_run *run, ck_call *call, flush_part *part) {
    for (pending_sum *each = part->all; each < part->all + part->count; each++) {
        if (each->stage == TO_FINISH) {
            /* Nearly all are done. The others go on alone, each with a time-out of its own. */
            if (each->add.request.reply != CK_DONE) {
                caskit__call_renew(call);
            }
            caskit_status status = caskit__addition_finish(&each->add, each->status);
            settle(run, each, status, call->error.message);
        }
    }
}

static void announce_sums(ck_call *call, flush_part *part) {
    size_t count = 0;
    for (const pending_sum *each = part->all; each < part->all + part->count; each++) {
        if (may_be_applied(each->status)) {
            part->names[count++] = each->add.name;
        }
    }
    caskit__call_renew(call);
    caskit__herald_end(&part->news, call, part->names, count);
}

static void send_part(flush_run *run, ck_call *call, const caskit_bytes *names, int64_t *sums,
                      size_t count) {
    flush_part *part = malloc(sizeof *part + count * sizeof *part->all);
    if (!part) {
        run->flushed.kept += count;
        caskit__note_status(&run->failure, CASKIT_NO_MEMORY, "out of memory");
        return;
    }
    part->count = count;
    part->all_names = names;
    caskit__herald_begin(&part->news, &run->counters->feed, call, names, count, 0);
    for (size_t i = 0; i < count; i++) {
        pending_sum *each = &part->all[i];
        memset(each, 0, offsetof(pending_sum, add.key));
        each->sum = &sums[i];
        each->add.counters = run->counters;
        each->add.call = call;
        each->add.name = names[i];
        each->add.delta = sums[i];
        each->add.herald = &part->news;
        /* A sum of 0 is only announced, since a recount may have seen some of its adds and not
         * others. */
        if (sums[i] == 0) {
            each->stage = SETTLED;
            continue;
        }
        caskit_status begun = caskit__addition_begin(&each->add);
        if (begun != CASKIT_OK) {
            settle(run, each, begun, call->error.message);
        }
    }
    if (!run->trusts && !run->tried) {
        *run->checked = (name_bits){0};
    }
    if ((run->trusts && all_are_checked(run, part)) || check_sample(run, call, part)) {
        send_on_trust(run, call, part);
    }
    prepare_counters(run, call, part);
    while (send_batch(run, call, part, false)) {
    }
    finish_sums(run, call, part);
    announce_sums(call, part);
    free(part);
}

static size_t next_part_size(const flush_run *run, int64_t now_us) {
    if (run->deadline_us == NO_DEADLINE) {
        return CK_CHUNK_KEYS;
    }
    bool has_time = run->deadline_us - now_us > PART_TIME_FACTOR * run->last_part_us;
    return has_time ? CK_MAX(2 * run->last_part_size, FIRST_PART_SIZE) : 0;
}

void caskit__flush_slice(void *context, const caskit_bytes *names, int64_t *sums, size_t count) {
    flush_run *run = context;
    caskit_client *client = run->counters->client;
    for (size_t done = 0; done < count; done += run->last_part_size) {
        int64_t began_us = caskit__monotonic_us(client);
        size_t size = CK_MIN(next_part_size(run, began_us), count - done);
        if (size == 0) {
            run->flushed.kept += count - done;
            caskit__note_status(&run->failure, CASKIT_UNAVAILABLE, "timed out");
            return;
        }
        ck_call call;
        caskit__call_begin(&call, client);
        call.one_deadline = run->deadline_us != NO_DEADLINE;
        call.deadline_us = CK_MIN(call.deadline_us, run->deadline_us);
        send_part(run, &call, names + done, sums + done, size);
        caskit__call_end(&call, run->flushed.unknown ? run->doubt.status : run->failure.status,
                         NULL);
        run->tried = true;
        run->last_part_size = size;
        run->last_part_us = caskit__monotonic_us(client) - began_us;
    }
}
