#include "servers/loss_history.h"

#include <caskit-private/checks.h>

#define EVER (UINT64_C(1) << 60)

enum {
    /* The server's clock ticks in seconds, and now and then misses a tick. */
    CLOCK_LAG_S = 2,
    /* `uptime` begins at 2, and its first tick can come at once. */
    FIRST_UPTIME_S = 3,
    OLDEST_AHEAD_OF_UPTIME_S = 60,
    /* An eviction passes over so many items that are in use. */
    PASSED_OVER = 5,
    /* The header, the token and the ends of the key and the value. Flags may add 4 bytes. */
    ITEM_OVERHEAD = 59,
    FLAGS_SIZE = 4,
    CHUNK_ALIGNMENT = 8,
    PAGE_SIZE = 1 << 20,
    /* Wall clocks are not trusted to be closer than this. */
    WALL_SKEW_MS = 300000,
};

typedef struct judgement {
    const ck_server_report *report;
    const ck_loss_note *note;
    ck_loss_note *next;
    bool has_new_sample;
} judgement;

uint64_t caskit__ms_since(ck_server_moment earlier, ck_server_moment now) {
    bool same_clock = now.started_s != 0 && earlier.started_s == now.started_s;
    return same_clock ? ck_less(ck_less(now.uptime_s, earlier.uptime_s), CLOCK_LAG_S) * 1000 : 0;
}

/* For how long the counter has risen by no more than `tolerance`. When half of that is used, a
 * second sample is taken, to follow the first. */
static uint64_t steady_ms(judgement *self, uint64_t counter, uint64_t value, uint64_t tolerance) {
    ck_server_moment now = self->report->now;
    ck_sample *kept = &self->next->samples[self->next->count];
    size_t count = 0;
    size_t most = tolerance > 0 ? 2 : 1;
    for (size_t i = 0; i < self->note->count && count < most; i++) {
        const ck_sample *sample = &self->note->samples[i];
        /* This one is a difference of two replies, and evictions between them make it too low. */
        bool may_fall = counter == CK_COUNTER_UNLISTED_EVICTIONS;
        if (sample->counter == counter &&
            (value < sample->value ? may_fall : value - sample->value <= tolerance)) {
            kept[count++] = *sample;
        }
    }
    if (count == 0 || (count < most && value - kept->value > tolerance / 2)) {
        kept[count++] = (ck_sample){counter, value, now.uptime_s};
        self->has_new_sample = true;
    }
    self->next->count += count;
    return caskit__ms_since((ck_server_moment){now.started_s, kept->uptime_s}, now);
}

/* A flush that is yet to come, or that was given a date in the past, hides all earlier ones. */
static bool hides_flushes(const ck_server_report *report) {
    return report->oldest > report->now.uptime_s + OLDEST_AHEAD_OF_UPTIME_S ||
           (report->oldest == 0 && report->flushes > 0 && report->allows_flush);
}

static uint64_t unflushed_ms(judgement *self) {
    const ck_server_report *report = self->report;
    if (hides_flushes(report)) {
        return steady_ms(self, CK_COUNTER_FLUSHES, report->flushes << 32 | report->oldest, 0);
    }
    uint64_t clock_s = report->now.uptime_s + OLDEST_AHEAD_OF_UPTIME_S;
    return report->oldest == 0 ? EVER : ck_less(clock_s, report->oldest + 1 + CLOCK_LAG_S) * 1000;
}

/* `stats reset` sets the counts of evictions to 0, and that of all items ever stored too. */
static bool was_reset(const ck_server_report *report) {
    return report->items_ever < report->items;
}

/*
 * A new item enters the hot queue, passes through the cold one, and is evicted from its end. So
 * nothing was evicted that is younger than the oldest hot item, or that came after an item which is
 * still cold. The age of the oldest cold item proves nothing once any item has been warm, since
 * that can come back behind younger ones.
 */
static uint64_t unevicted_ms(judgement *self, size_t number, uint64_t unlisted_ms) {
    const ck_server_report *report = self->report;
    const ck_class_report *class = &report->classes[number];
    if (class->items == 0) {
        return unlisted_ms;
    }
    if (class->evicted == 0 && !was_reset(report)) {
        return EVER;
    }
    bool keeps_order = class->moves_to_warm == 0 && !was_reset(report);
    uint64_t age_s = CK_MAX(class->hot_age_s, keeps_order ? class->cold_age_s : 0);
    uint64_t aged_ms = ck_less(CK_MIN(age_s, report->now.uptime_s), CLOCK_LAG_S) * 1000;
    uint64_t calm_ms = steady_ms(self, CK_COUNTER_EVICTED + number, class->evicted, 0);
    uint64_t cold_ms = 0;
    if (report->is_segmented && class->cold_items > PASSED_OVER + 1) {
        cold_ms = steady_ms(self, CK_COUNTER_MOVES_TO_COLD + number,
                            class->moves_to_cold + report->mover_rescues,
                            class->cold_items - PASSED_OVER - 1);
    }
    return CK_MAX(aged_ms, CK_MAX(calm_ms, cold_ms));
}

/* For the classes that are empty, whose evictions show only in the server's total. */
static uint64_t unlisted_unevicted_ms(judgement *self) {
    uint64_t unlisted = self->report->evictions;
    for (size_t i = 0; i < CK_SLAB_CLASSES; i++) {
        unlisted = ck_less(unlisted, self->report->classes[i].evicted);
    }
    return unlisted == 0 && !was_reset(self->report)
               ? EVER
               : steady_ms(self, CK_COUNTER_UNLISTED_EVICTIONS, unlisted, 0);
}

/* The server tells the chunk size only of the classes that have memory. */
static uint64_t least_size_in(const ck_server_report *report, size_t number) {
    const ck_class_report *class = &report->classes[number];
    uint64_t guess = class->chunk_size * 100 / CK_MAX(report->growth_percent, 101);
    bool is_last = class->chunk_size >= PAGE_SIZE / 2;
    return class[-1].pages > 0 ? class[-1].chunk_size + 1
           : number == 1       ? 0
                               : ck_less(is_last ? guess / 2 : guess, CHUNK_ALIGNMENT);
}

static void judge_classes(judgement *self, ck_loss_history *history) {
    const ck_server_report *report = self->report;
    uint64_t unlisted_ms = history->has_evicted ? unlisted_unevicted_ms(self) : EVER;
    for (size_t number = 1; number < CK_SLAB_CLASSES; number++) {
        const ck_class_report *class = &report->classes[number];
        if (class->pages == 0) {
            continue;
        }
        /* Where memory is short, a page can be taken from any class that has two. Each connection
         * may also be filling a chunk that is not yet counted as a write. */
        bool may_lose_a_page = class->pages > 1 && history->has_evicted;
        history->classes[history->class_count++] = (ck_class_history){
            .least_size = least_size_in(report, number),
            .most_size = class->chunk_size,
            .intact_ms = history->has_evicted ? unevicted_ms(self, number, unlisted_ms) : EVER,
            .spare_writes = !report->evicts   ? EVER
                            : may_lose_a_page ? 0
                                              : ck_less(class->free_chunks, report->connections),
        };
    }
}

/* A write can take a new page for each part of its item, and each connection may be at one. */
static uint64_t writes_until_full(const ck_server_report *report) {
    uint64_t pages = ck_less(report->memory_limit, report->memory_taken) / PAGE_SIZE;
    return ck_less(pages / (report->most_item_size / PAGE_SIZE + 2), report->connections);
}

static void limit(ck_loss_history *history, uint64_t intact_ms, ck_loss_cause cause) {
    if (intact_ms < history->intact_ms) {
        history->intact_ms = intact_ms;
        history->cause = cause;
    }
}

bool caskit__loss_history_make(ck_loss_history *history, const ck_server_report *report,
                               ck_placement_change change, const ck_loss_note *note,
                               ck_loss_note *next) {
    judgement self = {.report = report, .note = note, .next = next};
    next->written_at = report->now;
    next->items_ever = report->items_ever;
    next->count = 0;
    *history = (ck_loss_history){
        .read_at = report->now,
        .intact_ms = ck_less(report->now.uptime_s, FIRST_UPTIME_S) * 1000,
        .cause = CK_LOSS_START,
        .placed_for_ms = EVER,
        .temporary_ttl_ms = report->temporary_ttl_s * 1000,
        .spare_writes = writes_until_full(report),
        .has_evicted = report->evicts && (report->evictions > 0 || was_reset(report)),
        .has_classes = report->has_slabs,
    };
    limit(history, unflushed_ms(&self), CK_LOSS_FLUSH);
    if (report->mover_drops > 0 || report->mover_may_be_dropping) {
        uint64_t calm_ms = steady_ms(&self, CK_COUNTER_MOVER_DROPS, report->mover_drops, 0);
        limit(history, report->mover_may_be_dropping ? 0 : calm_ms, CK_LOSS_PAGE_MOVE);
    }
    if (change.at_ms != 0) {
        uint64_t noted_ms = steady_ms(&self, CK_COUNTER_PLACEMENT, change.at_ms, 0);
        history->placed_for_ms =
            CK_MAX(noted_ms, ck_less(change.now_ms, change.at_ms + WALL_SKEW_MS));
        limit(history, history->placed_for_ms, CK_LOSS_PLACEMENT);
    }
    history->needs_detail = history->has_evicted || next->count > 0;
    if (history->has_evicted && !report->has_items) {
        limit(history, 0, CK_LOSS_EVICTION);
    } else {
        judge_classes(&self, history);
    }
    return self.has_new_sample;
}

/* The first class that is large enough always counts, in case a guess of its least size is wrong.
 * The largest class also takes what is too large for any. */
static bool can_hold(const ck_loss_history *history, size_t index, const ck_loss_query *query) {
    const ck_class_history *class = &history->classes[index];
    uint64_t least = CK_MIN(query->least_size + ITEM_OVERHEAD, PAGE_SIZE / 2);
    bool is_first = index == 0 || class[-1].most_size < least;
    return class->most_size >= least &&
           (is_first || class->least_size <= query->most_size + ITEM_OVERHEAD + FLAGS_SIZE);
}

ck_intact caskit__loss_history_answer(const ck_loss_history *history, const ck_loss_query *query,
                                      int64_t age_us) {
    if (history->cause == CK_LOSS_UNTOLD) {
        return (ck_intact){0};
    }
    ck_intact intact = {history->intact_ms, history->cause, history->read_at,
                        history->placed_for_ms};
    bool is_temporary =
        query->longest_ttl_ms != 0 && query->longest_ttl_ms <= history->temporary_ttl_ms;
    for (size_t i = 0; history->has_evicted && !is_temporary && i < history->class_count; i++) {
        if (history->classes[i].intact_ms < intact.for_ms && can_hold(history, i, query)) {
            intact.for_ms = history->classes[i].intact_ms;
            intact.cause = CK_LOSS_EVICTION;
        }
    }
    intact.for_ms += (uint64_t)age_us / 1000;
    return intact;
}

uint64_t caskit__loss_history_spare_writes(const ck_loss_history *history,
                                           const ck_loss_query *query) {
    /* A class with no memory gets a page whatever happens, and at least half of that is items. */
    uint64_t spare = history->has_classes ? PAGE_SIZE / 2 / (query->most_size + ITEM_OVERHEAD) : 0;
    for (size_t i = 0; i < history->class_count; i++) {
        if (can_hold(history, i, query)) {
            spare = CK_MIN(spare, history->classes[i].spare_writes);
        }
    }
    return CK_MAX(spare, history->spare_writes);
}

const char *caskit__loss_words(ck_loss_cause cause) {
    switch (cause) {
    case CK_LOSS_START:
        return "has only just started";
    case CK_LOSS_FLUSH:
        return "was flushed lately, or has a flush pending";
    case CK_LOSS_EVICTION:
        return "evicts items of this size, and cannot show that they were all old (it keeps them "
               "for under five leases, or is nearly idle)";
    case CK_LOSS_PAGE_MOVE:
        return "has lately dropped items to move memory between slab classes";
    case CK_LOSS_PLACEMENT:
        return "is in a list of servers that has changed lately";
    default:
        return "does not tell what it has lost, as a proxy cannot";
    }
}
