/* `caskit dedup` beside `LC_ALL=C sort -u`, and by key beside jq with awk, as whole commands on one
 * file. */
#ifndef BENCH_DEDUP_H
#define BENCH_DEDUP_H

#include "stage.h"

/* `dedup` and `limit replay` on `lines` lines, and plain `dedup` also on ten times as many.
 * `caskit` must be on PATH. */
void measure_dedup(const bench_stage *stage, size_t lines, size_t runs, bool json);

#endif
