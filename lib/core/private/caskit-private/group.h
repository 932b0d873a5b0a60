/*
 * Callers of one process that want one key share one write. The first to come writes, and those
 * that come meanwhile queue. The first of them then writes for all of them at once. On a loop,
 * the writes of several keys can also go out as one batch.
 */
#ifndef CASKIT_PRIVATE_GROUP_H
#define CASKIT_PRIVATE_GROUP_H

#include <caskit-private/commands.h>

/* One caller's part in a write. It comes first in a struct that says what the caller wants. */
typedef struct ck_group_member {
    struct ck_group_member *next;
    caskit_error *error; /* Not the call's own, which the write uses for passing faults. */
    caskit_status status;
    bool wrote; /* Its change is in the write, so it has an outcome to doubt. */
    /* Its write is likely to take one round, so other keys lose nothing by waiting for it. */
    bool joins_other_keys;
} ck_group_member;

/* A loop in which `each` points to the `type` that each member from `first` on is the start of. */
// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses
#define CK_EACH_MEMBER(type, each, first)                                                          \
    for (type *each = (type *)(first); each; each = (type *)((ck_group_member *)each)->next)
// NOLINTEND(bugprone-macro-parentheses)

/* A member that is cancelled leaves during a wait, so keep no pointer to one across a wait. The
 * list may then be empty. */
typedef struct ck_group {
    const ck_key *key;
    ck_group_member *members;
} ck_group;

/* Makes the write, and gives each member its status. It may run on another member's thread. There
 * are several groups only where members join other keys, and then all have one server. */
typedef void (*ck_group_fn)(ck_call *call, ck_group *groups, size_t count);

/* Returns the member's status. Only callers with the same function share a write, which has the
 * earliest of their deadlines. */
CASKIT_API caskit_status caskit__share_write(ck_call *call, const ck_key *key,
                                             ck_group_member *member, ck_group_fn write);

#endif
