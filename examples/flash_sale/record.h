/*
 * The sale's lasting record, in SQLite. It never counts stock: it only refuses a reservation that
 * was made under an earlier epoch. A failure of the database ends the program.
 */
#ifndef FLASH_SALE_RECORD_H
#define FLASH_SALE_RECORD_H

#include "stock.h"

#include <sqlite3.h>

typedef enum record_answer {
    RECORD_STALE, /* Not recorded: the stock has been seeded since. */
    RECORD_HELD,
    RECORD_RELEASED,
} record_answer;

void record_create(const char *path, uint64_t units);

/* Each process opens its own, and closes it with sqlite3_close. */
sqlite3 *record_open(const char *path);

/* Begins a new epoch, and reads the stock as it stands at that moment. */
void record_next_epoch(sqlite3 *record, stock *seed);

record_answer record_confirm(sqlite3 *record, uint64_t id, uint64_t epoch);

/* For good, and also ahead of its reservation. Returns the epoch. */
uint64_t record_release(sqlite3 *record, uint64_t id);

uint64_t record_held(sqlite3 *record);
/* The most reservations that were ever held at once. */
uint64_t record_peak(sqlite3 *record);

#endif
