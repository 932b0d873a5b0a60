#include <caskit/lock.h>

#include <inttypes.h>
#include <stdio.h>

int main(int argc, char **argv) {
    caskit_error error;
    caskit_client *client = NULL;
    caskit_lock *jobs = NULL;
    caskit_lock_lease *lease = NULL;
    caskit_lock_request request = CASKIT_LOCK_REQUEST(.lease_ms = 1000, .wait_ms = 2000);
    const char *servers = argc > 1 ? argv[1] : NULL;

    int failed = caskit_client_new(&client, &CASKIT_CLIENT_OPTIONS(.servers = servers), &error) ||
                 caskit_lock_open(&jobs, client, "jobs", NULL, &error) ||
                 caskit_lock_acquire(jobs, CASKIT_STR("backup"), &request, &lease, &error);
    if (lease) {
        printf("working with token %" PRIu64 "\n", caskit_lock_lease_fence(lease));
        failed = caskit_lock_release(lease, &error) != CASKIT_OK;
    }
    puts(failed ? error.message : lease ? "done" : "busy");

    caskit_lock_lease_free(lease);
    caskit_lock_close(jobs);
    caskit_client_free(client);
    return failed;
}
