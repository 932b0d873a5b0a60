#include "update/key_journal.h"

#include "exchange/exchange.h"
#include "servers/server_health.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/envelope.h>

enum {
    /* An `append` also fails if a rival creates the key just after it, so it gets a second try. */
    MAX_REFUSED_APPENDS = 2,
    /* The others make way only briefly, so a fold that has lost is made again with no pause. */
    FOLDS_AT_ONCE = 3,
};

static ck_journal_entry *entries_of(const ck_key_journal *self) {
    return (ck_journal_entry *)self->group->members;
}

/* The first from `entry` on that has no answer yet, or NULL. */
static ck_journal_entry *unsettled(ck_journal_entry *entry) {
    while (entry && entry->is_settled) {
        entry = ck_next_entry(entry);
    }
    return entry;
}

static void fail_entry(const ck_key_journal *self, ck_journal_entry *entry, caskit_status status) {
    bool may_be_applied = (self->sent || entry->is_settled) && status != CASKIT_CORRUPT_VALUE &&
                          status != CASKIT_MISMATCH;
    entry->is_settled = true;
    entry->member.status = may_be_applied ? CASKIT_OUTCOME_UNKNOWN : status;
    caskit__describe(entry->member.error, entry->member.status, "%s%s", self->call->error.message,
                     may_be_applied ? "; the change may or may not have been applied" : "");
}

void caskit__key_journal_fail(ck_key_journal *self, caskit_status status) {
    self->stage = CK_JOURNAL_FINISHED;
    CK_EACH_MEMBER (ck_journal_entry, entry, self->group->members) {
        entry->fold_failed = entry->is_settled;
        if (entry->member.status == CASKIT_OK && (!entry->is_settled || entry->awaits_fold)) {
            fail_entry(self, entry, status);
        }
    }
}

static void draft(ck_key_journal *self, ck_journal_stage stage, ck_command command) {
    for (ck_journal_entry *entry = unsettled(entries_of(self)); entry;
         entry = unsettled(ck_next_entry(entry))) {
        self->rules->encode(entry, self->dated_ms, &self->value);
        entry->member.wrote = true;
    }
    if (self->value.failed) {
        caskit__key_journal_fail(self, CK_NO_MEMORY(&self->call->error));
        return;
    }
    command.key = self->group->key;
    command.value = caskit__buffer_bytes(&self->value);
    command.is_dated = true;
    self->write = (ck_request){.command = command};
    self->stage = stage;
}

static void draft_append(ck_key_journal *self, int64_t now_ms) {
    self->dated_ms = now_ms;
    self->repeatable = false;
    caskit__buffer_clear(&self->value);
    /* memcached ignores this TTL, but it gets the connection ready for that of a fold. */
    draft(self, CK_JOURNAL_APPEND,
          (ck_command){.verb = CK_APPEND, .ttl_ms = CK_TTL_SLACK_S * 1000});
}

static void draft_fold(ck_key_journal *self, ck_journal_reading *reading, ck_journal_stage stage) {
    /* The first copy's time says whether its verdict may have been dropped. */
    self->dated_ms = self->sent ? self->dated_ms : reading->now_ms;
    caskit__buffer_clear(&self->value);
    uint32_t ttl_ms = self->rules->fold(reading, &self->value);
    draft(self, stage,
          (ck_command){.verb = self->item.found ? CK_CAS : CK_ADD,
                       .ttl_ms = ttl_ms,
                       .token = self->item.token});
}

/* On a transport that waits for each write, a read and a `cas` take no longer than an append and a
 * read, and always tell the outcome. But a `cas` can lose to others' appends for good, so it gets
 * only half of the time. */
static bool prefers_cas(const ck_key_journal *self) {
    const ck_call *call = self->call;
    return call->scope->transport.ops->waits_for_each_write && self->rules->has_brief_verdicts &&
           caskit__call_left_us(call) > client_timeout_us(call->client) / 2;
}

static bool may_append(const ck_key_journal *self, bool has_read) {
    ck_journal_entry *entry = unsettled(entries_of(self));
    while (entry && !entry->needs_cas && (has_read || !entry->reads_first)) {
        entry = unsettled(ck_next_entry(entry));
    }
    return !entry && !self->sent && self->appends_refused < MAX_REFUSED_APPENDS &&
           !prefers_cas(self);
}

static ck_journal_reading reading_at(const ck_key_journal *self, int64_t now_ms) {
    return (ck_journal_reading){.client = self->call->client,
                                .state = self->state,
                                .entries = entries_of(self),
                                .now_ms = now_ms,
                                .folds_tried = self->folds_tried};
}

/* The value holds no record, so it does no harm wherever and whenever it lands. */
static void draft_creation(ck_key_journal *self) {
    ck_journal_reading reading = reading_at(self, self->dated_ms);
    self->rules->replay(&reading, (caskit_bytes){0}, NULL);
    uint32_t ttl_ms = self->rules->fold(&reading, &self->empty_value);
    self->creation = (ck_request){.command = {.verb = CK_ADD,
                                              .key = self->group->key,
                                              .value = caskit__buffer_bytes(&self->empty_value),
                                              .ttl_ms = ttl_ms,
                                              .is_dated = true}};
    self->creates = true;
    if (self->empty_value.failed) {
        caskit__key_journal_fail(self, CK_NO_MEMORY(&self->call->error));
    }
}

void caskit__key_journal_start(ck_key_journal *self, int64_t now_ms) {
    self->item.key = self->group->key;
    /* On a new connection the read costs nothing, since a write would wait for one anyway. */
    if (may_append(self, false) && caskit__key_is_answering(self->call->client, self->item.key)) {
        draft_append(self, now_ms);
    }
    if (self->stage == CK_JOURNAL_APPEND && entries_of(self) && entries_of(self)->may_be_first) {
        draft_creation(self);
    }
}

static void fold_if_due(ck_key_journal *self, ck_journal_reading *reading) {
    ck_fold_need need = self->rules->fold_need(reading);
    if (need == CK_NO_FOLD || need == CK_FOLD_BY_OTHERS || !self->item.found) {
        self->makes_way = need == CK_FOLD_BY_OTHERS;
        self->stage = CK_JOURNAL_FINISHED;
    } else if (need == CK_FOLD_UNAWAITED) {
        draft_fold(self, reading, CK_JOURNAL_FOLD);
        self->folds_unawaited = self->stage == CK_JOURNAL_FOLD;
        self->stage = CK_JOURNAL_FINISHED;
    } else if (self->must_back_off) {
        self->lost_race = true;
        self->stage = CK_JOURNAL_READ;
    } else {
        self->must_back_off = ++self->folds_tried >= FOLDS_AT_ONCE;
        draft_fold(self, reading, CK_JOURNAL_FOLD);
    }
}

/* Returns false if another read must come first. Records that stay unsettled are yet to be sent. */
static bool look_for_records(ck_key_journal *self, ck_journal_reading *reading) {
    /* A proxy may have let this read overtake the records. The next one cannot. */
    bool may_be_early = self->stage == CK_JOURNAL_APPEND;
    for (ck_journal_entry *entry = unsettled(entries_of(self)); entry;
         entry = unsettled(ck_next_entry(entry))) {
        ck_record_fate fate = self->rules->find(reading, entry);
        if (fate == CK_RECORD_FOUND) {
            entry->is_settled = true;
        } else if (may_be_early) {
            continue;
        } else if (fate == CK_RECORD_FORGOTTEN) {
            fail_entry(self, entry,
                       caskit__key_fault(self->call, self->item.key, CASKIT_OUTCOME_UNKNOWN,
                                         CK_CAUSE_UNTRACEABLE));
        } else if (self->in_doubt && !self->repeatable) {
            fail_entry(self, entry,
                       caskit__key_fault(self->call, self->item.key, CASKIT_OUTCOME_UNKNOWN,
                                         CK_CAUSE_NO_TRACE));
        }
    }
    if (may_be_early && unsettled(entries_of(self))) {
        return false;
    }
    /* The rest never landed, or were lost with the value. A `cas` cannot land on a missing key. */
    self->sent = self->in_doubt = self->in_doubt && self->item.found;
    return true;
}

/* Returns false if the value is damaged. */
static bool replay(ck_key_journal *self, ck_journal_reading *reading, caskit_bytes value) {
    ck_call *call = self->call;
    *reading = reading_at(self, caskit__wall_ms(call->client));
    caskit_status status = self->rules->replay(reading, value, &call->error);
    if (status != CASKIT_OK) {
        caskit__key_journal_fail(
            self, caskit__key_fault(self->call, self->item.key, status, call->error.message));
    }
    return status == CASKIT_OK;
}

static bool any_awaits_fold(const ck_key_journal *self) {
    ck_journal_entry *entry = entries_of(self);
    while (entry && !entry->awaits_fold) {
        entry = ck_next_entry(entry);
    }
    return entry != NULL;
}

static void take_read(ck_key_journal *self) {
    const ck_item *item = &self->item;
    if (!item->found && any_awaits_fold(self)) {
        caskit__key_journal_fail(self,
                                 caskit__key_fault(self->call, item->key, CASKIT_OUTCOME_UNKNOWN,
                                                   "the value ended before it could be prolonged"));
        return;
    }
    /* This comes first, so that no module keeps a reading with the records of calls that fail. */
    if (item->found && item->token.cas == 0) {
        caskit__key_journal_fail(self, caskit__key_fault(self->call, self->item.key,
                                                         CASKIT_MISMATCH, CK_CAS_IS_DISABLED));
        return;
    }
    ck_journal_reading reading;
    if (!replay(self, &reading,
                item->found ? caskit__buffer_bytes(&item->value) : (caskit_bytes){0})) {
        return;
    }
    self->appends_refused += self->stage == CK_JOURNAL_APPEND && self->write.reply == CK_MISSING &&
                             reading.takes_appends;
    if (self->sent && !look_for_records(self, &reading)) {
        self->stage = CK_JOURNAL_READ;
        return;
    }
    for (ck_journal_entry *entry = unsettled(reading.entries); entry && !self->sent;
         entry = unsettled(ck_next_entry(entry))) {
        entry->is_settled = self->rules->answer_unwritten(&reading, entry);
    }
    if (!unsettled(reading.entries)) {
        fold_if_due(self, &reading);
    } else if (reading.takes_appends && may_append(self, true)) {
        draft_append(self, reading.now_ms);
    } else {
        draft_fold(self, &reading, CK_JOURNAL_CARRY);
    }
}

/* What it has stored itself needs no read, by which time the verdicts could be gone. */
static void take_carried(ck_key_journal *self) {
    ck_journal_reading reading;
    if (replay(self, &reading, self->write.command.value)) {
        look_for_records(self, &reading);
        /* It has no token for this value, so a fold that must be awaited begins with a read. */
        bool is_done = !unsettled(reading.entries) &&
                       self->rules->fold_need(&reading) != CK_FOLD_BEFORE_ANSWERS;
        self->stage = is_done ? CK_JOURNAL_FINISHED : CK_JOURNAL_READ;
    }
}

static void take_write(ck_key_journal *self) {
    ck_call *call = self->call;
    ck_reply reply = self->write.reply;
    bool has_records = self->stage != CK_JOURNAL_FOLD;
    if (reply == CK_DONE && !has_records) {
        self->stage = CK_JOURNAL_FINISHED;
    } else if (reply == CK_DONE) {
        self->sent = true;
    } else if (reply == CK_LOST && has_records) {
        self->sent = self->in_doubt = true;
        self->repeatable = self->write.command.verb == CK_CAS;
    } else if ((reply == CK_EXISTS || reply == CK_MISSING) && self->stage == CK_JOURNAL_CARRY) {
        caskit__call_note_conflict(call);
        self->lost_race = true;
    } else if (reply != CK_LOST && !(reply == CK_POSTPONED && caskit__call_has_time(call))) {
        caskit_status status = caskit__request_status(call, &self->write, &call->error);
        if (status != CASKIT_OK) {
            caskit__key_journal_fail(self, status);
        }
    }
}

void caskit__key_journal_take_replies(ck_key_journal *self, bool reads_again) {
    self->lost_race = self->creates = false;
    if (self->stage != CK_JOURNAL_READ) {
        take_write(self);
    }
    if (self->stage == CK_JOURNAL_FINISHED) {
        return;
    }
    if (self->stage == CK_JOURNAL_CARRY) {
        self->stage = CK_JOURNAL_READ;
        if (self->write.reply == CK_DONE) {
            take_carried(self);
        }
        return;
    }
    caskit__item_take(self->call, &self->item);
    if (self->item.status == CASKIT_OK) {
        take_read(self);
    } else if (reads_again && self->item.status == CASKIT_UNAVAILABLE) {
        self->stage = CK_JOURNAL_READ;
    } else {
        caskit__key_journal_fail(self, self->item.status);
    }
}
