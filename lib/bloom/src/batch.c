#include "batch.h"

#include "append.h"
#include "header.h"
#include "healing.h"
#include "local_copy.h"
#include "measure.h"
#include "rewrite.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/envelope.h>

#include <stdlib.h>

enum {
    /* Bounds the work between a read and its write, and so both the deadline and the conflicts. */
    CHUNK_ITEMS = 1 << 15,
    /* Rivals and busy hosts slow a chunk of adds, and one that meets its deadline ends in doubt. So
     * chunks begin short, and are then sized to take this part of the time-out. */
    TIME_DIVISOR = 16,
    SHORT_CHUNK_PAGES = 48,
    /* In a small filter even those would meet every rival, so it takes about this part. */
    SHORT_CHUNK_DIVISOR = 32,
    /* From one chunk to the next: a factor for a lone writer, and a part for one with rivals. */
    LONE_GROWTH = 5,
    RIVALLED_GROWTH_DIVISOR = 8,
};

typedef struct batch {
    ck_call *call;
    caskit_bloom *filter;
    bool adds;
    caskit_bloom_answer *answers;
    bool mending; /* The stand-ins are written, and the header has been confirmed since. */
    copy_ticket ticket;
    int64_t healing_delay_ms; /* For a check, whose clock is not taken on trust. */

    size_t count; /* Of the pages in this chunk. */
    page_task *tasks;
    caskit_status *statuses;
    ck_key *keys;

    double load;
    uint64_t measured_pages;
    bool over_full; /* By the pages of the earlier chunks. */
    double false_seen;
    double seen_error_rate;
    const bloom_entry *on_older_page; /* Or NULL. */
    caskit_error failure;
} batch;

static void note_failure(batch *self, caskit_status status) {
    bool outranks = self->failure.status == CASKIT_OK || status == CASKIT_OUTCOME_UNKNOWN;
    if (status != CASKIT_OK && outranks) {
        caskit__describe(&self->failure, status, "%s", self->call->error.message);
    }
}

static void answer_unknown(const batch *self, const page_task *task) {
    for (size_t i = 0; i < task->count; i++) {
        self->answers[task->entries[i].index] = CASKIT_BLOOM_UNKNOWN;
    }
}

static bool awaits_healing(const bloom_page *page, const bloom_layout *layout) {
    return layout->kind == CASKIT_BLOOM_WINDOWED && page->doubt_until_ms == ENDLESS_DOUBT;
}

static caskit_status check_page(void *context, const page_view *view, caskit_error *error) {
    (void)error;
    batch *self = context;
    page_task *task = &self->tasks[view->index];
    caskit__page_check(&view->page, &view->moment, task->entries, task->count, self->answers);
    task_note_page(task, self->filter, &view->page, &view->moment);
    task->is_unfinished = !view->exists || awaits_healing(&view->page, &self->filter->layout);
    if (!task->is_unfinished && !task->is_older) {
        caskit__local_copy_keep(self->filter, self->ticket, task->entries->page, &view->page);
    }
    return CASKIT_OK;
}

/* With a source, a false positive costs one query, and a refused add would cost a transaction. */
static bool refuses_excess(const caskit_bloom *filter) {
    return !filter->options.allow_over_full && !filter->layout.has_source;
}

static void note_over_full(batch *self) {
    note_failure(self, CK_FAIL(&self->call->error, CASKIT_OVER_LIMIT,
                               "the filter is over-full, and would take new items for seen; use "
                               "one with a larger capacity, or accept that with --allow-over-full "
                               "(allow_over_full)"));
}

/* One batch can be many times the capacity, so the page's room is looked at as it fills. False when
 * out of memory. */
static bool add_while_room(const batch *self, page_task *task, bloom_edit *edit,
                           const bloom_moment *moment) {
    size_t done = 0;
    while (done < task->count) {
        size_t room = task->count - done;
        if (refuses_excess(self->filter)) {
            room = self->over_full ? 0 : caskit__page_room(&edit->page, moment, room);
        }
        if (room == 0) {
            break;
        }
        if (!caskit__page_add(edit, moment, task->entries + done, room, self->answers)) {
            return false;
        }
        done += room;
    }
    task->is_full = done < task->count;
    task->false_seen = edit->false_seen;
    bool any_seen = false;
    for (size_t i = 0; i < done && !any_seen; i++) {
        any_seen = self->answers[task->entries[i].index] == CASKIT_BLOOM_SEEN;
    }
    task->seen_error_rate = any_seen ? caskit__page_error_rate(&edit->page, moment) : 0;
    answer_unknown(self,
                   &(page_task){.entries = task->entries + done, .count = task->count - done});
    return true;
}

static caskit_status add_step(void *context, ck_step *step, caskit_error *error) {
    batch *self = context;
    const bloom_layout *layout = &self->filter->layout;
    page_task *task = &self->tasks[step->index];
    bloom_edit edit;
    CK_TRY(caskit__page_open(&edit, self->filter, step->current.body, error));
    edit.estimates = true;
    task->size = step->current.body.size;
    task->measured = false;
    task->is_unfinished =
        !step->current.exists || (!self->mending && awaits_healing(&edit.page, layout));
    if (task->is_unfinished) {
        caskit__page_edit_free(&edit);
        return CASKIT_OK;
    }
    bloom_moment moment = caskit__bloom_moment(layout, step->now_ms + self->healing_delay_ms);
    caskit__page_start_healing(&edit, &moment);
    bool added = !self->adds || add_while_room(self, task, &edit, &moment);
    if (added) {
        task_note_page(task, self->filter, &edit.page, &moment);
        caskit__page_note_size(self->filter, &edit.page);
    }
    /* The stand-in may be a stray of a dropped filter, and the new one's fill may miss this item.
     */
    if (layout->has_source && page_in_doubt(&edit.page, &moment)) {
        atomic_store(&self->filter->header_due_us, INT64_MIN);
    }
    /* The writers of void records wait here until one has folded, so a tail cannot grow for ever.
     */
    if (added && (edit.changed || edit.tail.record_count > edit.tail.room)) {
        caskit__page_store(step->out, &edit, self->filter, step->now_ms);
        step->action = CK_WRITE;
        task->size = step->out->size;
    }
    caskit__page_edit_free(&edit);
    return added ? CASKIT_OK : CK_NO_MEMORY(error);
}

/* A write that vanished with its page may run again: it then finds the page lost. */
static caskit_status update_pages(batch *self) {
    /* The cache keeps each page with its key. */
    uint64_t stored_bytes = caskit__page_bytes(self->filter) +
                            caskit__layout_frame_bytes(&self->filter->layout) + sizeof(ck_key);
    ck_update update = {.kind = caskit__page_kind(&self->filter->layout),
                        .step = add_step,
                        .context = self,
                        .repeatable = true,
                        .working_bytes = self->filter->layout.pages * stored_bytes};
    if (self->count == 1) {
        return self->statuses[0] = caskit__update(self->call, self->keys, &update);
    }
    return caskit__update_many(self->call, self->keys, self->count, &update, self->statuses);
}

/* Takes in what the adds have left in the tasks and their statuses. */
static void take_results(batch *self) {
    size_t largest = 1;
    bool any_full = false;
    for (size_t i = 0; i < self->count; i++) {
        page_task *task = &self->tasks[i];
        if (self->statuses[i] != CASKIT_OK || task->is_unfinished) {
            answer_unknown(self, task);
        } else {
            self->false_seen += task->false_seen;
            self->seen_error_rate = CK_MAX(self->seen_error_rate, task->seen_error_rate);
            any_full |= task->is_full;
        }
        if (self->statuses[i] != CASKIT_OK) {
            task->is_unfinished = task->measured = false;
        }
        largest = CK_MAX(largest, task->size);
        caskit__local_copy_forget(self->filter, task->entries->page);
    }
    if (any_full) {
        note_over_full(self);
    }
    if (!self->mending) {
        atomic_store_explicit(&self->filter->page_bytes, largest, memory_order_relaxed);
    }
}

/* Counts the load of the chunk, and leaves in it only the tasks that are unfinished. */
static void keep_unfinished(batch *self) {
    size_t kept = 0;
    for (size_t i = 0; i < self->count; i++) {
        if (self->tasks[i].measured) {
            self->load += self->tasks[i].load;
            self->measured_pages++;
        }
        if (self->tasks[i].is_older) {
            self->on_older_page = self->tasks[i].entries;
        }
        if (self->tasks[i].is_unfinished) {
            self->tasks[kept] = self->tasks[i];
            self->keys[kept++] = self->keys[i];
        }
    }
    self->count = kept;
}

static void add_by_cas(batch *self) {
    note_failure(self, update_pages(self));
    take_results(self);
}

/* With more than two items a page, a `cas` of each is cheaper, and takes the lone ones along. */
static bool suits_appends(const batch *self) {
    size_t items = 0;
    for (size_t i = 0; i < self->count; i++) {
        items += self->tasks[i].count;
    }
    return self->filter->layout.small_pages && items <= 2 * self->count && !self->over_full &&
           !atomic_load_explicit(&self->filter->over_full, memory_order_relaxed);
}

static void add_to_pages(batch *self) {
    if (suits_appends(self)) {
        caskit__append_items(self->call, self->filter, self->tasks, self->keys, self->count,
                             self->statuses, self->answers);
        for (size_t i = 0; i < self->count; i++) {
            note_failure(self, self->statuses[i]);
        }
        take_results(self);
        keep_unfinished(self);
    }
    if (self->count > 0) {
        add_by_cas(self);
    }
}

/* A check has no item to store, so it writes only to heal a windowed page. */
static bool writes_lost_pages(batch *self) {
    return self->adds || (self->filter->layout.kind == CASKIT_BLOOM_WINDOWED &&
                          caskit__check_may_heal(self->call, self->filter, self->keys,
                                                 self->load > 0, &self->healing_delay_ms));
}

static caskit_status mend_pages(batch *self) {
    CK_TRY(caskit__header_confirm(self->call, self->filter));
    if (!writes_lost_pages(self)) {
        return CASKIT_OK;
    }
    CK_TRY(caskit__place_stand_ins(self->call, self->filter, self->keys, self->count,
                                   self->statuses, &self->failure));
    self->mending = true;
    if (self->adds) {
        add_by_cas(self);
    } else {
        /* The answers are given; if healing cannot begin now, the next call begins it. */
        update_pages(self);
    }
    self->mending = false;
    return CASKIT_OK;
}

static size_t short_chunk_pages(const caskit_bloom *filter) {
    return CK_MIN(filter->layout.pages / SHORT_CHUNK_DIVISOR + 2, SHORT_CHUNK_PAGES);
}

static size_t page_limit(const batch *self) {
    size_t paced = CK_MAX(atomic_load(&self->filter->add_pages), short_chunk_pages(self->filter));
    return self->adds ? paced : CK_CHUNK_KEYS;
}

/* Conflicts cost more the more pages are in hand, and a chunk that met none may have been lucky. */
static double next_page_limit(const batch *self) {
    double limit = (double)page_limit(self);
    if (self->call->contended) {
        atomic_store(&self->filter->has_rivals, true);
        return limit / 2;
    }
    return atomic_load(&self->filter->has_rivals) ? limit + limit / RIVALLED_GROWTH_DIVISOR + 1
                                                  : limit * LONE_GROWTH;
}

static void add_and_pace(batch *self) {
    int64_t had_us = caskit__call_left_us(self->call);
    self->call->contended = false;
    size_t count = self->count;
    add_to_pages(self);
    if (count >= short_chunk_pages(self->filter)) {
        double took_us = (double)CK_MAX(had_us - caskit__call_left_us(self->call), 1);
        double pages = (double)count * (double)had_us / TIME_DIVISOR / took_us;
        double most = next_page_limit(self);
        pages = CK_MIN(CK_MAX(pages, 0), most);
        atomic_store(&self->filter->add_pages, (size_t)CK_MIN(pages, CK_CHUNK_KEYS));
    }
}

static void run_chunk(batch *self) {
    if (self->adds) {
        add_and_pace(self);
    } else {
        self->ticket = caskit__local_copy_ticket(self->filter);
        note_failure(self, caskit__pages_read(self->call, self->filter, self->keys, self->count,
                                              check_page, self));
    }
    keep_unfinished(self);
    if (self->count > 0) {
        note_failure(self, mend_pages(self));
    }
    /* One page is judged by its own room. Several show an over-full filter sooner. */
    self->over_full = self->measured_pages > 1 &&
                      caskit__over_full(&self->filter->layout, self->load, self->measured_pages);
}

/* Takes up to `left` entries from `start` on, going round past the end. Returns how many. */
static size_t plan_chunk(batch *self, bloom_entry *entries, size_t count, size_t start,
                         size_t left) {
    size_t most = CK_MIN(caskit__pages_per_chunk(self->filter), page_limit(self));
    size_t taken = 0;
    /* The start of each page's key is spelled out only once. */
    ck_key stem = self->filter->key;
    caskit__key_add_number(&stem, self->filter->incarnation);
    for (self->count = 0; self->count < most && taken < CK_MIN(left, CHUNK_ITEMS);) {
        size_t first = (start + taken) % count;
        size_t end = first;
        while (end < count && entries[end].page == entries[first].page) {
            end++;
        }
        taken += end - first;
        self->keys[self->count] = stem;
        caskit__key_add_number(&self->keys[self->count], entries[first].page);
        self->tasks[self->count++] = (page_task){.entries = entries + first, .count = end - first};
    }
    return taken;
}

/* While chunks are held short, each writer begins at a page of its own, so that few of them meet.
 */
static size_t choose_start(const batch *self, const bloom_entry *entries, size_t count) {
    if (page_limit(self) >= CK_MIN(CK_MIN(count, self->filter->layout.pages), CK_CHUNK_KEYS)) {
        return 0;
    }
    size_t start = caskit__random(self->call->client) % count;
    while (start > 0 && entries[start - 1].page == entries[start].page) {
        start--;
    }
    return start;
}

static void run_chunks(batch *self, bloom_entry *entries, size_t count) {
    size_t start = choose_start(self, entries, count);
    for (size_t done = 0; done < count && atomic_load(&self->filter->ended) == CASKIT_OK;) {
        if (done > 0) {
            caskit__call_renew(self->call);
        }
        done += plan_chunk(self, entries, count, start + done, count - done);
        run_chunk(self);
    }
}

static void tell_handle(const batch *self) {
    caskit_bloom *filter = self->filter;
    if (self->measured_pages > 0) {
        bool over_full = self->failure.status == CASKIT_OVER_LIMIT ||
                         caskit__over_full(&filter->layout, self->load, self->measured_pages);
        atomic_store_explicit(&filter->over_full, over_full, memory_order_relaxed);
    }
    double before = atomic_load(&filter->false_seen);
    while (self->false_seen > 0 &&
           !atomic_compare_exchange_weak(&filter->false_seen, &before, before + self->false_seen)) {
    }
    before = atomic_load(&filter->seen_error_rate);
    while (
        self->seen_error_rate > before &&
        !atomic_compare_exchange_weak(&filter->seen_error_rate, &before, self->seen_error_rate)) {
    }
}

caskit_status caskit__bloom_batch(ck_call *call, caskit_bloom *filter, bool adds,
                                  bloom_entry *entries, size_t count,
                                  caskit_bloom_answer *answers) {
    batch self = {.call = call, .filter = filter, .adds = adds, .answers = answers};
    size_t room = CK_MIN(CK_MIN(count, filter->layout.pages), CK_CHUNK_KEYS);
    self.tasks = malloc(room * (sizeof *self.tasks + sizeof *self.statuses + sizeof *self.keys));
    if (!self.tasks) {
        return CK_NO_MEMORY(&call->error);
    }
    self.statuses = (caskit_status *)(self.tasks + room);
    self.keys = (ck_key *)(self.statuses + room);
    run_chunks(&self, entries, count);
    free(self.tasks);
    if (adds && self.over_full && refuses_excess(filter)) {
        note_over_full(&self);
    }
    if (self.on_older_page) {
        /* The other pages of its server are as old, also those that this handle has never seen. */
        answer_unknown(&self, &(page_task){.entries = entries, .count = count});
        note_failure(&self,
                     caskit__source_discard_if_older(call, filter, self.on_older_page->page));
    }
    tell_handle(&self);
    CK_TRY(caskit__header_keep_alive(call, filter));
    return ck_pass_on(&self.failure, &call->error);
}
