#ifndef BENCH_DISTANCE_H
#define BENCH_DISTANCE_H

/* What the modelled network adds to each round trip. */
enum {
    DISTANCE_US = 500
};

#endif
