/* The service's settings and limits. A reload makes a new one, and calls in flight keep the old. */
#ifndef TOOLS_SERVE_CONFIG_H
#define TOOLS_SERVE_CONFIG_H

#include <caskit/ratelimit_headers.h>

#include <stdbool.h>

#define NO_SLOTS_FOR_PROXIES                                                                       \
    "forward authentication never sees a response end, so it cannot free the slot of a "           \
    "concurrency rule; use /v1/hit and /v1/release, or the nginx module"

typedef struct name_entry {
    char *name;
    void *value;
    size_t line; /* Of the file, for messages. */
} name_entry;

/* Add all entries, sort them once, and then look them up. Begin with zeros. */
typedef struct name_table {
    name_entry *at;
    size_t count;
    size_t room;
} name_table;

/* Copies the name. False when out of memory. */
bool name_table_add(name_table *self, const char *name, void *value, size_t line);
/* Returns an entry whose name an earlier line has too, or NULL. */
const name_entry *name_table_sort(name_table *self);
const name_entry *name_table_find(const name_table *self, caskit_bytes name);

typedef struct serve_limit {
    caskit_ratelimit *limiter; /* Lent by the service. */
    uint64_t on_failure;
    uint32_t header_styles;
    bool has_slots; /* Some policy of it has a concurrency rule. */

    /* These lend policies from the configuration's list. NULL stands for no limit at all. */
    caskit_ratelimit_policy *policy;
    name_table plans;
    name_table subjects;
    caskit_ratelimit_networks *allowed;

    /* Where forward authentication looks. With none of these, the subject is the address. */
    bool has_one_subject;
    char *subject_header;
    char *plan_header;
    char *cost_header;
    uint64_t cost;
} serve_limit;

typedef struct serve_config {
    size_t holders;
    char *listen;
    char *token;
    uint64_t proxy_count;
    caskit_ratelimit_networks *proxies;
    uint64_t max_connections;
    uint64_t request_timeout_ms;
    name_table limits;
    name_table policies; /* By their text, and not sorted. It owns them. */
} serve_config;

/* One with the defaults and one holder, or NULL when out of memory. */
serve_config *config_new(void);
serve_config *config_hold(serve_config *self);
void config_release(serve_config *self);

/* Each returns NULL, or why it has failed, which may lie in `error`. */
const char *config_add_limit(serve_config *self, const char *name, size_t line,
                             serve_limit **limit);
const char *config_add_policy(serve_config *self, serve_limit *limit, const char *rules,
                              caskit_ratelimit_policy **policy, caskit_error *error);

/* The policy for a subject: its own, or else that of `plan` if there is such a plan, or else the
 * limit's. NULL if it has no limit, as for an `address` that is allowed. */
const caskit_ratelimit_policy *limit_policy_for(const serve_limit *self, caskit_bytes subject,
                                                caskit_bytes plan, caskit_bytes address);

#endif
