/* The stored form of a history: docs/formats/ratelimit.md. */
#include "history.h"

#include <caskit-private/checks.h>

enum {
    LOG_FIELDS = 5,
    ALL_FIELDS = 10,
    WITH_TRACES = 11,
};

/* Each time is stored as the gap since the one before. */
__attribute__((always_inline)) static inline limit_entry read_entry(ck_reader *reader,
                                                                    int64_t *time_ms) {
    *time_ms += (int64_t)caskit__read_uint(reader, MAX_STORED_TIME_MS - (uint64_t)*time_ms);
    return (limit_entry){*time_ms, caskit__read_uint(reader, MAX_STORED_COST)};
}

static void pack_entry(ck_buffer *out, limit_entry entry, int64_t *time_ms) {
    caskit__pack_int(out, entry.time_ms - *time_ms);
    /* Shadow rules alone admit any cost, and what is cut off here is far above every limit. */
    caskit__pack_uint(out, CK_MIN(entry.cost, MAX_STORED_COST));
    *time_ms = entry.time_ms;
}

static size_t read_entries(ck_reader *reader, limit_entry *entries, size_t most) {
    int64_t time_ms = 0;
    size_t count = caskit__read_rows(reader, most, 2);
    for (size_t i = 0; i < count; i++) {
        entries[i] = read_entry(reader, &time_ms);
    }
    return count;
}

static void pack_entries(ck_buffer *out, const limit_entry *entries, size_t count) {
    int64_t time_ms = 0;
    caskit__pack_array(out, 2 * count);
    for (size_t i = 0; i < count; i++) {
        pack_entry(out, entries[i], &time_ms);
    }
}

static size_t read_holds(ck_reader *reader, limit_hold *holds, size_t most) {
    size_t count = caskit__read_rows(reader, most, 3);
    for (size_t i = 0; i < count; i++) {
        holds[i].name = caskit__read_uint(reader, UINT64_MAX);
        holds[i].since_ms = read_time(reader);
        holds[i].length_ms = caskit__read_uint(reader, CASKIT_MAX_DURATION_MS);
    }
    return count;
}

static void pack_holds(ck_buffer *out, const limit_hold *holds, size_t count) {
    caskit__pack_array(out, 3 * count);
    for (size_t i = 0; i < count; i++) {
        caskit__pack_uint(out, holds[i].name);
        caskit__pack_int(out, holds[i].since_ms);
        caskit__pack_uint(out, holds[i].length_ms);
    }
}

static void read_beside_the_log(ck_reader *reader, limit_history *history) {
    limit_periods *periods = &history->periods;
    periods->count = caskit__read_rows(reader, MAX_PERIODS, 4);
    for (limit_period *each = periods->at; each < periods->at + periods->count; each++) {
        each->start_ms = read_time(reader);
        each->end_ms = read_time(reader);
        each->used = caskit__read_uint(reader, MAX_STORED_COST);
        each->is_restored = caskit__read_uint(reader, 1);
    }
    history->booking_count = read_entries(reader, history->bookings, CASKIT_RATELIMIT_MAX_BOOKINGS);
    history->slot_count = read_holds(reader, history->slots, CASKIT_RATELIMIT_MAX_SLOTS);
    history->ban_count = read_holds(reader, history->bans, MAX_BANS);
    history->settled_count = caskit__read_array(reader, MAX_SETTLED);
    for (size_t i = 0; i < history->settled_count; i++) {
        history->settled[i] = caskit__read_uint(reader, UINT64_MAX);
    }
}

static void pack_beside_the_log(ck_buffer *out, const limit_history *history) {
    const limit_periods *periods = &history->periods;
    caskit__pack_array(out, 4 * periods->count);
    for (const limit_period *each = periods->at; each < periods->at + periods->count; each++) {
        caskit__pack_int(out, each->start_ms);
        caskit__pack_int(out, each->end_ms);
        caskit__pack_uint(out, each->used);
        caskit__pack_uint(out, each->is_restored);
    }
    pack_entries(out, history->bookings, history->booking_count);
    pack_holds(out, history->slots, history->slot_count);
    pack_holds(out, history->bans, history->ban_count);
    caskit__pack_array(out, history->settled_count);
    for (size_t i = 0; i < history->settled_count; i++) {
        caskit__pack_uint(out, history->settled[i]);
    }
}

/* Without the field for it, a full list may have pushed out a receipt as new as its oldest. */
static int64_t presumed_drop_ms(const limit_history *history) {
    bool is_full = history->receipt_count == CASKIT_RATELIMIT_MAX_REFUNDABLE;
    return is_full ? history->receipts[0].admission.time_ms : 0;
}

void caskit__history_read(ck_reader *reader, limit_history *history) {
    caskit__history_clear(history);
    size_t fields = caskit__read_array(reader, WITH_TRACES);
    caskit__read_require(reader,
                         fields == LOG_FIELDS - 1 || fields == LOG_FIELDS || fields >= ALL_FIELDS);
    history->span_count = caskit__read_rows(reader, MAX_SPANS, 3);
    for (size_t i = 0; i < history->span_count; i++) {
        history->spans[i].window_ms = caskit__read_uint(reader, CASKIT_MAX_DURATION_MS);
        history->spans[i].exact = caskit__read_uint(reader, EXACT_LIMIT);
        history->spans[i].used_at_ms = read_time(reader);
    }
    history->entry_count = read_entries(reader, history->entries, MAX_ENTRIES);
    history->reserved_count = caskit__read_uint(reader, MAX_RESERVATIONS);
    caskit__read_require(reader, history->reserved_count <= history->entry_count);
    int64_t time_ms = 0;
    history->receipt_count = caskit__read_rows(reader, CASKIT_RATELIMIT_MAX_REFUNDABLE, 3);
    for (size_t i = 0; i < history->receipt_count; i++) {
        history->receipts[i].name = caskit__read_uint(reader, UINT64_MAX);
        history->receipts[i].admission = read_entry(reader, &time_ms);
    }
    history->dropped_receipt_ms =
        fields >= LOG_FIELDS ? read_time(reader) : presumed_drop_ms(history);
    if (fields >= ALL_FIELDS) {
        read_beside_the_log(reader, history);
    }
    history->trace_count = fields == WITH_TRACES ? caskit__read_rows(reader, MAX_TRACES, 2) : 0;
    for (size_t i = 0; i < history->trace_count; i++) {
        history->traces[i].id = caskit__read_uint(reader, UINT64_MAX);
        history->traces[i].time_ms = read_time(reader);
    }
}

void caskit__history_encode(ck_buffer *out, const limit_history *history) {
    bool has_traces = history->trace_count > 0;
    bool has_more = !is_plain(history) || history->settled_count > 0 || has_traces;
    bool tells_drop = has_more || history->dropped_receipt_ms != presumed_drop_ms(history);
    caskit__pack_array(out, has_more ? ALL_FIELDS + has_traces : LOG_FIELDS - !tells_drop);
    caskit__pack_array(out, 3 * history->span_count);
    for (size_t i = 0; i < history->span_count; i++) {
        caskit__pack_uint(out, history->spans[i].window_ms);
        caskit__pack_uint(out, history->spans[i].exact);
        caskit__pack_int(out, history->spans[i].used_at_ms);
    }
    pack_entries(out, history->entries, history->entry_count);
    caskit__pack_uint(out, history->reserved_count);
    int64_t time_ms = 0;
    caskit__pack_array(out, 3 * history->receipt_count);
    for (size_t i = 0; i < history->receipt_count; i++) {
        caskit__pack_uint(out, history->receipts[i].name);
        pack_entry(out, history->receipts[i].admission, &time_ms);
    }
    if (tells_drop) {
        caskit__pack_int(out, history->dropped_receipt_ms);
    }
    if (has_more) {
        pack_beside_the_log(out, history);
    }
    if (has_traces) {
        caskit__pack_array(out, 2 * history->trace_count);
    }
    for (size_t i = 0; i < history->trace_count; i++) {
        caskit__pack_uint(out, history->traces[i].id);
        caskit__pack_int(out, history->traces[i].time_ms);
    }
}
