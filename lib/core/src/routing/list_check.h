/*
 * Two clients whose lists place keys differently would keep one lock in two places. So a client
 * claims each of its servers for its list, and does no work while another list has a claim on one.
 * It also finds its cluster in this way, and sees when the list has changed.
 */
#ifndef CASKIT_ROUTING_LIST_CHECK_H
#define CASKIT_ROUTING_LIST_CHECK_H

#include "exchange/exchange.h"
#include "servers/list_note.h"

static inline bool is_list_checked(const caskit_client *client, int64_t now_us) {
    const ck_views *views = &servers_of(client)->views;
    return (atomic_load_explicit(&views->checked, memory_order_acquire) == client_view(client) &&
            now_us - atomic_load_explicit(&views->checked_at_us, memory_order_relaxed) <
                CK_RENEW_CLAIMS_US) ||
           runtime_of(client)->options.skip_list_check;
}

/* For a list that is not checked, and a batch that is about to go out. Returns false if it has
 * failed the batch's requests instead. */
bool caskit__list_check(ck_call *call, ck_request *batch);

/* 0 if no change of the list or of a cluster's members is known. Otherwise the wall clock of the
 * client that noticed the last, which all clients agree on. `server` must answer if it can. */
uint64_t caskit__list_changed_at_ms(ck_call *call, size_t server);

#endif
