/* The rules of a cluster: when an answer counts, and how a change proceeds. Pure. */
#ifndef CASKIT_SERVERS_CLUSTER_RULES_H
#define CASKIT_SERVERS_CLUSTER_RULES_H

#include <caskit/cluster.h>

#include <stdbool.h>

enum {
    /* For so long after it was sent, a reading of a calm phase proves that nothing is frozen. */
    CK_FRESH_US = 2000000,
    /* What a changer waits between announcing and freezing. Clocks differ a little in rate. */
    CK_ANNOUNCEMENT_US = CK_FRESH_US + CK_FRESH_US / 50,
    CK_MAX_LISTED = 2 * CASKIT_MAX_SERVERS,
};

/* The roles of a listed server. One with neither of the first two still has old copies to delete.
 */
enum {
    CK_MEMBER = 1,
    CK_NEXT_MEMBER = 2, /* In a calm phase, every member has both. */
    CK_GONE = 4,        /* The change goes on without it. */
};

typedef struct ck_listed {
    uint16_t server; /* Its index among the client's known servers. */
    uint16_t roles;
} ck_listed;

/* What all records of a cluster share. An ID of 0 stands for a plain list with no record. */
typedef struct ck_layout {
    uint64_t id;
    uint64_t epoch;
    caskit_cluster_phase phase;
    bool aborted; /* CLEANING: it follows an abort. */
    size_t count;
    ck_listed listed[CK_MAX_LISTED];
} ck_layout;

static inline bool is_calm(caskit_cluster_phase phase) {
    return phase <= CASKIT_CLUSTER_STABLE;
}

bool caskit__layout_equal(const ck_layout *a, const ck_layout *b);
bool caskit__layout_is_newer(const ck_layout *layout, const ck_layout *than);
/* Whether a record that was read after `known` is from before a change that has ended. No changer
 * leaves one on a member, so it has come back from a client's memory or a server's. */
bool caskit__layout_is_outdated(const ck_layout *layout, const ck_layout *known);
/* NULL if the server is not listed. */
const ck_listed *caskit__layout_find(const ck_layout *layout, size_t server);
unsigned caskit__layout_roles(const ck_layout *layout, size_t server);
/* Whether both have the same members now. */
bool caskit__layout_same_members(const ck_layout *a, const ck_layout *b);
/* Whether both end with the same members. */
bool caskit__layout_same_goal(const ck_layout *a, const ck_layout *b);

/* The first layout of a change from `stable` to the members of `goal`. */
void caskit__layout_announce(ck_layout *next, const ck_layout *stable, const ck_layout *goal);
/* The layout that follows once every server has this one, and its work is done. */
void caskit__layout_advance(ck_layout *layout);

typedef enum ck_course {
    CK_NOTHING_TO_DO,
    CK_BEGIN,
    CK_GO_ON,
    CK_TURN_BACK,
    CK_TOO_LATE,
    CK_OTHER_CHANGE,
} ck_course;

/* What a changer does about the newest layout that it finds. `goal` is NULL for an abort. */
ck_course caskit__choose_course(const ck_layout *newest, const ck_layout *goal);

/* What one server's record says of one key. */
typedef struct ck_standing {
    uint64_t id;
    uint64_t epoch;
    caskit_cluster_phase phase;
    bool owns;
    bool loses; /* It owns the key, which the change under way moves. */
} ck_standing;

static inline bool may_serve(ck_standing standing) {
    return standing.owns && !standing.loses;
}

typedef enum ck_answer_worth {
    CK_COUNTS,
    CK_VOID,     /* It met a copy that nobody will ever read, so the request can go to the owner. */
    CK_DOUBTFUL, /* A write may or may not be among what is copied. */
} ck_answer_worth;

/* Takes what the server's record said at some time before a request, and at some time after. */
ck_answer_worth caskit__judge_answer(ck_standing before, ck_standing after);

#endif
