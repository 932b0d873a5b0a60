#include "id_case.h"

#include <harness/shell.h>
#include <harness/tap.h>

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define FROM_COUNTER(client, ...)                                                                  \
    OPEN_IDS(client, .take_range = take_from_counter, .range_context = &counter, __VA_ARGS__)
#define FROM_FILE(...) OPEN_IDS(fixture.client, .state_file = "ids", __VA_ARGS__)

static _Atomic uint64_t counter;

static void handles_share_a_range_and_a_loss_skips_its_rest(void **state) {
    counter = 1000;
    for (uint64_t expected = 1000; expected < 1005; expected++) {
        assert_int_equal(next_id(FROM_COUNTER(fixture.client, )), expected);
    }
    assert_int_equal(counter, 2000);
    server_restart(&fixture.servers[0]);
    assert_int_equal(next_id(FROM_COUNTER(fixture.client, )), 2000);
}

static void blocks_of_one_keep_handles_in_order(void **state) {
    counter = 1;
    caskit_idgen *both[] = {FROM_COUNTER(fixture.client, .max_block = 1, .range_size = 7),
                            FROM_COUNTER(fixture.client, .max_block = 1, .range_size = 7)};
    for (uint64_t expected = 1; expected < 30; expected++) {
        assert_int_equal(next_id(both[expected % 2]), expected);
    }
}

static void durable_blocks_grow_with_demand(void **state) {
    counter = 1;
    test_clock clock = TEST_CLOCK();
    caskit_client *client = test_client(NULL, &clock);
    caskit_idgen *ids = FROM_COUNTER(client, );
    for (uint64_t expected = 1; expected <= 300000; expected++) {
        require(next_id(ids) == expected);
    }
    assert_in_range(counts_of(client).round_trips, 1, 30);
}

typedef struct mishap {
    size_t step;
    tap_action action;
    uint64_t rival_id;
} mishap;

/* After the fault, a rival draws on whatever was stored, and then the server loses it. */
static tap_action strike_and_lose(void *context, const tap_step *step) {
    mishap *fault = context;
    if (step->number == fault->step + 1) {
        fault->rival_id = next_id(FROM_COUNTER(fixture.client, .range_size = 4));
        server_flush(&fixture.servers[0]);
    }
    return step->number == fault->step ? fault->action : TAP_PASS;
}

static void a_range_in_doubt_is_thrown_away(void **state) {
    counter = 1;
    for (size_t i = 2; i < 16; i++) {
        server_flush(&fixture.servers[0]);
        mishap fault = {.step = i / 2, .action = i % 2 ? TAP_LOSE_REPLY : TAP_LOSE_REQUEST};
        caskit_client *client = tap_client(test_client(NULL, NULL), strike_and_lose, &fault);
        caskit_idgen *ids = FROM_COUNTER(client, .max_block = 1, .range_size = 4);
        uint64_t taken[10];
        for (size_t j = 0; j < COUNT(taken); j++) {
            taken[j] = next_id(ids);
            require(j == 0 || taken[j] > taken[j - 1]);
        }
        for (size_t j = 0; j < COUNT(taken); j++) {
            require(fault.rival_id != 0 && taken[j] != fault.rival_id);
        }
    }
}

static caskit_status fail_to_take(void *context, uint64_t count, uint64_t *first,
                                  caskit_error *error) {
    *first = 5;
    snprintf(error->message, sizeof error->message, "disk on fire");
    return CASKIT_UNAVAILABLE;
}

static void a_callback_that_fails_or_goes_back_is_an_error(void **state) {
    assert_fails(refusal_of(OPEN_IDS(fixture.client, .take_range = fail_to_take)), CASKIT_IO_ERROR,
                 "disk on fire");
    counter = 0;
    caskit_idgen *ids = FROM_COUNTER(fixture.client, .range_size = 1, .max_block = 1);
    assert_fails(refusal_of(ids), CASKIT_IO_ERROR, "gave 0");
    counter = 50;
    assert_int_equal(next_id(ids), 50);
    counter = 50;
    assert_fails(refusal_of(FROM_COUNTER(fixture.client, )), CASKIT_STATE_LOST, "below 51");
    server_flush(&fixture.servers[0]);
    counter = 50;
    assert_fails(refusal_of(ids), CASKIT_STATE_LOST, "below 51");
}

static void the_last_id_is_given_and_then_no_more(void **state) {
    for (uint64_t bits = 53; bits <= 63; bits += 10) {
        server_flush(&fixture.servers[0]);
        unlink("ids");
        uint64_t last = (UINT64_C(1) << bits) - 1;
        caskit_idgen *ids = FROM_FILE(.bits = bits, .start = last - 1);
        assert_int_equal(next_id(ids), last - 1);
        assert_int_equal(next_id(ids), last);
        assert_fails(refusal_of(ids), CASKIT_OVER_LIMIT, "used up");
    }
}

static void a_file_that_is_missing_or_older_after_use_is_an_error(void **state) {
    caskit_idgen *ids = FROM_FILE(.start = 1000);
    assert_int_equal(next_id(ids), 1000);
    shell("mv ids backup");
    assert_fails(refusal_of(FROM_FILE(.start = 1000)), CASKIT_STATE_LOST, "is missing");
    server_flush(&fixture.servers[0]);
    assert_fails(refusal_of(ids), CASKIT_STATE_LOST, "is missing");
    assert_prints(shell("ls -A; cp backup ids"), 0, "backup\n");
    assert_int_equal(next_id(ids), 2000);
    shell("cp backup ids");
    assert_fails(refusal_of(FROM_FILE()), CASKIT_STATE_LOST, "has gone back");
    assert_int_equal(next_id(FROM_FILE(.start = 9000)), 9000);
}

static void each_truncation_and_changed_byte_is_refused_and_left(void **state) {
    next_id(FROM_FILE());
    int fd = open("ids", O_RDWR);
    char good[64];
    ssize_t size = read(fd, good, sizeof good);
    caskit_idgen *ids = FROM_FILE();
    for (ssize_t i = 0; i < size - 1; i++) {
        require(ftruncate(fd, i) == 0);
        assert_fails(refusal_of(ids), CASKIT_CORRUPT_VALUE, "/ids ");
        assert_int_equal(lseek(fd, 0, SEEK_END), i);
        good[i] ^= 1;
        require(pwrite(fd, good, (size_t)size, 0) == size);
        good[i] ^= 1;
        assert_fails(refusal_of(ids), CASKIT_CORRUPT_VALUE, "/ids ");
    }
    close(fd);
}

static void an_editors_line_end_and_mark_change_nothing(void **state) {
    const char *edits[] = {"s/$/\\r/", "s/^/\\xef\\xbb\\xbf/", "s/$/ \\n\\n/"};
    next_id(FROM_FILE());
    for (size_t i = 0; i < COUNT(edits); i++) {
        server_flush(&fixture.servers[0]);
        shell("sed -i '%s' ids", edits[i]);
        assert_int_equal(next_id(FROM_FILE()), 1001 + 1000 * i);
        assert_prints(shell("wc -c <ids"), 0, "42\n");
    }
}

/* Root may write anything, so it becomes somebody else, once it has its connection. */
static bool cannot_write(void *ids, size_t index) {
    uint64_t id = 0;
    caskit_error error;
    return caskit_idgen_next(ids, &id, &error) == CASKIT_OK && chmod("ids", 0444) == 0 &&
           chmod(".", 0755) == 0 && (geteuid() != 0 || seteuid(65534) == 0) &&
           caskit_idgen_next(ids, &id, &error) == CASKIT_IO_ERROR &&
           strstr(error.message, "Permission denied");
}

static void a_file_that_cannot_be_written_is_an_error(void **state) {
    assert_fails(refusal_of(OPEN_IDS(fixture.client, .state_file = "no/ids")), CASKIT_IO_ERROR,
                 "cannot create");
    assert_fails(refusal_of(OPEN_IDS(fixture.client, .state_file = ".")), CASKIT_IO_ERROR,
                 "Is a directory");
    assert_int_equal(race_processes(1, cannot_write, FROM_FILE()), 0);
}

static void a_file_that_stays_locked_fails_by_the_deadline(void **state) {
    next_id(FROM_FILE());
    int fd = open("ids", O_RDONLY);
    require(flock(fd, LOCK_EX) == 0);
    test_clock clock = TEST_CLOCK();
    assert_fails(refusal_of(OPEN_IDS(test_client(NULL, &clock), .state_file = "ids")),
                 CASKIT_CONTENTION, "stayed locked");
    close(fd);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ID_TEST(handles_share_a_range_and_a_loss_skips_its_rest),
        ID_TEST(blocks_of_one_keep_handles_in_order),
        ID_TEST(durable_blocks_grow_with_demand),
        ID_TEST(a_range_in_doubt_is_thrown_away),
        ID_TEST(a_callback_that_fails_or_goes_back_is_an_error),
        ID_TEST(the_last_id_is_given_and_then_no_more),
        ID_TEST(a_file_that_is_missing_or_older_after_use_is_an_error),
        ID_TEST(each_truncation_and_changed_byte_is_refused_and_left),
        ID_TEST(an_editors_line_end_and_mark_change_nothing),
        ID_TEST(a_file_that_cannot_be_written_is_an_error),
        ID_TEST(a_file_that_stays_locked_fails_by_the_deadline),
    };
    return RUN_TESTS(tests, 1);
}
