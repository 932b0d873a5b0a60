/* The inside of a repair. */
#ifndef BLOOM_REPAIR_H
#define BLOOM_REPAIR_H

#include "claim.h"
#include "coverage.h"
#include "filter.h"

typedef struct noted_page {
    bool lost;       /* When the repair began. */
    uint64_t origin; /* Of its stand-in; 0 until it has one. */
} noted_page;

struct caskit_bloom_repair {
    caskit_bloom *filter;
    bool forced;
    uint64_t max_missing;
    uint64_t most_held_bytes;
    bloom_claim claim; /* Held by a fill. */

    noted_page *pages; /* One for each of the filter's. */
    uint32_t surveyed;
    uint64_t noted;
    uint64_t healed;

    uint64_t items;
    ck_buffer held; /* The entries of noted pages that are yet to be written. */
    bloom_coverage coverage;
    caskit_error ended; /* What later calls fail with, after a failure or the finish. */
};

/* Finds the lost pages, and gives each a stand-in. */
caskit_status caskit__repair_start(ck_call *call, caskit_bloom_repair **repair,
                                   caskit_bloom *filter,
                                   const caskit_bloom_repair_options *options);
typedef caskit_status (*repair_start_fn)(ck_call *call, caskit_bloom_repair **repair,
                                         caskit_bloom *filter,
                                         const caskit_bloom_repair_options *options);

/* A public begin: checks the program's arguments, and makes a call of `start`. */
caskit_status caskit__repair_begin_by(repair_start_fn start, caskit_bloom_repair **repair,
                                      caskit_bloom *filter,
                                      const caskit_bloom_repair_options *options,
                                      caskit_error *error);

#endif
