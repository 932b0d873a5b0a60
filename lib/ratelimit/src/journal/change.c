#include "journal/change.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

enum {
    /* An `append` also fails if a rival creates the key just after it, so it gets a second try. */
    MAX_REFUSED_APPENDS = 2,
    MAX_CLAMPING_FOLDS = 3,
    /* Clocks that differ by less are not worth a fold for their own sake. */
    FAR_AHEAD_MS = 1000,
    TROUBLE_HINT_MS = 1000,
    DAMAGE_HINT_MS = 3600000,
};

static bool is_hit(const journal_change *self) {
    return self->record.kind == RECORD_HIT;
}

static bool is_refusal(const journal_change *self) {
    return is_hit(self) && self->answered && self->verdict.outcome == 0;
}

static uint64_t hint_after(const journal_change *self) {
    if (self->status != CASKIT_OK) {
        return self->status == CASKIT_CORRUPT_VALUE ? DAMAGE_HINT_MS : TROUBLE_HINT_MS;
    }
    return is_refusal(self) ? CK_MIN(self->decision.retry_after_ms, LONGEST_REFUSAL_HINT_MS) : 0;
}

static void finish(const ck_call *call, journal_change *self, caskit_status status) {
    self->stage = FINISHED;
    self->status = status;
    if (!self->peeks || status == CASKIT_CORRUPT_VALUE) {
        caskit__hint_set(self->hint, call->client, hint_after(self));
    }
}

void caskit__change_fail(ck_call *call, journal_change *self, caskit_status status) {
    if (self->answered && (self->needed_until_ms == 0 || is_refusal(self))) {
        finish(call, self, CASKIT_OK);
        caskit__hint_set(self->hint, call->client, TROUBLE_HINT_MS);
        return;
    }
    if ((self->sent || self->answered) && status != CASKIT_CORRUPT_VALUE &&
        status != CASKIT_MISMATCH) {
        status = CK_FAIL(&self->error, CASKIT_OUTCOME_UNKNOWN,
                         "%s; the change may or may not have been applied", self->error.message);
    }
    self->error.status = status;
    finish(call, self, status);
}

static void fail_at_key(ck_call *call, journal_change *self, caskit_status status,
                        const char *cause) {
    caskit__describe(&self->error, status, "%s", cause);
    caskit__blame_key(call->client, self->key, &self->error);
    caskit__change_fail(call, self, status);
}

static void draft(ck_call *call, journal_change *self, change_stage stage, ck_command command) {
    if (self->value.failed) {
        caskit__change_fail(call, self, CK_NO_MEMORY(&self->error));
        return;
    }
    command.key = self->key;
    command.value = caskit__buffer_bytes(&self->value);
    command.is_dated = true;
    self->write = (ck_request){.command = command};
    self->stage = stage;
}

static void draft_append(ck_call *call, journal_change *self, int64_t now_ms) {
    self->record.time_ms = now_ms;
    self->repeatable = false;
    caskit__buffer_clear(&self->value);
    caskit__record_encode(&self->value, &self->record);
    /* memcached ignores this TTL, but it gets the link ready for that of a fold. */
    draft(call, self, TO_APPEND, (ck_command){.verb = CK_APPEND, .ttl_ms = CK_TTL_SLACK_S * 1000});
}

static void draft_fold(ck_call *call, journal_change *self, limit_journal *journal,
                       change_stage stage, int64_t now_ms) {
    /* The first copy's time says whether its verdict may have been dropped. */
    self->record.time_ms = self->sent ? self->record.time_ms : now_ms;
    caskit__buffer_clear(&self->value);
    uint32_t ttl_ms = caskit__journal_fold(&self->value, journal,
                                           stage == TO_CARRY ? &self->record : NULL, now_ms);
    draft(call, self, stage,
          (ck_command){.verb = self->item.found ? CK_CAS : CK_ADD,
                       .ttl_ms = ttl_ms,
                       .token = self->item.token});
}

void caskit__change_begin(ck_call *call, journal_change *self) {
    self->item.key = self->key;
    self->hint = caskit__hint_of(self->hints, self->key);
    self->record.id = caskit__hints_next_id(self->hints, call->client);
    /* A reset that landed late would erase newer admissions, so it only ever goes in a `cas`. */
    bool appends = !self->peeks && !self->reads_first && self->record.kind != RECORD_RESET &&
                   !caskit__hint_holds(self->hint, call->client);
    if (appends) {
        draft_append(call, self, caskit__wall_ms(call->client));
    }
}

/* Judges the hit on the value as a fold would leave it. Returns whether that moved any time. */
static bool judge_as_it_stands(journal_change *self, limit_journal *journal, uint64_t cost,
                               int64_t now_ms) {
    limit_history *history = &journal->history;
    const journal_record *hit = &self->record;
    bool clamped = caskit__history_advance(history, now_ms);
    caskit__history_serve(history, &hit->rules, hit->history_ms, now_ms);
    caskit__history_compact(history, now_ms);
    caskit__history_judge(history, &hit->rules, cost, false, now_ms, &self->decision);
    return clamped;
}

/* The room may have come since the verdict. */
static bool explain_refusal(journal_change *self, limit_journal *journal, int64_t now_ms) {
    bool clamped = judge_as_it_stands(self, journal, self->record.cost, now_ms);
    self->decision.allowed = 0;
    self->decision.retry_after_ms = CK_MAX(self->decision.retry_after_ms, 1);
    return clamped;
}

static bool is_due_a_fold(const limit_journal *journal, int64_t now_ms) {
    int64_t wanted_ms =
        caskit__journal_needed_until_ms(journal) + caskit__journal_spare_ms(journal) / 2;
    return journal->own_number > 0 && journal->own_number <= BUSY_LENGTH &&
           (journal->own_number % FOLD_EVERY == 0 || wanted_ms > journal->envelope.expires_at_ms ||
            journal->head.floor_ms > now_ms + FAR_AHEAD_MS);
}

/* After the verdict: folds that the answer must wait for, and one that it need not. */
static void keep_value_fit(ck_call *call, journal_change *self, limit_journal *journal,
                           int64_t now_ms) {
    bool same_life = self->incarnation == caskit__envelope_incarnation(&journal->envelope);
    if (!same_life || self->needed_until_ms <= journal->envelope.expires_at_ms) {
        self->needed_until_ms = 0;
    }
    bool too_long = journal->has_void_records ||
                    (journal->own_number > 0 && journal->record_count >= HARD_LENGTH);
    bool due = is_due_a_fold(journal, now_ms) && self->folds_tried == 0;
    /* A refusal's wait holds only once the times from the future are stored as moved back. */
    bool clamps = is_refusal(self) && explain_refusal(self, journal, now_ms) &&
                  self->folds_tried < MAX_CLAMPING_FOLDS;
    if (self->item.found && (too_long || clamps || self->needed_until_ms > 0)) {
        if (too_long) {
            caskit__hint_set(self->hint, call->client, TROUBLE_HINT_MS);
        }
        bool tried_before = self->folds_tried++ > 0;
        self->lost_race = tried_before && !self->has_paused;
        self->has_paused = false;
        draft_fold(call, self, journal, TO_FOLD, now_ms);
        return;
    }
    if (due) {
        draft_fold(call, self, journal, TO_FOLD, now_ms);
        self->folds_unawaited = self->stage == TO_FOLD;
    }
    finish(call, self, CASKIT_OK);
}

static void take_verdict(ck_call *call, journal_change *self, limit_journal *journal,
                         int64_t now_ms) {
    ck_envelope then = {.origin = journal->envelope.origin, .born = journal->own.born};
    self->verdict = journal->own;
    self->incarnation = caskit__envelope_incarnation(&then);
    bool admitted = is_hit(self) && self->verdict.outcome > 0;
    /* The value may have expired and come back meanwhile, with admissions that it did not count. */
    if (admitted && now_ms - self->verdict.time_ms >= SHORTEST_STAY_MS) {
        fail_at_key(call, self, CASKIT_OUTCOME_UNKNOWN, STORED_TOO_LATE);
        return;
    }
    self->answered = true;
    self->needed_until_ms = is_hit(self) ? caskit__journal_needed_until_ms(journal) : 0;
    if (admitted && journal->own_number > 0) {
        self->decision = journal->own_decision;
    } else if (admitted) {
        /* A fold has put its cost into the history. */
        judge_as_it_stands(self, journal, 0, now_ms);
        self->decision.allowed = 1;
        self->decision.retry_after_ms = 0;
    }
    keep_value_fit(call, self, journal, now_ms);
}

/* Void records are folded away, or a subject that refuses would gather them without bound. */
static void end_unwritten(ck_call *call, journal_change *self, limit_journal *journal, bool clamped,
                          int64_t now_ms) {
    self->answered = true;
    if ((clamped || journal->has_void_records) && !self->peeks) {
        self->folds_tried++;
        draft_fold(call, self, journal, TO_FOLD, now_ms);
    } else {
        finish(call, self, CASKIT_OK);
    }
}

/* Answers from the value alone, if the record would change nothing. Returns whether it has. */
static bool answer_unwritten(ck_call *call, journal_change *self, limit_journal *journal,
                             int64_t now_ms) {
    limit_history *history = &journal->history;
    if (!is_hit(self)) {
        bool has_nothing = self->record.kind == RECORD_REFUND
                               ? !caskit__history_has_receipt(history, self->record.name)
                               : history->entry_count == 0;
        if (has_nothing) {
            end_unwritten(call, self, journal, false, now_ms);
        }
        return has_nothing;
    }
    uint64_t longest_ms = caskit__history_longest_ms(history);
    bool clamped = judge_as_it_stands(self, journal, self->record.cost, now_ms);
    bool widens = history->entry_count > 0 && caskit__history_longest_ms(history) > longest_ms;
    if (!self->peeks && (self->decision.allowed || widens)) {
        return false;
    }
    self->would_write = clamped || widens;
    self->verdict.outcome = self->decision.allowed;
    self->incarnation = history->entry_count ? caskit__envelope_incarnation(&journal->envelope) : 0;
    end_unwritten(call, self, journal, clamped, now_ms);
    return true;
}

static void send_record(ck_call *call, journal_change *self, limit_journal *journal,
                        int64_t now_ms) {
    if (!self->sent && answer_unwritten(call, self, journal, now_ms)) {
        return;
    }
    bool appends = journal->has_head && journal->record_count < HARD_LENGTH && !self->sent &&
                   self->record.kind != RECORD_RESET && self->appends_refused < MAX_REFUSED_APPENDS;
    if (appends) {
        self->lost_race = false;
        draft_append(call, self, now_ms);
    } else {
        draft_fold(call, self, journal, TO_CARRY, now_ms);
    }
}

/* Returns whether the record is yet to be sent. */
static bool look_for_record(ck_call *call, journal_change *self, limit_journal *journal,
                            int64_t now_ms) {
    record_fate fate = caskit__journal_find(journal, &self->record);
    if (fate == RECORD_FOUND) {
        take_verdict(call, self, journal, now_ms);
    } else if (self->stage == TO_APPEND) {
        /* A proxy may have let this read overtake the record, and the next one cannot. */
        self->stage = TO_READ;
    } else if (fate == RECORD_FORGOTTEN) {
        call->contended = true;
        fail_at_key(call, self, CASKIT_OUTCOME_UNKNOWN,
                    "too many others wrote after a write in flight");
    } else if (self->in_doubt && !self->repeatable) {
        fail_at_key(call, self, CASKIT_OUTCOME_UNKNOWN,
                    "the value shows no trace of a write in flight");
    } else {
        /* It never landed, or was lost with its subject. A `cas` cannot land on a missing key. */
        self->sent = self->in_doubt = self->in_doubt && self->item.found;
        return true;
    }
    return false;
}

static void take_read(ck_call *call, journal_change *self) {
    int64_t now_ms = caskit__wall_ms(call->client);
    limit_journal journal;
    if (!self->item.found) {
        caskit__journal_begin(&journal, self->peeks ? 0 : caskit__random(call->client));
    } else if (caskit__journal_replay(&journal, caskit__buffer_bytes(&self->item.value),
                                      self->record.id, now_ms, &self->error) != CASKIT_OK) {
        fail_at_key(call, self, CASKIT_CORRUPT_VALUE, self->error.message);
        return;
    } else if (self->item.token.cas == 0) {
        fail_at_key(call, self, CASKIT_MISMATCH, CK_CAS_IS_DISABLED);
        return;
    }
    self->appends_refused +=
        self->write.reply == CK_MISSING && self->stage == TO_APPEND && journal.has_head;
    if (self->answered) {
        keep_value_fit(call, self, &journal, now_ms);
    } else if (!self->sent || look_for_record(call, self, &journal, now_ms)) {
        send_record(call, self, &journal, now_ms);
    }
}

/* What it has stored itself needs no read, by which time the verdict could be gone. */
static void take_carried(ck_call *call, journal_change *self) {
    int64_t now_ms = caskit__wall_ms(call->client);
    limit_journal journal;
    caskit_status status = caskit__journal_replay(&journal, self->write.command.value,
                                                  self->record.id, now_ms, &self->error);
    if (status == CASKIT_OK) {
        take_verdict(call, self, &journal, now_ms);
    } else {
        caskit__change_fail(call, self, status);
    }
}

static void take_write(ck_call *call, journal_change *self) {
    ck_reply reply = self->write.reply;
    bool has_record = self->stage != TO_FOLD;
    if (reply == CK_DONE) {
        self->sent |= has_record;
    } else if (reply == CK_LOST && has_record) {
        self->sent = self->in_doubt = true;
        self->repeatable = self->write.command.verb == CK_CAS;
    } else if ((reply == CK_EXISTS || reply == CK_MISSING) && self->stage == TO_CARRY) {
        caskit__call_note_conflict(call);
        self->lost_race = true;
    } else if (reply != CK_LOST && !(reply == CK_POSTPONED && caskit__call_has_time(call))) {
        caskit_status status = caskit__request_status(call, &self->write, &self->error);
        if (status != CASKIT_OK) {
            caskit__change_fail(call, self, status);
        }
    }
}

void caskit__change_take_replies(ck_call *call, journal_change *self, bool reads_again) {
    self->lost_race = false;
    if (self->stage != TO_READ) {
        take_write(call, self);
    }
    if (self->stage == FINISHED) {
        return;
    }
    if (self->stage == TO_CARRY) {
        self->stage = TO_READ;
        if (self->write.reply == CK_DONE) {
            take_carried(call, self);
        }
        return;
    }
    caskit__item_take(call, &self->item);
    if (self->item.status == CASKIT_OK) {
        take_read(call, self);
    } else if (reads_again && self->item.status == CASKIT_UNAVAILABLE) {
        self->stage = TO_READ;
    } else {
        self->error = call->error;
        caskit__change_fail(call, self, self->item.status);
    }
}
