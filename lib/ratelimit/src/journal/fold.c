/* Folding a journal's records into its history. */
#include "journal/journal.h"

#include <caskit-private/checks.h>

enum {
    USUAL_PART_SIZE = 2048,
};

int64_t caskit__limit_needed_until_ms(const limit_journal *journal) {
    const limit_history *history = &journal->history;
    int64_t held_ms = caskit__history_held_until_ms(history);
    if (history->entry_count == 0) {
        return held_ms;
    }
    int64_t last_ms = history->entries[history->entry_count - 1].time_ms;
    return CK_MAX(held_ms, last_ms + (int64_t)caskit__history_longest_ms(history));
}

typedef struct verdict_list {
    journal_verdict kept[MAX_VERDICTS]; /* Number n, from 0, is at n % MAX_VERDICTS. */
    size_t count;
    int64_t oldest_ms;
    int64_t forgotten_ms;
} verdict_list;

static void keep_verdict(verdict_list *list, journal_verdict verdict) {
    if (verdict.time_ms < list->oldest_ms) {
        list->forgotten_ms = CK_MAX(list->forgotten_ms, verdict.time_ms);
        return;
    }
    journal_verdict *place = &list->kept[list->count % MAX_VERDICTS];
    if (list->count++ >= MAX_VERDICTS) {
        list->forgotten_ms = CK_MAX(list->forgotten_ms, place->time_ms);
    }
    *place = verdict;
}

/* By a writer's name, 1 plus the place of its last verdict in a list. */
typedef struct last_places {
    uint16_t slots[2 * MAX_VERDICTS];
} last_places;

static uint16_t *last_place_of(last_places *places, const verdict_list *list, uint64_t id) {
    size_t slot = writer_of(id) % CK_COUNT(places->slots);
    while (places->slots[slot] &&
           writer_of(list->kept[places->slots[slot] - 1].id) != writer_of(id)) {
        slot = (slot + 1) % CK_COUNT(places->slots);
    }
    return &places->slots[slot];
}

/* A crowd can write any number of records between a writer's `append` and its read. So beyond the
 * recent verdicts, each other writer keeps those of its last write, which all have one time. */
static void pack_verdicts(ck_buffer *out, verdict_list *list, uint64_t reader_id) {
    size_t first = ck_less(list->count, MAX_VERDICTS);
    last_places places;
    if (list->count > RECENT_VERDICTS) {
        places = (last_places){0};
        for (size_t i = first; i < list->count; i++) {
            *last_place_of(&places, list, list->kept[i % MAX_VERDICTS].id) = i % MAX_VERDICTS + 1;
        }
    }
    int64_t time_ms = 0;
    for (size_t i = first; i < list->count; i++) {
        const journal_verdict *verdict = &list->kept[i % MAX_VERDICTS];
        if (list->count - i <= RECENT_VERDICTS ||
            (writer_of(verdict->id) != writer_of(reader_id) &&
             verdict->time_ms ==
                 list->kept[*last_place_of(&places, list, verdict->id) - 1].time_ms)) {
            caskit__verdict_encode(out, verdict, &time_ms);
        } else {
            list->forgotten_ms = CK_MAX(list->forgotten_ms, verdict->time_ms);
        }
    }
}

static void pack_head(ck_buffer *out, const limit_journal *journal, int64_t now_ms) {
    verdict_list list;
    list.count = 0;
    list.oldest_ms = now_ms - CK_VERDICT_LASTS_MS;
    list.forgotten_ms = journal->head.forgotten_ms;
    ck_reader reader = caskit__reader(journal->head.verdicts);
    for (int64_t time_ms = 0; !reader.failed && reader.next < reader.end;) {
        keep_verdict(&list, caskit__verdict_decode(&reader, &time_ms));
    }
    for (size_t i = ck_less(journal->record_count, MAX_VERDICTS); i < journal->record_count; i++) {
        keep_verdict(&list, journal->latest[i % MAX_VERDICTS]);
    }
    /* Memory on the stack spares the folds of most subjects two allocations. */
    unsigned char room[USUAL_PART_SIZE];
    ck_buffer verdicts = {.data = room, .capacity = sizeof room, .borrowed = true};
    pack_verdicts(&verdicts, &list, journal->reader_id);
    /* The history is pruned as of now, so a late record must not count behind what was dropped. */
    journal_head head = {now_ms, list.forgotten_ms, caskit__buffer_bytes(&verdicts),
                         journal->head.last_hit, journal->head.subject};
    caskit__head_encode(out, &head);
    out->failed |= verdicts.failed;
    caskit__buffer_free(&verdicts);
}

uint32_t caskit__limit_fold(ck_buffer *out, limit_journal *journal, uint64_t reach_ms,
                            int64_t now_ms) {
    caskit__history_advance(&journal->history, now_ms);
    caskit__history_compact(&journal->history, now_ms);
    unsigned char room[USUAL_PART_SIZE];
    ck_buffer body = {.data = room, .capacity = sizeof room, .borrowed = true};
    caskit__history_encode(&body, &journal->history);
    pack_head(&body, journal, now_ms);

    ck_envelope *envelope = &journal->envelope;
    envelope->version++;
    uint64_t longest_ms = CK_MAX(caskit__history_longest_ms(&journal->history), reach_ms);
    int64_t held_ms = caskit__history_held_until_ms(&journal->history) - now_ms;
    longest_ms = CK_MAX(longest_ms, (uint64_t)CK_MAX(held_ms, 0));
    envelope->expires_at_ms = now_ms + CASKIT_RATELIMIT_MAX_RESERVE_MS + 1 + (int64_t)longest_ms +
                              ck_spare_ms(longest_ms);
    envelope->body = caskit__buffer_bytes(&body);
    caskit__envelope_encode(out, envelope, &caskit__limit_kind);
    out->failed |= body.failed;
    caskit__buffer_free(&body);
    return caskit__ttl_ms(envelope->expires_at_ms, now_ms);
}
