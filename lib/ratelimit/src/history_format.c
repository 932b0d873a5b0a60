/* The stored form of a history: docs/formats/ratelimit.md. */
#include "history.h"

#include <caskit-private/checks.h>

static size_t read_rows(ck_reader *reader, size_t most, size_t width) {
    size_t numbers = caskit__read_array(reader, most * width);
    caskit__read_require(reader, numbers % width == 0);
    return numbers / width;
}

/* Each time is stored as the gap since the one before. */
static limit_entry read_entry(ck_reader *reader, int64_t *time_ms) {
    *time_ms += (int64_t)caskit__read_uint(reader, MAX_STORED_TIME_MS - (uint64_t)*time_ms);
    return (limit_entry){*time_ms, caskit__read_uint(reader, MAX_STORED_COST)};
}

static void pack_entry(ck_buffer *out, limit_entry entry, int64_t *time_ms) {
    caskit__pack_int(out, entry.time_ms - *time_ms);
    /* Shadow rules alone admit any cost, and what is cut off here is far above every limit. */
    caskit__pack_uint(out, CK_MIN(entry.cost, MAX_STORED_COST));
    *time_ms = entry.time_ms;
}

/* Without the field for it, a full list may have pushed out a receipt as new as its oldest. */
static int64_t presumed_drop_ms(const limit_history *history) {
    bool is_full = history->receipt_count == CASKIT_RATELIMIT_MAX_REFUNDABLE;
    return is_full ? history->receipts[0].admission.time_ms : 0;
}

void caskit__history_read(ck_reader *reader, limit_history *history) {
    size_t fields = caskit__read_array(reader, 5);
    caskit__read_require(reader, fields >= 4);
    history->span_count = read_rows(reader, MAX_SPANS, 3);
    for (size_t i = 0; i < history->span_count; i++) {
        history->spans[i].window_ms = caskit__read_uint(reader, CASKIT_MAX_DURATION_MS);
        history->spans[i].exact = caskit__read_uint(reader, EXACT_LIMIT);
        history->spans[i].used_at_ms = (int64_t)caskit__read_uint(reader, MAX_STORED_TIME_MS);
    }
    int64_t time_ms = 0;
    history->entry_count = read_rows(reader, MAX_ENTRIES, 2);
    for (size_t i = 0; i < history->entry_count; i++) {
        history->entries[i] = read_entry(reader, &time_ms);
    }
    history->reserved_count = caskit__read_uint(reader, MAX_RESERVATIONS);
    caskit__read_require(reader, history->reserved_count <= history->entry_count);
    time_ms = 0;
    history->receipt_count = read_rows(reader, CASKIT_RATELIMIT_MAX_REFUNDABLE, 3);
    for (size_t i = 0; i < history->receipt_count; i++) {
        history->receipts[i].name = caskit__read_uint(reader, UINT64_MAX);
        history->receipts[i].admission = read_entry(reader, &time_ms);
    }
    history->dropped_receipt_ms = fields == 5
                                      ? (int64_t)caskit__read_uint(reader, MAX_STORED_TIME_MS)
                                      : presumed_drop_ms(history);
}

void caskit__history_encode(ck_buffer *out, const limit_history *history) {
    bool tells_drop = history->dropped_receipt_ms != presumed_drop_ms(history);
    caskit__pack_array(out, tells_drop ? 5 : 4);
    caskit__pack_array(out, 3 * history->span_count);
    for (size_t i = 0; i < history->span_count; i++) {
        caskit__pack_uint(out, history->spans[i].window_ms);
        caskit__pack_uint(out, history->spans[i].exact);
        caskit__pack_int(out, history->spans[i].used_at_ms);
    }
    int64_t time_ms = 0;
    caskit__pack_array(out, 2 * history->entry_count);
    for (size_t i = 0; i < history->entry_count; i++) {
        pack_entry(out, history->entries[i], &time_ms);
    }
    caskit__pack_uint(out, history->reserved_count);
    time_ms = 0;
    caskit__pack_array(out, 3 * history->receipt_count);
    for (size_t i = 0; i < history->receipt_count; i++) {
        caskit__pack_uint(out, history->receipts[i].name);
        pack_entry(out, history->receipts[i].admission, &time_ms);
    }
    if (tells_drop) {
        caskit__pack_int(out, history->dropped_receipt_ms);
    }
}
