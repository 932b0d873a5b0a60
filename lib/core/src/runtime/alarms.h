/* The times at which a loop's tasks are to wake, as a binary heap. No I/O. */
#ifndef CASKIT_RUNTIME_ALARMS_H
#define CASKIT_RUNTIME_ALARMS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct ck_alarm {
    int64_t at_us;
    size_t position; /* In the heap. */
} ck_alarm;

/* Begins as zeros. */
typedef struct ck_alarms {
    ck_alarm **heap;
    size_t count;
    size_t capacity;
} ck_alarms;

/* Makes room ahead, so that setting an alarm cannot fail. False when out of memory. */
bool caskit__alarms_reserve(ck_alarms *alarms, size_t count);
void caskit__alarms_free(ck_alarms *alarms);

void caskit__alarms_add(ck_alarms *alarms, ck_alarm *alarm, int64_t at_us);
void caskit__alarms_remove(ck_alarms *alarms, const ck_alarm *alarm);

/* The earliest, or NULL. */
static inline ck_alarm *first_alarm(const ck_alarms *alarms) {
    return alarms->count > 0 ? alarms->heap[0] : NULL;
}

#endif
