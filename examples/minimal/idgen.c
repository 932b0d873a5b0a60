#include <caskit/idgen.h>

#include <inttypes.h>
#include <stdio.h>

int main(int argc, char **argv) {
    caskit_error error;
    caskit_client *client = NULL;
    caskit_idgen *events = NULL;
    uint64_t id = 0;
    const char *servers = argc > 1 ? argv[1] : NULL;

    int failed = caskit_client_new(&client, &CASKIT_CLIENT_OPTIONS(.servers = servers), &error) ||
                 caskit_idgen_open(&events, client, "events", NULL, &error) ||
                 caskit_idgen_next(events, &id, &error);
    if (failed) {
        puts(error.message);
    } else {
        printf("%" PRIu64 "\n", id);
    }

    caskit_idgen_close(events);
    caskit_client_free(client);
    return failed;
}
