/*
 * Keeps a host whose clock is far ahead from dragging the IDs along, which would lock out every
 * host with the right time. A clock that is far ahead of the last ID may only mean that nobody took
 * one for a while, so the servers' clocks are asked. They are asked too before a floor is set,
 * since a host that is far behind would set it below IDs that were given before the loss.
 */
#ifndef CASKIT_IDGEN_CLOCK_JUMP_H
#define CASKIT_IDGEN_CLOCK_JUMP_H

#include "handle.h"

/* Both times are wall clock readings, without the handle's offset. */
typedef struct clock_jump {
    int64_t from_ms; /* The time of the last ID; 0 if none is known. */
    int64_t to_ms;   /* This host's clock. */
    bool sets_floor; /* And the servers have not been asked yet. */
} clock_jump;

/* Whether the servers should be asked. */
bool caskit__jump_is_suspect(const caskit_idgen *ids, clock_jump jump);

/* What one reservation has learnt from the servers. It begins as zeros. */
typedef struct clock_inquiry {
    int64_t accepted_ms; /* A reading of this host's clock that they did not refute. */
} clock_inquiry;

/* CASKIT_MISMATCH if the servers' clocks show that this host's is wrong. After CASKIT_OK, read the
 * sequence again. If the question got no answer, the jump is then still suspect. */
caskit_status caskit__jump_check(const caskit_idgen *ids, ck_call *call, clock_jump jump,
                                 clock_inquiry *inquiry);

#endif
