/*
 * Like counts that end up in SQLite. Workers like and unlike posts, a merger stores the totals, and
 * a feed reads 50 at once. Midway memcached restarts, and the merger restores it from SQLite while
 * the workers are back at work. Usage: likes [DATABASE], a new file that is kept afterwards.
 *
 * The workers also tally their own clicks, outside memcached, so that the report can be checked.
 */
#include "database.h"

#include <support/process.h>
#include <support/race.h>
#include <support/server.h>

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    POSTS = 200,
    FEED_POSTS = 50,
    WORKERS = 4,
    CLICKS_PER_WORKER = 1500,
    PERIOD_MS = 25,
};

/* Shared by all processes. */
typedef struct site {
    server memcached;
    const char *database_path;
    char post_names[POSTS][16];
    caskit_bytes posts[POSTS];
    unsigned half;
    _Atomic int workers_left;
    _Atomic int64_t clicks, merges, feeds;
    _Atomic int64_t tally[POSTS]; /* Likes less unlikes. */
} site;

static caskit_status click(site *all, caskit_shardcounter *likes, size_t worker,
                           caskit_error *error) {
    unsigned chance = all->half * WORKERS + (unsigned)worker;
    caskit_status status = CASKIT_OK;
    for (int i = 0; i < CLICKS_PER_WORKER && status == CASKIT_OK; i++) {
        /* The first post gets a quarter of all clicks. */
        double draw = rand_r(&chance) / (RAND_MAX + 1.0);
        size_t post = (size_t)(draw * draw * draw * draw * POSTS);
        int64_t delta = rand_r(&chance) % 10 == 0 ? -1 : 1;
        status = caskit_shardcounter_add(likes, all->posts[post], delta, error);
        all->tally[post] += status == CASKIT_OK ? delta : 0;
        all->clicks++;
    }
    return status;
}

static caskit_status merge_all(site *all, caskit_shardcounter *likes, caskit_error *error) {
    caskit_shardcounter_total totals[POSTS] = {CASKIT_SHARDCOUNTER_TOTAL()};
    caskit_status status = caskit_shardcounter_merge_many(likes, all->posts, POSTS, totals, error);
    if (status != CASKIT_OK && status != CASKIT_STATE_LOST) {
        return status;
    }
    sqlite3 *database = database_open(all->database_path);
    database_run(database, "BEGIN IMMEDIATE");
    status = CASKIT_OK;
    for (size_t i = 0; i < POSTS && status == CASKIT_OK; i++) {
        status = database_take(database, likes, all->posts[i], totals[i], error);
    }
    database_run(database, "COMMIT");
    sqlite3_close(database);
    all->merges++;
    return status;
}

/* A crash falls between two merges, so the last clicks of the first half get none. */
static bool crash_is_near(const site *all) {
    return all->half == 0 && all->clicks > WORKERS * CLICKS_PER_WORKER * 9 / 10;
}

static caskit_status keep_merging(site *all, caskit_shardcounter *likes, caskit_error *error) {
    caskit_status status = CASKIT_OK;
    for (bool last = false; !last && !crash_is_near(all) && status == CASKIT_OK;) {
        last = all->workers_left == 0;
        status = merge_all(all, likes, error);
        sleep_ms(PERIOD_MS);
    }
    return status;
}

static caskit_status keep_reading(site *all, caskit_shardcounter *likes, caskit_error *error) {
    caskit_shardcounter_total totals[FEED_POSTS] = {CASKIT_SHARDCOUNTER_TOTAL()};
    caskit_status status = CASKIT_OK;
    while (all->workers_left > 0 && status == CASKIT_OK) {
        status = caskit_shardcounter_get_many(likes, all->posts, FEED_POSTS, totals, error);
        all->feeds++;
        sleep_ms(PERIOD_MS);
    }
    return status;
}

static bool run_process(void *context, size_t index) {
    site *all = context;
    caskit_error error;
    caskit_client *client = NULL;
    caskit_shardcounter *likes = NULL;
    caskit_client_options options =
        CASKIT_CLIENT_OPTIONS(.servers = all->memcached.address, .timeout_ms = 10000);
    bool failed = caskit_client_new(&client, &options, &error) ||
                  caskit_shardcounter_open(&likes, client, "likes", NULL, &error) ||
                  (index < WORKERS    ? click(all, likes, index, &error)
                   : index == WORKERS ? keep_merging(all, likes, &error)
                                      : keep_reading(all, likes, &error));
    all->workers_left -= index < WORKERS;
    if (failed) {
        fprintf(stderr, "likes: %s\n", error.message);
    }
    caskit_shardcounter_close(likes, NULL);
    caskit_client_free(client);
    return !failed;
}

/* Fills `behind` with how far SQLite is behind the workers' tally afterwards, for each post. */
static bool run_half(site *all, unsigned half, int64_t behind[POSTS]) {
    all->half = half;
    all->workers_left = WORKERS;
    bool worked = race_processes(WORKERS + 2, run_process, all) == 0;
    sqlite3 *database = database_open(all->database_path);
    for (size_t i = 0; i < POSTS; i++) {
        behind[i] = all->tally[i] - database_likes(database, all->posts[i]);
    }
    sqlite3_close(database);
    return worked;
}

/* Each post must be short of exactly what had not reached SQLite at the restart. */
static bool report(const site *all, const int64_t lost[POSTS], const int64_t behind[POSTS]) {
    int64_t net = 0;
    int64_t in_window = 0;
    int64_t stored = 0;
    size_t wrong_posts = 0;
    for (size_t i = 0; i < POSTS; i++) {
        net += all->tally[i];
        in_window += lost[i];
        stored += all->tally[i] - behind[i];
        wrong_posts += behind[i] != lost[i];
    }
    printf("%" PRId64 " clicks on %d posts, %" PRId64 " merges, %" PRId64 " feeds of %d\n",
           (int64_t)all->clicks, POSTS, (int64_t)all->merges, (int64_t)all->feeds, FEED_POSTS);
    printf("likes less unlikes:  %" PRId64 "\n", net);
    printf("in the loss window:  %" PRId64 "\n", in_window);
    printf("in SQLite:           %" PRId64 "\n", stored);
    printf("posts counted wrong: %zu\n", wrong_posts);
    return wrong_posts == 0;
}

int main(int argc, char **argv) {
    char scratch[] = "/tmp/likes-XXXXXX";
    if (argc > 1 && access(argv[1], F_OK) == 0) {
        fprintf(stderr, "likes: %s exists already\n", argv[1]);
        return 2;
    }
    if (argc <= 1 && close(mkstemp(scratch)) != 0) {
        die(scratch);
    }
    site *all = shared_memory(sizeof *all);
    all->database_path = argc > 1 ? argv[1] : scratch;
    for (size_t i = 0; i < POSTS; i++) {
        snprintf(all->post_names[i], sizeof all->post_names[i], "post%zu", i);
        all->posts[i] = CASKIT_STR(all->post_names[i]);
    }
    int64_t lost[POSTS];
    int64_t behind[POSTS];
    server_start(&all->memcached, "");
    bool worked = run_half(all, 0, lost);
    server_restart(&all->memcached);
    worked = worked && run_half(all, 1, behind);
    server_stop(&all->memcached);
    if (argc <= 1) {
        unlink(scratch);
    }
    return worked && report(all, lost, behind) ? 0 : 1;
}
