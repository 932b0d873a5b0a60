/*
 * Like counts from the click to SQLite. Workers like and unlike posts, a syncer that makes no adds
 * stores the totals, and a reader shows pages of 50. Midway memcached restarts, and the syncer and
 * the reader both fill it again from SQLite while the workers are back at work.
 * Usage: likes [DATABASE], a new file that is kept afterwards.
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
    PAGE_POSTS = 50,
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
    _Atomic int64_t clicks, rows_written, pages;
    int64_t shown[POSTS];         /* On the last page that had the post. */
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

/* A crash falls between two syncs, so the last clicks of the first half get none. */
static bool crash_is_near(const site *all) {
    return all->half == 0 && all->clicks > WORKERS * CLICKS_PER_WORKER * 9 / 10;
}

/* `caskit counter sync` does the same, and also outlasts failures. */
static caskit_status keep_syncing(site *all, caskit_shardcounter *likes, caskit_error *error) {
    database sqlite = database_open(all->database_path);
    caskit_status status = CASKIT_OK;
    for (bool done = false; !done && !crash_is_near(all) && status == CASKIT_OK;) {
        bool all_clicked = all->workers_left == 0;
        caskit_shardcounter_synced synced = CASKIT_SHARDCOUNTER_SYNCED();
        status = caskit_shardcounter_sync(likes, sqlite.callbacks, NULL, &synced, error);
        all->rows_written += (int64_t)synced.written;
        done = all_clicked && !synced.more;
        sleep_ms(synced.more ? 0 : PERIOD_MS);
    }
    database_close(&sqlite);
    return status;
}

/* A page is one batch, and what memcached lacks of it is one query. */
static caskit_status show_page(site *all, caskit_shardcounter *likes, const database *sqlite,
                               size_t first, caskit_error *error) {
    caskit_shardcounter_total totals[PAGE_POSTS] = {CASKIT_SHARDCOUNTER_TOTAL()};
    caskit_status status = caskit_shardcounter_get_or_load(
        likes, sqlite->callbacks, &all->posts[first], PAGE_POSTS, totals, error);
    for (size_t i = 0; i < PAGE_POSTS; i++) {
        all->shown[first + i] = totals[i].total;
    }
    all->pages++;
    return status;
}

static caskit_status keep_reading(site *all, caskit_shardcounter *likes, caskit_error *error) {
    database sqlite = database_open(all->database_path);
    caskit_status status = CASKIT_OK;
    for (bool last = false; !last && status == CASKIT_OK; sleep_ms(PERIOD_MS)) {
        last = all->workers_left == 0;
        for (size_t first = 0; first < POSTS && status == CASKIT_OK; first += PAGE_POSTS) {
            status = show_page(all, likes, &sqlite, first, error);
        }
    }
    database_close(&sqlite);
    return status;
}

static bool run_process(void *context, size_t index) {
    site *all = context;
    caskit_error error;
    caskit_client *client = NULL;
    caskit_shardcounter *likes = NULL;
    caskit_client_options options =
        CASKIT_CLIENT_OPTIONS(.servers = all->memcached.address, .timeout_ms = 10000);
    bool failed =
        caskit_client_new(&client, &options, &error) ||
        caskit_shardcounter_open(&likes, client, "likes",
                                 &CASKIT_SHARDCOUNTER_OPTIONS(.track_changes = 1), &error) ||
        (index < WORKERS    ? click(all, likes, index, &error)
         : index == WORKERS ? keep_syncing(all, likes, &error)
                            : keep_reading(all, likes, &error));
    /* Closing fails if the change feed could not be told of some add. */
    failed |= caskit_shardcounter_close(likes, failed ? NULL : &error) != CASKIT_OK;
    all->workers_left -= index < WORKERS;
    if (failed) {
        fprintf(stderr, "likes: %s\n", error.message);
    }
    caskit_client_free(client);
    return !failed;
}

/* Fills `behind` with how far SQLite is behind the workers' tally afterwards, for each post. */
static bool run_half(site *all, unsigned half, int64_t behind[POSTS]) {
    all->half = half;
    all->workers_left = WORKERS;
    bool worked = race_processes(WORKERS + 2, run_process, all) == 0;
    database sqlite = database_open(all->database_path);
    for (size_t i = 0; i < POSTS; i++) {
        behind[i] = all->tally[i] - database_likes(&sqlite, all->post_names[i]);
    }
    database_close(&sqlite);
    return worked;
}

/* Each post must be short of exactly what had not reached SQLite at the restart, both there and on
 * its page. */
static bool report(const site *all, const int64_t lost[POSTS], const int64_t behind[POSTS]) {
    int64_t net = 0;
    int64_t in_window = 0;
    int64_t stored = 0;
    size_t wrong_posts = 0;
    for (size_t i = 0; i < POSTS; i++) {
        net += all->tally[i];
        in_window += lost[i];
        stored += all->tally[i] - behind[i];
        wrong_posts += behind[i] != lost[i] || all->shown[i] != all->tally[i] - lost[i];
    }
    printf("%" PRId64 " clicks on %d posts, %" PRId64 " rows written, %" PRId64 " pages of %d\n",
           (int64_t)all->clicks, POSTS, (int64_t)all->rows_written, (int64_t)all->pages,
           PAGE_POSTS);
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
