/* A cluster's record names its members as "localhost", which a loop has never looked up. */
#include <harness/shell.h>

#include <caskit/cluster.h>
#include <caskit/shardcounter_async.h>

#include <stdio.h>
#include <string.h>

enum {
    NAME_COUNT = 40
};

typedef struct lookups {
    caskit_loop *loop;
    bool answers;
    size_t count;
    size_t last;
} lookups;

static void note_lookup(void *context, size_t index) {
    lookups *self = context;
    self->count++;
    self->last = index;
    if (self->answers) {
        require(caskit_loop_set_addresses(self->loop, index, "127.0.0.1", NULL) == CASKIT_OK);
    }
}

/* Returns how many succeeded. */
static size_t add_to_each(caskit_client *client, const caskit_loop_options *options,
                          caskit_loop **loop) {
    char names[NAME_COUNT][8];
    caskit_shardcounter *likes;
    assert_ok(caskit_shardcounter_open(&likes, client, "likes", NULL, &fixture.error));
    assert_ok(caskit_loop_new(loop, client, options, &fixture.error));
    for (size_t i = 0; i < NAME_COUNT; i++) {
        caskit_call *call;
        snprintf(names[i], sizeof names[i], "%zu", i);
        assert_ok(caskit_shardcounter_add_start(&call, *loop, likes, caskit_str(names[i]), 1,
                                                &fixture.error));
    }
    size_t added = 0;
    for (size_t i = 0; i < NAME_COUNT; i++) {
        caskit_loop_wait(*loop, -1);
        added += caskit_call_finish(caskit_loop_take_done(*loop), &fixture.error) == CASKIT_OK;
    }
    caskit_loop_free(*loop);
    assert_ok(caskit_shardcounter_close(likes, NULL));
    return added;
}

static caskit_client *through(const server *seed, uint64_t timeout_ms) {
    return test_client(
        &CASKIT_CLIENT_OPTIONS(.servers = seed->address, .cluster = 1, .timeout_ms = timeout_ms),
        NULL);
}

/* One test, since each cluster takes 2 s to make. */
static void each_way_of_looking_up_finds_the_members(void **state) {
    server members[2];
    server_start_tcp(&members[0], "");
    server_start_tcp(&members[1], "");
    char list[64];
    snprintf(list, sizeof list, "localhost%s,localhost%s", strrchr(members[0].address, ':'),
             strrchr(members[1].address, ':'));
    assert_ok(caskit_cluster_init(test_client(&CASKIT_CLIENT_OPTIONS(.servers = list), NULL),
                                  &fixture.error));

    /* caskit_loop_wait does it by itself. */
    lookups asked = {.answers = true};
    assert_int_equal(add_to_each(through(members, 20000), NULL, &asked.loop), NAME_COUNT);

    /* The program is asked once for each member, however many calls wait. */
    caskit_loop_options asking = CASKIT_LOOP_OPTIONS(.on_lookup = note_lookup, .context = &asked);
    caskit_client *client = through(members, 20000);
    assert_int_equal(add_to_each(client, &asking, &asked.loop), NAME_COUNT);
    assert_in_range(asked.count, 1, 2);
    assert_int_equal(caskit_client_server_count(client), 3);
    assert_non_null(strstr(list, caskit_client_server_name(client, asked.last)));

    /* If it does not answer, the library looks nothing up behind its back. */
    asked = (lookups){.answers = false};
    assert_in_range(add_to_each(through(members, 500), &asking, &asked.loop), 0, NAME_COUNT - 1);
    assert_int_equal(fixture.error.status, CASKIT_UNAVAILABLE);

    assert_prints(shell("libuv_limit %s 1/1h $(seq 40) $(seq 40) | cut -d ' ' -f 2 | sort |"
                        "uniq -c | tr -s ' '",
                        members[0].address),
                  0, " 40 allowed\n 40 refused\n");
    server_stop(&members[0]);
    server_stop(&members[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(each_way_of_looking_up_finds_the_members)};
    return RUN_TESTS(tests, 1);
}
