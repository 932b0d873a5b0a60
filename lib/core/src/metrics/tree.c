#include "metrics/tree.h"

#include "exchange/exchange.h"

#include <caskit-private/hash.h>
#include <caskit-private/utf8.h>

#include <stdlib.h>
#include <string.h>

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* The size of the first character, or 0 if it is a control character or is not UTF-8. */
static size_t character_size(const unsigned char *bytes, size_t available) {
    uint32_t code;
    size_t size = caskit__utf8_character(bytes, available, &code);
    bool is_control = code < ' ' || (code >= 0x7f && code < 0xa0);
    return is_control ? 0 : size;
}

/* Prometheus drops a whole scrape for one label that is not UTF-8, and a name may be any bytes. So
 * it is cut to size, with U+FFFD for what is no text. */
static void make_label(char label[CK_METRIC_MAX_LABEL_SIZE + 1], caskit_bytes name) {
    const unsigned char *bytes = name.data;
    size_t used = 0;
    for (size_t i = 0; i < name.size;) {
        size_t size = character_size(bytes + i, name.size - i);
        caskit_bytes shown =
            size > 0 ? (caskit_bytes){bytes + i, size} : caskit_str(REPLACEMENT_CHARACTER);
        if (used + shown.size > CK_METRIC_MAX_LABEL_SIZE) {
            break;
        }
        memcpy(label + used, shown.data, shown.size);
        used += shown.size;
        i += size > 0 ? size : 1;
    }
    label[used] = '\0';
}

#define OTHER_LABEL "(other)"

typedef enum metric_level {
    LEVEL_FAMILY,
    LEVEL_GROUP,
    LEVEL_MEMBER,
} metric_level;

static const size_t most_children[] = {CK_METRIC_MAX_GROUPS, CK_METRIC_MAX_MEMBERS, 0};

uint64_t caskit__metric_hash(const char *label) {
    return caskit__hash(caskit_str(label)).low;
}

// NOLINTNEXTLINE(misc-no-recursion): the tree has three levels
void caskit__metric_free(ck_metric *metric) {
    while (metric) {
        for (size_t i = 0; i < metric->slot_count; i++) {
            caskit__metric_free(metric->slots[i]);
        }
        caskit__metric_free(metric->other);
        ck_metric *next = metric->next_family;
        free(metric);
        metric = next;
    }
}

// NOLINTNEXTLINE(misc-no-recursion): the tree has three levels
static ck_metric *new_metric(const ck_metric_family *family, metric_level level,
                             const char *label) {
    size_t slot_count = 2 * most_children[level];
    ck_metric *metric = calloc(1, sizeof *metric + slot_count * sizeof metric->slots[0]);
    if (!metric) {
        return NULL;
    }
    metric->family = family;
    metric->hash = caskit__metric_hash(label);
    memcpy(metric->label, label, strnlen(label, CK_METRIC_MAX_LABEL_SIZE));
    metric->slot_count = slot_count;
    if (level != LEVEL_MEMBER && !(metric->other = new_metric(family, level + 1, OTHER_LABEL))) {
        free(metric);
        return NULL;
    }
    return metric;
}

/* Puts `fresh` in an empty place. If another thread came first, it gives that one's instead. */
static ck_metric *publish(_Atomic(ck_metric *) *place, ck_metric *fresh) {
    ck_metric *present = NULL;
    if (!fresh || atomic_compare_exchange_strong(place, &present, fresh)) {
        return fresh;
    }
    caskit__metric_free(fresh);
    return present;
}

static bool reserve_child(ck_metric *parent) {
    size_t count = parent->child_count;
    while (count < parent->slot_count / 2) {
        if (atomic_compare_exchange_weak(&parent->child_count, &count, count + 1)) {
            return true;
        }
    }
    return false;
}

/* NULL when out of memory. */
static ck_metric *find_or_add(ck_metric *parent, metric_level level, const char *label,
                              uint64_t hash) {
    size_t slot_count = 2 * most_children[level - 1];
    for (size_t i = hash % slot_count;; i = (i + 1) % slot_count) {
        ck_metric *child = parent->slots[i];
        if (!child) {
            /* A child that is really called "(other)" would be a second series of that name. */
            if (strcmp(label, OTHER_LABEL) == 0 || !reserve_child(parent)) {
                return parent->other;
            }
            ck_metric *fresh = new_metric(parent->family, level, label);
            bool added = fresh && atomic_compare_exchange_strong(&parent->slots[i], &child, fresh);
            if (added) {
                return fresh;
            }
            parent->child_count--;
            caskit__metric_free(fresh);
        }
        if (!child || (child->hash == hash && strcmp(child->label, label) == 0)) {
            return child;
        }
    }
}

static ck_metric *family_root(caskit_client *client, const ck_metric_family *family) {
    for (_Atomic(ck_metric *) *place = &exchange_of(client)->metric_families;;) {
        ck_metric *root = *place;
        if (!root) {
            root = publish(place, new_metric(family, LEVEL_FAMILY, ""));
        }
        if (!root || root->family == family) {
            return root;
        }
        place = &root->next_family;
    }
}

ck_metric *caskit__metric_group(caskit_client *client, const ck_metric_family *family,
                                caskit_bytes name) {
    char label[CK_METRIC_MAX_LABEL_SIZE + 1];
    make_label(label, name);
    ck_metric *root = family_root(client, family);
    return root ? find_or_add(root, LEVEL_GROUP, label, caskit__metric_hash(label)) : NULL;
}

ck_metric *caskit__metric_member(ck_metric *group, const char *label, uint64_t hash) {
    ck_metric *member = find_or_add(group, LEVEL_MEMBER, label, hash);
    return member ? member : group->other;
}

void caskit__metric_count(ck_metric *metric, size_t result) {
    atomic_fetch_add_explicit(&metric->counts[result], 1, memory_order_relaxed);
}
