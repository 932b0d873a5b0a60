#include "sweep.h"

#include <caskit-private/checks.h>

static const caskit_bytes names[] = {{"a", 1}, {"b", 1}, {"c", 1}, {"d", 1}};

/* The changes to each name that were acknowledged, and those that were left in doubt. */
static uint64_t acknowledged[COUNT(names)];
static uint64_t doubted[COUNT(names)];

/* Long enough that buffers must grow. */
static caskit_status write_page(void *context, const caskit_value *current, caskit_change *change) {
    static const char page[1000];
    caskit_change_write(change, (caskit_bytes){page, sizeof page}, 0);
    return CASKIT_OK;
}

static caskit_status keep(void *context, const caskit_value *current, caskit_change *change) {
    return CASKIT_OK;
}

static caskit_status tally(size_t name, caskit_status status) {
    acknowledged[name] += status == CASKIT_OK;
    doubted[name] += status == CASKIT_OUTCOME_UNKNOWN;
    return status;
}

static caskit_status update_singly(caskit_client *client) {
    caskit_values *values;
    CK_TRY(caskit_values_open(&values, client, "f", &CASKIT_VALUES_OPTIONS(.share_writes = 1),
                              &fixture.error));
    caskit_status status = CASKIT_OK;
    for (int round = 0; round < 4 && status == CASKIT_OK; round++) {
        status = tally(0, caskit_update(values, names[0], write_page, NULL, NULL, &fixture.error));
    }
    caskit_values_close(values);
    return status;
}

static caskit_status update_in_batches(caskit_client *client) {
    caskit_values *values;
    CK_TRY(caskit_values_open(&values, client, "f", NULL, &fixture.error));
    caskit_status status = CASKIT_OK;
    for (int round = 0; round < 3 && status == CASKIT_OK; round++) {
        caskit_status statuses[COUNT(names)];
        status = caskit_update_many(values, names, COUNT(names), write_page, NULL, statuses,
                                    &fixture.error);
        for (size_t i = 0; i < COUNT(names); i++) {
            tally(i, statuses[i]);
        }
    }
    caskit_values_close(values);
    return status;
}

static void check_versions(caskit_client *client, caskit_status status) {
    caskit_values *values;
    assert_ok(caskit_values_open(&values, client, "f", NULL, &fixture.error));
    for (size_t i = 0; i < COUNT(names); i++) {
        caskit_update_result result = CASKIT_UPDATE_RESULT();
        assert_ok(caskit_update(values, names[i], keep, NULL, &result, &fixture.error));
        assert_in_range(result.version, acknowledged[i], acknowledged[i] + doubted[i]);
        acknowledged[i] = doubted[i] = 0;
    }
    caskit_values_close(values);
}

static void an_update_survives_each_failed_allocation(void **state) {
    sweep_allocations(update_singly, check_versions);
}

static void a_batch_survives_each_failed_allocation(void **state) {
    sweep_allocations(update_in_batches, check_versions);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(an_update_survives_each_failed_allocation),
        TEST(a_batch_survives_each_failed_allocation),
    };
    return RUN_TESTS(tests, 2);
}
