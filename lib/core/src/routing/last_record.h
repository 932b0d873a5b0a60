/*
 * The members of a dissolved cluster keep a copy of its last record, under another key. Without it,
 * a running client would take the records for lost, and put them back.
 */
#ifndef CASKIT_ROUTING_LAST_RECORD_H
#define CASKIT_ROUTING_LAST_RECORD_H

#include "routing/record_poll.h"

/* A poll of those copies, on the servers that have answered. `key` must outlive it. */
ck_record_poll caskit__last_records(const ck_record_poll *records, ck_key *key);

/* If the cluster of `known` was dissolved, this removes the records that are left, and the client
 * goes on with the last members as a plain list. It fails only for lack of memory. */
caskit_status caskit__follow_dissolution(ck_record_poll *records, const ck_view *known,
                                         bool *is_dissolved);

#endif
