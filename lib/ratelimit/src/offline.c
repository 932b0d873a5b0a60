/* A history is large once decoded, so only the last subject's is, and the others wait encoded. */
#include <caskit/ratelimit_offline.h>

#include "judge.h"
#include "operation.h"

#include <stdlib.h>
#include <string.h>

/* The start of the year 9999. Calendars end with that year. */
#define LAST_TIME_MS INT64_C(253370764800000)

typedef struct offline_subject {
    caskit_bytes history; /* Encoded, and owned. Empty for a subject with no hit yet. */
    int64_t hit_at_ms;
} offline_subject;

struct caskit_ratelimit_offline {
    const caskit_ratelimit_policy *policy;
    ck_buffer subjects; /* An offline_subject for each number. */
    ck_buffer scratch;
    journal_record hit;
    uint32_t current; /* The subject whose history is decoded. */
    limit_history history;
};

static size_t subject_count(const caskit_ratelimit_offline *self) {
    return self->subjects.size / sizeof(offline_subject);
}

static offline_subject *subject_at(const caskit_ratelimit_offline *self, size_t number) {
    return (offline_subject *)self->subjects.data + number;
}

caskit_status caskit_ratelimit_offline_new(caskit_ratelimit_offline **offline,
                                           const caskit_ratelimit_policy *policy,
                                           caskit_error *error) {
    CK_TRY(ck_check_given(offline, "place for the handle", error));
    *offline = NULL;
    if (caskit_ratelimit_policy_rule_count(policy) == 0) {
        return CK_INVALID(error, "the policy is NULL or has no rule");
    }
    if (lease_of(&policy->rules) > 0) {
        return CK_INVALID(error, "a concurrency rule cannot be tried on recorded hits, which do "
                                 "not tell when each call ended");
    }
    if (!(*offline = calloc(1, sizeof **offline))) {
        return CK_NO_MEMORY(error);
    }
    (*offline)->policy = policy;
    (*offline)->hit.kind = RECORD_HIT;
    return CASKIT_OK;
}

void caskit_ratelimit_offline_free(caskit_ratelimit_offline *offline) {
    if (offline) {
        for (size_t i = 0; i < subject_count(offline); i++) {
            free((void *)subject_at(offline, i)->history.data);
        }
        caskit__buffer_free(&offline->subjects);
        caskit__buffer_free(&offline->scratch);
    }
    free(offline);
}

static bool make_room(caskit_ratelimit_offline *self, uint32_t subject) {
    if (subject < subject_count(self)) {
        return true;
    }
    size_t size = (subject - subject_count(self) + 1) * sizeof(offline_subject);
    unsigned char *added = caskit__buffer_extend(&self->subjects, size);
    if (added) {
        memset(added, 0, size);
    }
    return added != NULL;
}

/* False when out of memory, and then no history has changed. */
static bool turn_to(caskit_ratelimit_offline *self, uint32_t subject) {
    caskit__buffer_clear(&self->scratch);
    caskit__history_encode(&self->scratch, &self->history);
    void *copy =
        self->scratch.failed ? NULL : caskit__duplicate(self->scratch.data, self->scratch.size);
    if (!copy) {
        return false;
    }
    caskit_bytes *kept = &subject_at(self, self->current)->history;
    free((void *)kept->data);
    *kept = (caskit_bytes){copy, self->scratch.size};

    self->current = subject;
    caskit__history_clear(&self->history);
    if (subject_at(self, subject)->history.size > 0) {
        ck_reader reader = caskit__reader(subject_at(self, subject)->history);
        caskit__history_read(&reader, &self->history);
    }
    return true;
}

caskit_status caskit_ratelimit_offline_hit(caskit_ratelimit_offline *offline, uint32_t subject,
                                           uint64_t cost, int64_t time_ms,
                                           caskit_ratelimit_decision *decision,
                                           caskit_error *error) {
    CK_TRY(caskit__limit_clear_decision(decision, error));
    if (!offline || cost == 0) {
        return CK_INVALID(error, "the handle is NULL, or the cost is 0");
    }
    if (!make_room(offline, subject) ||
        (subject != offline->current && !turn_to(offline, subject))) {
        return CK_NO_MEMORY(error);
    }
    int64_t *hit_at_ms = &subject_at(offline, subject)->hit_at_ms;
    if (time_ms < *hit_at_ms || time_ms > LAST_TIME_MS) {
        return CK_INVALID(error,
                          "the time is before 1970 or the subject's last hit, or after 9998");
    }
    *hit_at_ms = offline->hit.time_ms = time_ms;
    offline->hit.cost = cost;
    caskit__policy_rules_at(offline->policy, time_ms, &offline->hit.rules);
    caskit__history_pass_time(&offline->history, time_ms);
    caskit_ratelimit_decision ours = {0};
    caskit__history_hit(&offline->history, &offline->hit, time_ms, &ours);
    if (ours.allowed) {
        caskit__history_compact(&offline->history, time_ms);
    }
    caskit__struct_out(decision, &ours, sizeof ours);
    return CASKIT_OK;
}
