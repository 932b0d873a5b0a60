#include <caskit/shardcounter_async.h>

#include <stdio.h>

int main(int argc, char **argv) {
    caskit_error error;
    caskit_client *client = NULL;
    caskit_shardcounter *likes = NULL;
    caskit_loop *loop = NULL;
    const char *servers = argc > 1 ? argv[1] : NULL;
    const char *posts[] = {"post1", "post2", "post3"};

    int failed = caskit_client_new(&client, &CASKIT_CLIENT_OPTIONS(.servers = servers), &error) ||
                 caskit_shardcounter_open(&likes, client, "likes", NULL, &error) ||
                 caskit_loop_new(&loop, client, NULL, &error);
    for (size_t i = 0; i < 3 && !failed; i++) {
        caskit_call *call;
        failed = caskit_shardcounter_add_start(&call, loop, likes, CASKIT_STR(posts[i]), 1,
                                               &error) != CASKIT_OK;
    }
    for (size_t i = 0; i < 3 && !failed; i++) {
        caskit_loop_wait(loop, -1);
        failed = caskit_call_finish(caskit_loop_take_done(loop), &error) != CASKIT_OK;
    }
    puts(failed ? error.message : "liked 3 posts");

    caskit_loop_free(loop);
    caskit_shardcounter_close(likes, NULL);
    caskit_client_free(client);
    return failed;
}
