#include "golden.h"

#include <caskit/idgen.h>

#include <harness/shell.h>

#define KEY "ck::id:orders"
#define FIRST_CLOCK_ID ((uint64_t)(TEST_CLOCK_START_MS + 1000 - CASKIT_IDGEN_EPOCH_MS) << 20)
#define CLOCK CASKIT_IDGEN_OPTIONS(.max_block = 256)
#define DURABLE CASKIT_IDGEN_OPTIONS(.state_file = "ids", .start = 1000)
#define FILE_TEXT "caskit-ids 1 0000000000000002000 c8326ef5\n"

static uint64_t take_one(caskit_idgen_options options) {
    static test_clock clock;
    clock = TEST_CLOCK();
    caskit_idgen *ids = NULL;
    uint64_t id = 0;
    assert_ok(caskit_idgen_open(&ids, golden_client(&clock), "orders", &options, &fixture.error));
    assert_ok(caskit_idgen_next(ids, &id, &fixture.error));
    caskit_idgen_close(ids);
    return id;
}

static void a_clock_sequence_is_written_as_released(void **state) {
    assert_int_equal(take_one(CLOCK), FIRST_CLOCK_ID);
    assert_golden_value("id-clock", KEY);
}

static void a_released_clock_sequence_is_read(void **state) {
    golden_plant("id-clock", KEY);
    assert_int_equal(take_one(CLOCK), FIRST_CLOCK_ID + 256);
}

static void a_durable_sequence_and_its_file_are_written_as_released(void **state) {
    assert_int_equal(take_one(DURABLE), 1000);
    assert_golden_value("id-durable", KEY);
    assert_prints(shell("cat ids"), 0, FILE_TEXT);
}

static void a_released_durable_sequence_and_its_file_are_read(void **state) {
    shell("printf '" FILE_TEXT "' >ids");
    golden_plant("id-durable", KEY);
    assert_int_equal(take_one(DURABLE), 1001);
    server_flush(&fixture.servers[0]);
    assert_int_equal(take_one(DURABLE), 2000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_clock_sequence_is_written_as_released),
        TEST(a_released_clock_sequence_is_read),
        TEST(a_durable_sequence_and_its_file_are_written_as_released),
        TEST(a_released_durable_sequence_and_its_file_are_read),
    };
    return RUN_TESTS(tests, 1);
}
