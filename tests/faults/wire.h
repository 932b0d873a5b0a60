/* Core's plain commands, each as a call of its own that reports through `fixture.error`. */
#ifndef TESTS_WIRE_H
#define TESTS_WIRE_H

#include <harness/harness.h>

#include <caskit-private/commands.h>

#define WIRE_KEY(literal)                                                                          \
    { sizeof(literal) - 1, literal }

caskit_status wire_read(caskit_client *client, ck_item *items, size_t count);
caskit_status wire_execute(caskit_client *client, ck_command command, ck_answer *answer);

/* Set `name`. */
typedef struct wire_stat {
    const char *name;
    char value[32];
} wire_stat;

/* From the first server. */
/* The client then sends no notes of its server list. Returns the client. */
caskit_client *wire_skip_notes(caskit_client *client);

caskit_status wire_stats(caskit_client *client, const char *group, wire_stat *stat);

#endif
