#include "history.h"

#include <string.h>

/* One reservation takes at most this part of what remains, to leave enough for other processes. */
enum {
    RESERVE_SHARE_DIVISOR = 16
};

void caskit__history_clear(limit_history *history) {
    history->span_count = history->entry_count = 0;
    history->reserved_count = history->receipt_count = 0;
    history->dropped_receipt_ms = 0;
    history->periods.count = history->booking_count = history->slot_count = 0;
    history->ban_count = history->settled_count = history->trace_count = 0;
}

/* The entries before the reservations. */
static size_t past_count(const limit_history *history) {
    return history->entry_count - history->reserved_count;
}

static bool clamp(int64_t *time_ms, int64_t latest_ms) {
    bool too_late = *time_ms > latest_ms;
    *time_ms = too_late ? latest_ms : *time_ms;
    return too_late;
}

static void drop_idle_spans(limit_history *history, int64_t now_ms) {
    size_t kept = 0;
    for (size_t i = 0; i < history->span_count; i++) {
        limit_span span = history->spans[i];
        clamp(&span.used_at_ms, now_ms);
        /* What it admitted last may have been a reservation. */
        if (now_ms - span.used_at_ms <= (int64_t)span.window_ms + CASKIT_RATELIMIT_MAX_RESERVE_MS) {
            history->spans[kept++] = span;
        }
    }
    history->span_count = kept;
}

static void end_reservations(limit_history *history, int64_t now_ms) {
    while (history->reserved_count > 0 && history->entries[past_count(history)].time_ms <= now_ms) {
        history->reserved_count--;
    }
}

void caskit__history_spend(limit_history *history, limit_entry entry) {
    size_t place = past_count(history);
    while (place > 0 && history->entries[place - 1].time_ms > entry.time_ms) {
        place--;
    }
    for (size_t i = history->entry_count++; i > place; i--) {
        history->entries[i] = history->entries[i - 1];
    }
    history->entries[place] = entry;
}

/* A booking uses the windows until its time has come, and then enters the log. */
static bool advance_bookings(limit_history *history, int64_t now_ms) {
    bool clamped = false;
    size_t kept = 0;
    int64_t used_at_ms = 0;
    for (size_t i = 0; i < history->booking_count; i++) {
        limit_entry booking = history->bookings[i];
        clamped |= clamp(&booking.time_ms, now_ms + CASKIT_RATELIMIT_MAX_WAIT_MS);
        used_at_ms = CK_MIN(booking.time_ms, now_ms);
        if (booking.time_ms <= now_ms) {
            caskit__history_spend(history, booking);
        } else {
            history->bookings[kept++] = booking;
        }
    }
    history->booking_count = kept;
    for (size_t i = 0; i < history->span_count; i++) {
        history->spans[i].used_at_ms = CK_MAX(history->spans[i].used_at_ms, used_at_ms);
    }
    return clamped;
}

/* Returns whether it has moved back a time. */
static bool advance_beside_the_log(limit_history *history, int64_t now_ms) {
    caskit__periods_drop_ended(&history->periods, now_ms);
    bool clamped = advance_bookings(history, now_ms);
    clamped |= caskit__holds_advance(history->slots, &history->slot_count, now_ms);
    return caskit__holds_advance(history->bans, &history->ban_count, now_ms) || clamped;
}

bool caskit__history_advance(limit_history *history, int64_t now_ms) {
    bool clamped = false;
    size_t past = past_count(history);
    history->reserved_count = 0;
    /* The log is in order, so only its end can lie ahead. */
    for (size_t i = history->entry_count; i-- > 0 && history->entries[i].time_ms > now_ms;) {
        int64_t lead_ms = i < past ? 0 : CASKIT_RATELIMIT_MAX_RESERVE_MS + 1;
        clamped |= clamp(&history->entries[i].time_ms, now_ms + lead_ms);
        history->reserved_count += history->entries[i].time_ms > now_ms;
    }
    for (size_t i = 0; i < history->receipt_count; i++) {
        clamp(&history->receipts[i].admission.time_ms, now_ms);
    }
    clamp(&history->dropped_receipt_ms, now_ms);
    clamped |= !is_plain(history) && advance_beside_the_log(history, now_ms);
    drop_idle_spans(history, now_ms);
    return clamped;
}

void caskit__history_pass_time(limit_history *history, int64_t now_ms) {
    end_reservations(history, now_ms);
    if (!is_plain(history)) {
        advance_beside_the_log(history, now_ms);
    }
    drop_idle_spans(history, now_ms);
}

uint64_t caskit__history_longest_ms(const limit_history *history) {
    uint64_t longest_ms = 0;
    for (size_t i = 0; i < history->span_count; i++) {
        longest_ms = CK_MAX(longest_ms, history->spans[i].window_ms);
    }
    return longest_ms;
}

static bool is_in_a_span(const limit_history *history, int64_t time_ms, int64_t now_ms) {
    return now_ms - time_ms < (int64_t)caskit__history_longest_ms(history);
}

static bool still_counts(const limit_history *history, int64_t time_ms, int64_t now_ms) {
    return is_in_a_span(history, time_ms, now_ms) ||
           caskit__periods_count(&history->periods, time_ms, now_ms);
}

int64_t caskit__history_held_until_ms(const limit_history *history) {
    if (is_plain(history)) {
        return 0;
    }
    int64_t until_ms = caskit__periods_end_ms(&history->periods);
    if (history->booking_count > 0) {
        int64_t last_ms = history->bookings[history->booking_count - 1].time_ms;
        until_ms = CK_MAX(until_ms, last_ms + (int64_t)caskit__history_longest_ms(history));
    }
    int64_t slots_ms = caskit__holds_end_ms(history->slots, history->slot_count);
    int64_t bans_ms = caskit__holds_end_ms(history->bans, history->ban_count);
    return CK_MAX(until_ms, CK_MAX(slots_ms, bans_ms));
}

bool caskit__history_holds_cost(const limit_history *history, int64_t now_ms) {
    size_t end = history->entry_count;
    while (end > 0 && history->entries[end - 1].cost == 0) {
        end--;
    }
    return (end > 0 && is_in_a_span(history, history->entries[end - 1].time_ms, now_ms)) ||
           caskit__history_held_until_ms(history) > now_ms;
}

/* Spans are in the order of use. A full list gives up its first, unless the log needs that one to
 * last. */
static void use_span(limit_history *history, limit_span used) {
    size_t index = 0;
    while (index < history->span_count && history->spans[index].window_ms != used.window_ms) {
        index++;
    }
    bool known = index < history->span_count;
    if (known) {
        used.exact = CK_MAX(used.exact, history->spans[index].exact);
    }
    if (known || history->span_count == MAX_SPANS) {
        index = known ? index : history->spans[0].window_ms == caskit__history_longest_ms(history);
        for (history->span_count--; index < history->span_count; index++) {
            history->spans[index] = history->spans[index + 1];
        }
    }
    history->spans[history->span_count++] = used;
}

void caskit__history_serve(limit_history *history, const limit_rules *rules, uint64_t least_ms,
                           int64_t now_ms) {
    if (least_ms > 0) {
        use_span(history, (limit_span){least_ms, 0, now_ms});
    }
    for (size_t i = 0; i < rules->count; i++) {
        const limit_rule *rule = &rules->at[i];
        if (rule->kind == CASKIT_RATELIMIT_SLIDING) {
            uint64_t exact = rule->limit <= EXACT_LIMIT ? rule->limit : 0;
            use_span(history, (limit_span){rule->window_ms, exact, now_ms});
        }
    }
    if (rules->has_terms) {
        caskit__periods_serve(&history->periods, rules, now_ms);
    }
}

void caskit__history_add(limit_history *history, const limit_history *other, int64_t now_ms) {
    for (size_t i = 0; i < other->entry_count; i++) {
        if (history->entry_count > MAX_ENTRIES) {
            caskit__history_compact(history, now_ms);
        }
        caskit__history_spend(history, other->entries[i]);
    }
    caskit__periods_add(&history->periods, &other->periods);
}

/* Moving a reservation later is safe, so one that does not fit at the end joins the last. */
static void reserve(limit_history *history, limit_entry reservation) {
    limit_entry *end = &history->entries[history->entry_count];
    if (history->reserved_count == MAX_RESERVATIONS ||
        (history->reserved_count > 0 && end[-1].time_ms >= reservation.time_ms)) {
        end[-1].time_ms = CK_MAX(end[-1].time_ms, reservation.time_ms);
        end[-1].cost += reservation.cost;
        return;
    }
    *end = reservation;
    history->entry_count++;
    history->reserved_count++;
}

uint64_t caskit__history_grant(limit_history *history, uint64_t wanted, uint64_t remaining,
                               uint64_t reserve_ms, int64_t now_ms) {
    uint64_t permits = CK_MIN(wanted, remaining / RESERVE_SHARE_DIVISOR);
    if (permits > 0) {
        /* One more, since `now_ms` is rounded down. */
        reserve(history, (limit_entry){now_ms + (int64_t)reserve_ms + 1, permits});
    }
    return permits;
}

void caskit__history_keep_receipt(limit_history *history, limit_receipt receipt) {
    if (history->receipt_count == CASKIT_RATELIMIT_MAX_REFUNDABLE) {
        history->dropped_receipt_ms = history->receipts[0].admission.time_ms;
        CK_REMOVE(history->receipts, history->receipt_count, 0);
    }
    history->receipts[history->receipt_count++] = receipt;
}

/* From 1; 0 if there is none. */
static size_t newest_receipt(const limit_history *history, uint64_t name) {
    size_t index = history->receipt_count;
    while (index > 0 && history->receipts[index - 1].name != name) {
        index--;
    }
    return index;
}

bool caskit__history_has_receipt(const limit_history *history, uint64_t name) {
    return newest_receipt(history, name) > 0;
}

bool caskit__history_may_lack_receipts(const limit_history *history, int64_t now_ms) {
    return history->dropped_receipt_ms != 0 &&
           still_counts(history, history->dropped_receipt_ms, now_ms);
}

static void drop_old_receipts(limit_history *history, int64_t now_ms) {
    while (history->receipt_count > 0 &&
           !still_counts(history, history->receipts[0].admission.time_ms, now_ms)) {
        CK_REMOVE(history->receipts, history->receipt_count, 0);
    }
    if (!caskit__history_may_lack_receipts(history, now_ms)) {
        history->dropped_receipt_ms = 0;
    }
}

uint64_t caskit__history_refund(limit_history *history, uint64_t name, int64_t now_ms) {
    drop_old_receipts(history, now_ms);
    size_t index = newest_receipt(history, name);
    if (index == 0) {
        return 0;
    }
    limit_entry admission = history->receipts[index - 1].admission;
    CK_REMOVE(history->receipts, history->receipt_count, index - 1);
    bool is_in_a_period = caskit__periods_count(&history->periods, admission.time_ms, now_ms);
    caskit__periods_spend(&history->periods, admission.time_ms, -(int64_t)admission.cost);
    /* A cost that the log has dropped must not be taken from a later admission. */
    if (!is_in_a_span(history, admission.time_ms, now_ms)) {
        return is_in_a_period ? admission.cost : 0;
    }
    /* Merging only moves a cost later, and clamping may leave several entries at one time. */
    uint64_t owed = admission.cost;
    for (size_t i = 0; i < past_count(history) && owed > 0; i++) {
        limit_entry *entry = &history->entries[i];
        uint64_t taken = entry->time_ms >= admission.time_ms ? CK_MIN(owed, entry->cost) : 0;
        entry->cost -= taken;
        owed -= taken;
    }
    return admission.cost - owed;
}

void caskit__history_keep_trace(limit_history *history, limit_trace trace) {
    if (history->trace_count == MAX_TRACES) {
        CK_REMOVE(history->traces, history->trace_count, 0);
    }
    history->traces[history->trace_count++] = trace;
}

bool caskit__history_take_trace(limit_history *history, uint64_t id, int64_t *time_ms) {
    for (size_t i = 0; i < history->trace_count; i++) {
        if (history->traces[i].id == id) {
            *time_ms = history->traces[i].time_ms;
            CK_REMOVE(history->traces, history->trace_count, i);
            return true;
        }
    }
    return false;
}

/* The shortest window that still holds something of this age, or 0. */
static uint64_t window_for(const limit_history *history, int64_t age_ms) {
    uint64_t shortest_ms = 0;
    for (size_t i = 0; i < history->span_count; i++) {
        uint64_t window_ms = history->spans[i].window_ms;
        if (age_ms < (int64_t)window_ms && (shortest_ms == 0 || window_ms < shortest_ms)) {
            shortest_ms = window_ms;
        }
    }
    return shortest_ms;
}

/* Grids are powers of two so that they nest, and merging again adds no further error. */
static bool share_a_cell(int64_t a_ms, int64_t b_ms, uint64_t window_ms) {
    int grid_bits = 63 - __builtin_clzll(CK_MAX(window_ms / GRID_DIVISOR, 1));
    return a_ms >> grid_bits == b_ms >> grid_bits;
}

static uint64_t exact_units(const limit_history *history) {
    uint64_t exact = 0;
    for (size_t i = 0; i < history->span_count; i++) {
        exact = CK_MAX(exact, history->spans[i].exact);
    }
    return exact;
}

/* Just past the entries that hold what was admitted at this time. That is the first time at or
 * after it, if equal or merged. Otherwise a slower clock has moved it back, to before that. */
static size_t end_of_holder(const limit_history *history, int64_t time_ms, int64_t now_ms) {
    size_t past = past_count(history);
    size_t first = past;
    uint64_t units = 0;
    while (first > 0 && history->entries[first - 1].time_ms >= time_ms) {
        units += history->entries[--first].cost;
    }
    if (first == past) {
        return first;
    }
    limit_entry next = history->entries[first];
    bool holds = next.time_ms == time_ms ||
                 (units - next.cost >= exact_units(history) &&
                  share_a_cell(time_ms, next.time_ms, window_for(history, now_ms - next.time_ms)));
    size_t end = first;
    while (holds && end < past && history->entries[end].time_ms == next.time_ms) {
        end++;
    }
    return end;
}

/* Returns whether the admission is among the bookings. */
static bool take_from_bookings(limit_history *history, limit_entry given) {
    bool is_booked = false;
    size_t kept = 0;
    for (size_t i = 0; i < history->booking_count; i++) {
        limit_entry booking = history->bookings[i];
        is_booked |= booking.time_ms == given.time_ms;
        uint64_t taken = booking.time_ms == given.time_ms ? CK_MIN(given.cost, booking.cost) : 0;
        given.cost -= taken;
        booking.cost -= taken;
        if (booking.cost > 0) {
            history->bookings[kept++] = booking;
        }
    }
    history->booking_count = kept;
    return is_booked;
}

uint64_t caskit__history_give_back(limit_history *history, const limit_admission *admission,
                                   uint64_t incarnation, int64_t now_ms) {
    limit_entry given = admission->entry;
    if (admission->incarnation != incarnation) {
        return 0;
    }
    caskit__periods_spend(&history->periods, given.time_ms,
                          -(int64_t)CK_MIN(given.cost, MAX_STORED_COST));
    if (take_from_bookings(history, given)) {
        return given.cost;
    }
    if (now_ms - given.time_ms >= (int64_t)admission->window_ms) {
        return 0;
    }
    /* To take from an older entry only makes that one's admission count for longer. */
    uint64_t owed = given.cost;
    for (size_t i = end_of_holder(history, given.time_ms, now_ms); i > 0 && owed > 0; i--) {
        uint64_t taken = CK_MIN(owed, history->entries[i - 1].cost);
        history->entries[i - 1].cost -= taken;
        owed -= taken;
    }
    return given.cost - owed;
}

/* Works from the newest entry back, gathering what is kept at the end of the array. */
static void merge_entries(limit_history *history, uint64_t exact, int64_t now_ms) {
    size_t past = past_count(history);
    size_t first_kept = past;
    uint64_t newer_units = 0;
    uint64_t units_after_kept = 0;
    for (size_t i = past; i-- > 0;) {
        limit_entry entry = history->entries[i];
        if (window_for(history, now_ms - entry.time_ms) == 0) {
            break;
        }
        limit_entry *later = first_kept < past ? &history->entries[first_kept] : NULL;
        bool merges = later && (later->time_ms == entry.time_ms ||
                                (units_after_kept >= exact &&
                                 share_a_cell(entry.time_ms, later->time_ms,
                                              window_for(history, now_ms - later->time_ms))));
        if (merges) {
            later->cost = CK_MIN(later->cost + entry.cost, MAX_STORED_COST);
        } else if (entry.cost > 0) {
            history->entries[--first_kept] = entry;
            units_after_kept = newer_units;
        }
        newer_units += entry.cost;
    }
    history->entry_count -= first_kept;
    memmove(history->entries, &history->entries[first_kept],
            history->entry_count * sizeof(limit_entry));
}

void caskit__history_compact(limit_history *history, int64_t now_ms) {
    merge_entries(history, exact_units(history), now_ms);
    drop_old_receipts(history, now_ms);
    while (history->trace_count > 0 && !still_counts(history, history->traces[0].time_ms, now_ms)) {
        CK_REMOVE(history->traces, history->trace_count, 0);
    }
}
