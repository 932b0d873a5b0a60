/* The rules of a counting window. Pure. */
#ifndef CASKIT_RATELIMIT_WINDOW_H
#define CASKIT_RATELIMIT_WINDOW_H

#include <caskit/ratelimit_windows.h>

#include <stdbool.h>

typedef struct counting_window {
    int64_t previous;
    int64_t count;
    int64_t ends_at_ms;
} counting_window;

/* The numbers are stored. */
typedef enum window_change {
    WINDOW_ADD = 1,
    WINDOW_ELASTIC_ADD = 2,
    WINDOW_CLEAR = 3,
} window_change;

/* Names a record. A writer has one in flight at most, so only its last verdict need be kept. */
typedef struct window_writer {
    uint64_t id;
    uint64_t sequence;
} window_writer;

typedef struct window_record {
    window_change change;
    window_writer writer;
    int64_t time_ms;
    int64_t length_ms;
    int64_t amount;
    int64_t limit;
} window_record;

int64_t caskit__window_clamp(int64_t count);

/* The window as it is at that time. */
counting_window caskit__window_at(counting_window stored, bool slides, int64_t length_ms,
                                  int64_t now_ms);

/* Returns the outcome: a fixed window's count, or 1 if a sliding window took the amount. */
int64_t caskit__window_apply(counting_window *window, bool slides, const window_record *record);

#endif
