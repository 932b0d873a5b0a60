#include "journal/record.h"

#include <caskit-private/checks.h>

#include <string.h>

enum {
    MAX_HEAD_FIELD_SIZE = 1 << 16,
    /* The fields that a hit, a give-back, a release and a head have only where they need them. */
    HIT_TERMS = 2,
    GIVE_BACK_SLOT = 1,
    RELEASE_EARLY = 1,
    HEAD_LISTING = 2,
};

static const size_t field_counts[] = {
    [RECORD_HEAD] = 4,  [RECORD_HIT] = 9,     [RECORD_REFUND] = 4,  [RECORD_GIVE_BACK] = 7,
    [RECORD_RESET] = 3, [RECORD_CHARGE] = 11, [RECORD_SETTLE] = 15, [RECORD_RELEASE] = 4,
    [RECORD_RENEW] = 4, [RECORD_BLOCK] = 4,
};

uint64_t caskit__record_reach_ms(const journal_record *hit) {
    return CK_MAX(caskit__longest_window_ms(&hit->rules, CASKIT_RATELIMIT_SLIDING),
                  hit->history_ms);
}

uint64_t caskit__record_lasts_ms(const journal_record *record, int64_t now_ms) {
    if (!has_rules(record->kind)) {
        return record->block_ms;
    }
    const limit_rules *rules = &record->rules;
    uint64_t lasts_ms = CK_MAX(caskit__record_reach_ms(record), lease_of(rules));
    for (size_t i = 0; rules->has_terms && i < rules->count; i++) {
        int64_t left_ms = rules->at[i].bounds_ms[1] - now_ms;
        lasts_ms = CK_MAX(lasts_ms, (uint64_t)CK_MAX(left_ms, 0));
    }
    return lasts_ms + record->wait_ms;
}

static void pack_hit(ck_buffer *out, const journal_record *hit) {
    caskit__pack_uint(out, hit->cost);
    caskit__pack_uint(out, hit->history_ms);
    if (hit->named) {
        caskit__pack_uint(out, hit->name);
    } else {
        caskit__pack_nil(out);
    }
    caskit__pack_uint(out, hit->wanted_permits);
    caskit__pack_uint(out, hit->wanted_permits ? hit->reserve_ms : 0);
    caskit__pack_array(out, 3 * hit->rules.count);
    for (size_t i = 0; i < hit->rules.count; i++) {
        caskit__pack_uint(out, hit->rules.at[i].limit);
        caskit__pack_uint(out, hit->rules.at[i].window_ms);
        caskit__pack_uint(out, hit->rules.at[i].shadow);
    }
}

static void pack_terms(ck_buffer *out, const journal_record *hit) {
    caskit__pack_uint(out, hit->wait_ms);
    caskit__pack_array(out, hit->rules.count);
    for (const limit_rule *rule = hit->rules.at; rule < hit->rules.at + hit->rules.count; rule++) {
        caskit__pack_array(out, is_calendar(rule) ? 6 : 2);
        caskit__pack_uint(out, rule->kind);
        caskit__pack_uint(out, rule->ban_ms);
        if (is_calendar(rule)) {
            caskit__pack_int(out, rule->bounds_ms[0]);
            caskit__pack_int(out, rule->bounds_ms[1] - rule->bounds_ms[0]);
            caskit__pack_int(out, rule->bounds_ms[2] - rule->bounds_ms[1]);
            caskit__pack_uint(out, rule->restore);
        }
    }
}

static void pack_admission(ck_buffer *out, const limit_admission *admission) {
    caskit__pack_uint(out, admission->incarnation);
    caskit__pack_int(out, admission->entry.time_ms);
    caskit__pack_uint(out, admission->entry.cost);
    caskit__pack_uint(out, admission->window_ms);
}

static bool is_only_a_name(record_kind kind) {
    return kind == RECORD_REFUND || kind == RECORD_RELEASE || kind == RECORD_RENEW;
}

void caskit__record_encode(ck_buffer *out, const journal_record *record) {
    record_kind kind = record->kind;
    bool hit_has_terms = kind == RECORD_HIT && (record->rules.has_terms || record->wait_ms > 0);
    bool frees_a_slot = kind == RECORD_GIVE_BACK && record->named;
    bool may_be_early = kind == RECORD_RELEASE && record->may_be_early;
    caskit__pack_array(out, field_counts[kind] + (hit_has_terms ? HIT_TERMS : 0) +
                                (frees_a_slot ? GIVE_BACK_SLOT : 0) +
                                (may_be_early ? RELEASE_EARLY : 0));
    caskit__pack_uint(out, kind);
    caskit__pack_uint(out, record->id);
    caskit__pack_int(out, record->time_ms);
    if (has_rules(kind)) {
        pack_hit(out, record);
    }
    if (hit_has_terms || kind == RECORD_CHARGE || kind == RECORD_SETTLE) {
        pack_terms(out, record);
    }
    if (kind == RECORD_GIVE_BACK || kind == RECORD_SETTLE) {
        pack_admission(out, &record->admission);
    }
    if (is_only_a_name(kind) || frees_a_slot) {
        caskit__pack_uint(out, record->name);
    } else if (kind == RECORD_BLOCK) {
        caskit__pack_uint(out, record->block_ms);
    }
    if (may_be_early) {
        caskit__pack_uint(out, 1);
    }
}

/* Hits in a row mostly differ only in their IDs and times, and a hot subject has hundreds. */
static bool skip_same_hit(ck_reader *reader, const journal_record *last) {
    size_t size = last->encoded_hit.size;
    bool same = size > 0 && size <= (size_t)(reader->end - reader->next) &&
                memcmp(reader->next, last->encoded_hit.data, size) == 0;
    reader->next += same ? size : 0;
    return same;
}

static void read_hit(ck_reader *reader, journal_record *hit) {
    if (skip_same_hit(reader, hit)) {
        return;
    }
    const unsigned char *start = reader->next;
    hit->cost = caskit__read_uint(reader, UINT64_MAX);
    hit->history_ms = caskit__read_uint(reader, CASKIT_MAX_DURATION_MS);
    hit->named = !caskit__read_nil(reader);
    hit->name = hit->named ? caskit__read_uint(reader, UINT64_MAX) : 0;
    hit->wanted_permits = caskit__read_uint(reader, CASKIT_RATELIMIT_MAX_LIMIT);
    hit->reserve_ms = caskit__read_uint(reader, CASKIT_RATELIMIT_MAX_RESERVE_MS);
    size_t numbers = caskit__read_array(reader, 3 * (size_t)CASKIT_RATELIMIT_MAX_RULES);
    caskit__read_require(reader, numbers > 0 && numbers % 3 == 0);
    hit->rules.count = numbers / 3;
    hit->rules.has_terms = false;
    hit->wait_ms = 0;
    for (limit_rule *rule = hit->rules.at; rule < hit->rules.at + hit->rules.count; rule++) {
        *rule = (limit_rule){.limit = caskit__read_uint(reader, CASKIT_RATELIMIT_MAX_LIMIT)};
        rule->window_ms = caskit__read_uint(reader, CASKIT_MAX_DURATION_MS);
        rule->shadow = caskit__read_uint(reader, 1);
        caskit__read_require(reader, rule->window_ms > 0);
    }
    hit->encoded_hit = (caskit_bytes){start, (size_t)(reader->next - start)};
}

static void read_bounds(ck_reader *reader, limit_rule *rule) {
    rule->bounds_ms[0] = read_time(reader);
    for (size_t i = 1; i < 3; i++) {
        int64_t before_ms = rule->bounds_ms[i - 1];
        rule->bounds_ms[i] = before_ms + (int64_t)caskit__read_uint(
                                             reader, MAX_STORED_TIME_MS - (uint64_t)before_ms);
    }
    rule->restore = caskit__read_uint(reader, RESTORE_GIVEN + MAX_STORED_COST);
}

static void read_terms(ck_reader *reader, journal_record *hit) {
    hit->wait_ms = caskit__read_uint(reader, CASKIT_RATELIMIT_MAX_WAIT_MS);
    caskit__read_tuple(reader, hit->rules.count);
    for (limit_rule *rule = hit->rules.at; rule < hit->rules.at + hit->rules.count; rule++) {
        size_t fields = caskit__read_array(reader, 6);
        rule->kind = caskit__read_uint(reader, CASKIT_RATELIMIT_CONCURRENT);
        rule->ban_ms = caskit__read_uint(reader, CASKIT_MAX_DURATION_MS);
        caskit__read_require(reader, fields == (is_calendar(rule) ? 6 : 2));
        if (is_calendar(rule)) {
            read_bounds(reader, rule);
        }
        hit->rules.has_terms |= rule->kind != CASKIT_RATELIMIT_SLIDING || rule->ban_ms > 0;
    }
}

static void read_admission(ck_reader *reader, limit_admission *admission) {
    admission->incarnation = caskit__read_uint(reader, UINT64_MAX);
    admission->entry.time_ms = read_time(reader);
    admission->entry.cost = caskit__read_uint(reader, UINT64_MAX);
    admission->window_ms = caskit__read_uint(reader, CASKIT_MAX_DURATION_MS);
}

/* All that a plain hit does not have. `extra` counts the optional fields. */
static void read_other_fields(ck_reader *reader, journal_record *record, size_t extra) {
    record_kind kind = record->kind;
    bool frees_a_slot = kind == RECORD_GIVE_BACK && extra == GIVE_BACK_SLOT;
    record->may_be_early = kind == RECORD_RELEASE && extra == RELEASE_EARLY;
    caskit__read_require(reader, kind != RECORD_HEAD &&
                                     (extra == 0 || frees_a_slot || record->may_be_early ||
                                      (kind == RECORD_HIT && extra == HIT_TERMS)));
    record->encoded_hit.size = 0;
    if (has_rules(kind)) {
        read_terms(reader, record);
    } else {
        record->named = frees_a_slot;
    }
    if (kind == RECORD_GIVE_BACK || kind == RECORD_SETTLE) {
        read_admission(reader, &record->admission);
    }
    if (is_only_a_name(kind) || frees_a_slot) {
        record->name = caskit__read_uint(reader, UINT64_MAX);
    } else if (kind == RECORD_BLOCK) {
        record->block_ms = caskit__read_uint(reader, CASKIT_MAX_DURATION_MS);
    }
    caskit__read_require(reader, !record->may_be_early || caskit__read_uint(reader, 1) == 1);
}

void caskit__record_decode(ck_reader *reader, journal_record *record) {
    size_t fields = caskit__read_array(reader, SIZE_MAX);
    record->kind = (record_kind)caskit__read_uint(reader, RECORD_BLOCK);
    record->id = caskit__read_uint(reader, UINT64_MAX);
    record->time_ms = read_time(reader);
    if (has_rules(record->kind)) {
        read_hit(reader, record);
        reader->failed |= record->cost == 0 && record->kind != RECORD_SETTLE;
    }
    if (record->kind != RECORD_HIT || fields != field_counts[RECORD_HIT]) {
        read_other_fields(reader, record, fields - field_counts[record->kind]);
    }
}

void caskit__head_encode(ck_buffer *out, const journal_head *head) {
    bool has_listing = head->last_hit.size > 0 || head->subject.size > 0;
    caskit__pack_array(out, field_counts[RECORD_HEAD] + (has_listing ? HEAD_LISTING : 0));
    caskit__pack_uint(out, RECORD_HEAD);
    caskit__pack_int(out, head->floor_ms);
    caskit__pack_int(out, head->forgotten_ms);
    caskit__pack_bytes(out, head->verdicts);
    if (has_listing) {
        caskit__pack_bytes(out, head->last_hit);
        caskit__pack_bytes(out, head->subject);
    }
}

bool caskit__head_decode(ck_reader *reader, journal_head *head) {
    ck_reader ahead = *reader;
    size_t extra = caskit__read_array(&ahead, SIZE_MAX) - field_counts[RECORD_HEAD];
    caskit__read_uint(&ahead, RECORD_HEAD);
    if (ahead.failed || (extra != 0 && extra != HEAD_LISTING)) {
        return false;
    }
    *reader = ahead;
    head->floor_ms = read_time(reader);
    head->forgotten_ms = read_time(reader);
    head->verdicts = caskit__read_bytes(reader, MAX_HEAD_FIELD_SIZE);
    if (extra > 0) {
        head->last_hit = caskit__read_bytes(reader, MAX_HEAD_FIELD_SIZE);
        head->subject = caskit__read_bytes(reader, MAX_STORED_SUBJECT_SIZE);
    }
    return true;
}

/* A fold by a slower clock lowers the floor, so a gap can be negative. */
void caskit__verdict_encode(ck_buffer *out, const journal_verdict *verdict, int64_t *time_ms) {
    caskit__pack_uint(out, verdict->id);
    caskit__pack_int(out, verdict->time_ms - *time_ms);
    caskit__pack_uint(out, verdict->born);
    caskit__pack_uint(out, verdict->outcome);
    *time_ms = verdict->time_ms;
}

journal_verdict caskit__verdict_decode(ck_reader *reader, int64_t *time_ms) {
    journal_verdict verdict = {.id = caskit__read_uint(reader, UINT64_MAX)};
    int64_t gap_ms = caskit__read_int(reader);
    caskit__read_require(reader,
                         gap_ms >= -*time_ms && gap_ms <= (int64_t)MAX_STORED_TIME_MS - *time_ms);
    verdict.time_ms = *time_ms += reader->failed ? 0 : gap_ms;
    verdict.born = caskit__read_uint(reader, UINT64_MAX);
    verdict.outcome = caskit__read_uint(reader, UINT64_MAX);
    return verdict;
}
