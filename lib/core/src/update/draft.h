/* Runs the steps of one or more callers over a stored value, and drafts the write. No I/O. */
#ifndef CASKIT_DRAFT_H
#define CASKIT_DRAFT_H

#include <caskit-private/envelope.h>
#include <caskit-private/group.h>
#include <caskit-private/update.h>

/* A member of a group that the update loop writes for. Its status is that of its step's last run.
 */
typedef struct ck_updater {
    ck_group_member member;
    const ck_update *update;
} ck_updater;

static inline const ck_update *update_of(const ck_group_member *member) {
    return ((const ck_updater *)member)->update;
}

typedef struct ck_draft {
    ck_envelope envelope; /* Begins as the stored one, or zeroed but for a fresh origin. */
    size_t index;
    int64_t now_ms;
    ck_buffer *bodies; /* Two, for the steps to write into. */
    uint32_t ttl_ms;
} ck_draft;

/* Returns whether any step changed the value. A step that fails changes nothing. */
bool caskit__draft_run(ck_draft *draft, ck_group_member *members);

ck_value caskit__value_of(const ck_envelope *envelope, int64_t now_ms);

#endif
