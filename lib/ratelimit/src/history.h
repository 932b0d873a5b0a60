/*
 * What one subject has spent: a single log that serves every rule, so that it outlasts a change
 * of policy, and beside it the subject's periods, bookings, slots and bans. Pure; time is an
 * argument.
 */
#ifndef CASKIT_RATELIMIT_HISTORY_H
#define CASKIT_RATELIMIT_HISTORY_H

#include "holds.h"
#include "periods.h"

#include <caskit-private/checks.h>
#include <caskit-private/codec.h>

#define MAX_STORED_TIME_MS (UINT64_C(1) << 54)

#define DAMAGED_HISTORY "the subject's stored history is damaged"

enum {
    EXACT_LIMIT = 128,
    /* The grid is the power of two at or below window/64, so a window spans at most 129 cells. */
    GRID_DIVISOR = 64,
    MAX_SPANS = CASKIT_RATELIMIT_MAX_RULES + 4,
    MAX_RESERVATIONS = 8,
    MAX_ENTRIES = EXACT_LIMIT + MAX_SPANS * (2 * GRID_DIVISOR + 2) + MAX_RESERVATIONS,
    MAX_BANS = CASKIT_RATELIMIT_MAX_RULES + 1,
    ENFORCED_BAN = 0, /* The name of the ban that refuses. */
    MAX_SETTLED = 32,
    MAX_TRACES = 128,
};

typedef struct limit_entry {
    int64_t time_ms;
    uint64_t cost;
} limit_entry;

/* A window that has admitted the subject lately, and that the log must still serve. */
typedef struct limit_span {
    uint64_t window_ms;
    uint64_t exact; /* This many of the newest units keep their own times. */
    int64_t used_at_ms;
} limit_span;

typedef struct limit_receipt {
    uint64_t name;
    limit_entry admission;
} limit_receipt;

/* When a hit was admitted whose caller may never have learnt of it. */
typedef struct limit_trace {
    uint64_t id;
    int64_t time_ms;
} limit_trace;

/* An admission that has no receipt, as its caller knows it. */
typedef struct limit_admission {
    uint64_t incarnation;
    limit_entry entry;
    uint64_t window_ms; /* The longest that admitted it. */
} limit_admission;

/* Only a policy of shadow rules admits more than the largest limit. */
static inline limit_entry admission_of(uint64_t cost, int64_t time_ms) {
    return (limit_entry){time_ms, CK_MIN(cost, CASKIT_RATELIMIT_MAX_LIMIT)};
}

typedef struct limit_history {
    size_t span_count;
    size_t entry_count;
    size_t reserved_count; /* The last entries are reservations, dated at their ends. */
    size_t receipt_count;
    int64_t dropped_receipt_ms; /* The time of the last that a full list pushed out; 0 for none. */
    size_t booking_count;
    size_t slot_count;
    size_t ban_count;
    size_t settled_count;
    size_t trace_count;
    limit_periods periods;
    limit_hold bans[MAX_BANS];
    uint64_t settled[MAX_SETTLED]; /* The names of the latest tickets, oldest first. */
    limit_span spans[MAX_SPANS];
    limit_receipt receipts[CASKIT_RATELIMIT_MAX_REFUNDABLE]; /* Oldest first. */
    /* Oldest first, with room for one call's additions and for the bookings. */
    limit_entry entries[MAX_ENTRIES + 2 + CASKIT_RATELIMIT_MAX_BOOKINGS];
    /* Admissions whose time is yet to come, in order. The log's merging would move them. */
    limit_entry bookings[CASKIT_RATELIMIT_MAX_BOOKINGS];
    limit_hold slots[CASKIT_RATELIMIT_MAX_SLOTS];
    limit_trace traces[MAX_TRACES]; /* Of hits that are not yet settled, oldest first. */
} limit_history;

/* Whether the log alone decides a hit, which is the usual case and has a quicker path. */
static inline bool is_plain(const limit_history *history) {
    return (history->periods.count | history->booking_count | history->slot_count |
            history->ban_count) == 0;
}

static inline bool is_blank(const limit_history *history) {
    return history->entry_count == 0 && is_plain(history);
}

static inline int64_t read_time(ck_reader *reader) {
    return (int64_t)caskit__read_uint(reader, MAX_STORED_TIME_MS);
}

void caskit__history_clear(limit_history *history);
void caskit__history_read(ck_reader *reader, limit_history *history);
void caskit__history_encode(ck_buffer *out, const limit_history *history);

/* Call this first. It clamps times from the future, and returns whether there were any. */
bool caskit__history_advance(limit_history *history, int64_t now_ms);

/* The same for a time that is not before any in the log, which takes less work. */
void caskit__history_pass_time(limit_history *history, int64_t now_ms);

uint64_t caskit__history_longest_ms(const limit_history *history);

/* Until when its periods, bookings, slots and bans matter; 0 if it has none. */
int64_t caskit__history_held_until_ms(const limit_history *history);

/* Whether anything still counts against the subject. */
bool caskit__history_holds_cost(const limit_history *history, int64_t now_ms);

/* Makes the history serve these rules, and last `least_ms`. */
void caskit__history_serve(limit_history *history, const limit_rules *rules, uint64_t least_ms,
                           int64_t now_ms);

/* Keeps the log in order. The entry's time must have come. */
void caskit__history_spend(limit_history *history, limit_entry entry);

/* Adds what another history has spent. Both have been advanced to `now_ms`. */
void caskit__history_add(limit_history *history, const limit_history *other, int64_t now_ms);

/* Reserves a share of what remains after an admission, and returns the number of permits. */
uint64_t caskit__history_grant(limit_history *history, uint64_t wanted, uint64_t remaining,
                               uint64_t reserve_ms, int64_t now_ms);

void caskit__history_keep_receipt(limit_history *history, limit_receipt receipt);
bool caskit__history_has_receipt(const limit_history *history, uint64_t name);
/* Whether an admission that still counts has lost its receipt. */
bool caskit__history_may_lack_receipts(const limit_history *history, int64_t now_ms);

/* A full list gives up its oldest. */
void caskit__history_keep_trace(limit_history *history, limit_trace trace);
/* Removes the hit's trace and gives its time, or returns false if there is none. */
bool caskit__history_take_trace(limit_history *history, uint64_t id, int64_t *time_ms);

/* Both return the cost that was given back, or 0. */
uint64_t caskit__history_refund(limit_history *history, uint64_t name, int64_t now_ms);
uint64_t caskit__history_give_back(limit_history *history, const limit_admission *admission,
                                   uint64_t incarnation, int64_t now_ms);

/* Call this last. It drops and merges old entries. */
void caskit__history_compact(limit_history *history, int64_t now_ms);

#endif
