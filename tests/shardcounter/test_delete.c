/* Deleting a counter, beside writers, syncers and loaders. */
#include "table_case.h"

#include <harness/tap.h>

static test_clock clock;
static caskit_shardcounter *rival;

static caskit_status delete_post(caskit_shardcounter *likes,
                                 const caskit_shardcounter_database *in) {
    caskit_bytes names[] = {POST, POST};
    return caskit_shardcounter_delete(likes, in, names, COUNT(names), &fixture.error);
}

static void a_deleted_counter_is_gone_and_starts_again_from_0(void **state) {
    caskit_shardcounter *likes = open_likes(NULL, OPTIONS(.shards = 3));
    assert_ok(delete_post(likes, NULL));
    restore(likes, 100, 7, 0);
    add(likes, 5);
    uint64_t incarnation = merge(likes).incarnation;
    add(likes, 5);
    assert_ok(delete_post(open_likes(NULL, NULL), NULL));
    assert_total(get(likes), CASKIT_NOT_FOUND, 0);
    assert_total(get_merged(likes), CASKIT_NOT_FOUND, 0);
    require(!server_with(BASE_KEY ":0") && !server_with(BASE_KEY ":2"));
    add(likes, 1);
    caskit_shardcounter_total total = get(likes);
    assert_total(total, CASKIT_OK, 1);
    require(total.epoch == 0 && total.incarnation != incarnation);
}

static void what_is_left_of_a_damaged_counter_is_deleted_too(void **state) {
    caskit_shardcounter *likes = open_likes(NULL, OPTIONS(.shards = 2));
    const char *lost[] = {BASE_KEY, BASE_KEY ":0", BASE_KEY ":1"};
    for (size_t i = 0; i < COUNT(lost); i++) {
        add(likes, 5);
        add(likes, 5);
        require(evict(lost[i]));
        assert_ok(delete_post(likes, NULL));
        assert_total(get(likes), CASKIT_NOT_FOUND, 0);
    }
}

typedef struct trial {
    size_t steps_left;
    bool struck;
    bool crashes;
    bool syncs;
} trial;

static tap_action strike(void *context, const tap_step *step) {
    trial *self = context;
    if (!self->struck && self->steps_left-- == 0) {
        self->struck = true;
        add(rival, 1);
        if (self->syncs) {
            load_post(rival);
            sync_all(rival);
        } else {
            merge(rival);
        }
    }
    return self->struck && self->crashes ? TAP_REFUSE : TAP_PASS;
}

/* The total had 1,000. Of that, all or nothing is left, and nothing after a delete that has ended.
 */
static void check_end(const trial *self, caskit_status deleted) {
    add(rival, 10);
    add(rival, 10);
    if (self->syncs) {
        sync_all(rival);
        assert_int_equal(load_post(rival), POST_ROW.total);
    }
    caskit_shardcounter_total end = get(rival);
    assert_int_equal(end.status, CASKIT_OK);
    require(end.total == 20 || end.total == 21 || (deleted != CASKIT_OK && end.total == 1021));
}

static void delete_with_a_strike_at_each_step(bool syncs) {
    static trial self;
    clock = TEST_CLOCK();
    caskit_client *client = test_client(NULL, &clock);
    caskit_client *tapped = tap_client(test_client(NULL, &clock), strike, &self);
    for (int crashes = 0; crashes <= 1; crashes++) {
        size_t step = 0;
        do {
            flush_servers();
            empty_table();
            rival = open_likes(client, OPTIONS(.shards = 2));
            add(rival, 400);
            if (syncs) {
                sync_all(rival);
            }
            add(rival, 600);
            self = (trial){.steps_left = step++, .crashes = crashes, .syncs = syncs};
            caskit_status deleted = delete_post(open_likes(tapped, NULL), syncs ? &database : NULL);
            require(crashes || deleted == CASKIT_OK);
            require(self.struck || !POST_ROW.exists);
            check_end(&self, deleted);
            close_all();
        } while (self.struck);
        require(step > 8);
    }
}

static void a_writer_and_a_crash_may_come_at_any_step(void **state) {
    delete_with_a_strike_at_each_step(false);
}

static void so_may_a_syncer_and_a_loader(void **state) {
    delete_with_a_strike_at_each_step(true);
}

static void delete_as_a_rival(void) {
    assert_ok(delete_post(rival, &database));
}

static void a_slow_syncer_or_loader_brings_nothing_back(void **state) {
    rival = open_likes(NULL, NULL);
    caskit_shardcounter *likes = open_writer(NULL);
    add(likes, 10);
    at_moment(BEFORE_COMMIT, delete_as_a_rival);
    sync_all(likes);
    require(!POST_ROW.exists && get(likes).status == CASKIT_NOT_FOUND);

    POST_ROW = (memory_row){.exists = true, .total = 10};
    at_moment(AFTER_LOAD, delete_as_a_rival);
    assert_int_equal(load_post(likes), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TABLE_TEST(a_deleted_counter_is_gone_and_starts_again_from_0),
        TABLE_TEST(what_is_left_of_a_damaged_counter_is_deleted_too),
        TABLE_TEST(a_writer_and_a_crash_may_come_at_any_step),
        TABLE_TEST(so_may_a_syncer_and_a_loader),
        TABLE_TEST(a_slow_syncer_or_loader_brings_nothing_back),
    };
    return RUN_TESTS(tests, 3);
}
