#include "servers/cluster_rules.h"

#include <string.h>

const char *caskit_cluster_phase_name(uint64_t phase) {
    static const char *const names[] = {"cleaning", "stable", "announced",
                                        "frozen",   "copied", "aborting"};
    return phase <= CASKIT_CLUSTER_ABORTING ? names[phase] : "unknown";
}

bool caskit__layout_equal(const ck_layout *a, const ck_layout *b) {
    return a->id == b->id && a->epoch == b->epoch && a->phase == b->phase &&
           a->aborted == b->aborted && a->count == b->count &&
           memcmp(a->listed, b->listed, a->count * sizeof *a->listed) == 0;
}

bool caskit__layout_is_newer(const ck_layout *layout, const ck_layout *than) {
    return layout->epoch != than->epoch ? layout->epoch > than->epoch : layout->phase > than->phase;
}

bool caskit__layout_is_outdated(const ck_layout *layout, const ck_layout *known) {
    bool is_switching = layout->epoch + 1 == known->epoch &&
                        layout->phase >= CASKIT_CLUSTER_COPIED &&
                        known->phase == CASKIT_CLUSTER_CLEANING;
    return layout->id == known->id && layout->epoch < known->epoch && !is_switching;
}

const ck_listed *caskit__layout_find(const ck_layout *layout, size_t server) {
    for (size_t i = 0; i < layout->count; i++) {
        if (layout->listed[i].server == server) {
            return &layout->listed[i];
        }
    }
    return NULL;
}

unsigned caskit__layout_roles(const ck_layout *layout, size_t server) {
    const ck_listed *listed = caskit__layout_find(layout, server);
    return listed ? listed->roles : 0;
}

static bool is_within(const ck_layout *a, const ck_layout *b, unsigned role) {
    for (size_t i = 0; i < a->count; i++) {
        if (a->listed[i].roles & role & ~caskit__layout_roles(b, a->listed[i].server)) {
            return false;
        }
    }
    return true;
}

bool caskit__layout_same_members(const ck_layout *a, const ck_layout *b) {
    return is_within(a, b, CK_MEMBER) && is_within(b, a, CK_MEMBER);
}

bool caskit__layout_same_goal(const ck_layout *a, const ck_layout *b) {
    return is_within(a, b, CK_NEXT_MEMBER) && is_within(b, a, CK_NEXT_MEMBER);
}

void caskit__layout_announce(ck_layout *next, const ck_layout *stable, const ck_layout *goal) {
    *next = *stable;
    next->phase = CASKIT_CLUSTER_ANNOUNCED;
    for (ck_listed *each = next->listed; each < next->listed + next->count; each++) {
        each->roles =
            caskit__layout_find(goal, each->server) ? CK_MEMBER | CK_NEXT_MEMBER : CK_MEMBER;
    }
    for (size_t i = 0; i < goal->count; i++) {
        if (!caskit__layout_find(stable, goal->listed[i].server)) {
            next->listed[next->count++] = (ck_listed){goal->listed[i].server, CK_NEXT_MEMBER};
        }
    }
}

static void begin_epoch(ck_layout *layout, unsigned surviving_role) {
    layout->epoch++;
    layout->phase = CASKIT_CLUSTER_CLEANING;
    layout->aborted = surviving_role == CK_MEMBER;
    for (ck_listed *each = layout->listed; each < layout->listed + layout->count; each++) {
        each->roles =
            each->roles & surviving_role ? CK_MEMBER | CK_NEXT_MEMBER : each->roles & CK_GONE;
    }
}

static void forget_leavers(ck_layout *layout) {
    size_t kept = 0;
    for (size_t i = 0; i < layout->count; i++) {
        if (layout->listed[i].roles & CK_MEMBER) {
            layout->listed[kept++] =
                (ck_listed){layout->listed[i].server, CK_MEMBER | CK_NEXT_MEMBER};
        }
    }
    layout->count = kept;
    layout->phase = CASKIT_CLUSTER_STABLE;
    layout->aborted = false;
}

void caskit__layout_advance(ck_layout *layout) {
    switch (layout->phase) {
    case CASKIT_CLUSTER_ANNOUNCED:
        layout->phase = CASKIT_CLUSTER_FROZEN;
        return;
    case CASKIT_CLUSTER_FROZEN:
        layout->phase = CASKIT_CLUSTER_COPIED;
        return;
    case CASKIT_CLUSTER_COPIED:
        begin_epoch(layout, CK_NEXT_MEMBER);
        return;
    case CASKIT_CLUSTER_ABORTING:
        begin_epoch(layout, CK_MEMBER);
        return;
    default:
        forget_leavers(layout);
    }
}

ck_course caskit__choose_course(const ck_layout *newest, const ck_layout *goal) {
    switch (newest->phase) {
    case CASKIT_CLUSTER_STABLE:
        return !goal || caskit__layout_same_goal(newest, goal) ? CK_NOTHING_TO_DO : CK_BEGIN;
    case CASKIT_CLUSTER_ANNOUNCED:
    case CASKIT_CLUSTER_FROZEN:
        return !goal                                    ? CK_TURN_BACK
               : caskit__layout_same_goal(newest, goal) ? CK_GO_ON
                                                        : CK_OTHER_CHANGE;
    case CASKIT_CLUSTER_ABORTING:
        return CK_GO_ON;
    default:
        /* One server with COPIED means that all may have had it, and that some have switched. */
        return goal || newest->aborted ? CK_GO_ON : CK_TOO_LATE;
    }
}

ck_answer_worth caskit__judge_answer(ck_standing before, ck_standing after) {
    /* Across two changes, a key can have left and come back. */
    bool unbroken = (before.id == after.id || before.id == 0) && after.epoch >= before.epoch &&
                    after.epoch - before.epoch <= 1;
    bool frozen = after.loses && after.phase >= CASKIT_CLUSTER_FROZEN;
    if (unbroken && before.owns && after.owns && !frozen) {
        return CK_COUNTS;
    }
    /* A later change clears a server before it gives it a key. */
    bool calm_throughout = unbroken && before.epoch == after.epoch && is_calm(after.phase);
    return calm_throughout && !before.owns && !after.owns ? CK_VOID : CK_DOUBTFUL;
}
