/* Keeps the addresses of the servers' host names up to date, without making the loop wait. */
#ifndef TOOLS_SERVE_LOOKUPS_H
#define TOOLS_SERVE_LOOKUPS_H

#include <caskit/loop.h>

#include <stdbool.h>

typedef struct lookups {
    const caskit_client *client;
    int sockets[2]; /* A thread sends its answer to the second, and we read it from the first. */
    size_t running;
    int64_t due_at_ms;
} lookups;

/* False with errno. Close it in any case. */
bool lookups_open(lookups *self, const caskit_client *client);
void lookups_close(lookups *self);

/* Looks up one server's name, or all of them if that is due. */
void lookups_start(lookups *self, size_t server);
void lookups_refresh(lookups *self, int64_t now_ms);

/* Call it when the first socket is readable. */
void lookups_finish(lookups *self, caskit_loop *loop);

#endif
