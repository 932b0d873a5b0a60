/*
 * Bounds the callers of one process that work on one key at a time, where they cannot share a
 * write. Otherwise a crowd would slow itself down until all of it timed out.
 */
#ifndef CASKIT_PRIVATE_TURNS_H
#define CASKIT_PRIVATE_TURNS_H

#include <caskit-private/commands.h>

enum {
    CK_TURNS_AT_ONCE = 32,
    CK_MAX_TURN_KEYS = 16,
};

typedef struct ck_turns {
    struct ck_turnstiles *all;
    size_t count;
    struct ck_turnstile *held[CK_MAX_TURN_KEYS];
} ck_turns;

/* Waits for a turn at each key. Give them back whatever the status. */
CASKIT_API caskit_status caskit__turns_take(ck_call *call, ck_turns *turns,
                                            const ck_key *const *keys, size_t count);
CASKIT_API void caskit__turns_give_back(ck_turns *turns);

#endif
