/*
 * A site's likes, from the click to posts.like_count in SQLite. The table of who liked what is the
 * truth, and memcached shows the totals at once without a write to the post's row for each click.
 * Ann likes, clicks twice and unlikes. Then a post goes viral, and memcached crashes in the middle.
 * Usage: likes [DATABASE], a new file that is kept afterwards.
 */
#include "database.h"

#include <support/process.h>
#include <support/race.h>
#include <support/server.h>

#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    POSTS = 50,
    VIRAL_POST = 7,
    ANN = 0,
    WORKERS = 4,
    USERS_PER_WORKER = 750,
    SYNC_EVERY_MS = 50,
};

/* Shared by all processes. */
typedef struct site {
    server memcached;
    const char *database_path;
    char post_names[POSTS][8];
    caskit_bytes posts[POSTS]; /* A counter's name is its post's ID, from 1. */
    _Atomic int clicks;
    _Atomic int workers_left;
} site;

/* What one process of the site has. */
typedef struct process {
    site *all;
    database sqlite;
    caskit_client *client;
    caskit_shardcounter *likes;
    caskit_error error;
} process;

static void must(const process *self, caskit_status status) {
    if (status != CASKIT_OK) {
        fprintf(stderr, "likes: %s\n", self->error.message);
        _Exit(1);
    }
}

static process start_process(site *all) {
    process self = {.all = all, .sqlite = database_open(all->database_path)};
    caskit_client_options options =
        CASKIT_CLIENT_OPTIONS(.servers = all->memcached.address, .timeout_ms = 10000);
    must(&self, caskit_client_new(&self.client, &options, &self.error));
    must(&self, caskit_shardcounter_open(&self.likes, self.client, "likes", NULL, &self.error));
    return self;
}

static void end_process(process *self) {
    caskit_shardcounter_close(self->likes, NULL);
    caskit_client_free(self->client);
    database_close(&self->sqlite);
}

/* Commit first, and add only if that has changed a row. An add that fails is left to a recount. */
static void click(process *self, int post, int user, bool likes) {
    if (database_set_like(&self->sqlite, post, user, likes)) {
        (void)caskit_shardcounter_add(self->likes, self->all->posts[post - 1], likes ? 1 : -1,
                                      NULL);
    }
}

typedef struct page {
    caskit_shardcounter_total totals[POSTS];
    bool liked[POSTS];
} page;

/* One round trip for the totals, and one query for "did I like it". */
static page read_page(process *self, int user) {
    page shown = {.totals = {CASKIT_SHARDCOUNTER_TOTAL()}};
    must(self,
         caskit_shardcounter_get_or_load(self->likes, self->sqlite.callbacks, self->all->posts,
                                         POSTS, shown.totals, &self->error));
    database_liked_by(&self->sqlite, user, 1, POSTS, shown.liked);
    return shown;
}

static void show_post(process *self, const char *event, int post) {
    page shown = read_page(self, ANN);
    printf("%-26s post %d has %" PRId64 "%s%s\n", event, post, shown.totals[post - 1].total,
           shown.totals[post - 1].behind ? " or more" : "",
           shown.liked[post - 1] ? ", and Ann likes it" : "");
}

/* `caskit counter sync` does the same, and backs off after a failure. */
static caskit_status sync_table(process *self) {
    caskit_shardcounter_synced step = CASKIT_SHARDCOUNTER_SYNCED();
    caskit_status status;
    do {
        status = caskit_shardcounter_sync(self->likes, self->sqlite.callbacks, NULL, &step,
                                          &self->error);
    } while (status == CASKIT_OK && step.more);
    return status;
}

/* Each user likes the viral post and one other. Some click twice, and some think again. Halfway,
 * memcached crashes. */
static void serve_users(process *self, int first_user) {
    for (int user = first_user; user < first_user + USERS_PER_WORKER; user++) {
        click(self, VIRAL_POST, user, true);
        click(self, user % 5 == 0 ? VIRAL_POST : 1 + user % POSTS, user, true);
        if (user % 10 == 3) {
            click(self, VIRAL_POST, user, false);
        }
        if (++self->all->clicks == WORKERS * USERS_PER_WORKER / 2) {
            kill(self->all->memcached.pid, SIGKILL);
        }
    }
    self->all->workers_left--;
}

static bool run_process(void *context, size_t index) {
    process self = start_process(context);
    if (index < WORKERS) {
        serve_users(&self, 1 + (int)index * USERS_PER_WORKER);
    }
    for (; index == WORKERS && self.all->workers_left > 0; sleep_ms(SYNC_EVERY_MS)) {
        (void)sync_table(&self);
    }
    end_process(&self);
    return true;
}

static int count_wrong_posts(process *self) {
    page shown = read_page(self, ANN);
    int wrong = 0;
    for (int post = 1; post <= POSTS; post++) {
        int64_t truth = database_number(&self->sqlite,
                                        "SELECT count(*) FROM post_likes WHERE post_id = ?1", post);
        wrong += shown.totals[post - 1].total != truth ||
                 database_number(&self->sqlite, "SELECT like_count FROM posts WHERE id = ?1",
                                 post) != truth;
    }
    return wrong;
}

static int tell_the_story(site *all) {
    process self = start_process(all);
    click(&self, 1, ANN, true);
    show_post(&self, "Ann likes a post:", 1);
    click(&self, 1, ANN, true);
    show_post(&self, "She clicks again:", 1);
    click(&self, 1, ANN, false);
    show_post(&self, "She unlikes it:", 1);
    click(&self, VIRAL_POST, ANN, true);
    must(&self, sync_table(&self));
    end_process(&self);

    all->workers_left = WORKERS;
    bool worked = race_processes(WORKERS + 1, run_process, all) == 0;

    self = start_process(all);
    show_post(&self, "memcached is down:", VIRAL_POST);
    server_restart(&all->memcached);
    end_process(&self);

    self = start_process(all);
    must(&self, sync_table(&self));
    show_post(&self, "It is back, and recounted:", VIRAL_POST);
    int wrong = count_wrong_posts(&self);
    printf("posts counted wrong: %d\n", wrong);
    end_process(&self);
    return worked && wrong == 0 ? 0 : 1;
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
    for (int i = 0; i < POSTS; i++) {
        snprintf(all->post_names[i], sizeof all->post_names[i], "%d", i + 1);
        all->posts[i] = CASKIT_STR(all->post_names[i]);
    }
    database_create(all->database_path, POSTS);
    server_start(&all->memcached, "");
    int status = tell_the_story(all);
    server_stop(&all->memcached);
    if (argc <= 1) {
        unlink(scratch);
    }
    return status;
}
