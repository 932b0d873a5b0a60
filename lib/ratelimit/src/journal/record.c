#include "journal/record.h"

#include <caskit-private/checks.h>

#include <string.h>

enum {
    MAX_VERDICTS_SIZE = 1 << 16
};

static const size_t field_counts[] = {
    [RECORD_HEAD] = 4,      [RECORD_HIT] = 9,   [RECORD_REFUND] = 4,
    [RECORD_GIVE_BACK] = 7, [RECORD_RESET] = 3,
};

uint64_t caskit__record_reach_ms(const journal_record *hit) {
    return CK_MAX(caskit__longest_window_ms(&hit->rules), hit->history_ms);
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

void caskit__record_encode(ck_buffer *out, const journal_record *record) {
    caskit__pack_array(out, field_counts[record->kind]);
    caskit__pack_uint(out, record->kind);
    caskit__pack_uint(out, record->id);
    caskit__pack_int(out, record->time_ms);
    if (record->kind == RECORD_HIT) {
        pack_hit(out, record);
    } else if (record->kind == RECORD_REFUND) {
        caskit__pack_uint(out, record->name);
    } else if (record->kind == RECORD_GIVE_BACK) {
        caskit__pack_uint(out, record->admission.incarnation);
        caskit__pack_int(out, record->admission.entry.time_ms);
        caskit__pack_uint(out, record->admission.entry.cost);
        caskit__pack_uint(out, record->admission.window_ms);
    }
}

static int64_t read_time(ck_reader *reader) {
    return (int64_t)caskit__read_uint(reader, MAX_STORED_TIME_MS);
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
    caskit__read_require(reader, hit->cost > 0 && numbers > 0 && numbers % 3 == 0);
    hit->rules.count = numbers / 3;
    for (limit_rule *rule = hit->rules.at; rule < hit->rules.at + hit->rules.count; rule++) {
        rule->limit = caskit__read_uint(reader, CASKIT_RATELIMIT_MAX_LIMIT);
        rule->window_ms = caskit__read_uint(reader, CASKIT_MAX_DURATION_MS);
        rule->shadow = caskit__read_uint(reader, 1);
        caskit__read_require(reader, rule->window_ms > 0);
    }
    hit->encoded_hit = (caskit_bytes){start, (size_t)(reader->next - start)};
}

void caskit__record_decode(ck_reader *reader, journal_record *record) {
    size_t fields = caskit__read_array(reader, SIZE_MAX);
    record->kind = (record_kind)caskit__read_uint(reader, RECORD_RESET);
    caskit__read_require(reader,
                         record->kind != RECORD_HEAD && fields == field_counts[record->kind]);
    record->id = caskit__read_uint(reader, UINT64_MAX);
    record->time_ms = read_time(reader);
    if (record->kind == RECORD_HIT) {
        read_hit(reader, record);
    } else if (record->kind == RECORD_REFUND) {
        record->name = caskit__read_uint(reader, UINT64_MAX);
        record->encoded_hit.size = 0;
    } else if (record->kind == RECORD_GIVE_BACK) {
        record->admission.incarnation = caskit__read_uint(reader, UINT64_MAX);
        record->admission.entry.time_ms = read_time(reader);
        record->admission.entry.cost = caskit__read_uint(reader, UINT64_MAX);
        record->admission.window_ms = caskit__read_uint(reader, CASKIT_MAX_DURATION_MS);
    }
}

void caskit__head_encode(ck_buffer *out, const journal_head *head) {
    caskit__pack_array(out, field_counts[RECORD_HEAD]);
    caskit__pack_uint(out, RECORD_HEAD);
    caskit__pack_int(out, head->floor_ms);
    caskit__pack_int(out, head->forgotten_ms);
    caskit__pack_bytes(out, head->verdicts);
}

bool caskit__head_decode(ck_reader *reader, journal_head *head) {
    ck_reader ahead = *reader;
    caskit__read_tuple(&ahead, field_counts[RECORD_HEAD]);
    caskit__read_uint(&ahead, RECORD_HEAD);
    if (ahead.failed) {
        return false;
    }
    *reader = ahead;
    head->floor_ms = read_time(reader);
    head->forgotten_ms = read_time(reader);
    head->verdicts = caskit__read_bytes(reader, MAX_VERDICTS_SIZE);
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
