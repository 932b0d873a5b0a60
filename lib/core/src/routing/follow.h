/* How a client that is in the middle of a call finds its cluster, and mends a lost record. */
#ifndef CASKIT_ROUTING_FOLLOW_H
#define CASKIT_ROUTING_FOLLOW_H

#include "servers/server_clock.h"
#include "servers/view.h"

#include <caskit-private/call.h>

/* None of these changes the call's error. */

/* Asks the servers of the client's list, in case one that it uses has just restarted or has
 * left. It does so at most once a second, and takes little of the call's time. */
void caskit__cluster_look_for(ck_call *call);

/* Asks all servers for a newer record, unless some call has just done so. */
void caskit__cluster_catch_up(ck_call *call);

/* The same for calls that wait and look again, of which one at a time need ask. */
void caskit__cluster_poll(ck_call *call);

/* A client that has just read the record can vouch for it, should all members lose theirs. */
void caskit__cluster_note_reading(caskit_client *client, const ck_known_record *record,
                                  ck_moment sent);

/* For a server with no record, an outdated one, or another cluster's. It finds the newest, and puts
 * that back. Returns NULL, or why no later attempt of this call will do better. */
const char *caskit__cluster_mend(ck_call *call, size_t server);

typedef struct ck_cluster_state {
    bool is_unproven;     /* No member that answered has a record of the client's cluster. */
    const ck_view *rival; /* NULL, or another cluster, whose record one of the members has. */
    size_t rivals_server;
} ck_cluster_state;

/* Finds the newest record, and puts it back on each member that has lost its own. */
ck_cluster_state caskit__cluster_mend_all(ck_call *call);

#endif
