/*
 * A worker that skips duplicate events, and drops none when it crashes.
 *
 * Usage: event_worker SERVERS < event-ids
 *
 * Adding first, as `caskit dedup` does, would lose the event in hand at a crash. This worker locks
 * the event, checks, processes, and only then adds. A crash leaves the event unrecorded, so its
 * next delivery is processed once the lease has run out: at least once, and twice only after a
 * fault. A false positive does drop an event, so the error rate is one in a billion.
 */
#include <caskit/bloom.h>
#include <caskit/lock.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LEASE_MS = 2000, /* Longer than an event takes. */
    WAIT_MS = 30000,
    DAY_MS = 86400000,
};

typedef struct worker {
    caskit_lock *locks;
    caskit_bloom *done;
    caskit_error error;
} worker;

/* Each of these returns NULL, or why it failed. */
static const char *process(const char *event) {
    if (printf("processed %s\n", event) < 0 || fflush(stdout) != 0) {
        perror("event_worker: standard output");
        return "an event was not processed";
    }
    return NULL;
}

static const char *process_once(worker *self, const char *event) {
    caskit_bloom_answer answer;
    if (caskit_bloom_check(self->done, CASKIT_STR(event), &answer, &self->error)) {
        return self->error.message;
    }
    /* "Unknown" is processed too: a repeat is better than a loss. */
    if (answer == CASKIT_BLOOM_PRESENT) {
        return NULL;
    }
    const char *failure = process(event);
    if (!failure && caskit_bloom_add(self->done, CASKIT_STR(event), &answer, &self->error)) {
        return self->error.message;
    }
    return failure;
}

static const char *handle(worker *self, const char *event) {
    /* It waits for a busy event and does not skip it, since the holder may be about to crash. */
    caskit_lock_request request = CASKIT_LOCK_REQUEST(.lease_ms = LEASE_MS, .wait_ms = WAIT_MS);
    caskit_lock_lease *lease;
    if (caskit_lock_acquire(self->locks, CASKIT_STR(event), &request, &lease, &self->error)) {
        return self->error.message;
    }
    if (!lease) {
        return "an event stayed locked";
    }
    const char *failure = process_once(self, event);
    caskit_lock_release(lease, NULL);
    caskit_lock_lease_free(lease);
    return failure;
}

/* With a real queue, acknowledge an event after `handle` succeeds, and never before. */
static const char *handle_all(worker *self) {
    const char *failure = NULL;
    char *event = NULL;
    size_t room = 0;
    while (!failure && getline(&event, &room, stdin) >= 0) {
        event[strcspn(event, "\r\n")] = '\0';
        failure = handle(self, event);
    }
    free(event);
    return !failure && ferror(stdin) ? "cannot read the events" : failure;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: event_worker SERVERS < event-ids\n", stderr);
        return 2;
    }
    worker self = {0};
    caskit_client *client = NULL;
    caskit_bloom_settings settings =
        CASKIT_BLOOM_SETTINGS(.capacity = 100000, .error_rate = 1e-9, .kind = CASKIT_BLOOM_WINDOWED,
                              .window_ms = DAY_MS);

    int failed =
        caskit_client_new(&client, &CASKIT_CLIENT_OPTIONS(.servers = argv[1]), &self.error) ||
        caskit_lock_open(&self.locks, client, "events", NULL, &self.error) ||
        caskit_bloom_create(&self.done, client, CASKIT_STR("events"), &settings, NULL, &self.error);
    const char *failure = failed ? self.error.message : handle_all(&self);
    if (failure) {
        fprintf(stderr, "event_worker: %s\n", failure);
    }
    caskit_bloom_close(self.done);
    caskit_lock_close(self.locks);
    caskit_client_free(client);
    return failure != NULL;
}
