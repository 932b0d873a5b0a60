#include "journal/journal.h"

#include "judge.h"

#include <caskit-private/checks.h>

const ck_kind caskit__limit_kind = {.name = "limit", .format = 1, .takes_appends = true};

/* What one window holds. Time only moves on in a replay, so each entry is taken off once. */
typedef struct window_sum {
    uint64_t window_ms;
    size_t first;
    uint64_t used;
} window_sum;

enum {
    ID_FILTER_WORDS = 128
};

typedef struct replay {
    limit_journal *journal;
    int64_t folded_at_ms;
    /* Bits for each ID that has been seen, which spares most records the search for a twin. */
    uint64_t id_filter[ID_FILTER_WORDS];
    bool filter_has_folded_ids;
    own_record *awaited; /* The next of the reader's own. */
    const void *served;  /* The `encoded_hit` of the record before, if that was a plain hit. */
    size_t sum_count;
    window_sum sums[MAX_SPANS];
} replay;

static window_sum *begin_sum(replay *self, uint64_t window_ms, int64_t start_ms) {
    const limit_history *history = &self->journal->history;
    self->sum_count %= MAX_SPANS;
    window_sum *sum = &self->sums[self->sum_count++];
    *sum = (window_sum){window_ms, history->entry_count, 0};
    while (sum->first > 0 && history->entries[sum->first - 1].time_ms > start_ms) {
        sum->used += history->entries[--sum->first].cost;
    }
    return sum;
}

static uint64_t used_in(replay *self, uint64_t window_ms, int64_t now_ms) {
    const limit_history *history = &self->journal->history;
    int64_t start_ms = now_ms - (int64_t)window_ms;
    for (window_sum *sum = self->sums; sum < self->sums + self->sum_count; sum++) {
        if (sum->window_ms != window_ms) {
            continue;
        }
        while (sum->first < history->entry_count &&
               history->entries[sum->first].time_ms <= start_ms) {
            sum->used -= history->entries[sum->first++].cost;
        }
        return sum->used;
    }
    return begin_sum(self, window_ms, start_ms)->used;
}

/* Returns whether the cost fits. If so, `remaining` gets the least that is left after it. */
static bool fits(replay *self, const journal_record *hit, int64_t now_ms, uint64_t *remaining) {
    *remaining = UINT64_MAX;
    for (const limit_rule *rule = hit->rules.at; rule < hit->rules.at + hit->rules.count; rule++) {
        if (rule->shadow) {
            continue;
        }
        uint64_t used = used_in(self, rule->window_ms, now_ms);
        if (hit->cost > rule->limit || used > rule->limit - hit->cost) {
            return false;
        }
        *remaining = CK_MIN(*remaining, rule->limit - hit->cost - used);
    }
    return true;
}

static bool is_awaited(const replay *self, const journal_record *record) {
    return self->awaited && self->awaited->record.id == record->id;
}

/* A journal has hundreds of these, so they are judged by running sums. */
static uint64_t replay_plain_hit(replay *self, const journal_record *hit, int64_t now_ms) {
    limit_history *history = &self->journal->history;
    if (!self->served) {
        caskit__history_serve(history, &hit->rules, hit->history_ms, now_ms);
        self->served = hit->encoded_hit.data;
    }
    uint64_t remaining;
    if (!fits(self, hit, now_ms, &remaining)) {
        return 0;
    }
    if (is_awaited(self, hit)) {
        caskit__judge(history, hit, hit->cost, true, now_ms, &self->awaited->decision);
    }
    limit_entry admission = admission_of(hit->cost, now_ms);
    caskit__history_spend(history, admission);
    if (hit->named) {
        caskit__history_keep_receipt(history, (limit_receipt){hit->name, admission});
    }
    uint64_t permits =
        caskit__history_grant(history, hit->wanted_permits, remaining, hit->reserve_ms, now_ms);
    for (size_t i = 0; i < self->sum_count; i++) {
        self->sums[i].used += admission.cost + permits;
    }
    return 1 + permits;
}

static uint64_t replay_change(replay *self, const journal_record *record, int64_t now_ms) {
    limit_journal *journal = self->journal;
    if (record->kind == RECORD_HIT && !record->rules.has_terms && record->wait_ms == 0 &&
        !is_traced(record) && is_plain(&journal->history)) {
        return replay_plain_hit(self, record, now_ms);
    }
    self->served = NULL;
    self->sum_count = 0;
    if (record->kind == RECORD_HIT || record->kind == RECORD_CHARGE) {
        caskit_ratelimit_decision unused;
        return caskit__history_hit(&journal->history, record, now_ms,
                                   is_awaited(self, record) ? &self->awaited->decision : &unused);
    }
    if (record->kind != RECORD_RESET) {
        return caskit__history_change(&journal->history, record,
                                      caskit__envelope_incarnation(&journal->envelope), now_ms);
    }
    caskit__history_clear(&journal->history);
    journal->envelope.born = journal->envelope.version;
    return 0;
}

/* Returns whether the ID's three bits were set already. IDs count up, so they are mixed first. */
static bool note_id(replay *self, uint64_t id) {
    uint64_t mixed = id * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    uint64_t *word = &self->id_filter[(mixed >> 25) % ID_FILTER_WORDS];
    uint64_t before = *word;
    *word |= 1ULL << mixed % 64 | 1ULL << (mixed >> 6) % 64 | 1ULL << (mixed >> 12) % 64;
    return *word == before;
}

static void note_folded_ids(replay *self) {
    ck_reader reader = caskit__reader(self->journal->head.verdicts);
    for (int64_t time_ms = 0; !reader.failed && reader.next < reader.end;) {
        note_id(self, caskit__verdict_decode(&reader, &time_ms).id);
    }
    self->filter_has_folded_ids = true;
}

/* CK_RECORD_FORGOTTEN if the verdicts are damaged. */
static ck_record_fate find_folded(const limit_journal *journal, uint64_t id,
                                  journal_verdict *found) {
    ck_reader reader = caskit__reader(journal->head.verdicts);
    for (int64_t time_ms = 0; !reader.failed && reader.next < reader.end;) {
        *found = caskit__verdict_decode(&reader, &time_ms);
        if (found->id == id && !reader.failed) {
            return CK_RECORD_FOUND;
        }
    }
    return reader.failed ? CK_RECORD_FORGOTTEN : CK_RECORD_ABSENT;
}

/* A proxy that retries a write can append one record twice. */
static bool is_repeat(replay *self, const journal_record *record) {
    const limit_journal *journal = self->journal;
    bool predates_fold = record->time_ms <= self->folded_at_ms;
    if (predates_fold && !self->filter_has_folded_ids) {
        note_folded_ids(self);
    }
    if (!note_id(self, record->id)) {
        return false;
    }
    for (size_t back = 1; back <= CK_MIN(journal->record_count, RECENT_VERDICTS); back++) {
        if (journal->latest[(journal->record_count - back) % MAX_VERDICTS].id == record->id) {
            return true;
        }
    }
    return predates_fold &&
           find_folded(journal, record->id, &(journal_verdict){0}) == CK_RECORD_FOUND;
}

/* A record may arrive late, so it counts at the later of its own time and the newest before it. */
static void replay_record(replay *self, const journal_record *record) {
    limit_journal *journal = self->journal;
    /* A hot subject has dozens of like hits in a millisecond, and one readies the history for all.
     */
    bool is_ready = record->time_ms <= journal->head.floor_ms && record->encoded_hit.size > 0 &&
                    record->encoded_hit.data == self->served;
    int64_t now_ms = journal->head.floor_ms = CK_MAX(journal->head.floor_ms, record->time_ms);
    if (!is_ready) {
        caskit__history_pass_time(&journal->history, now_ms);
        self->served = NULL;
    }
    journal->envelope.version++;
    uint64_t outcome = replay_change(self, record, now_ms);

    journal_verdict *verdict = &journal->latest[journal->record_count % MAX_VERDICTS];
    if (journal->record_count++ >= MAX_VERDICTS) {
        journal->head.forgotten_ms = CK_MAX(journal->head.forgotten_ms, verdict->time_ms);
    }
    *verdict = (journal_verdict){record->id, now_ms, journal->envelope.born, outcome};
    if (is_awaited(self, record)) {
        self->awaited->verdict = *verdict;
        self->awaited->number = journal->record_count;
        self->awaited = self->awaited->next;
    }
    if (journal->history.entry_count > MAX_ENTRIES) {
        caskit__history_compact(&journal->history, now_ms);
        self->sum_count = 0;
    }
}

static void clear(limit_journal *journal) {
    journal->has_head = journal->has_void_records = false;
    journal->head = (journal_head){.verdicts = {"", 0}, .last_hit = {"", 0}, .subject = {"", 0}};
    journal->record_count = journal->reader_id = 0;
    caskit__history_clear(&journal->history);
}

void caskit__limit_begin(limit_journal *journal, uint64_t origin) {
    clear(journal);
    journal->envelope = (ck_envelope){.origin = origin, .born = 1};
}

/* No stored time may lie past the floor, or the log would fall out of order. */
static bool is_in_order(limit_journal *journal) {
    limit_history *history = &journal->history;
    size_t reserved = history->reserved_count;
    size_t entries = history->entry_count;
    return !caskit__history_advance(history, journal->head.floor_ms) &&
           history->reserved_count <= reserved && history->entry_count == entries;
}

caskit_status caskit__limit_replay(limit_journal *journal, caskit_bytes stored, own_record *awaited,
                                   int64_t now_ms, caskit_error *error) {
    ck_envelope *envelope = &journal->envelope;
    CK_TRY(caskit__envelope_decode(envelope, stored, &caskit__limit_kind, error));
    clear(journal);
    ck_reader reader = caskit__reader(envelope->rest);
    if (!caskit__read_nil(&reader)) {
        caskit__history_read(&reader, &journal->history);
        journal->has_head = caskit__head_decode(&reader, &journal->head);
        caskit__read_require(&reader, journal->has_head || is_plain(&journal->history));
    }
    caskit__read_require(&reader, !journal->has_head || (!reader.failed && is_in_order(journal)));
    journal->has_void_records = !journal->has_head && reader.next < reader.end;
    replay self = {.journal = journal, .folded_at_ms = journal->head.floor_ms, .awaited = awaited};
    journal_record record;
    record.encoded_hit.size = 0;
    while (!reader.failed && reader.next < reader.end) {
        const unsigned char *start = reader.next;
        caskit__record_decode(&reader, &record);
        if (record.kind == RECORD_HIT) {
            journal->head.last_hit = (caskit_bytes){start, (size_t)(reader.next - start)};
        }
        if (journal->has_head && !reader.failed && !is_repeat(&self, &record)) {
            replay_record(&self, &record);
            caskit__read_require(&reader, journal->history.entry_count <= MAX_ENTRIES);
        }
    }
    if (!journal->has_head && !caskit__envelope_live(envelope, now_ms)) {
        caskit__history_clear(&journal->history);
        envelope->born = envelope->version + 1;
    }
    return reader.failed ? CK_FAIL(error, CASKIT_CORRUPT_VALUE, DAMAGED_HISTORY) : CASKIT_OK;
}

ck_record_fate caskit__limit_find(const limit_journal *journal, own_record *own) {
    if (own->number > 0) {
        return CK_RECORD_FOUND;
    }
    ck_record_fate fate = find_folded(journal, own->record.id, &own->verdict);
    bool forgotten = journal->has_head && own->record.time_ms <= journal->head.forgotten_ms;
    return fate == CK_RECORD_ABSENT && forgotten ? CK_RECORD_FORGOTTEN : fate;
}
