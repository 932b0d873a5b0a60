/* Single commands. */
#include "client/dispatch.h"

#include <caskit-private/checks.h>

size_t caskit__server_of(const caskit_client *client, const ck_key *key) {
    return client->servers.count == 1 ? 0 : client->ops->locate(client->store, key);
}

static caskit_status status_of(ck_call *call, ck_reply reply) {
    switch (reply) {
    case CK_FULL:
        return CASKIT_SERVER_FULL;
    case CK_TOO_BIG:
        return CASKIT_OVER_LIMIT;
    case CK_REFUSED:
        return CASKIT_UNAVAILABLE;
    case CK_LOST:
        return CK_FAIL(&call->error, CASKIT_OUTCOME_UNKNOWN,
                       "%s; the change may or may not have been applied", call->error.message);
    default:
        return CASKIT_OK;
    }
}

caskit_status caskit__execute_until(ck_call *call, const ck_command *command, ck_answer *answer,
                                    int64_t until_us) {
    caskit_client *client = call->client;
    size_t server = caskit__server_of(client, command->key);
    *answer = (ck_answer){.reply = CK_EXISTS};
    CK_TRY(caskit__session_take(call));
    if (command->verb == CK_CAS) {
        /* A token of 0 would put every later reply out of step. */
        if (command->token.cas == 0) {
            return CK_FAIL(&call->error, CASKIT_MISMATCH,
                           "%s: CAS is disabled; start memcached without -C",
                           caskit_client_server_name(client, server));
        }
        if (command->token.link_id != call->session->links[server].id) {
            return CASKIT_OK;
        }
    }
    ck_exchange exchange;
    CK_TRY(caskit__exchange_begin(&exchange, call, server, until_us));
    answer->reply = client->ops->execute(exchange.link->handle, command, &answer->number,
                                         caskit__exchange_io(&exchange));
    if (!command->blind) {
        CK_TALLY(client, round_trips);
    }
    caskit__exchange_end(&exchange, answer->reply);
    return status_of(call, answer->reply);
}

caskit_status caskit__execute(ck_call *call, const ck_command *command, ck_answer *answer) {
    return caskit__execute_until(call, command, answer, call->deadline_us);
}

caskit_status caskit__server_stats(ck_call *call, size_t server, const char *group,
                                   ck_stat_fn on_stat, void *context) {
    ck_exchange exchange;
    do {
        CK_TRY(caskit__exchange_begin(&exchange, call, server, call->deadline_us));
        ck_reply reply = call->client->ops->stats(exchange.link->handle, group, on_stat, context,
                                                  caskit__exchange_io(&exchange));
        CK_TALLY(call->client, round_trips);
        if (caskit__exchange_end(&exchange, reply)) {
            return CASKIT_OK;
        }
    } while (exchange.reused);
    return CASKIT_UNAVAILABLE;
}
