/* Changes towards servers that are short of memory. */
#include "trial.h"

#include <string.h>

#define CHANGE CASKIT "cluster change --servers $S0 "
#define SHOW CASKIT "cluster show --servers $S0 "
#define OURS "ck::value:f:"

enum {
    /* They take several of memcached's pages, and each size of item is always granted one. */
    KEYS = 4000,
    KEY_BYTES = 1000,
    /* More than a default server holds. */
    CACHE_ITEMS = 8000,
    CACHE_ITEM_BYTES = 10000,
};

static void begin(const char *newcomers_flags) {
    start_nodes(1, "");
    start_nodes(1, newcomers_flags);
    fill_server(&nodes[0], OURS, KEYS, KEY_BYTES);
    init_cluster(1);
}

static void assert_refused(const char *list, const char *cause) {
    assert_warns(shell(CHANGE "%s --dry-run", list), 3, cause);
    assert_warns(shell(CHANGE "%s", list), 3, cause);
    assert_prints(shell(SHOW "| cut -f2-4 | uniq"), 0, "member\tstable\t1\n");
}

static void a_newcomer_that_is_full_of_larger_items_is_refused(void **state) {
    begin("-m 64");
    fill_server(&nodes[1], "page:", CACHE_ITEMS, CACHE_ITEM_BYTES);
    assert_refused("$S0,$S1", "no room");
    assert_int_equal(count_keys(&nodes[0], OURS), KEYS);
}

static void a_full_newcomer_that_may_not_evict_is_refused(void **state) {
    begin("-m 64 -M");
    fill_server(&nodes[1], "page:", CACHE_ITEMS, CACHE_ITEM_BYTES);
    assert_refused("$S0,$S1", "no room");
}

static void a_newcomer_with_a_smaller_item_size_is_refused(void **state) {
    begin(server_item_size_flags(128));
    fill_server(&nodes[0], OURS "large", 1, 200000);
    assert_refused("$S1", "(-I)");
}

static void a_full_cache_gives_up_items_of_the_same_size(void **state) {
    begin("-m 16");
    fill_server(&nodes[1], "page:", 20000, KEY_BYTES);
    assert_prints(shell(CHANGE "$S1 | cut -f2"), 0, "4000\n");
    assert_int_equal(count_keys(&nodes[1], OURS), KEYS);
}

/* An abort could not bring those back. */
static void copies_do_not_evict_the_keys_that_a_server_has(void **state) {
    begin("-m 16");
    fill_server(&nodes[1], "ck:shop:value:f:", 2000, KEY_BYTES);
    fill_server(&nodes[1], "page:", 11000, KEY_BYTES);
    assert_int_equal(count_keys(&nodes[1], "ck:shop:"), 2000);
    assert_refused("$S1", "would evict");
    assert_int_equal(count_keys(&nodes[1], "ck:shop:"), 2000);
}

static void keys_that_are_newer_than_the_cache_are_no_obstacle(void **state) {
    start_nodes(1, "");
    start_nodes(1, "-m 16");
    fill_server(&nodes[0], OURS, KEYS, KEY_BYTES);
    fill_server(&nodes[1], "page:", 20000, KEY_BYTES);
    init_cluster(1);
    fill_server(&nodes[1], "ck:shop:value:f:", 1000, KEY_BYTES);
    assert_prints(shell(CHANGE "$S1 | cut -f2"), 0, "4000\n");
    assert_int_equal(count_keys(&nodes[1], "ck:"), KEYS + 1000 + 1);
}

static caskit_status fill_after_the_checks(void *context, const caskit_cluster_progress *progress) {
    if (strcmp(progress->step, "freezing") == 0) {
        fill_server(&nodes[1], "page:", CACHE_ITEMS, CACHE_ITEM_BYTES);
    }
    return CASKIT_OK;
}

static void assert_aborts(void) {
    caskit_cluster_options options = CASKIT_CLUSTER_OPTIONS(.on_progress = fill_after_the_checks);
    assert_fails(caskit_cluster_change(client_of(nodes[0].address), nodes[1].address, &options,
                                       NULL, &fixture.error),
                 CASKIT_SERVER_FULL, "was aborted");
    assert_prints(shell(SHOW "| cut -f2-4"), 0, "member\tstable\t2\n");
    assert_int_equal(count_keys(&nodes[0], OURS), KEYS);
    assert_int_equal(count_keys(&nodes[1], OURS), 0);
}

static void evicted_copies_abort_the_change(void **state) {
    begin("-m 64");
    assert_aborts();
}

static void refused_copies_abort_the_change(void **state) {
    begin("-m 64 -M");
    assert_aborts();
}

static void copies_of_a_records_size_leave_room_for_the_abort(void **state) {
    start_nodes(1, "");
    start_nodes(1, "-m 64 -M -f 4");
    fill_server(&nodes[0], OURS, KEYS, 150);
    init_cluster(1);
    assert_aborts();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TRIAL(a_newcomer_that_is_full_of_larger_items_is_refused),
        TRIAL(a_full_newcomer_that_may_not_evict_is_refused),
        TRIAL(a_newcomer_with_a_smaller_item_size_is_refused),
        TRIAL(a_full_cache_gives_up_items_of_the_same_size),
        TRIAL(copies_do_not_evict_the_keys_that_a_server_has),
        TRIAL(keys_that_are_newer_than_the_cache_are_no_obstacle),
        TRIAL(evicted_copies_abort_the_change),
        TRIAL(refused_copies_abort_the_change),
        TRIAL(copies_of_a_records_size_leave_room_for_the_abort),
    };
    return RUN_TRIALS(tests);
}
