/* For races of real processes, on real clocks, against a server that keeps losing its data. */
#ifndef TESTS_STORM_H
#define TESTS_STORM_H

#include "harness.h"

/* Whether TEST_SCALE=full asks for the long form of a test. */
bool full_scale(void);

/* Flushes or restarts the server, one to three times in quick succession. */
void strike_server(server *target, uint64_t *seed);

/* A test client whose wall clock runs `*skew_us` ahead of a steady one. */
caskit_client *skewed_client(int64_t *skew_us);

#endif
