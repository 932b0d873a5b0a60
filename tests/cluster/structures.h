/* What the load does to each structure, and what must be stored afterwards. */
#ifndef TESTS_STRUCTURES_H
#define TESTS_STRUCTURES_H

#include <harness/harness.h>

enum {
    /* Enough that some of each structure's keys move, wherever the servers lie on the ring. */
    NAME_COUNT = 32,
    MAX_TURNS = 1 << 15,
};

/* Common to the processes that work on one structure. */
typedef struct tally {
    _Atomic uint64_t turns;
    _Atomic uint64_t turns_done;
    _Atomic uint64_t writes[NAME_COUNT]; /* Those that were acknowledged. */
    _Atomic uint64_t marks[NAME_COUNT];  /* Each structure has its own use for these. */
    _Atomic uint64_t by_turn[MAX_TURNS];
} tally;

/* One name's turn, or its final check. */
typedef struct visit {
    caskit_client *client;
    tally *tally;
    uint64_t turn;
    size_t index; /* Of the name. */
    char name[8];
    const char *lost_keys; /* In the check: those of a server that lost its data, one a line. */
} visit;

/* Each function ends its process if a call fails or a promise is broken. It runs in a child, and
 * keeps its handles until that ends. */
typedef struct structure {
    void (*step)(const visit *at);
    /* Returns whether the structure has reported a loss. */
    bool (*check)(const visit *at);
} structure;

enum {
    STRUCTURE_COUNT = 7
};
extern const structure structures[STRUCTURE_COUNT];

#endif
