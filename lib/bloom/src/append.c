#include "append.h"

#include "pages.h"
#include "tail.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/envelope.h>
#include <caskit-private/journal.h>

#include <stdlib.h>

enum {
    /* memcached makes a system call for each line of reads. */
    KEYS_PER_READ = 64,
    /* A tail is folded while it still has room for so many, so that they are seldom void. */
    MOST_RECORDS_AT_ONCE = 3,
    /* After so many in a row, a handle reads first: a seen item then costs no write, and those who
     * keep adding one popular item do not fill its page's tail. */
    LONG_SEEN_STREAK = 8,
};

typedef struct item_append {
    ck_journal_entry entry;
    page_task *task;
    bloom_record record;
    caskit_bloom_answer answer; /* "Unknown" leaves the item to a `cas`. */
} item_append;

/* The page that was read last. */
typedef struct page_reading {
    caskit_bloom *filter;
    ck_envelope envelope;
    bloom_edit edit;
} page_reading;

static void encode(ck_journal_entry *entry, int64_t time_ms, ck_buffer *out) {
    item_append *self = (item_append *)entry;
    self->record.time_ms = time_ms;
    caskit__tail_encode_record(out, &self->record);
}

static caskit_status replay(ck_journal_reading *reading, caskit_bytes value, caskit_error *error) {
    page_reading *found = reading->state;
    caskit__page_edit_free(&found->edit);
    found->envelope.body.size = 0;
    if (value.data) {
        CK_TRY(caskit__envelope_decode(&found->envelope, value,
                                       caskit__page_kind(&found->filter->layout), error));
    }
    CK_TRY(caskit__page_open(&found->edit, found->filter, found->envelope.body, error));
    reading->takes_appends = found->edit.tail.record_count < found->edit.tail.room;
    return CASKIT_OK;
}

static void take_answer(ck_journal_reading *reading, item_append *self) {
    page_reading *found = reading->state;
    const bloom_page *page = &found->edit.page;
    bloom_moment moment = caskit__bloom_moment(&found->filter->layout, reading->now_ms);
    task_note_page(self->task, found->filter, page, &moment);
    caskit__page_note_size(found->filter, page);
    self->task->size = found->envelope.body.size;
    double rate = caskit__page_error_rate(page, &moment);
    if (self->answer == CASKIT_BLOOM_NEW) {
        self->task->false_seen += rate / CK_MAX(1 - rate, 1e-6);
    } else {
        self->task->seen_error_rate = rate;
    }
}

static ck_record_fate find(ck_journal_reading *reading, ck_journal_entry *entry) {
    item_append *self = (item_append *)entry;
    const bloom_tail *tail = &((page_reading *)reading->state)->edit.tail;
    if (!caskit__tail_find(tail, &self->record, &self->answer)) {
        return caskit__tail_may_have_forgotten(tail, &self->record) ? CK_RECORD_FORGOTTEN
                                                                    : CK_RECORD_ABSENT;
    }
    if (self->answer != CASKIT_BLOOM_UNKNOWN) {
        take_answer(reading, self);
    }
    return CK_RECORD_FOUND;
}

/* All but a first append is left to the `cas`, which also sees to a page that is full or lost. */
static bool answer_unwritten(ck_journal_reading *reading, ck_journal_entry *entry) {
    item_append *self = (item_append *)entry;
    const page_reading *found = reading->state;
    const bloom_layout *layout = &found->filter->layout;
    if (entry->member.wrote || !reading->takes_appends) {
        return true;
    }
    bloom_moment moment = caskit__bloom_moment(layout, reading->now_ms);
    caskit_bloom_answer checked;
    caskit__page_check(&found->edit.page, &moment, &(bloom_entry){.seed = self->record.seed}, 1,
                       &checked);
    /* A windowed filter has to renew the item. */
    if (checked != CASKIT_BLOOM_PRESENT || layout->window_ms > 0) {
        return false;
    }
    self->answer = CASKIT_BLOOM_SEEN;
    take_answer(reading, self);
    return true;
}

/* If this fold loses, it is to a later record, whose writer folds in its turn. An item that has no
 * answer is left to a `cas`, which folds too. */
static ck_fold_need fold_need(ck_journal_reading *reading) {
    const bloom_tail *tail = &((page_reading *)reading->state)->edit.tail;
    bool is_due = tail->record_count > 0 && tail->record_count + MOST_RECORDS_AT_ONCE > tail->room;
    CK_EACH_MEMBER (item_append, each, reading->entries) {
        is_due &= each->answer != CASKIT_BLOOM_UNKNOWN;
    }
    return is_due ? CK_FOLD_UNAWAITED : CK_NO_FOLD;
}

static uint32_t fold(ck_journal_reading *reading, ck_buffer *out) {
    page_reading *found = reading->state;
    ck_buffer body = {0};
    caskit__page_store(&body, &found->edit, found->filter, reading->now_ms);
    found->envelope.version++;
    found->envelope.body = caskit__buffer_bytes(&body);
    caskit__envelope_encode(out, &found->envelope, caskit__page_kind(&found->filter->layout));
    out->failed |= body.failed;
    caskit__buffer_free(&body);
    return 0;
}

typedef struct nonce_source {
    ck_process_state local;
    _Atomic uint64_t next; /* 0 until its first use. */
} nonce_source;

/* A random number costs a system call, so each process counts on from one. Gives the first of
 * `count` nonces, or 0 when out of memory. */
static uint64_t take_nonces(caskit_bloom *filter, size_t count) {
    nonce_source *source =
        caskit__process_local_get(&filter->nonces, filter->client, sizeof *source);
    if (!source) {
        return 0;
    }
    uint64_t unused = 0;
    if (atomic_load(&source->next) == unused) {
        /* Far enough from 2^64 never to come round to 0. */
        uint64_t start = caskit__random(filter->client) / 2 + 1;
        atomic_compare_exchange_strong(&source->next, &unused, start);
    }
    return atomic_fetch_add(&source->next, count);
}

static void run_journals(ck_call *call, caskit_bloom *filter, ck_group *groups, size_t count) {
    ck_journal_rules rules = {
        .encode = encode,
        .replay = replay,
        .find = find,
        .answer_unwritten = answer_unwritten,
        .fold_need = fold_need,
        .fold = fold,
        .keys_per_read = KEYS_PER_READ,
        .usual_size = caskit__page_read_size(filter),
    };
    page_reading found;
    found.filter = filter;
    found.edit.owned_count = 0;
    caskit__journal_run(call, &rules, &found, groups, count);
    caskit__page_edit_free(&found.edit);
}

/* Gives the answers, and leaves in the task only its entries that have none, in their order. */
static caskit_status take_answers(const item_append *items, caskit_bloom_answer *answers) {
    page_task *task = items->task;
    caskit_status status = CASKIT_OK;
    size_t left = 0;
    for (size_t i = 0; i < task->count; i++) {
        bloom_entry entry = task->entries[i];
        answers[entry.index] = items[i].answer;
        if (items[i].answer == CASKIT_BLOOM_UNKNOWN) {
            task->entries[i] = task->entries[left];
            task->entries[left++] = entry;
        }
        if (status == CASKIT_OK || items[i].entry.member.status == CASKIT_OUTCOME_UNKNOWN) {
            status = items[i].entry.member.status;
        }
    }
    task->count = left;
    task->is_unfinished = left > 0;
    /* The `cas` measures the page again, and it must count once. */
    task->measured &= left == 0;
    return status;
}

void caskit__append_items(ck_call *call, caskit_bloom *filter, page_task *tasks, const ck_key *keys,
                          size_t count, caskit_status *statuses, caskit_bloom_answer *answers) {
    size_t most = count * MOST_RECORDS_AT_ONCE;
    uint64_t nonce = take_nonces(filter, most);
    item_append *items =
        nonce ? malloc(most * sizeof(item_append) + count * sizeof(ck_group)) : NULL;
    ck_group *groups = items ? (ck_group *)(items + most) : NULL;
    unsigned streak = atomic_load_explicit(&filter->seen_streak, memory_order_relaxed);
    bool reads_first = streak >= LONG_SEEN_STREAK && filter->layout.window_ms == 0;
    caskit_error cause;
    size_t item_count = 0;
    size_t group_count = 0;
    for (size_t i = 0; i < count; i++) {
        page_task *task = &tasks[i];
        statuses[i] = items ? CASKIT_OK : CK_NO_MEMORY(&call->error);
        task->is_unfinished = true;
        if (!items || task->count > MOST_RECORDS_AT_ONCE) {
            continue;
        }
        groups[group_count++] = (ck_group){&keys[i], &items[item_count].entry.member};
        for (size_t k = 0; k < task->count; k++) {
            item_append *item = &items[item_count++];
            *item = (item_append){.entry = {.member.error = &cause, .reads_first = reads_first},
                                  .task = task,
                                  .record = {.nonce = nonce++, .seed = task->entries[k].seed}};
            item->entry.member.next = k + 1 < task->count ? &item[1].entry.member : NULL;
        }
    }
    run_journals(call, filter, groups, group_count);
    for (size_t i = 0; i < group_count; i++) {
        const item_append *first = (const item_append *)groups[i].members;
        caskit_status status = statuses[first->task - tasks] = take_answers(first, answers);
        if (status != CASKIT_OK) {
            call->error = cause;
        }
        streak = first->answer == CASKIT_BLOOM_SEEN ? CK_MIN(streak + 1, LONG_SEEN_STREAK) : 0;
    }
    atomic_store_explicit(&filter->seen_streak, streak, memory_order_relaxed);
    free(items);
}
