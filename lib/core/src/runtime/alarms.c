#include "runtime/alarms.h"

#include <stdlib.h>

bool caskit__alarms_reserve(ck_alarms *alarms, size_t count) {
    if (count <= alarms->capacity) {
        return true;
    }
    ck_alarm **heap = realloc(alarms->heap, 2 * count * sizeof(ck_alarm *));
    if (heap) {
        alarms->heap = heap;
        alarms->capacity = 2 * count;
    }
    return heap != NULL;
}

void caskit__alarms_free(ck_alarms *alarms) {
    free(alarms->heap);
}

static void put(ck_alarms *alarms, ck_alarm *alarm, size_t position) {
    alarms->heap[position] = alarm;
    alarm->position = position;
}

/* Moves the gap up or down to where the alarm belongs, and puts it there. */
static void fill_gap(ck_alarms *alarms, size_t gap, ck_alarm *alarm) {
    ck_alarm **heap = alarms->heap;
    for (; gap > 0 && heap[(gap - 1) / 2]->at_us > alarm->at_us; gap = (gap - 1) / 2) {
        put(alarms, heap[(gap - 1) / 2], gap);
    }
    for (size_t child; (child = 2 * gap + 1) < alarms->count; gap = child) {
        child += child + 1 < alarms->count && heap[child + 1]->at_us < heap[child]->at_us;
        if (heap[child]->at_us >= alarm->at_us) {
            break;
        }
        put(alarms, heap[child], gap);
    }
    put(alarms, alarm, gap);
}

void caskit__alarms_add(ck_alarms *alarms, ck_alarm *alarm, int64_t at_us) {
    alarm->at_us = at_us;
    fill_gap(alarms, alarms->count++, alarm);
}

void caskit__alarms_remove(ck_alarms *alarms, const ck_alarm *alarm) {
    ck_alarm *last = alarms->heap[--alarms->count];
    if (last != alarm) {
        fill_gap(alarms, alarm->position, last);
    }
}
