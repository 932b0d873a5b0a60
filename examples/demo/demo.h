/* One race: what each process does, and how the outcome is counted. */
#ifndef DEMO_H
#define DEMO_H

#include <caskit/core.h>

#include <stdatomic.h>
#include <stdbool.h>

enum {
    PROCESSES = 8
};

/* In memory that all the processes share, and zeroed for each race. */
typedef struct scoreboard {
    _Atomic uint64_t score;
    uint64_t notes[];
} scoreboard;

enum {
    MAX_NOTES = 400000
};

typedef struct arena {
    const char *socket;
    caskit_client *client; /* Made before the fork, and used on both sides of it. */
    scoreboard *board;
} arena;

typedef struct race {
    const char *title;
    uint64_t expected;
    void (*run)(const arena *shared, size_t process);
    /* NULL to take the board's score. */
    uint64_t (*count)(const arena *shared);
    bool is_the_bad_example;
} race;

extern const race plain_cart_race, cart_race, limiter_race, bloom_race, counter_race, lock_race,
    id_race;

/* Ends the process if a call that was given `&demo_error` has failed. */
extern caskit_error demo_error;
void must(caskit_status status);

#endif
