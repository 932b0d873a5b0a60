/* Single adds to small pages, which are appended as records. */
#include "filter_case.h"
#include "tail.h"

#include <harness/shell.h>
#include <harness/tap.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SETTINGS EXACT(.capacity = 20000)

enum {
    ON_PAGE = 40,
    /* The writer of this record of a tail folds it. */
    FOLDING_RECORD = 10,
};

/* Items of the first page. */
static uint64_t on_page[ON_PAGE];

static caskit_bloom *small_paged(caskit_client *client, caskit_bloom_settings settings) {
    caskit_bloom *filter = create_filter(client, settings);
    uint32_t pages = (uint32_t)report_of(filter).pages;
    require(pages >= 50);
    for (uint64_t number = 0, found = 0; found < ON_PAGE; number++) {
        bloom_entry entry;
        caskit__entries_hash(&entry, &(caskit_bytes){&number, sizeof number}, 1, pages);
        on_page[found] = number;
        found += entry.page == 0;
    }
    return filter;
}

static tally add(caskit_bloom *filter, size_t index) {
    return add_range(filter, on_page[index], 1);
}

static tally add_together(caskit_bloom *filter, const size_t *indexes, size_t count) {
    caskit_bytes items[ON_PAGE];
    for (size_t i = 0; i < count; i++) {
        items[i] = (caskit_bytes){&on_page[indexes[i]], sizeof on_page[0]};
    }
    return add_items(filter, items, count);
}

static void add_singly(caskit_bloom *filter, size_t first, size_t count) {
    for (size_t i = first; i < first + count; i++) {
        assert_int_equal(add(filter, i).fresh, 1);
    }
}

static size_t count_present(caskit_bloom *filter, size_t count) {
    size_t present = 0;
    for (size_t i = 0; i < count; i++) {
        present += check_range(filter, on_page[i], 1).present;
    }
    return present;
}

static size_t first_page_size(const caskit_bloom *filter) {
    size_t size;
    free(server_get(&fixture.servers[0], page_key(filter, 0), &size));
    return size;
}

static uint64_t traffic(void) {
    return sum_of_stat("bytes_read") + sum_of_stat("bytes_written");
}

static void an_add_takes_one_round_trip_and_under_2000_bytes_whoever_wrote_last(void **state) {
    test_clock clock = TEST_CLOCK();
    create_filter(fixture.client, CASKIT_BLOOM_SETTINGS(.capacity = 100000, .error_rate = 0.01));
    caskit_client *clients[4];
    caskit_bloom *filters[COUNT(clients)];
    for (size_t i = 0; i < COUNT(clients); i++) {
        clients[i] =
            test_client(&CASKIT_CLIENT_OPTIONS(.transport = CASKIT_TRANSPORT_PIPELINED), &clock);
        filters[i] = open_filter(clients[i], NULL);
    }
    const uint64_t adds = 4000;
    uint64_t bytes = traffic();
    uint64_t waited = 0;
    for (uint64_t i = 0; i < adds; i++) {
        uint64_t before = counts_of(clients[i % COUNT(clients)]).round_trips;
        assert_int_equal(add_range(filters[i % COUNT(clients)], i, 1).fresh, 1);
        waited += counts_of(clients[i % COUNT(clients)]).round_trips - before;
    }
    bytes = (traffic() - bytes) / adds;
    print_message("%d bytes an add\n", (int)bytes);
    assert_in_range(bytes, 1000, 2000);
    /* An append can overtake another client's fold. */
    assert_in_range(waited, adds, adds + adds / 50);
}

static void one_of_32_processes_or_threads_is_told_new(void **state) {
    assert_one_winner_each(small_paged(fixture.client, SETTINGS), race_processes);
    flush_servers();
    assert_one_winner_each(small_paged(fixture.client, SETTINGS), race_threads);
}

typedef struct add_race {
    caskit_bloom *filter;
    _Atomic size_t fresh[RACED_ITEMS];
    _Atomic size_t unknown[RACED_ITEMS];
} add_race;

static bool add_to_one_page(void *context, size_t index) {
    add_race *race = context;
    for (size_t i = 0; i < RACED_ITEMS; i++) {
        size_t item = (index + i) % RACED_ITEMS;
        tally added = add(race->filter, item);
        race->fresh[item] += added.fresh;
        race->unknown[item] += added.status == CASKIT_OUTCOME_UNKNOWN;
        if (added.status != CASKIT_OK && added.status != CASKIT_OUTCOME_UNKNOWN) {
            return false;
        }
    }
    return true;
}

static void a_crowd_on_one_page_loses_no_item_and_leaves_a_short_tail(void **state) {
    add_race *race = shared_memory(sizeof *race);
    race->filter = small_paged(fixture.client, SETTINGS);
    size_t folded = first_page_size(race->filter);
    assert_int_equal(race_processes(RACERS, add_to_one_page, race), 0);
    for (size_t item = 0; item < RACED_ITEMS; item++) {
        assert_in_range(race->fresh[item], race->unknown[item] ? 0 : 1, 1);
    }
    assert_int_equal(count_present(race->filter, RACED_ITEMS), RACED_ITEMS);
    assert_in_range(first_page_size(race->filter), folded,
                    folded + (size_t)MAX_RECORDS * RECORD_BYTES);
}

/* A rival who adds items between a write and the read after it. */
typedef struct interloper {
    caskit_bloom *filter;
    size_t first;
    size_t count;
    tap_action for_write;
    bool has_seen_write;
} interloper;

static tap_action add_after_write(void *context, const tap_step *step) {
    interloper *rival = context;
    if (step->command && !rival->has_seen_write) {
        rival->has_seen_write = true;
        return rival->for_write;
    }
    if (rival->has_seen_write && !step->command) {
        add_singly(rival->filter, rival->first, rival->count);
        /* Its read follows its folds, which nobody waits for. */
        count_present(rival->filter, 1);
        rival->count = 0;
    }
    return TAP_PASS;
}

static caskit_bloom *beside(interloper plan) {
    static interloper rival;
    rival = plan;
    return open_filter(tap_client(test_client(NULL, NULL), add_after_write, &rival), NULL);
}

static void a_fold_between_an_append_and_its_read_keeps_the_answer(void **state) {
    caskit_bloom *filter = small_paged(fixture.client, SETTINGS);
    size_t folded = first_page_size(filter);
    add_singly(filter, 30, FOLDING_RECORD - KEPT_VERDICTS);
    assert_int_equal(
        add(beside((interloper){filter, 1, KEPT_VERDICTS - 1, TAP_PASS, false}), 0).fresh, 1);
    assert_int_equal(first_page_size(filter), folded);
    add_singly(filter, 35, FOLDING_RECORD - KEPT_VERDICTS);
    /* A record of the same millisecond as a dropped verdict could be the one that was dropped. */
    sleep_ms(2);
    assert_int_equal(
        add(beside((interloper){filter, 10, KEPT_VERDICTS - 1, TAP_PASS, false}), 0).seen, 1);
    assert_int_equal(first_page_size(filter), folded);
}

static void a_sparse_batch_takes_one_round_trip_though_items_share_pages(void **state) {
    test_clock clock = TEST_CLOCK();
    caskit_client *client =
        test_client(&CASKIT_CLIENT_OPTIONS(.transport = CASKIT_TRANSPORT_PIPELINED), &clock);
    caskit_bloom *filter = small_paged(client, SETTINGS);
    uint64_t before = counts_of(client).round_trips;
    for (size_t i = 0; i < 30; i += 2) {
        assert_int_equal(add_together(filter, (size_t[]){i, i + 1}, 2).fresh, 2);
    }
    tally twice = add_together(filter, (size_t[]){30, 30}, 2);
    require(twice.fresh == 1 && twice.seen == 1);
    assert_int_equal(counts_of(client).round_trips - before, 16);
    assert_int_equal(count_present(filter, ON_PAGE), 31);
}

/* The fold leaves no trace of the first record, whose item then goes by `cas`. */
static void an_item_with_a_verdict_is_not_added_again_with_its_neighbour(void **state) {
    caskit_bloom *filter = small_paged(fixture.client, SETTINGS);
    add_singly(filter, 0, FOLDING_RECORD - 3);
    sleep_ms(2);
    caskit_bloom *overtaken = beside((interloper){filter, 20, 1, TAP_PASS, false});
    tally added = add_together(overtaken, (size_t[]){0, 30}, 2);
    require(added.seen == 1 && added.fresh == 1);
}

static tap_action refuse_folds(void *context, const tap_step *step) {
    return step->command && step->command->verb == CK_CAS ? TAP_REFUSE : TAP_PASS;
}

static void of_a_pair_that_overfills_a_tail_both_are_new(void **state) {
    caskit_bloom *filter = small_paged(fixture.client, SETTINGS);
    size_t folded = first_page_size(filter);
    add_singly(open_filter(tap_client(test_client(NULL, NULL), refuse_folds, NULL), NULL), 0,
               MAX_RECORDS - 1);
    assert_int_equal(first_page_size(filter), folded + (size_t)(MAX_RECORDS - 1) * RECORD_BYTES);
    assert_int_equal(add_together(filter, (size_t[]){MAX_RECORDS - 1, MAX_RECORDS}, 2).fresh, 2);
    assert_int_equal(count_present(filter, ON_PAGE), MAX_RECORDS + 1);
}

static void an_add_whose_verdict_was_dropped_is_unknown_and_never_seen(void **state) {
    caskit_bloom *filter = small_paged(fixture.client, SETTINGS);
    tally added = add(beside((interloper){filter, 1, FOLDING_RECORD - 1, TAP_PASS, false}), 0);
    assert_status(added.status, CASKIT_OUTCOME_UNKNOWN);
    assert_int_equal(added.unknown, 1);
    assert_int_equal(count_present(filter, 1), 1);
}

static void a_lost_reply_to_an_append_is_settled_by_the_record_or_its_verdict(void **state) {
    caskit_bloom *filter = small_paged(fixture.client, SETTINGS);
    assert_int_equal(add(beside((interloper){filter, 0, 0, TAP_LOSE_REPLY, false}), 0).fresh, 1);
    add_singly(filter, 30, FOLDING_RECORD - KEPT_VERDICTS - 1);
    assert_int_equal(add(beside((interloper){filter, 2, 5, TAP_LOSE_REPLY, false}), 1).fresh, 1);
    assert_status(add(beside((interloper){filter, 0, 0, TAP_LOSE_REQUEST, false}), 9).status,
                  CASKIT_OUTCOME_UNKNOWN);
}

static void a_cas_that_is_sent_again_erases_no_record(void **state) {
    caskit_bloom *filter = small_paged(fixture.client, SETTINGS);
    caskit_bloom *unlucky = beside((interloper){filter, 4, 1, TAP_LOSE_REQUEST, false});
    assert_int_equal(add_together(unlucky, (size_t[]){0, 1, 2, 3}, 4).fresh, 4);
    assert_int_equal(count_present(filter, 5), 5);
}

static void a_save_a_union_a_repair_and_a_local_copy_all_have_the_records(void **state) {
    caskit_bloom *filter = small_paged(fixture.client, SETTINGS);
    size_t folded = first_page_size(filter);
    add_singly(filter, 0, 3);
    assert_int_equal(first_page_size(filter), folded + 3 * (size_t)RECORD_BYTES);
    caskit_bloom *copying =
        open_filter(fixture.client, &CASKIT_BLOOM_OPTIONS(.local_copy_bytes = 1 << 20));
    assert_int_equal(count_present(copying, 3), 3);
    assert_prints(shell("caskit bloom save f saved && caskit bloom load g saved && "
                        "caskit bloom create h --capacity 20000 --error-rate 1e-9 && "
                        "caskit bloom add h own && caskit bloom union h f && "
                        "caskit bloom check h own && for each in g h; do "
                        "caskit bloom info $each | grep items; done"),
                  0, "new\npresent\nestimated_items\t3\nestimated_items\t4\n");
    delete_key(page_key(filter, 1));
    assert_warns(shell("echo stranger | caskit bloom repair f >/dev/null"), 4, "lack about 3");
}

static void a_windowed_record_counts_in_the_slice_of_its_add(void **state) {
    test_clock clock = TEST_CLOCK();
    caskit_bloom *filter = small_paged(test_client(NULL, &clock), WINDOWED(20000, 1000));
    uint64_t bytes = report_of(filter).bytes;
    for (size_t i = 0; i < ON_PAGE; i++) {
        add_singly(filter, i, 1);
        test_clock_advance_ms(&clock, 1000);
        assert_int_equal(check_range(filter, on_page[i], 1).present, 1);
        assert_int_equal(add(filter, i).seen, 1);
        test_clock_advance_ms(&clock, 1000);
        assert_int_equal(check_range(filter, on_page[i], 1).present, 1);
        test_clock_advance_ms(&clock, 500);
        assert_int_equal(check_range(filter, on_page[i], 1).absent, 1);
        assert_int_equal(report_of(filter).bytes, bytes);
    }
}

static void a_lost_page_takes_single_adds_and_never_says_new(void **state) {
    caskit_bloom *filter = small_paged(fixture.client, SETTINGS);
    add_singly(filter, 0, 1);
    delete_key(page_key(filter, 0));
    for (size_t i = 0; i < ON_PAGE; i++) {
        tally added = add(filter, i);
        require(added.status == CASKIT_OK && added.unknown == 1);
        assert_int_equal(add(filter, i).seen, 1);
    }
}

static void a_full_page_refuses_appends_of_newcomers_too(void **state) {
    caskit_bloom *filter =
        small_paged(fixture.client, EXACT(.capacity = 20000, .kind = CASKIT_BLOOM_FIXED));
    assert_status(add_range(filter, 1000000, 100000).status, CASKIT_OVER_LIMIT);
    size_t refused = 0;
    for (size_t i = 0; i < ON_PAGE; i++) {
        caskit_bloom *newcomer = open_filter(fixture.client, NULL);
        uint64_t item = 2000000 + i;
        bool is_refused = add_range(newcomer, item, 1).status == CASKIT_OVER_LIMIT;
        assert_int_equal(check_range(filter, item, 1).absent, is_refused);
        refused += is_refused;
    }
    require(refused > 0);
}

static void a_run_of_seen_items_stops_costing_writes(void **state) {
    caskit_bloom *filter = small_paged(fixture.client, SETTINGS);
    add_range(filter, 0, 2000);
    uint64_t writes = sum_of_stat("cmd_set");
    for (uint64_t i = 0; i < 1000; i++) {
        assert_int_equal(add_range(filter, i, 1).seen, 1);
    }
    assert_in_range(sum_of_stat("cmd_set") - writes, 0, 20);
    assert_int_equal(add_range(filter, 5000, 1).fresh, 1);
}

static void a_union_names_large_pages_as_the_difference(void **state) {
    assert_warns(shell("caskit bloom create a --capacity 1M && "
                       "caskit bloom create b --capacity 1M --large-pages && "
                       "caskit bloom create b --capacity 1M && caskit bloom union b a"),
                 3, "create the source with --large-pages");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILTER_TEST(an_add_takes_one_round_trip_and_under_2000_bytes_whoever_wrote_last),
        FILTER_TEST(one_of_32_processes_or_threads_is_told_new),
        FILTER_TEST(a_crowd_on_one_page_loses_no_item_and_leaves_a_short_tail),
        FILTER_TEST(a_fold_between_an_append_and_its_read_keeps_the_answer),
        FILTER_TEST(a_sparse_batch_takes_one_round_trip_though_items_share_pages),
        FILTER_TEST(an_item_with_a_verdict_is_not_added_again_with_its_neighbour),
        FILTER_TEST(of_a_pair_that_overfills_a_tail_both_are_new),
        FILTER_TEST(an_add_whose_verdict_was_dropped_is_unknown_and_never_seen),
        FILTER_TEST(a_lost_reply_to_an_append_is_settled_by_the_record_or_its_verdict),
        FILTER_TEST(a_cas_that_is_sent_again_erases_no_record),
        FILTER_TEST(a_save_a_union_a_repair_and_a_local_copy_all_have_the_records),
        FILTER_TEST(a_windowed_record_counts_in_the_slice_of_its_add),
        FILTER_TEST(a_lost_page_takes_single_adds_and_never_says_new),
        FILTER_TEST(a_full_page_refuses_appends_of_newcomers_too),
        FILTER_TEST(a_run_of_seen_items_stops_costing_writes),
        FILTER_TEST(a_union_names_large_pages_as_the_difference),
    };
    return RUN_TESTS(tests, 1);
}
