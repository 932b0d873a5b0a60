#include "sweep.h"

#include <caskit/shardcounter.h>

#include <caskit-private/checks.h>

#define POST CASKIT_STR("post")

static int64_t acknowledged;
static int64_t attempted;

static caskit_status take_merge(void *context, caskit_bytes name,
                                const caskit_shardcounter_total *total) {
    assert_int_equal(total->total, 11);
    return CASKIT_OK;
}

static caskit_status count_likes(caskit_shardcounter *likes) {
    caskit_error *error = &fixture.error;
    CK_TRY(caskit_shardcounter_add(likes, POST, 1, error));
    acknowledged = attempted = 1;
    CK_TRY(caskit_shardcounter_add_buffered(likes, POST, 10, error));
    attempted = 11;
    CK_TRY(caskit_shardcounter_flush(likes, NULL, error));
    acknowledged = 11;
    CK_TRY(caskit_shardcounter_merge_touched(likes, take_merge, NULL, error));
    caskit_bytes names[] = {POST, CASKIT_STR("none")};
    caskit_shardcounter_total totals[2] = {CASKIT_SHARDCOUNTER_TOTAL()};
    CK_TRY(caskit_shardcounter_get_merged(likes, names, 2, totals, error));
    CK_TRY(caskit_shardcounter_get_many(likes, names, 2, totals, error));
    return caskit_shardcounter_restore(likes, POST, 11, 1, 0, NULL, error);
}

static caskit_status use_counter(caskit_client *client) {
    caskit_shardcounter *likes;
    acknowledged = attempted = 0;
    CK_TRY(caskit_shardcounter_open(
        &likes, client, "likes", &CASKIT_SHARDCOUNTER_OPTIONS(.max_touched = 1), &fixture.error));
    caskit_status status = count_likes(likes);
    if (caskit_shardcounter_close(likes, NULL) == CASKIT_OK) {
        acknowledged = attempted;
    }
    return status;
}

static void check_total_is_exact(caskit_client *client, caskit_status status) {
    caskit_shardcounter *likes;
    assert_ok(caskit_shardcounter_open(&likes, client, "likes", NULL, &fixture.error));
    assert_ok(caskit_shardcounter_add(likes, POST, 100, &fixture.error));
    caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
    assert_ok(caskit_shardcounter_merge(likes, POST, &total, &fixture.error));
    assert_int_equal(total.total, acknowledged + 100);
    caskit_shardcounter_close(likes, NULL);
}

static void the_counter_survives_each_failed_allocation(void **state) {
    sweep_allocations(use_counter, check_total_is_exact);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(the_counter_survives_each_failed_allocation)};
    return RUN_TESTS(tests, 1);
}
