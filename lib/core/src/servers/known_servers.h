/*
 * Every server that a client has heard of: first those of its list, and then those that a cluster's
 * records name. A server keeps its index for the client's life. No lock is needed, so a fork is
 * safe.
 */
#ifndef CASKIT_SERVERS_KNOWN_SERVERS_H
#define CASKIT_SERVERS_KNOWN_SERVERS_H

#include "servers/cluster_rules.h"
#include "servers/server_list.h"

#include <caskit-private/process_local.h>
#include <caskit-private/store.h>

#include <stdatomic.h>

typedef struct ck_server {
    ck_address address;
    _Atomic int64_t down_until_us; /* 0 while it is up. */
    _Atomic int64_t answered_us;
    _Atomic int64_t silent_since_us; /* It counts if it is after `answered_us`. */
    /* A server whose clock cannot be read gets plain TTLs until then, by the system's clock. */
    _Atomic int64_t no_clock_until_us;
    _Atomic unsigned clock_failures; /* In a row. */
    _Atomic unsigned first_endpoint;
    /* A proxy that cannot reach the place of the cluster's record is not asked until then. */
    _Atomic int64_t no_record_until_us;
    ck_process_local losses; /* Its last answer about them. */
} ck_server;

/* Zeroed is empty. */
typedef struct ck_known_servers {
    _Atomic size_t count;
    size_t listed; /* So many are from the client's own list. */
    bool uses_tls; /* The list does, so all servers that are learnt of do too. */
    _Atomic(ck_server *) at[CK_MAX_KNOWN_SERVERS];
} ck_known_servers;

/* Finds or adds the servers of a list, and gives each both roles in `layout`. The first list is the
 * client's own. */
caskit_status caskit__known_servers_read(ck_known_servers *known, const char *list,
                                         ck_layout *layout, caskit_error *error);
void caskit__known_servers_free(ck_known_servers *known);

/* Finds the server of that name, or adds it. */
caskit_status caskit__known_servers_find(ck_known_servers *known, const ck_address *address,
                                         size_t *index, caskit_error *error);

#endif
