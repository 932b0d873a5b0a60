#include "holds.h"

#include <caskit-private/checks.h>

size_t caskit__hold_find(const limit_hold *holds, size_t count, uint64_t name) {
    size_t index = 0;
    while (index < count && holds[index].name != name) {
        index++;
    }
    return index;
}

bool caskit__hold_drop(limit_hold *holds, size_t *count, uint64_t name) {
    size_t index = caskit__hold_find(holds, *count, name);
    if (index == *count) {
        return false;
    }
    CK_REMOVE(holds, *count, index);
    return true;
}

bool caskit__holds_advance(limit_hold *holds, size_t *count, int64_t now_ms) {
    bool moved = false;
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        limit_hold hold = holds[i];
        moved |= hold.since_ms > now_ms;
        hold.since_ms = CK_MIN(hold.since_ms, now_ms);
        if (end_of_hold(&hold) > now_ms) {
            holds[kept++] = hold;
        }
    }
    *count = kept;
    return moved;
}

int64_t caskit__holds_end_ms(const limit_hold *holds, size_t count) {
    int64_t end_ms = 0;
    for (size_t i = 0; i < count; i++) {
        end_ms = CK_MAX(end_ms, end_of_hold(&holds[i]));
    }
    return end_ms;
}
