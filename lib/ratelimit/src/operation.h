/* One hit or other change of one subject, as an entry of the subject's journal. */
#ifndef CASKIT_RATELIMIT_OPERATION_H
#define CASKIT_RATELIMIT_OPERATION_H

#include "journal/hints.h"
#include "journal/journal.h"
#include "limiter.h"
#include "local_table.h"
#include "policy.h"

/* Prepare it, and then set what its record still lacks. */
typedef struct limit_operation {
    ck_journal_entry entry;
    caskit_ratelimit *limiter;
    const caskit_ratelimit_policy *policy; /* Of a hit. */
    caskit_bytes subject;
    char *ticket;                  /* Where an admission's ticket goes, or NULL. */
    caskit_status ticket_degraded; /* Of a ticket that it was given: why its hit was, or 0. */
    bool peeks;                    /* Judges the hit, and writes nothing. */
    own_record own;                /* With the verdict, and a hit's decision. */

    subject_hint hint;  /* This process has lately seen the subject refused, or failing. */
    subject_hint known; /* It has lately hit the subject, which thus has a value. */
    local_place local;
    uint64_t incarnation;
    int64_t needed_until_ms; /* An admission holds only if the value lasts until then. */
    uint64_t head_version;   /* Of the fold that its record lay behind. */
    bool is_explained;       /* The decision is from the present reading of the value. */
    bool would_write;        /* A peek has met something that a refused hit would store. */
    bool found;              /* A reset has met a history. */
    caskit_error error;
    ck_key key;
} limit_operation;

static inline caskit_status status_of(const limit_operation *operation) {
    return operation->entry.member.status;
}

/* What its record means, for core's journal. The state is a `limit_reading`. */
extern const ck_journal_rules caskit__limit_rules;

typedef struct limit_reading {
    limit_journal journal;
    uint64_t stored_longest_ms; /* Before any rules of the readers' were served. */
    int64_t now_ms;
    bool is_missing;
    bool clamped; /* Times from the future have been moved back. */
} limit_reading;

/* Up to CASKIT_RATELIMIT_MAX_PARTS, on different keys. Each gets a status of its own. */
void caskit__limit_operate(ck_call *call, limit_operation *const *operations, size_t count);

/* Returns the operation's status. `error` also gets the cause of a degraded decision. */
caskit_status caskit__limit_end_call(ck_call *call, const limit_operation *operation,
                                     caskit_error *error);

/* Both check their arguments. */
caskit_status caskit__limit_prepare(limit_operation *operation, caskit_ratelimit *limiter,
                                    caskit_bytes subject, record_kind kind, caskit_error *error);
caskit_status caskit__limit_prepare_hit(limit_operation *operation, caskit_ratelimit *limiter,
                                        const caskit_ratelimit_policy *policy, caskit_bytes subject,
                                        uint64_t cost, caskit_error *error);

/* `ticket` may be NULL, unless the hit takes a slot. */
caskit_status caskit__limit_prepare_ticket(limit_operation *hit, char *ticket, caskit_error *error);

/* Sets the name of a refundable hit, or of its refund. */
caskit_status caskit__limit_prepare_name(limit_operation *operation, caskit_bytes admission,
                                         caskit_error *error);

/* Checks the place, and clears it: a caller that misses a failure must not find "allowed" there. */
caskit_status caskit__limit_clear_decision(caskit_ratelimit_decision *decision,
                                           caskit_error *error);

/* The first enforced rule whose limit the cost is above, or the number of rules. */
static inline size_t first_impassable(const journal_record *hit) {
    size_t i = 0;
    while (i < hit->rules.count &&
           (hit->rules.at[i].shadow ||
            units_under(&hit->rules.at[i], hit->cost) <= hit->rules.at[i].limit)) {
        i++;
    }
    return i;
}

static inline bool can_never_pass(const journal_record *hit) {
    return first_impassable(hit) < hit->rules.count;
}

#endif
