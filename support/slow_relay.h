/* A model of a distant server: a relay on loopback that holds back each reply for a fixed time. */
#ifndef SUPPORT_SLOW_RELAY_H
#define SUPPORT_SLOW_RELAY_H

#include "server.h"

typedef struct slow_relay {
    pid_t pid;
    uint16_t port;
    char address[32];
    _Atomic int64_t *delay_us; /* May be changed while it runs. */
} slow_relay;

/* Replies wait side by side, as on a long wire, so a pipeline pays the delay once. */
void slow_relay_start(slow_relay *self, const server *target, int64_t delay_us);
void slow_relay_stop(slow_relay *self);

#endif
