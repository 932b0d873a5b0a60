/* Work on all six structures and the update loop, each by a process on either transport. No call
 * may fail: the clients' time-out is longer than any freeze. A trial has one load. */
#ifndef TESTS_LOAD_H
#define TESTS_LOAD_H

#include <caskit/client.h>

enum {
    LOAD_HEAVY_MS = 10,
    LOAD_LIGHT_MS = 200,
};

/* Each process has a client with these options, and rests between its turns. Returns once every
 * name has been used. */
void load_start(caskit_client_options options, int64_t rest_ms);

/* Returns once every name has been used again. */
void load_await_round(void);

/* After one more round. */
void load_stop(void);

/* Whether all is stored as it was acknowledged, as seen by a new client with that list. With
 * `lost_keys`, one a line, each structure must report a loss, and be right about the rest. */
void load_check(const char *servers, const char *lost_keys);

#endif
