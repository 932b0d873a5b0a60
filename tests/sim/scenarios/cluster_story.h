/*
 * A cluster's keys, under the plain commands that all structures are made of. A tally gets a bit of
 * its own from each write. A flag is added and deleted in turn by one client. A lease expires.
 */
#ifndef TESTS_CLUSTER_STORY_H
#define TESTS_CLUSTER_STORY_H

#include <sim/sim.h>

#include <caskit-private/commands.h>

#define RECORD_KEY "ck::cluster:record"

enum {
    SERVERS = 4,
    WORKERS = 3,
    CHANGERS = 2,
    TALLIES = 2,
    LIST_SIZE = 64,
    LEASE_MS = 40000,
};

typedef struct tally {
    ck_key key;
    size_t bits;
    uint64_t possible; /* Writes that have begun, less those that were refused. */
    uint64_t certain;  /* Those that were acknowledged, or that a read has shown. */
} tally;

typedef struct flag {
    ck_key key;
    bool is_set;
    bool in_doubt;
} flag;

typedef struct story {
    caskit_client *founder;
    caskit_client *workers[WORKERS];
    caskit_client *changers[CHANGERS];
    char goals[2][LIST_SIZE];
    tally tallies[TALLIES];
    flag flags[WORKERS];
    ck_key lease;
    int64_t leased_at_us;
    size_t changers_at_work;
    int64_t most_rest_us;
    bool must_succeed;
    /* Called between a changer's steps. May be NULL. */
    caskit_status (*on_progress)(void *story, const caskit_cluster_progress *progress);
    /* For `on_progress`: the step to wait for, and what happens there once. */
    const char *cue;
    caskit_status (*interlude)(struct story *all);
} story;

/* A set of servers is a number with one bit for each. */
void spell_servers(char list[LIST_SIZE], const char *directory, uint64_t servers);
caskit_client *cluster_client(const char *directory, uint64_t servers, uint64_t timeout_ms);

/* Makes the cluster and its keys. Each worker knows some of the members, by their names or others.
 * Unless `are_told`, they are not told that it is a cluster, and have not yet met it. */
story *begin_story(uint64_t members, uint64_t timeout_ms, bool are_told);
/* Completes what is unfinished, and then reads every key as a new client. */
void end_story(story *all, uint64_t servers);

void draw_key(const story *all, ck_key *key);
void add_key(caskit_client *client, const ck_key *key, uint32_t ttl_ms);
/* `value`, which may be NULL, gets what a read finds. */
caskit_status run_request(caskit_client *client, ck_request *request, char value[32]);

/* Returns whether it has found the tally. */
bool check_tally(story *all, caskit_client *client, tally *self);
void write_tally(story *all, caskit_client *client, tally *self);
void turn_flag(story *all, caskit_client *client, flag *self);
void check_lease(story *all, caskit_client *client);

/* With a NULL `goal`, it aborts. */
caskit_status change_to(story *all, caskit_client *client, const char *goal, const char *dead);

#endif
