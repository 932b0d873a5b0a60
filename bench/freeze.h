/* How long keys are out of service while a cluster changes, and what the changer needs. */
#ifndef BENCH_FREEZE_H
#define BENCH_FREEZE_H

#include <stdbool.h>
#include <stddef.h>

#define FREEZE_ROW "Cluster change"

/* With that many keys and with ten times as many. It runs the `caskit` that is on PATH. */
void measure_freeze(size_t keys, size_t runs, bool json);

#endif
