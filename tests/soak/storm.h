#ifndef TESTS_STORM_H
#define TESTS_STORM_H

#include <stdbool.h>
#include <stdint.h>

/* Runs every workload in real processes, on three private servers that are killed, restarted,
 * flushed and paused. Prints a table, and returns whether every promise held. */
bool storm_run(uint64_t seconds);

#endif
