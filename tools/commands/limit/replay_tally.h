/* What a replay found, by client. Its memory grows with the number of clients, not of lines. */
#ifndef TOOLS_REPLAY_TALLY_H
#define TOOLS_REPLAY_TALLY_H

#include <caskit/ratelimit.h>

#include <stdbool.h>

enum {
    TALLY_TREES = 1 << 16
};

typedef struct client_tally {
    caskit_bytes name;
    /* Where its requests count: with itself, or under `by_network` with its network. */
    struct client_tally *subject;
    uint32_t number; /* In the order in which the clients first came. */
    uint64_t requests;
    uint64_t refused;
    int64_t judged_at_ms;
    uint64_t shadow_refusals; /* The shadow rules that would have refused it, as in a decision. */
    bool is_network;          /* Some client would count as this one under `by_network`. */
    char storage[];
} client_tally;

/* What one shadow rule would have refused. */
typedef struct shadow_tally {
    uint64_t requests;
    uint64_t allowed; /* Those of `requests` that the enforced rules let through. */
    uint64_t clients;
} shadow_tally;

/* Choose `by_network`, and zero the rest. */
typedef struct replay_tally {
    bool by_network;
    uint64_t networks;
    uint64_t requests;
    uint64_t refused;
    uint64_t clients;
    uint64_t clients_refused;
    shadow_tally shadows[CASKIT_RATELIMIT_MAX_RULES];
    /* Search trees, chosen by a hash of the name. They stay shallow, yet no names can make them
     * slow. */
    void *by_client[TALLY_TREES];
} replay_tally;

/* Finds or adds the client. NULL when out of memory. */
client_tally *replay_tally_client(replay_tally *tally, caskit_bytes name);
void replay_tally_count(replay_tally *tally, client_tally *client,
                        const caskit_ratelimit_decision *decision);

/* To standard error. */
void replay_tally_print(const replay_tally *tally, const caskit_ratelimit_policy *policy);
void replay_tally_free(replay_tally *tally);

#endif
