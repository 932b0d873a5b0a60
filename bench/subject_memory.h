/* The server's memory for one subject of the limiter that has used up its limit. */
#ifndef BENCH_SUBJECT_MEMORY_H
#define BENCH_SUBJECT_MEMORY_H

#include "stage.h"

#define MEMORY_ROW "Limiter, memory for a subject"

void measure_subject_memory(const bench_stage *stage, bool json);

#endif
