#include "tail.h"

#include <caskit-private/checks.h>

#include <string.h>

enum {
    TIME_BYTES = 6,
    NONCE_BYTES = 6,
    SEED_BYTES = 8,
    /* A record begins with its ID, and a verdict is nothing else. */
    ID_BYTES = TIME_BYTES + NONCE_BYTES,

    /* The head: the room, the latest time among the dropped verdicts, and those that are kept. */
    FORGOTTEN_AT = 1,
    VERDICTS_AT = FORGOTTEN_AT + TIME_BYTES,
    LAST_VERDICT_AT = VERDICTS_AT + (KEPT_VERDICTS - 1) * ID_BYTES,
};

_Static_assert(RECORD_BYTES == ID_BYTES + SEED_BYTES, "a record is its ID and a seed");
_Static_assert(TAIL_HEAD_BYTES == LAST_VERDICT_AT + ID_BYTES, "the verdicts end the head");

static void put_number(unsigned char *to, uint64_t number, size_t size) {
    for (; size-- > 0; number >>= 8) {
        to[size] = (unsigned char)number;
    }
}

static uint64_t get_number(const unsigned char *from, size_t size) {
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++) {
        number = number << 8 | from[i];
    }
    return number;
}

static int64_t get_time(const unsigned char *from) {
    return (int64_t)get_number(from, TIME_BYTES);
}

static void put_id(unsigned char *to, const bloom_record *record) {
    put_number(to, (uint64_t)record->time_ms, TIME_BYTES);
    put_number(to + TIME_BYTES, record->nonce, NONCE_BYTES);
}

void caskit__tail_encode_record(ck_buffer *out, const bloom_record *record) {
    unsigned char bytes[RECORD_BYTES];
    put_id(bytes, record);
    put_number(bytes + ID_BYTES, record->seed, SEED_BYTES);
    caskit__buffer_append(out, bytes, sizeof bytes);
}

bool caskit__tail_open(bloom_tail *tail, caskit_bytes bytes) {
    if (bytes.size < TAIL_HEAD_BYTES || (bytes.size - TAIL_HEAD_BYTES) % RECORD_BYTES != 0) {
        return false;
    }
    const unsigned char *head = bytes.data;
    *tail = (bloom_tail){.head = head,
                         .room = head[0],
                         .record_count = (bytes.size - TAIL_HEAD_BYTES) / RECORD_BYTES};
    return tail->room <= MAX_RECORDS;
}

static const unsigned char *record_at(const bloom_tail *tail, size_t index) {
    return tail->head + TAIL_HEAD_BYTES + index * RECORD_BYTES;
}

static size_t counted_records(const bloom_tail *tail) {
    return CK_MIN(tail->record_count, tail->room);
}

bool caskit__tail_replay(bloom_edit *edit, const bloom_layout *layout) {
    bloom_tail *tail = &edit->tail;
    for (size_t i = 0; i < counted_records(tail); i++) {
        const unsigned char *record = record_at(tail, i);
        bloom_moment moment = caskit__bloom_moment(layout, get_time(record));
        bloom_entry entry = {.seed = get_number(record + ID_BYTES, SEED_BYTES)};
        /* In doubt it would be neither "new" nor "seen", and no verdict could say so. */
        if (!page_in_doubt(&edit->page, &moment) &&
            !caskit__page_add(edit, &moment, &entry, 1, &tail->answers[i])) {
            return false;
        }
    }
    edit->changed = false;
    return true;
}

bool caskit__tail_find(const bloom_tail *tail, const bloom_record *record,
                       caskit_bloom_answer *answer) {
    unsigned char id[ID_BYTES];
    put_id(id, record);
    for (size_t i = 0; tail->head && i < KEPT_VERDICTS; i++) {
        if (memcmp(tail->head + VERDICTS_AT + i * ID_BYTES, id, ID_BYTES) == 0) {
            *answer = CASKIT_BLOOM_NEW;
            return true;
        }
    }
    for (size_t i = 0; i < tail->record_count; i++) {
        if (memcmp(record_at(tail, i), id, ID_BYTES) == 0) {
            *answer = i < tail->room ? tail->answers[i] : CASKIT_BLOOM_UNKNOWN;
            return true;
        }
    }
    return false;
}

bool caskit__tail_may_have_forgotten(const bloom_tail *tail, const bloom_record *record) {
    return tail->head && record->time_ms <= get_time(tail->head + FORGOTTEN_AT);
}

bool caskit__tail_holds_items(const bloom_tail *tail, const bloom_moment *moment) {
    bool holds = false;
    for (size_t i = 0; i < counted_records(tail); i++) {
        bloom_moment then = caskit__bloom_moment(moment->layout, get_time(record_at(tail, i)));
        holds |= layer_is_live(&(bloom_layer){.slice = then.slice}, moment);
    }
    return holds;
}

static void keep_verdict(unsigned char *head, const unsigned char *record) {
    unsigned char *oldest = head + VERDICTS_AT;
    if (get_time(oldest) > get_time(head + FORGOTTEN_AT)) {
        memcpy(head + FORGOTTEN_AT, oldest, TIME_BYTES);
    }
    memmove(oldest, oldest + ID_BYTES, LAST_VERDICT_AT - VERDICTS_AT);
    memcpy(head + LAST_VERDICT_AT, record, ID_BYTES);
}

void caskit__tail_fold(ck_buffer *out, const bloom_tail *tail, size_t room) {
    unsigned char head[TAIL_HEAD_BYTES] = {0};
    if (tail->head) {
        memcpy(head, tail->head, sizeof head);
    }
    head[0] = (unsigned char)room;
    for (size_t i = 0; tail->head && i < counted_records(tail); i++) {
        if (tail->answers[i] == CASKIT_BLOOM_NEW) {
            keep_verdict(head, record_at(tail, i));
        }
    }
    caskit__buffer_append(out, head, sizeof head);
}
