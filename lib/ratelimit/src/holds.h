/* Named things that last for a time: the slots of concurrent calls, and bans. Pure. */
#ifndef CASKIT_RATELIMIT_HOLDS_H
#define CASKIT_RATELIMIT_HOLDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* With a start and not only an end, so that one from a clock that is ahead can be moved back. */
typedef struct limit_hold {
    uint64_t name;
    int64_t since_ms;
    uint64_t length_ms;
} limit_hold;

static inline int64_t end_of_hold(const limit_hold *hold) {
    return hold->since_ms + (int64_t)hold->length_ms;
}

/* `count` if there is none. */
size_t caskit__hold_find(const limit_hold *holds, size_t count, uint64_t name);
/* Returns whether there was one. */
bool caskit__hold_drop(limit_hold *holds, size_t *count, uint64_t name);

/* Drops those that have ended, and moves back starts from the future. Returns whether it moved one.
 */
bool caskit__holds_advance(limit_hold *holds, size_t *count, int64_t now_ms);

/* The last end, or 0. */
int64_t caskit__holds_end_ms(const limit_hold *holds, size_t count);

#endif
