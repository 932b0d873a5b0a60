/* What a long input costs: each batch must write a page only once. */
#include "filter_case.h"
#include "item_chunks.h"

#include <harness/shell.h>

enum {
    ITEMS = 5000,
    PAGES = 300,
    ROOM = 700,
};

/* Returns how many times a page came up again in a later chunk. */
static size_t take_all_chunks(size_t distinct) {
    static size_t numbers[ITEMS];
    static caskit_bytes items[ITEMS];
    for (size_t i = 0; i < ITEMS; i++) {
        numbers[i] = i % distinct;
        items[i] = (caskit_bytes){&numbers[i], sizeof numbers[i]};
    }
    size_t part_of[PAGES] = {0}, next_index[PAGES] = {0};
    size_t total = 0, revisits = 0;
    item_chunks chunks;
    require(caskit__item_chunks_begin(&chunks, items, ITEMS, PAGES, ROOM));
    for (size_t chunk = 1, count; (count = caskit__item_chunks_next(&chunks)) > 0; chunk++) {
        assert_in_range(count, 1, ROOM);
        for (const bloom_entry *entry = chunks.entries; entry < chunks.entries + count; entry++) {
            bloom_entry wanted;
            caskit__entries_hash(&wanted, &items[entry->index], 1, PAGES);
            assert_true(entry->seed == wanted.seed && entry->page == wanted.page);
            assert_in_range(entry->index, next_index[entry->page], ITEMS - 1);
            next_index[entry->page] = entry->index + 1;
            revisits += part_of[entry->page] != 0 && part_of[entry->page] != chunk;
            part_of[entry->page] = chunk;
        }
        total += count;
    }
    caskit__item_chunks_end(&chunks);
    assert_int_equal(total, ITEMS);
    return revisits;
}

static void chunks_hold_each_item_once_and_share_no_page(void **state) {
    assert_int_equal(take_all_chunks(ITEMS), 0);
    assert_int_equal(take_all_chunks(1), ITEMS / ROOM);
}

static uint64_t passes_of(const char *command, uint64_t pages) {
    uint64_t before = sum_of_stat("cmd_set");
    assert_prints(shell("%s --timeout 60s | wc -l", command), 0, "2200000\n");
    return (sum_of_stat("cmd_set") - before + pages / 2) / pages;
}

/* More lines than the least batch holds, and than a chunk of a batch does. */
static void dedup_sizes_its_batches_to_the_filter_and_spans_files(void **state) {
    shell("seq -f 'line-%%010.0f' 2200000 | split -l 200000");
    uint64_t pages = report_of(create_filter(fixture.client, EXACT(.capacity = 3000000))).pages;
    assert_int_equal(passes_of("caskit dedup f x??", pages), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILTER_TEST(chunks_hold_each_item_once_and_share_no_page),
        FILTER_TEST(dedup_sizes_its_batches_to_the_filter_and_spans_files),
    };
    return RUN_TESTS(tests, 3);
}
