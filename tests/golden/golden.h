/* Bytes that a release has written, kept as tests/golden/bytes/NAME.hex. They never change. */
#ifndef TESTS_GOLDEN_H
#define TESTS_GOLDEN_H

#include <harness/harness.h>

/* A client on the fixture's servers, whose clock and chance are the same in every run. */
caskit_client *golden_client(test_clock *clock);

/* Lent until the next call. */
caskit_bytes golden_load(const char *name);

/* With GOLDEN_RECORD=1, these write the file if there is none. */
void assert_golden(const char *name, caskit_bytes bytes);
/* The key must exist, so this pins the key too. */
void assert_golden_value(const char *name, const char *key);

/* Stores the bytes on the first server, for the test to read through the API. */
void golden_plant(const char *name, const char *key);

#endif
