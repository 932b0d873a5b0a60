#include "counter_case.h"

#include <inttypes.h>
#include <stdio.h>

static caskit_shardcounter *handles[16];
static size_t handle_count;

caskit_shardcounter *open_likes(caskit_client *client, const caskit_shardcounter_options *options) {
    require(handle_count < COUNT(handles));
    assert_ok(caskit_shardcounter_open(&handles[handle_count],
                                       client ? client : test_client(NULL, NULL), "likes", options,
                                       &fixture.error));
    return handles[handle_count++];
}

void close_all(void) {
    while (handle_count > 0) {
        caskit_shardcounter_close(handles[--handle_count], NULL);
    }
}

int counter_tear_down(void **state) {
    close_all();
    return fixture_tear_down(state);
}

void add(caskit_shardcounter *likes, int64_t delta) {
    assert_ok(caskit_shardcounter_add(likes, POST, delta, &fixture.error));
}

static caskit_shardcounter_total answer(caskit_status status,
                                        const caskit_shardcounter_total *total) {
    if (status != CASKIT_NOT_FOUND && status != CASKIT_STATE_LOST) {
        assert_ok(status);
    }
    require((total->status == CASKIT_STATE_LOST) == (status == CASKIT_STATE_LOST));
    require((total->status == CASKIT_STATE_LOST) == (total->lost != 0));
    return *total;
}

caskit_shardcounter_total get(caskit_shardcounter *likes) {
    caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
    return answer(caskit_shardcounter_get(likes, POST, &total, &fixture.error), &total);
}

caskit_shardcounter_total merge(caskit_shardcounter *likes) {
    caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
    return answer(caskit_shardcounter_merge(likes, POST, &total, &fixture.error), &total);
}

caskit_shardcounter_total get_merged(caskit_shardcounter *likes) {
    caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
    caskit_bytes name = POST;
    return answer(caskit_shardcounter_get_merged(likes, &name, 1, &total, &fixture.error), &total);
}

caskit_shardcounter_total restore(caskit_shardcounter *likes, int64_t seed, uint64_t epoch,
                                  uint64_t incarnation) {
    caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
    return answer(
        caskit_shardcounter_restore(likes, POST, seed, epoch, incarnation, &total, &fixture.error),
        &total);
}

void check_total(caskit_shardcounter_total found, caskit_status status, int64_t total,
                 const char *file, int line) {
    if (found.status != status || found.total != total) {
        fail_test(file, line, "expected %" PRId64 " (%s), got %" PRId64 " (%s)", total,
                  caskit_status_name(status), found.total,
                  caskit_status_name((caskit_status)found.status));
    }
}

uint64_t sum_of_stat(const char *name) {
    uint64_t sum = 0;
    for (size_t i = 0; i < fixture.server_count; i++) {
        sum += server_stat(&fixture.servers[i], name);
    }
    return sum;
}

bool evict(const char *key) {
    const server *holder = server_with(key);
    return holder && server_delete(holder, key);
}

static const char *hiding_place(const server *hidden) {
    static char path[sizeof hidden->address + 8];
    snprintf(path, sizeof path, "%s.hidden", hidden->address);
    return path;
}

void hide_server(const server *hidden) {
    require(rename(hidden->address, hiding_place(hidden)) == 0);
}

void show_server(const server *hidden) {
    require(rename(hiding_place(hidden), hidden->address) == 0);
}

const caskit_bytes *many_posts(void) {
    static char texts[MAX_POSTS][16];
    static caskit_bytes names[MAX_POSTS];
    for (size_t i = 0; !names[MAX_POSTS - 1].data; i++) {
        snprintf(texts[i], sizeof texts[i], "post%zu", i);
        names[i] = CASKIT_STR(texts[i]);
    }
    return names;
}
