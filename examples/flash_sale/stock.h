/*
 * A sale's stock in memcached: a structure of our own, on caskit's public update loop. It knows
 * which reservations hold a unit, and under which epoch of the record it was seeded.
 */
#ifndef FLASH_SALE_STOCK_H
#define FLASH_SALE_STOCK_H

#include <caskit/core.h>

#include <stdbool.h>

enum {
    MAX_UNITS = 1000
};

/* Stored as it is, up to its last holder, so all hosts must have one byte order. */
typedef struct stock {
    uint64_t epoch;
    uint64_t units;
    uint64_t holder_count;
    uint64_t holders[MAX_UNITS];
} stock;

/* Does nothing if a later epoch is there. Never pass one epoch twice. */
caskit_status stock_seed(caskit_values *values, const stock *seed, caskit_error *error);

/* `epoch` gets that of the stock in which `id` holds a unit, or 0 if none is left. */
caskit_status stock_hold(caskit_values *values, uint64_t id, uint64_t *epoch, caskit_error *error);

/* Both this and stock_hold give CASKIT_STATE_LOST for a missing stock, and this also for one from
 * before `least_epoch`. */
caskit_status stock_give_back(caskit_values *values, uint64_t id, uint64_t least_epoch,
                              caskit_error *error);

#endif
