/* The inside of the tree that caskit-private/metrics.h describes. */
#ifndef CASKIT_SRC_METRICS_TREE_H
#define CASKIT_SRC_METRICS_TREE_H

#include <caskit-private/metrics.h>

struct ck_metric {
    const ck_metric_family *family;
    _Atomic(ck_metric *) next_family; /* The roots of a client's families form a list. */
    uint64_t hash;
    char label[CK_METRIC_MAX_LABEL_SIZE + 1]; /* Valid UTF-8, not yet escaped. */
    _Atomic uint64_t counts[CK_METRIC_MAX_RESULTS];

    ck_metric *other; /* Stands in for the children that there is no room for. */
    _Atomic size_t child_count;
    size_t slot_count; /* Twice the most children, so that a search soon meets an empty slot. */
    _Atomic(ck_metric *) slots[];
};

/* Frees the node, all below it, and the families after it. */
void caskit__metric_free(ck_metric *metric);

#endif
