#include "tally.h"

#include <string.h>

static caskit_values *opened[8192];
static size_t opened_count;

__attribute__((destructor)) static void close_all(void) {
    while (opened_count > 0) {
        caskit_values_close(opened[--opened_count]);
    }
}

caskit_values *tally_open(caskit_client *client, const caskit_values_options *options) {
    require(opened_count < COUNT(opened));
    assert_ok(caskit_values_open(&opened[opened_count], client, "tally", options, &fixture.error));
    return opened[opened_count++];
}

static caskit_status take_number(void *number, const caskit_value *current, caskit_change *change) {
    *(uint64_t *)number = 0;
    memcpy(number, current->bytes.data, current->bytes.size < 8 ? current->bytes.size : 8);
    return CASKIT_OK;
}

caskit_status tally_increment(void *lifetime_ms, const caskit_value *current,
                              caskit_change *change) {
    uint64_t number;
    take_number(&number, current, change);
    number++;
    caskit_change_write(change, (caskit_bytes){&number, sizeof number},
                        lifetime_ms ? *(uint64_t *)lifetime_ms : 0);
    return CASKIT_OK;
}

caskit_status tally_add(caskit_values *values, const char *name, caskit_error *error) {
    return caskit_update(values, CASKIT_STR(name), tally_increment, NULL, NULL, error);
}

caskit_status tally_get(caskit_values *values, caskit_bytes name, uint64_t *number,
                        caskit_error *error) {
    return caskit_update(values, name, take_number, number, NULL, error);
}

uint64_t tally_of(const char *name) {
    uint64_t number;
    assert_ok(
        tally_get(tally_open(fixture.client, NULL), CASKIT_STR(name), &number, &fixture.error));
    return number;
}
