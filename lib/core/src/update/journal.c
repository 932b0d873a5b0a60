/* The rounds of writes to journals. */
#include "exchange/session.h"
#include "update/key_journal.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/retry.h>

enum {
    BUFFERS = 3, /* Of each key. */
    LONGEST_WAY_US = 10000,
};

typedef struct journal_batch {
    ck_call *call;
    ck_key_journal *first;
    ck_key_journal *end;
    bool is_shared; /* Its keys are those of separate calls, on one server. */
} journal_batch;

/* Returns whether any write is among the requests. */
static bool list_requests(const journal_batch *batch, ck_request_list *list) {
    bool writes = false;
    for (ck_key_journal *first = batch->first, *end; first < batch->end; first = end) {
        size_t most = first->rules->keys_per_read;
        end = most > 0 && most < (size_t)(batch->end - first) ? first + most : batch->end;
        for (ck_key_journal *each = first; each < end; each++) {
            if (each->stage != CK_JOURNAL_FINISHED && each->stage != CK_JOURNAL_READ) {
                if (each->creates) {
                    ck_list_add(list, &each->creation);
                }
                ck_list_add(list, &each->write);
                writes = true;
            }
        }
        for (ck_key_journal *each = first; each < end; each++) {
            if (each->stage != CK_JOURNAL_FINISHED && each->stage != CK_JOURNAL_CARRY) {
                ck_list_add(list, caskit__item_request(&each->item));
                each->item.request.goes_alone = each->item.status != CASKIT_OK;
            }
        }
    }
    return writes;
}

/* Appends to one server need no second round, so they may use all of the time. */
static bool only_appends(const journal_batch *batch) {
    const ck_key_journal *each = batch->first;
    while (each < batch->end && each->stage == CK_JOURNAL_APPEND) {
        each++;
    }
    return each == batch->end && (batch->is_shared || batch->first + 1 == batch->end);
}

static ck_round_end run_round(void *context, bool after_back_off) {
    const journal_batch *batch = context;
    ck_call *call = batch->call;
    for (ck_key_journal *each = batch->first; each < batch->end && after_back_off; each++) {
        each->stage = each->stage == CK_JOURNAL_FINISHED ? each->stage : CK_JOURNAL_READ;
        each->must_back_off = false;
    }
    ck_request_list list = {0};
    bool writes = list_requests(batch, &list);
    if (!list.first) {
        return CK_ALL_DONE;
    }
    (writes && !only_appends(batch) ? caskit__execute_leaving_time
                                    : caskit__execute_many)(call, list.first);
    bool any_lost = false;
    for (ck_key_journal *each = batch->first; each < batch->end; each++) {
        if (each->stage != CK_JOURNAL_FINISHED) {
            caskit__key_journal_take_replies(each, writes && caskit__call_has_time(call));
            any_lost |= each->lost_race;
        }
    }
    return any_lost ? CK_LOST_RACE : CK_NEXT_ROUND;
}

/* The appends in flight end within a round trip, and the fold then needs most of another. */
static void make_way(const ck_call *call) {
    int64_t way_us = (caskit__monotonic_us(call->client) - call->began_us) * 7 / 4;
    int64_t most_us = CK_MIN(caskit__call_left_us(call) / 4, LONGEST_WAY_US);
    caskit__sleep_us(call->client, CK_MIN(way_us, most_us));
}

static void run_batch(journal_batch *batch) {
    ck_call *call = batch->call;
    caskit_status status = caskit__retry(call, run_round, batch);
    ck_request_list folds = {0};
    bool makes_way = false;
    for (ck_key_journal *each = batch->first; each < batch->end; each++) {
        makes_way |= each->makes_way;
        if (each->stage != CK_JOURNAL_FINISHED) {
            caskit_error cause = call->error;
            caskit__blame_key(call->client, each->item.key, &call->error);
            caskit__key_journal_fail(each, status);
            call->error = cause;
        } else if (each->folds_unawaited) {
            ck_list_add(&folds, &each->write);
        }
    }
    if (folds.first) {
        caskit__send_unawaited(call, folds.first);
    }
    if (makes_way) {
        make_way(call);
    }
}

void caskit__journal_run(ck_call *call, const ck_journal_rules *rules, void *state,
                         ck_group *groups, size_t count) {
    ck_buffer scratch = caskit__scratch_take(call);
    ck_key_journal *journals = (ck_key_journal *)(void *)caskit__buffer_extend(
        &scratch, count * (sizeof *journals + BUFFERS * rules->usual_size));
    ck_arena arena = {journals ? (unsigned char *)(journals + count) : NULL, rules->usual_size};
    ck_key_journal unbegun;
    int64_t now_ms = caskit__wall_ms(call->client);
    for (size_t i = 0; i < count; i++) {
        ck_key_journal *each = journals ? &journals[i] : &unbegun;
        *each = (ck_key_journal){.call = call,
                                 .rules = rules,
                                 .state = state,
                                 .group = &groups[i],
                                 .item.value = caskit__arena_buffer(&arena, BUFFERS * i),
                                 .value = caskit__arena_buffer(&arena, BUFFERS * i + 1),
                                 .empty_value = caskit__arena_buffer(&arena, BUFFERS * i + 2)};
        if (journals) {
            caskit__key_journal_start(each, now_ms);
        } else {
            caskit__key_journal_fail(each, CK_NO_MEMORY(&call->error));
        }
    }
    if (journals) {
        bool is_shared = count > 1 && groups->members && groups->members->joins_other_keys;
        run_batch(&(journal_batch){call, journals, journals + count, is_shared});
    }
    for (size_t i = 0; i < count && journals; i++) {
        caskit__buffer_free(&journals[i].item.value);
        caskit__buffer_free(&journals[i].value);
        caskit__buffer_free(&journals[i].empty_value);
    }
    caskit__scratch_return(call, scratch);
}
