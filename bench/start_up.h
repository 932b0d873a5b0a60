/* One short command, which mostly shows how long the program takes to start. */
#ifndef BENCH_START_UP_H
#define BENCH_START_UP_H

#include "stage.h"

#define START_UP_ROW "One command: counter add"

/* It runs the `caskit` that is on PATH, and the redis-cli that is beside the server `redis`. */
void measure_start_up(const bench_stage *stage, const char *redis, size_t runs, bool json);

#endif
