/* Passes bytes between loopback TCP and a real server, and spoils one message. */
#ifndef TESTS_RELAY_H
#define TESTS_RELAY_H

#include <support/server.h>

#include <pthread.h>

typedef enum relay_action {
    RELAY_CLOSE,
    RELAY_RESET,
    RELAY_STALL,     /* Nothing more passes on this connection. */
    RELAY_STALL_ALL, /* Nor on any other. */
    RELAY_DRIP,      /* The rest passes in pieces, with pauses. */
    RELAY_ANSWER,    /* The client gets `answer`, and the rest is dropped. */
} relay_action;

typedef struct relay_fault {
    bool in_reply; /* Or in a request. */
    relay_action action;
    size_t message; /* From 0, counted in that direction. A message is what one `recv` gives. */
    size_t offset;  /* This many of its bytes pass first. */
    const char *answer;
    size_t piece_size;
    int64_t pause_ms;
} relay_fault;

typedef struct relay {
    char address[32];
    /* After relay_stop: the size of the spoiled message, or 0 if it never came. */
    size_t spoiled_size;

    relay_fault fault;
    const server *target;
    int listener;
    pthread_t thread;
} relay;

void relay_start(relay *self, const server *target, relay_fault fault);

/* When it returns, the server has dealt with all that was passed to it. */
void relay_stop(relay *self);

#endif
