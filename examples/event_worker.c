/*
 * A worker that skips duplicate events, and drops none when it crashes.
 *
 * Usage: event_worker SERVERS < event-ids
 *
 * It claims an event, processes it, and only then marks it done. A crash leaves the claim to lapse,
 * so the event's next delivery is processed, with a warning that it may be a repeat.
 */
#include <caskit/once.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LEASE_MS = 2000, /* Longer than an event takes. */
    PAUSE_US = 50000,
};

/* A real worker would look in its database here, for an event that may have been done. */
static bool process(const char *event, bool maybe_done) {
    if (maybe_done) {
        fprintf(stderr, "event_worker: %s may be a repeat\n", event);
    }
    if (printf("processed %s\n", event) < 0 || fflush(stdout) != 0) {
        perror("event_worker: standard output");
        return false;
    }
    return true;
}

/* Returns NULL, or why it failed. */
static const char *handle(caskit_once *events, const char *event, caskit_error *error) {
    caskit_once_answer answer;
    uint64_t ticket;
    /* It waits for a busy event and does not skip it, since the other may be about to crash. */
    while (!caskit_once_claim(events, CASKIT_STR(event), &answer, &ticket, error) &&
           answer == CASKIT_ONCE_BUSY) {
        usleep(PAUSE_US);
    }
    if (answer == CASKIT_ONCE_UNKNOWN) {
        return error->message;
    }
    if (answer == CASKIT_ONCE_DONE) {
        return NULL;
    }
    if (!process(event, answer == CASKIT_ONCE_MAYBE_DONE)) {
        caskit_once_give_back(events, CASKIT_STR(event), ticket, 0, NULL);
        return "an event was not processed";
    }
    return caskit_once_done(events, CASKIT_STR(event), error) ? error->message : NULL;
}

/* With a real queue, acknowledge an event after `handle` succeeds, and never before. */
static const char *handle_all(caskit_once *events, caskit_error *error) {
    const char *failure = NULL;
    char *event = NULL;
    size_t room = 0;
    while (!failure && getline(&event, &room, stdin) >= 0) {
        event[strcspn(event, "\r\n")] = '\0';
        failure = handle(events, event, error);
    }
    free(event);
    return !failure && ferror(stdin) ? "cannot read the events" : failure;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: event_worker SERVERS < event-ids\n", stderr);
        return 2;
    }
    caskit_error error;
    caskit_client *client = NULL;
    caskit_once *events = NULL;
    int failed = caskit_client_new(&client, &CASKIT_CLIENT_OPTIONS(.servers = argv[1]), &error) ||
                 caskit_once_open(&events, client, "events",
                                  &CASKIT_ONCE_OPTIONS(.lease_ms = LEASE_MS), &error);
    const char *failure = failed ? error.message : handle_all(events, &error);
    if (failure) {
        fprintf(stderr, "event_worker: %s\n", failure);
    }
    caskit_once_close(events);
    caskit_client_free(client);
    return failure != NULL;
}
