#include "sweep.h"

#include <caskit/idgen.h>

#include <caskit-private/checks.h>

static caskit_idgen_options options;
static uint64_t last_id;

static caskit_status take_ids(caskit_client *client) {
    caskit_idgen *ids;
    CK_TRY(caskit_idgen_open(&ids, client, "orders", &options, &fixture.error));
    uint64_t batch[5];
    caskit_status status = caskit_idgen_next_many(ids, batch, COUNT(batch), &fixture.error);
    for (size_t i = 0; i < COUNT(batch) && (status == CASKIT_OK || batch[i] != 0); i++) {
        require(batch[i] > last_id);
        last_id = batch[i];
    }
    caskit_idgen_close(ids);
    return status;
}

static caskit_status take_first_ids(caskit_client *client) {
    last_id = 0;
    return take_ids(client);
}

static void check_ids_go_on_rising(caskit_client *client, caskit_status status) {
    assert_ok(take_ids(client));
}

static void the_generator_survives_each_failed_allocation(void **state) {
    options = CASKIT_IDGEN_OPTIONS(.max_block = 2);
    sweep_allocations(take_first_ids, check_ids_go_on_rising);
    options = CASKIT_IDGEN_OPTIONS(.max_block = 2, .spare_ids = 1);
    sweep_allocations(take_first_ids, check_ids_go_on_rising);
    options = CASKIT_IDGEN_OPTIONS(.max_block = 2, .state_file = "ids", .range_size = 6);
    sweep_allocations(take_first_ids, check_ids_go_on_rising);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(the_generator_survives_each_failed_allocation)};
    return RUN_TESTS(tests, 1);
}
