/* Short forms for tests of the generator "orders". */
#ifndef TESTS_ID_CASE_H
#define TESTS_ID_CASE_H

#include <caskit/idgen.h>

#include <harness/harness.h>

#define ORDERS_KEY "ck::id:orders"

/* Closes the handles that OPEN_IDS gave. */
#define ID_TEST(function) cmocka_unit_test_setup_teardown(function, fixture_set_up, id_tear_down)
int id_tear_down(void **state);

#define OPEN_IDS(client, ...) open_ids(client, &CASKIT_IDGEN_OPTIONS(__VA_ARGS__))
caskit_idgen *open_ids(caskit_client *client, const caskit_idgen_options *options);

uint64_t next_id(caskit_idgen *ids);

/* The status of a call that must give no ID. */
caskit_status refusal_of(caskit_idgen *ids);

/* A database, whose context is an `_Atomic uint64_t` with its next number. */
caskit_status take_from_counter(void *counter, uint64_t count, uint64_t *first,
                                caskit_error *error);

#endif
