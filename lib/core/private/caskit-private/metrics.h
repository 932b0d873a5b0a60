/*
 * Counters with labels, which a module adds to its client's metrics.
 *
 * They form a tree: a family such as the limiter's decisions, its groups (limiters), and their
 * members (rules). Each group and member has a count for each of its results. Nodes are only ever
 * added, each by one atomic step, so threads need no lock and a fork never finds one half made.
 */
#ifndef CASKIT_PRIVATE_METRICS_H
#define CASKIT_PRIVATE_METRICS_H

#include <caskit/client.h>

enum {
    CK_METRIC_MAX_GROUPS = 100,
    CK_METRIC_MAX_MEMBERS = 64, /* In each group. */
    CK_METRIC_MAX_RESULTS = 4,
    CK_METRIC_MAX_LABEL_SIZE = 128,
};

/* It must outlast the client. Unused results are NULL. */
typedef struct ck_metric_family {
    const char *name;
    const char *help;
    const char *group_label;
    const char *member_label;
    const char *group_results[CK_METRIC_MAX_RESULTS]; /* Those that belong to no one member. */
    const char *member_results[CK_METRIC_MAX_RESULTS];
} ck_metric_family;

typedef struct ck_metric ck_metric;

/* Finds or adds the group for a name of any bytes. The client owns it. NULL when out of memory. */
CASKIT_API ck_metric *caskit__metric_group(caskit_client *client, const ck_metric_family *family,
                                           caskit_bytes name);

/* For callers to work out once, and not at each count. */
CASKIT_API uint64_t caskit__metric_hash(const char *label);

/* Finds or adds a member, whose label is printable and within the size. Past the limit, or out of
 * memory, it gives the group's "(other)". */
CASKIT_API ck_metric *caskit__metric_member(ck_metric *group, const char *label, uint64_t hash);

/* `result` is an index into the family's results for a group, or for a member. */
CASKIT_API void caskit__metric_count(ck_metric *metric, size_t result);

#endif
