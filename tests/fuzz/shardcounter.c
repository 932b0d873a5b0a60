#include "fuzz.h"

#include "base.h"
#include "counter_keys.h"
#include "sync/checkpoint.h"
#include "sync/cursor.h"

#include <caskit-private/checks.h>

#include <string.h>

/* Whatever is accepted can be merged or is refused as too large, and is then read back alike. */
FUZZ_TARGET(counter_base) {
    counter_base base;
    caskit_bytes name;
    if (!caskit__base_decode(&base, fuzz_body(input, "count"), &name)) {
        return;
    }
    shard_reading readings[CASKIT_SHARDCOUNTER_MAX_SHARDS] = {0};
    for (size_t i = 0; i < base.shard_count; i++) {
        uint32_t mark = CK_MAX(base.slots[i].mark, 1);
        readings[i] =
            (shard_reading){SHARD_NUMBER, mark, i % 2 ? SHARD_READ_LIMIT : -SHARD_READ_LIMIT};
    }
    if (!caskit__base_settle(&base, readings, CK_COUNT(readings)) ||
        !caskit__base_fold(&base, readings)) {
        return;
    }
    ck_buffer out = {0};
    caskit__base_encode(&out, &base, name);
    counter_base again;
    caskit_bytes name_again;
    fuzz_check(caskit__base_decode(&again, caskit__buffer_bytes(&out), &name_again));
    fuzz_check(name.data ? caskit__bytes_equal(name, name_again) : !name_again.data);
    fuzz_check(again.seed == base.seed && again.counted == base.counted && again.lost == base.lost);
    fuzz_check(caskit__base_lists(&again, readings, CK_COUNT(readings)));
    caskit__buffer_free(&out);
}

FUZZ_TARGET(counter_shard) {
    shard_reading reading;
    fuzz_check(!caskit__shard_decode(&reading, input, 0));
    if (caskit__shard_decode(&reading, input, 1)) {
        fuzz_check(reading.value >= -SHARD_ORIGIN && reading.value <= SHARD_ORIGIN);
        fuzz_check(reading.state == SHARD_NUMBER || reading.value == 0);
    }
}

static bool same_names(name_list *a, name_list *b) {
    caskit__names_make_distinct(a);
    caskit__names_make_distinct(b);
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++) {
        same = caskit__bytes_equal(a->at[i], b->at[i]);
    }
    return same;
}

/* A compaction keeps each name and any sign of a loss, and any offset is safe to read or trim at.
 */
FUZZ_TARGET(counter_feed) {
    feed_value feed;
    if (!caskit__feed_decode(&feed, input)) {
        return;
    }
    feed_position first = {feed.origin, feed.since};
    feed_news before = {0};
    fuzz_check(caskit__feed_read(&feed, first, &before) || before.incomplete);
    ck_buffer out = {0};
    caskit__feed_compact(&out, &feed);
    feed_value compacted;
    feed_news after = {0};
    /* It fails only for offsets past 2^62, and the key is then replaced like a damaged one. */
    if (caskit__feed_decode(&compacted, caskit__buffer_bytes(&out))) {
        fuzz_check(caskit__feed_read(&compacted, first, &after));
        fuzz_check(after.incomplete == before.incomplete);
        fuzz_check(same_names(&before.names, &after.names));
    }
    feed_position end = caskit__feed_end(&feed);
    feed_position anywhere = {feed.origin, end.offset + 1 - input.size % (feed.notices.size + 3)};
    caskit__feed_read(&feed, anywhere, &after);
    caskit__feed_trim(&feed, anywhere);
    fuzz_check(caskit__feed_end(&feed).offset == end.offset);
    caskit__names_free(&before.names);
    caskit__names_free(&after.names);
    caskit__buffer_free(&out);
}

static caskit_bytes text_in(const ck_buffer *buffer) {
    return (caskit_bytes){buffer->data, buffer->size - 1};
}

FUZZ_TARGET(counter_cursor) {
    sync_cursor cursor;
    sync_cursor again;
    ck_buffer unpacked[2] = {0};
    ck_buffer out = {0};
    if (caskit__cursor_decode(&cursor, input, &unpacked[0])) {
        caskit__cursor_encode(&out, &cursor);
        fuzz_check(caskit__cursor_decode(&again, text_in(&out), &unpacked[1]));
        fuzz_check(again.family == cursor.family && again.sweep.again == cursor.sweep.again);
        fuzz_check(again.witnesses == cursor.witnesses);
        fuzz_check(again.tag.id == cursor.tag.id && again.tag.rank == cursor.tag.rank);
        fuzz_check(again.refused.size == cursor.refused.size);
        fuzz_check(caskit__sweep_at_same_place(&again.sweep, &cursor.sweep));
        fuzz_check(memcmp(again.positions, cursor.positions, sizeof cursor.positions) == 0);
    }
    caskit__buffer_free(&unpacked[0]);
    caskit__buffer_free(&unpacked[1]);
    caskit__buffer_free(&out);
}

/* A take-over can outrank whatever is accepted. */
FUZZ_TARGET(counter_binding) {
    table_tag tag = caskit__binding_decode(input);
    fuzz_check(tag.rank < INT64_MAX);
    ck_buffer out = {0};
    caskit__binding_encode(&out, tag);
    table_tag again = caskit__binding_decode(caskit__buffer_bytes(&out));
    fuzz_check(again.id == tag.id && again.rank == tag.rank);
    caskit__buffer_free(&out);
}

/* A row with any checkpoint takes a base or overflows, and gains nothing from it a second time. */
FUZZ_TARGET(counter_checkpoint) {
    counter_row row = {.exists = true};
    if (!caskit__checkpoint_decode(&row.checkpoint, input)) {
        return;
    }
    counter_base base = {.counted = 5, .shard_count = 2};
    base.slots[0] = (base_slot){.mark = CK_MAX((uint32_t)row.checkpoint.shards[0].id, 1),
                                .reading = -SHARD_READ_LIMIT};
    base.slots[1] = (base_slot){.mark = CK_MAX((uint32_t)row.checkpoint.shards[1].id, 1),
                                .reading = SHARD_READ_LIMIT};
    if (!caskit__row_total(&row, &base, &row.total)) {
        return;
    }
    caskit__checkpoint_advance(&row.checkpoint, &base, 1);
    ck_buffer out = {0};
    caskit__checkpoint_encode(&out, &row.checkpoint);
    counter_row again = {.exists = true, .total = row.total};
    fuzz_check(caskit__checkpoint_decode(&again.checkpoint, text_in(&out)));
    fuzz_check(caskit__row_total(&again, &base, &again.total) && again.total == row.total);
    fuzz_check(!caskit__checkpoint_advance(&again.checkpoint, &base, 1));
    caskit__buffer_free(&out);
}

/* Any key under a family's is safe to take apart, and a name is never longer than its key. */
FUZZ_TARGET(counter_key) {
    static const ck_key family = {1, "f"};
    ck_key key = {2, "f:"};
    for (const char *next = input.data; key.size < CK_MIN(input.size + 2, CK_MAX_KEY_SIZE);
         next++) {
        key.text[key.size++] = *next;
    }
    ck_key base;
    unsigned char room[CK_MAX_KEY_SIZE];
    size_t index;
    if (caskit__split_shard_key(&key, &family, &base, &index)) {
        fuzz_check(base.size < key.size && key.text[base.size] == ':');
        fuzz_check(caskit__name_in_key(&base, &family, room).size <= base.size - 2U);
    }
}
