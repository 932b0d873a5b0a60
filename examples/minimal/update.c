#include <caskit/core.h>

#include <stdio.h>

/* Gives the seat to whoever asks first. It may run more than once, and the last run counts. */
static caskit_status claim(void *won, const caskit_value *seat, caskit_change *change) {
    *(int *)won = seat->incarnation == 0;
    if (*(int *)won) {
        caskit_change_write(change, CASKIT_STR("user42"), 600000);
    }
    return CASKIT_OK;
}

int main(int argc, char **argv) {
    caskit_error error;
    caskit_client *client = NULL;
    caskit_values *seats = NULL;
    int won = 0;
    const char *servers = argc > 1 ? argv[1] : NULL;

    int failed = caskit_client_new(&client, &CASKIT_CLIENT_OPTIONS(.servers = servers), &error) ||
                 caskit_values_open(&seats, client, "seats", NULL, &error) ||
                 caskit_update(seats, CASKIT_STR("12A"), claim, &won, NULL, &error);
    puts(failed ? error.message : won ? "yours" : "taken");

    caskit_values_close(seats);
    caskit_client_free(client);
    return failed;
}
