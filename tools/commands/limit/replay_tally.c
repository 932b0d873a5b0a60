#include "replay_tally.h"

#include "cli/escape.h"

#include <caskit/ratelimit_headers.h>

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

enum {
    CLIENTS_SHOWN = 10
};

static int compare_names(const void *a, const void *b) {
    caskit_bytes left = ((const client_tally *)a)->name;
    caskit_bytes right = ((const client_tally *)b)->name;
    int order = memcmp(left.data, right.data, left.size < right.size ? left.size : right.size);
    return order != 0 ? order : (left.size > right.size) - (left.size < right.size);
}

static void **tree_of(replay_tally *tally, caskit_bytes name) {
    size_t hash = 0;
    for (size_t i = 0; i < name.size; i++) {
        hash = hash * 31 + ((const unsigned char *)name.data)[i];
    }
    return &tally->by_client[hash % TALLY_TREES];
}

static client_tally *find_or_add(replay_tally *tally, caskit_bytes name) {
    void **tree = tree_of(tally, name);
    client_tally **found = tfind(&(client_tally){.name = name}, tree, compare_names);
    if (found) {
        return *found;
    }
    client_tally *client = calloc(1, sizeof *client + name.size);
    if (!client) {
        return NULL;
    }
    client->name = (caskit_bytes){memcpy(client->storage, name.data, name.size), name.size};
    if (!tsearch(client, tree, compare_names)) {
        free(client);
        return NULL;
    }
    return client;
}

client_tally *replay_tally_client(replay_tally *tally, caskit_bytes name) {
    client_tally *client = find_or_add(tally, name);
    if (!client || client->subject) {
        return client;
    }
    char text[CASKIT_RATELIMIT_ADDRESS_SUBJECT_SIZE];
    bool is_renamed = caskit_ratelimit_address_subject(text, name, NULL) == CASKIT_OK &&
                      (strlen(text) != name.size || memcmp(text, name.data, name.size) != 0);
    client_tally *network = is_renamed ? find_or_add(tally, CASKIT_STR(text)) : client;
    if (!network) {
        return NULL;
    }
    tally->networks += !network->is_network;
    network->is_network = true;
    client_tally *subject = tally->by_network ? network : client;
    if (!subject->subject) {
        subject->subject = subject;
        subject->number = (uint32_t)tally->clients++;
    }
    client->subject = subject;
    return client;
}

static void count_shadows(replay_tally *tally, client_tally *client,
                          const caskit_ratelimit_decision *decision) {
    for (size_t i = 0; i < CASKIT_RATELIMIT_MAX_RULES; i++) {
        if (decision->shadow_refusals >> i & 1) {
            tally->shadows[i].requests++;
            tally->shadows[i].allowed += decision->allowed;
            tally->shadows[i].clients += !(client->shadow_refusals >> i & 1);
        }
    }
    client->shadow_refusals |= decision->shadow_refusals;
}

void replay_tally_count(replay_tally *tally, client_tally *client,
                        const caskit_ratelimit_decision *decision) {
    client->requests++;
    tally->requests++;
    count_shadows(tally, client, decision);
    if (!decision->allowed) {
        tally->clients_refused += client->refused++ == 0;
        tally->refused++;
    }
}

static bool ranks_above(const client_tally *client, const client_tally *other) {
    return !other || client->refused > other->refused ||
           (client->refused == other->refused && compare_names(client, other) < 0);
}

/* `context` is the ranking, with a spare place at its end. */
static void rank(const void *node, VISIT visit, void *context) {
    const client_tally *client = *(const client_tally *const *)node;
    const client_tally **ranking = context;
    if ((visit != postorder && visit != leaf) || client->refused == 0) {
        return;
    }
    size_t place = CLIENTS_SHOWN;
    for (; place > 0 && ranks_above(client, ranking[place - 1]); place--) {
        ranking[place] = ranking[place - 1];
    }
    ranking[place] = client;
}

static double percent(uint64_t part, uint64_t whole) {
    return whole > 0 ? 100.0 * (double)part / (double)whole : 0;
}

static void print_refused(const replay_tally *tally, uint64_t requests, uint64_t clients) {
    fprintf(stderr,
            "refused %" PRIu64 " of %" PRIu64 " requests (%.2f%%), from %" PRIu64 " of %" PRIu64
            " clients (%.2f%%)",
            requests, tally->requests, percent(requests, tally->requests), clients, tally->clients,
            percent(clients, tally->clients));
}

static void print_shadows(const replay_tally *tally, const caskit_ratelimit_policy *policy) {
    caskit_ratelimit_rule rule = CASKIT_RATELIMIT_RULE();
    for (size_t i = 0; caskit_ratelimit_policy_rule(policy, i, &rule, NULL) == CASKIT_OK; i++) {
        if (rule.shadow) {
            fprintf(stderr, "shadow rule '%s' would have ", rule.label);
            print_refused(tally, tally->shadows[i].requests, tally->shadows[i].clients);
            fprintf(stderr, "; %" PRIu64 " of those requests were allowed\n",
                    tally->shadows[i].allowed);
        }
    }
}

void replay_tally_print(const replay_tally *tally, const caskit_ratelimit_policy *policy) {
    print_refused(tally, tally->refused, tally->clients_refused);
    fputc('\n', stderr);
    print_shadows(tally, policy);
    const client_tally *ranking[CLIENTS_SHOWN + 1] = {0};
    for (size_t i = 0; i < TALLY_TREES; i++) {
        twalk_r(tally->by_client[i], rank, ranking);
    }
    if (ranking[0]) {
        fprintf(stderr, "%9s %9s  %s\n", "refused", "requests", "client");
    }
    for (size_t i = 0; i < CLIENTS_SHOWN && ranking[i]; i++) {
        fprintf(stderr, "%9" PRIu64 " %9" PRIu64 "  ", ranking[i]->refused, ranking[i]->requests);
        escape_visibly(stderr, ranking[i]->name);
        fputc('\n', stderr);
    }
    if (tally->networks < tally->clients) {
        fprintf(stderr,
                "some addresses share a network: with --by-network, as the middleware and "
                "$caskit_address count, the clients are %" PRIu64 "\n",
                tally->networks);
    }
}

void replay_tally_free(replay_tally *tally) {
    for (size_t i = 0; i < TALLY_TREES; i++) {
        tdestroy(tally->by_client[i], free);
    }
}
