/* What the limiter's timed rows share with its row of memory. */
#ifndef BENCH_WORK_LIMITER_H
#define BENCH_WORK_LIMITER_H

#include "work.h"

enum {
    WINDOW_MS = 60000
};

/* Takes a subject's key, the limit, the window and a name for the hit. Returns 1 if it admits. */
extern const char redis_sliding_log[];

#endif
