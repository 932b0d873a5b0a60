#include "golden.h"

#include <harness/tap.h>

#include <caskit/shardcounter.h>

#include <caskit-private/call.h>

#define POST CASKIT_STR("post42")
#define KEY "ck::count:likes:post42"
#define MARK 0xfb32555eU

static test_clock clock;

static caskit_shardcounter *open_likes(caskit_client *client) {
    caskit_shardcounter *likes = NULL;
    assert_ok(caskit_shardcounter_open(&likes, client, "likes",
                                       &CASKIT_SHARDCOUNTER_OPTIONS(.lifetime_ms = 60000),
                                       &fixture.error));
    return likes;
}

/* The first `cas` is the one that lists the shard. */
static tap_action look_at_the_birth(void *context, const tap_step *step) {
    bool *seen = context;
    if (!*seen && step->command && step->command->verb == CK_CAS) {
        assert_golden_value("count-blank", KEY);
        assert_golden_value("count-placeholder", KEY ":0");
        *seen = true;
    }
    return TAP_PASS;
}

static void each_state_of_a_counter_is_written_as_released(void **state) {
    static bool seen;
    clock = TEST_CLOCK();
    caskit_shardcounter *likes =
        open_likes(tap_client(golden_client(&clock), look_at_the_birth, &seen));
    assert_ok(caskit_shardcounter_restore(likes, POST, 1000, 2, 0, NULL, &fixture.error));
    require(seen);
    assert_ok(caskit_shardcounter_add(likes, POST, -7, &fixture.error));
    assert_ok(caskit_shardcounter_merge(likes, POST, &CASKIT_SHARDCOUNTER_TOTAL(), &fixture.error));
    assert_ok(caskit_shardcounter_add(likes, POST, 10, &fixture.error));
    assert_golden_value("count-merged", KEY);
    assert_golden_value("count-shard", KEY ":0");
    caskit_shardcounter_close(likes, NULL);
}

/* A shard's mark is in its flags. */
static void plant_shard(const char *name) {
    const ck_key key = {sizeof(KEY ":0") - 1, KEY ":0"};
    ck_command add = {.verb = CK_ADD, .key = &key, .value = golden_load(name), .flags = MARK};
    ck_call call;
    caskit__call_begin(&call, fixture.client);
    assert_ok(caskit__call_end(&call, caskit__execute(&call, &add, &(ck_answer){0}), NULL));
}

static void each_released_state_of_a_counter_is_read(void **state) {
    clock = TEST_CLOCK();
    caskit_shardcounter *likes = open_likes(golden_client(&clock));
    caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
    golden_plant("count-blank", KEY);
    plant_shard("count-placeholder");
    assert_status(caskit_shardcounter_get(likes, POST, &total, NULL), CASKIT_NOT_FOUND);

    server_delete(&fixture.servers[0], KEY ":0");
    golden_plant("count-merged", KEY);
    plant_shard("count-shard");
    assert_ok(caskit_shardcounter_get(likes, POST, &total, &fixture.error));
    require(total.total == 1003 && total.epoch == 2 && total.n == 1 && total.shards == 1);
    assert_int_equal(total.expires_at_ms, TEST_CLOCK_START_MS + 60000);
    caskit_shardcounter_close(likes, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_state_of_a_counter_is_written_as_released),
        TEST(each_released_state_of_a_counter_is_read),
    };
    return RUN_TESTS(tests, 1);
}
