#include <caskit/shardcounter.h>

#include <inttypes.h>
#include <stdio.h>

int main(int argc, char **argv) {
    caskit_error error;
    caskit_client *client = NULL;
    caskit_shardcounter *likes = NULL;
    caskit_shardcounter_total count = CASKIT_SHARDCOUNTER_TOTAL();
    const char *servers = argc > 1 ? argv[1] : NULL;

    int failed = caskit_client_new(&client, &CASKIT_CLIENT_OPTIONS(.servers = servers), &error) ||
                 caskit_shardcounter_open(&likes, client, "likes", NULL, &error) ||
                 caskit_shardcounter_add(likes, CASKIT_STR("post42"), 1, &error) ||
                 caskit_shardcounter_get(likes, CASKIT_STR("post42"), &count, &error);
    if (failed) {
        puts(error.message);
    } else {
        printf("likes: %" PRId64 "\n", count.total);
    }

    caskit_shardcounter_close(likes, NULL);
    caskit_client_free(client);
    return failed;
}
