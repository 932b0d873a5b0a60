/* What the statistics of a server prove about its losses, on replies that are written out here. */
#include <harness/harness.h>

#include "servers/loss_history.h"

#include <stdio.h>

/* Later lines replace earlier ones. A held lock is in class 8. */
#define STATS "time 1800001000\nuptime 1000\ncurr_items 900\ntotal_items 5000\nevictions 0\n"
#define SETTINGS "oldest 0\nevictions on\ngrowth_factor 1.25\nlru_segmented yes\n"
#define SLABS                                                                                      \
    "2:chunk_size 120\n2:total_pages 9\n8:chunk_size 480\n8:total_pages 1\n8:free_chunks 70\n"     \
    "9:chunk_size 600\n9:total_pages 1\n9:free_chunks 50\n12:chunk_size 1184\n12:total_pages 9\n"
#define ITEMS "items:2:number 1\nitems:8:number 1\nitems:9:number 1\nitems:12:number 1\n"
#define EVICTING "items:8:evicted 7\nitems:8:moves_to_warm 1\n"
#define SINCE_START_S 997

static ck_loss_note note;
static ck_loss_history history;
static ck_loss_query query = {.least_size = 330, .most_size = 480, .longest_ttl_ms = 33000};
static ck_placement_change change;

/* Each reading goes by the note of the one before, through its stored form. */
static ck_intact read_later(int seconds, const char *stats, const char *settings,
                            const char *items) {
    char lines[3][1000];
    snprintf(lines[0], sizeof lines[0], STATS "time %d\nuptime %d\n%s", 1800001000 + seconds,
             1000 + seconds, stats);
    snprintf(lines[1], sizeof lines[1], SETTINGS "%s", settings);
    snprintf(lines[2], sizeof lines[2], ITEMS "%s", items);
    ck_server_report report;
    require(caskit__report_parse(&report, caskit_str(lines[0]), caskit_str(lines[1]),
                                 CASKIT_STR(SLABS), caskit_str(lines[2])));
    ck_buffer stored = {0};
    ck_loss_note earlier;
    caskit__loss_note_encode(&stored, &note);
    caskit__loss_note_decode(&earlier, caskit__buffer_bytes(&stored), &report);
    caskit__buffer_free(&stored);
    caskit__loss_history_make(&history, &report, change, &earlier, &note);
    return caskit__loss_history_answer(&history, &query, 0);
}

static ck_intact read_first(const char *stats, const char *settings, const char *items) {
    note.count = 0;
    return read_later(0, stats, settings, items);
}

#define assert_intact(intact, seconds, why)                                                        \
    do {                                                                                           \
        ck_intact found = intact;                                                                  \
        assert_int_equal(found.for_ms, (seconds)*1000);                                            \
        assert_int_equal(found.cause, why);                                                        \
    } while (0)

static void a_start_and_a_flush_are_dated_by_the_server(void **state) {
    assert_intact(read_first("", "", ""), SINCE_START_S, CK_LOSS_START);
    assert_intact(read_first("cmd_flush 1\n", "oldest 1039\n", ""), 18, CK_LOSS_FLUSH);
    assert_intact(read_first("cmd_flush 1\n", "oldest 1060\n", ""), 0, CK_LOSS_FLUSH);
    assert_intact(read_first("cmd_flush 1\n", "flush_enabled no\n", ""), SINCE_START_S,
                  CK_LOSS_START);
}

static void a_pending_flush_passes_once_the_note_shows_it_unchanged(void **state) {
    assert_intact(read_first("cmd_flush 2\n", "oldest 4000\n", ""), 0, CK_LOSS_FLUSH);
    assert_intact(read_later(40, "cmd_flush 2\n", "oldest 4000\n", ""), 38, CK_LOSS_FLUSH);
    assert_intact(read_later(41, "cmd_flush 4\n", "oldest 4000\n", ""), 0, CK_LOSS_FLUSH);
    assert_intact(read_first("cmd_flush 2\n", "", ""), 0, CK_LOSS_FLUSH);
}

static void only_evictions_of_the_sizes_asked_about_count(void **state) {
    assert_intact(read_first("evictions 9\n", "", "items:2:evicted 5\nitems:12:evicted 4\n"),
                  SINCE_START_S, CK_LOSS_START);
    assert_intact(read_first("evictions 9\n", "", "items:9:evicted 9\n"), 0, CK_LOSS_EVICTION);
    assert_intact(read_first("evictions 7\n", "temp_lru yes\ntemporary_ttl 33\n", EVICTING),
                  SINCE_START_S, CK_LOSS_START);
    assert_intact(read_first("evictions 7\n", "temp_lru yes\ntemporary_ttl 32\n", EVICTING), 0,
                  CK_LOSS_EVICTION);
}

static void the_age_of_the_cold_queue_counts_only_if_no_item_was_ever_warm(void **state) {
    assert_intact(read_first("evictions 7\n", "",
                             EVICTING "items:8:age 900\nitems:8:evicted_time 900\n"
                                      "items:8:age_hot 12\n"),
                  10, CK_LOSS_EVICTION);
    assert_intact(read_first("evictions 7\n", "", "items:8:evicted 7\nitems:8:age 900\n"), 898,
                  CK_LOSS_EVICTION);
}

static void a_class_passes_while_an_item_from_before_the_note_is_cold(void **state) {
    const struct {
        int seconds, moves, intact_s;
    } readings[] = {{0, 0, 0}, {50, 400, 48}, {70, 600, 68}, {120, 1100, 48}, {121, 9000, 0}};
    note.count = 0;
    for (size_t i = 0; i < COUNT(readings); i++) {
        char items[200];
        snprintf(items, sizeof items,
                 EVICTING
                 "items:8:number_cold 1000\nitems:8:evicted %d\nitems:8:moves_to_cold %d\n",
                 readings[i].moves + 7, readings[i].moves);
        assert_intact(read_later(readings[i].seconds, "evictions 7\n", "", items),
                      (uint64_t)readings[i].intact_s, CK_LOSS_EVICTION);
    }
}

static void an_empty_class_and_a_reset_of_the_counts_hide_nothing(void **state) {
    assert_intact(read_first("evictions 7\n", "", "items:9:number 0\n"), 0, CK_LOSS_EVICTION);
    assert_intact(read_later(40, "evictions 7\n", "", "items:9:number 0\n"), 38, CK_LOSS_EVICTION);
    assert_intact(read_first("total_items 30\n", "", ""), 0, CK_LOSS_EVICTION);
    assert_intact(read_later(40, "total_items 40\n", "", ""), 38, CK_LOSS_EVICTION);
    assert_intact(read_later(41, "total_items 1\n", "", ""), 0, CK_LOSS_EVICTION);
}

static void the_drops_of_the_slab_mover_count_while_it_runs_too(void **state) {
    const char *dropped = "slab_reassign_evictions_nomem 3\n";
    assert_intact(read_first(dropped, "", ""), 0, CK_LOSS_PAGE_MOVE);
    assert_intact(read_later(40, dropped, "", ""), 38, CK_LOSS_PAGE_MOVE);
    assert_intact(read_first("slab_reassign_evictions_nomem 0\nslab_reassign_running 1\n", "", ""),
                  0, CK_LOSS_PAGE_MOVE);
    assert_intact(read_first("slab_reassign_running 1\n", "", ""), SINCE_START_S, CK_LOSS_START);
}

static void the_note_of_an_earlier_life_proves_nothing(void **state) {
    read_first("evictions 7\n", "", EVICTING);
    assert_intact(read_later(40, "evictions 7\ntime 1800009000\n", "", EVICTING), 0,
                  CK_LOSS_EVICTION);
}

static void a_change_of_the_list_is_a_loss(void **state) {
    change = (ck_placement_change){.at_ms = 1000000, .now_ms = 1100000};
    assert_intact(read_first("", "", ""), 0, CK_LOSS_PLACEMENT);
    assert_intact(read_later(40, "", "", ""), 38, CK_LOSS_PLACEMENT);
    change.now_ms = 1400000;
    assert_intact(read_first("", "", ""), 100, CK_LOSS_PLACEMENT);
    change.at_ms = 0;
}

static void spare_writes_follow_from_free_chunks_or_free_pages(void **state) {
    read_first("curr_connections 10\n", "", "");
    assert_int_equal(caskit__loss_history_spare_writes(&history, &query), 40);
    ck_server_report roomy = {.memory_limit = 1000 << 20,
                              .memory_taken = 100 << 20,
                              .most_item_size = 1 << 20,
                              .connections = 10};
    caskit__loss_history_make(&history, &roomy, change, &(ck_loss_note){0}, &note);
    assert_int_equal(caskit__loss_history_spare_writes(&history, &query), 290);
}

static void a_proxy_proves_nothing(void **state) {
    ck_server_report report;
    assert_false(caskit__report_parse(&report, CASKIT_STR(STATS "proxy_conn_requests 1\n"),
                                      CASKIT_STR(SETTINGS), (caskit_bytes){0}, (caskit_bytes){0}));
    assert_false(caskit__report_parse(&report, CASKIT_STR(STATS), CASKIT_STR(""), (caskit_bytes){0},
                                      (caskit_bytes){0}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_start_and_a_flush_are_dated_by_the_server),
        TEST(a_pending_flush_passes_once_the_note_shows_it_unchanged),
        TEST(only_evictions_of_the_sizes_asked_about_count),
        TEST(the_age_of_the_cold_queue_counts_only_if_no_item_was_ever_warm),
        TEST(a_class_passes_while_an_item_from_before_the_note_is_cold),
        TEST(an_empty_class_and_a_reset_of_the_counts_hide_nothing),
        TEST(the_drops_of_the_slab_mover_count_while_it_runs_too),
        TEST(the_note_of_an_earlier_life_proves_nothing),
        TEST(a_change_of_the_list_is_a_loss),
        TEST(spare_writes_follow_from_free_chunks_or_free_pages),
        TEST(a_proxy_proves_nothing),
    };
    return RUN_TESTS(tests, 0);
}
