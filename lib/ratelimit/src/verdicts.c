/* How the operations of a group get their answers from one reading of their subject. No I/O. */
#include "judge.h"
#include "operation.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

enum {
    MAX_CLAMPING_FOLDS = 2,
    USUAL_VALUE_SIZE = 1200,
    /* Clocks that differ by less are not worth a fold for their own sake. */
    FAR_AHEAD_MS = 1000,
    /* No value leaves the server sooner, even when its clock jumps. */
    SHORTEST_STAY_MS = (CK_TTL_SLACK_S - 3) * 1000,
};

static limit_journal *journal_of(const ck_journal_reading *reading) {
    return &((limit_reading *)reading->state)->journal;
}

static bool is_hit(const limit_operation *self) {
    return self->own.record.kind == RECORD_HIT;
}

static void encode(ck_journal_entry *entry, int64_t time_ms, ck_buffer *out) {
    journal_record *record = &((limit_operation *)entry)->own.record;
    record->time_ms = time_ms;
    caskit__record_encode(out, record);
}

/* The members of a group nearly always have one handle. */
static void keep_locally(const ck_journal_reading *reading, caskit_bytes value) {
    const local_table *last = NULL;
    CK_EACH_MEMBER (limit_operation, each, reading->entries) {
        if (each->local.table && each->local.table != last) {
            caskit__local_keep_reading(&each->local, value, reading->now_ms);
            last = each->local.table;
        }
    }
}

static caskit_status replay(ck_journal_reading *reading, caskit_bytes value, caskit_error *error) {
    limit_reading *state = reading->state;
    limit_journal *journal = &state->journal;
    own_record *awaited = NULL;
    own_record **end = &awaited;
    bool writes = false;
    CK_EACH_MEMBER (limit_operation, each, reading->entries) {
        each->is_explained = false;
        writes |= !each->peeks;
        if (!each->entry.is_settled) {
            each->own.number = 0;
            *end = &each->own;
            end = &each->own.next;
        }
    }
    *end = NULL;
    if (value.data) {
        CK_TRY(caskit__limit_replay(journal, value, awaited, reading->now_ms, error));
        keep_locally(reading, value);
    } else {
        caskit__limit_begin(journal, writes ? caskit__random(reading->client) : 0);
    }
    state->stored_longest_ms = caskit__history_longest_ms(&journal->history);
    state->now_ms = reading->now_ms;
    state->is_missing = !value.data;
    state->clamped = false;
    reading->takes_appends = journal->has_head && journal->record_count < CK_FULL_JOURNAL;
    return CASKIT_OK;
}

/* Judges the hit on the value as a fold would leave it. */
static limit_ruling judge_as_it_stands(ck_journal_reading *reading, limit_operation *self,
                                       uint64_t cost) {
    limit_reading *state = reading->state;
    limit_history *history = &state->journal.history;
    const journal_record *hit = &self->own.record;
    state->clamped |= caskit__history_advance(history, reading->now_ms);
    caskit__history_serve(history, &hit->rules, hit->history_ms, reading->now_ms);
    caskit__history_compact(history, reading->now_ms);
    self->is_explained = true;
    return caskit__judge(history, hit, cost, false, reading->now_ms, &self->own.decision);
}

/* A name that is not among the receipts may have been pushed out of them. */
static void doubt_an_empty_refund(const ck_journal_reading *reading, limit_operation *self) {
    if (self->own.record.kind == RECORD_REFUND && self->own.verdict.outcome == 0 &&
        caskit__history_may_lack_receipts(&journal_of(reading)->history, reading->now_ms)) {
        self->entry.member.status =
            CK_FAIL(&self->error, CASKIT_STATE_LOST,
                    "nothing was refunded, and it cannot be told whether the admission still "
                    "counts: a subject keeps only the last %d names, and has dropped some that are "
                    "still in its window",
                    CASKIT_RATELIMIT_MAX_REFUNDABLE);
    }
}

static void take_admission(ck_journal_reading *reading, limit_operation *self) {
    /* The value may have expired and come back meanwhile, with admissions that it did not count. */
    if (reading->now_ms - self->own.verdict.time_ms >= SHORTEST_STAY_MS) {
        self->entry.member.status =
            CK_FAIL(&self->error, CASKIT_OUTCOME_UNKNOWN,
                    "the hit was stored too long after it was judged to be trusted");
        caskit__blame_key(reading->client, &self->key, &self->error);
    } else if (self->own.number == 0) {
        /* A fold has put its cost into the history. */
        judge_as_it_stands(reading, self, 0);
        self->own.decision.allowed = 1;
        self->own.decision.retry_after_ms = self->own.decision.blocked = 0;
    }
    if (self->own.record.wait_ms > 0) {
        uint64_t wait_ms = self->own.verdict.outcome - 1;
        uint64_t passed_ms = (uint64_t)CK_MAX(reading->now_ms - self->own.verdict.time_ms, 0);
        self->own.decision.wait_ms = wait_ms - CK_MIN(passed_ms, wait_ms);
    }
}

static uint64_t head_version_of(const limit_journal *journal) {
    return journal->envelope.version - journal->record_count;
}

static ck_record_fate find(ck_journal_reading *reading, ck_journal_entry *entry) {
    limit_operation *self = (limit_operation *)entry;
    const limit_journal *journal = journal_of(reading);
    ck_record_fate fate = caskit__limit_find(journal, &self->own);
    if (fate != CK_RECORD_FOUND) {
        return fate;
    }
    ck_envelope then = {.origin = journal->envelope.origin, .born = self->own.verdict.born};
    self->incarnation = caskit__envelope_incarnation(&then);
    self->head_version = head_version_of(journal);
    record_kind kind = self->own.record.kind;
    bool adds = has_rules(kind) || kind == RECORD_RENEW || kind == RECORD_BLOCK;
    self->needed_until_ms = adds ? caskit__limit_needed_until_ms(journal) : 0;
    if ((is_hit(self) || kind == RECORD_CHARGE) && is_admission(self->own.verdict.outcome)) {
        take_admission(reading, self);
    }
    doubt_an_empty_refund(reading, self);
    return fate;
}

static bool brings_use(const limit_rules *rules) {
    bool brings = false;
    for (size_t i = 0; rules->has_terms && i < rules->count; i++) {
        brings |= rules->at[i].restore >= RESTORE_GIVEN;
    }
    return brings;
}

static bool answer_hit_unwritten(ck_journal_reading *reading, limit_operation *self) {
    limit_reading *state = reading->state;
    limit_history *history = &state->journal.history;
    const journal_record *hit = &self->own.record;
    /* Nothing refuses a subject's first plain hit, so it need not be judged twice. */
    if (!self->peeks && state->is_missing && !hit->rules.has_terms && !can_never_pass(hit)) {
        caskit__history_serve(history, &hit->rules, hit->history_ms, reading->now_ms);
        return false;
    }
    /* Stored even if it is refused, or each hit on a spent quota would ask the program again. */
    bool restores = brings_use(&hit->rules);
    if (restores && !self->peeks) {
        return false;
    }
    limit_ruling ruling = judge_as_it_stands(reading, self, hit->cost);
    bool widens =
        history->entry_count > 0 && caskit__record_reach_ms(hit) > state->stored_longest_ms;
    self->would_write = state->clamped || widens || ruling.due_bans || restores;
    self->own.verdict.outcome = ruling.outcome;
    self->incarnation =
        is_blank(history) ? 0 : caskit__envelope_incarnation(&state->journal.envelope);
    return self->peeks || (!is_admission(ruling.outcome) && !widens && !ruling.due_bans);
}

static bool answer_unwritten(ck_journal_reading *reading, ck_journal_entry *entry) {
    limit_operation *self = (limit_operation *)entry;
    const limit_history *history = &journal_of(reading)->history;
    self->own.verdict.outcome = 0;
    switch (self->own.record.kind) {
    case RECORD_HIT:
        return answer_hit_unwritten(reading, self);
    case RECORD_REFUND:
        if (caskit__history_has_receipt(history, self->own.record.name)) {
            return false;
        }
        doubt_an_empty_refund(reading, self);
        return true;
    case RECORD_RELEASE:
    case RECORD_RENEW:
        return !self->own.record.may_be_early &&
               caskit__hold_find(history->slots, history->slot_count, self->own.record.name) ==
                   history->slot_count;
    case RECORD_GIVE_BACK:
    case RECORD_RESET:
        self->found = caskit__history_holds_cost(history, reading->now_ms);
        return is_blank(history);
    default:
        return false;
    }
}

/* The room may have come since the verdict. */
static void explain_refusal(ck_journal_reading *reading, limit_operation *self) {
    if (!self->is_explained) {
        judge_as_it_stands(reading, self, self->own.record.cost);
    }
    self->own.decision.allowed = 0;
    self->own.decision.wait_ms = 0;
    self->own.decision.retry_after_ms = CK_MAX(self->own.decision.retry_after_ms, 1);
}

/* Some writer of each few records folds, and so does one that finds the deadline near. */
static bool is_due_a_fold(const ck_journal_reading *reading, ck_journal_tail tail) {
    const limit_journal *journal = journal_of(reading);
    int64_t wanted_ms = caskit__limit_needed_until_ms(journal) +
                        ck_spare_ms(caskit__history_longest_ms(&journal->history)) / 2;
    return ck_has_turn(tail, FOLD_EVERY) || wanted_ms > journal->envelope.expires_at_ms ||
           journal->head.floor_ms > reading->now_ms + FAR_AHEAD_MS;
}

static ck_fold_need fold_need(ck_journal_reading *reading) {
    const limit_reading *state = reading->state;
    const limit_journal *journal = &state->journal;
    uint64_t incarnation = caskit__envelope_incarnation(&journal->envelope);
    ck_journal_tail tail = {.count = journal->record_count};
    bool writes = false;
    bool must_last = false;
    bool must_clamp = false;
    CK_EACH_MEMBER (limit_operation, each, reading->entries) {
        if (each->peeks || status_of(each) != CASKIT_OK) {
            continue;
        }
        writes = true;
        if (each->own.number > 0 && each->head_version == head_version_of(journal)) {
            tail.first_own = tail.first_own ? tail.first_own : each->own.number;
            tail.last_own = each->own.number;
        }
        bool outlasts = each->incarnation == incarnation &&
                        each->needed_until_ms > journal->envelope.expires_at_ms;
        bool is_refusal = is_hit(each) && !is_admission(each->own.verdict.outcome);
        each->entry.awaits_fold = outlasts && !is_refusal;
        must_last |= outlasts;
        if (is_refusal) {
            explain_refusal(reading, each);
            /* Its wait holds only once the times from the future are stored as moved back. */
            must_clamp |= state->clamped && reading->folds_tried < MAX_CLAMPING_FOLDS;
        }
    }
    ck_fold_need need = ck_fold_by_length(reading, tail, is_due_a_fold(reading, tail));
    /* Void records are folded away, or a subject that refuses would gather them without bound. */
    bool too_long = (writes && journal->has_void_records) || need == CK_FOLD_BEFORE_ANSWERS;
    if (too_long) {
        caskit__hint_set(((limit_operation *)reading->entries)->hint,
                         caskit__monotonic_us(reading->client), TROUBLE_HINT_MS);
    }
    return too_long || must_last || must_clamp ? CK_FOLD_BEFORE_ANSWERS : need;
}

static uint32_t fold(ck_journal_reading *reading, ck_buffer *out) {
    uint64_t reach_ms = 0;
    CK_EACH_MEMBER (limit_operation, each, reading->entries) {
        if (!each->entry.is_settled) {
            reach_ms =
                CK_MAX(reach_ms, caskit__record_lasts_ms(&each->own.record, reading->now_ms));
        }
    }
    /* The group is empty if all its members were cancelled. */
    const limit_operation *any = (limit_operation *)reading->entries;
    journal_of(reading)->reader_id = any ? any->own.record.id : 0;
    if (any && any->key.text[any->limiter->family.size + 1] == '#') {
        journal_of(reading)->head.subject =
            (caskit_bytes){any->subject.data, CK_MIN(any->subject.size, MAX_STORED_SUBJECT_SIZE)};
    }
    return caskit__limit_fold(out, journal_of(reading), reach_ms, reading->now_ms);
}

const ck_journal_rules caskit__limit_rules = {
    .has_brief_verdicts = true,
    .encode = encode,
    .replay = replay,
    .find = find,
    .answer_unwritten = answer_unwritten,
    .fold_need = fold_need,
    .fold = fold,
    .usual_size = USUAL_VALUE_SIZE,
};
