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

/* CASKIT_MISMATCH if the servers' clocks show that this host's is wrong. After CASKIT_OK, read the
 * sequence again. `accepted_ms` gets this host's reading, unless the question got no answer. */
caskit_status caskit__jump_check(const caskit_idgen *ids, ck_call *call, clock_jump jump,
                                 int64_t *accepted_ms);

#endif
