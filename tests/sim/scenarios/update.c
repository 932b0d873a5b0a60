/*
 * The public update loop. A value lists the changes that made it, and a watcher on the servers
 * notes each change that lands. That record is then held against what the callers were told.
 */
#include <sim/sim.h>

#include <caskit-private/checks.h>
#include <caskit-private/codec.h>
#include <caskit-private/envelope.h>

#include <string.h>

enum {
    MAX_CHANGES = 400,
    MAX_CLIENTS = 48,
    NAME_COUNT = 4,
    MAX_SKEW_MS = 400,
    /* What the promise allows for a call's last wait. */
    OVERRUN_US = 50000,
};

typedef struct plan {
    size_t clients, threads, calls, names;
    bool batches, shares, repeats, deletes;
    uint64_t lifetime_ms;
    uint64_t most_rest_us;
} plan;

/* One caller's change to one name. */
typedef struct change {
    bool deletes;
    bool returned;
    caskit_status status;
    uint64_t seen_incarnation, seen_version; /* By the last run of its function. */
    caskit_update_result result;

    unsigned landings;
    uint64_t origin, incarnation, version; /* Where it landed last. */
} change;

/* An incarnation, as the servers saw it. */
typedef struct life {
    uint64_t origin, incarnation, version;
    bool deleted, lost;
} life;

typedef struct story {
    plan plan;
    uint64_t timeout_ms;
    caskit_values *handles[MAX_CLIENTS];
    change changes[MAX_CHANGES];
    size_t change_count;
    life lives[2 * MAX_CHANGES];
    size_t life_count;
} story;

static life *find_life(story *all, uint64_t incarnation) {
    for (size_t i = all->life_count; i-- > 0;) {
        if (all->lives[i].incarnation == incarnation) {
            return &all->lives[i];
        }
    }
    return NULL;
}

/* Returns the list of changes. Zeroes the envelope if there is no value. */
static caskit_bytes open_value(ck_envelope *envelope, caskit_bytes stored) {
    static const ck_kind kind = {.name = "value", .format = 1};
    *envelope = (ck_envelope){0};
    if (stored.data) {
        sim_ok(caskit__envelope_decode(envelope, stored, &kind, NULL));
    }
    ck_reader reader = caskit__reader(envelope->body);
    return caskit__read_bytes(&reader, SIZE_MAX);
}

static void note_landing(story *all, uint16_t id, const life *now) {
    change *landed = &all->changes[id];
    sim_check(landed->landings == 0 || (all->plan.repeats && landed->origin != now->origin),
              "change %u landed twice", id);
    landed->landings++;
    landed->origin = now->origin;
    landed->incarnation = now->incarnation;
    landed->version = now->version;
}

static void watch(void *context, const sim_change *seen) {
    story *all = context;
    ck_envelope before;
    ck_envelope after;
    caskit_bytes old = open_value(&before, seen->before);
    caskit_bytes new = open_value(&after, seen->after);
    for (size_t i = 0; seen->lost && i < all->life_count; i++) {
        all->lives[i].lost |= all->lives[i].origin == before.origin;
    }
    if (seen->lost) {
        return;
    }
    sim_check(!seen->before.data ||
                  (after.origin == before.origin && after.version > before.version),
              "a write replaced a value that it had not read");
    uint64_t incarnation = caskit__envelope_incarnation(&after);
    life *now = find_life(all, incarnation);
    if (after.born != before.born) {
        sim_check(!now, "an incarnation began twice");
        sim_check(!caskit__envelope_live(&before, sim_now_us() / 1000 + MAX_SKEW_MS),
                  "a value ended before its time");
        now = &all->lives[all->life_count++];
        *now = (life){.origin = after.origin, .incarnation = incarnation};
        old.size = 0;
    }
    now->deleted = new.size == 0;
    sim_check(now->deleted || (new.size > old.size &&memcmp(new.data, old.data, old.size) == 0),
              "a write dropped a change");
    for (size_t at = old.size; at < new.size; at += sizeof(uint16_t)) {
        uint16_t id;
        memcpy(&id, (const char *)new.data + at, sizeof id);
        now->version++;
        note_landing(all, id, now);
    }
}

typedef struct request {
    story *all;
    size_t first_id;
} request;

static caskit_status apply(void *context, const caskit_value *current, caskit_change *answer) {
    const request *asked = context;
    uint16_t id = (uint16_t)(asked->first_id + current->index);
    change *mine = &asked->all->changes[id];
    mine->seen_incarnation = current->incarnation;
    mine->seen_version = current->version;
    if (mine->deletes) {
        caskit_change_delete(answer);
        return CASKIT_OK;
    }
    uint16_t list[MAX_CHANGES + 1];
    memcpy(list, current->bytes.data, current->bytes.size);
    list[current->bytes.size / sizeof id] = id;
    caskit_change_write(answer, (caskit_bytes){list, current->bytes.size + sizeof id},
                        asked->all->plan.lifetime_ms);
    return CASKIT_OK;
}

static void make_call(story *all, caskit_values *values) {
    static const caskit_bytes names[NAME_COUNT] = {{"a", 1}, {"b", 1}, {"c", 1}, {"d", 1}};
    size_t first = sim_random(0, all->plan.names - 1);
    size_t count = all->plan.batches ? sim_random(1, all->plan.names - first) : 1;
    request asked = {all, all->change_count};
    change *mine = &all->changes[asked.first_id];
    all->change_count += count;
    sim_check(all->change_count <= MAX_CHANGES, "the plan is too large");
    for (size_t i = 0; i < count; i++) {
        mine[i].deletes = all->plan.deletes && sim_one_in(4);
    }
    caskit_status statuses[NAME_COUNT];
    caskit_error error = {0};
    int64_t deadline_us = sim_now_us() + (int64_t)all->timeout_ms * 1000;
    if (count == 1) {
        mine->result = CASKIT_UPDATE_RESULT();
        statuses[0] = caskit_update(values, names[first], apply, &asked, &mine->result, &error);
    } else {
        caskit_update_many(values, &names[first], count, apply, &asked, statuses, &error);
    }
    sim_check(sim_now_us() <= deadline_us + OVERRUN_US || sim_struck(SIM_PAUSE) > 0,
              "a call overran its deadline");
    for (size_t i = 0; i < count; i++) {
        mine[i].returned = true;
        mine[i].status = statuses[i];
        sim_trace("change %zu: %s %s", asked.first_id + i, caskit_status_name(statuses[i]),
                  error.message);
    }
}

static void write_values(void *context, size_t client) {
    story *all = context;
    for (size_t i = 0; i < all->plan.calls; i++) {
        make_call(all, all->handles[client]);
        sim_sleep_us((int64_t)sim_random(0, all->plan.most_rest_us));
    }
}

static bool is_in_doubt(const change *made) {
    return !made->returned || made->status == CASKIT_OUTCOME_UNKNOWN;
}

static void check_write(story *all, const change *made, size_t id) {
    if (made->status == CASKIT_OK) {
        sim_check(made->landings > 0, "change %zu was acknowledged, and never landed", id);
        sim_check(made->version == made->seen_version + 1, "change %zu saw another value", id);
        sim_check(!made->result.struct_size || (made->result.incarnation == made->incarnation &&
                                                made->result.version == made->version),
                  "change %zu was told a wrong result", id);
    } else if (made->landings > 0) {
        sim_check(all->plan.repeats && find_life(all, made->incarnation)->lost,
                  "change %zu landed, and was told %s", id, caskit_status_name(made->status));
    }
}

/* A deletion leaves no mark of its caller, so each must be claimed by exactly one. */
static void check_deletion(const story *all, const life *past) {
    size_t sure = 0;
    size_t possible = 0;
    for (const change *made = all->changes; made < all->changes + all->change_count; made++) {
        if (made->deletes && made->seen_incarnation == past->incarnation) {
            bool succeeded = made->returned && made->status == CASKIT_OK;
            sim_check(!succeeded || made->seen_version == past->version, "deleted unseen changes");
            sure += succeeded;
            possible += is_in_doubt(made);
        }
    }
    sim_check(sure <= past->deleted, "a deletion was acknowledged, and never landed");
    sim_check(sure + possible >= past->deleted || all->plan.repeats, "nobody made a deletion");
}

static void check_story(story *all) {
    bool undisturbed = sim_struck(SIM_ALL & ~SIM_CLOCKS) == 0;
    bool crowded = all->plan.clients * all->plan.threads > CK_MAX_WRITERS;
    for (size_t id = 0; id < all->change_count; id++) {
        const change *made = &all->changes[id];
        sim_check(!undisturbed || made->status == CASKIT_OK || (crowded && is_in_doubt(made)),
                  "change %zu ended as %s with no fault", id, caskit_status_name(made->status));
        if (!made->deletes && !is_in_doubt(made)) {
            check_write(all, made, id);
        }
    }
    for (size_t i = 0; i < all->life_count; i++) {
        check_deletion(all, &all->lives[i]);
    }
}

static void play(plan chosen) {
    story *all = sim_alloc(sizeof *all);
    all->plan = chosen;
    all->timeout_ms = sim_one_in(2) ? 1000 : 400;
    sim_watch(watch, all);
    for (size_t i = 0; i < chosen.clients; i++) {
        caskit_client *client =
            sim_client(&CASKIT_CLIENT_OPTIONS(.timeout_ms = all->timeout_ms,
                                              .cache_bytes = sim_one_in(8) ? CASKIT_NO_CACHE : 0));
        caskit_values_options options = CASKIT_VALUES_OPTIONS(.share_writes = chosen.shares,
                                                              .repeat_after_loss = chosen.repeats);
        sim_ok(caskit_values_open(&all->handles[i], client, "f", &options, NULL));
        for (size_t thread = 0; thread < chosen.threads; thread++) {
            sim_spawn(client, write_values, all, i);
        }
    }
    sim_run();
    check_story(all);
    for (size_t i = 0; i < chosen.clients; i++) {
        caskit_values_close(all->handles[i]);
    }
}

#define UPDATE_SCENARIO(name) SIM_SCENARIO(name, .faults = SIM_ALL, .max_skew_ms = MAX_SKEW_MS)

UPDATE_SCENARIO(update_applies_once) {
    play((plan){.clients = sim_random(2, 4),
                .threads = 1,
                .calls = 8,
                .names = 1,
                .repeats = sim_one_in(4),
                .most_rest_us = 300});
}

/* Rests let a client meet its own last write again, and write from its cache. */
UPDATE_SCENARIO(update_from_read_back) {
    play((plan){.clients = sim_random(1, 3),
                .threads = 1,
                .calls = 16,
                .names = 3,
                .repeats = sim_one_in(2),
                .most_rest_us = sim_one_in(4) ? 2000000 : 5000});
}

/* A token that was read before a restart often fits the value that is made after it. */
SIM_SCENARIO(update_through_restarts, .faults = SIM_RESTART) {
    play((plan){.clients = 3,
                .threads = 1,
                .calls = 16,
                .names = NAME_COUNT,
                .repeats = sim_one_in(2),
                .most_rest_us = 5000});
}

UPDATE_SCENARIO(update_in_batches) {
    play((plan){.clients = sim_random(1, 3),
                .threads = 1,
                .calls = 6,
                .names = NAME_COUNT,
                .batches = true,
                .repeats = sim_one_in(2),
                .most_rest_us = 500});
}

UPDATE_SCENARIO(update_shared_by_threads) {
    play((plan){.clients = sim_random(1, 2),
                .threads = sim_random(2, 5),
                .calls = 4,
                .names = 2,
                .shares = true,
                .repeats = sim_one_in(4),
                .most_rest_us = 200});
}

UPDATE_SCENARIO(update_deletes_and_expires) {
    uint64_t lifetime_ms = sim_one_in(3) ? 0 : sim_random(1, 3000);
    play((plan){.clients = sim_random(1, 3),
                .threads = 1,
                .calls = 8,
                .names = 2,
                .batches = sim_one_in(2),
                .repeats = sim_one_in(4),
                .deletes = true,
                .lifetime_ms = lifetime_ms,
                .most_rest_us = sim_one_in(2) ? 500 : 4000000});
}

/* More writers than the envelope has records for. Each thread is a writer of its own. */
SIM_SCENARIO(update_in_a_crowd, .faults = SIM_NETWORK | SIM_PAUSE | SIM_EVICTION) {
    play((plan){.clients = 2, .threads = 28, .calls = 1, .names = 1});
}
