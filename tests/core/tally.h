/* The simplest structure on the update loop: a number that goes up by one. */
#ifndef TESTS_TALLY_H
#define TESTS_TALLY_H

#include <harness/harness.h>

#define TALLY_KEY "ck::value:tally:n"

/* Lasts until the program ends. `options` may be NULL. */
caskit_values *tally_open(caskit_client *client, const caskit_values_options *options);

/* `lifetime_ms` is NULL, or points to the uint64_t that the value is to last. */
caskit_status tally_increment(void *lifetime_ms, const caskit_value *current,
                              caskit_change *change);

/* These two report through `error`, so racers can use them. 0 if missing. */
caskit_status tally_add(caskit_values *values, const char *name, caskit_error *error);
caskit_status tally_get(caskit_values *values, caskit_bytes name, uint64_t *number,
                        caskit_error *error);

/* Through the fixture's client. */
uint64_t tally_of(const char *name);

#endif
