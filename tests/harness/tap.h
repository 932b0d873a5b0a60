/*
 * Sits between a client and its real servers, and calls the test before each read and command. The
 * test can run a rival or delete a key there, and can make that step fail.
 */
#ifndef TESTS_TAP_H
#define TESTS_TAP_H

#include <caskit-private/store.h>

typedef enum tap_action {
    TAP_PASS,
    TAP_REFUSE,       /* Not sent, and known not to be. From some step on, this is a crash. */
    TAP_LOSE_REQUEST, /* Not sent, but the client cannot know. */
    TAP_LOSE_REPLY,   /* Carried out, and then the connection breaks. */
} tap_action;

typedef struct tap_step {
    size_t number;             /* From 0. */
    const ck_key *key;         /* The first, for a read of several. */
    const ck_command *command; /* NULL for a read. */
} tap_step;

typedef tap_action (*tap_fn)(void *context, const tap_step *step);

/* For a client that has made no call yet. A read is answered before the next step begins. */
caskit_client *tap_client(caskit_client *client, tap_fn on_step, void *context);
/* This tap also sees the notes of server lists and the cluster's record. */
caskit_client *tap_client_and_notes(caskit_client *client, tap_fn on_step, void *context);

#endif
