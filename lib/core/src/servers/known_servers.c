#include "servers/known_servers.h"

#include <caskit-private/checks.h>

#include <stdlib.h>
#include <string.h>

caskit_status caskit__known_servers_find(ck_known_servers *known, const ck_address *address,
                                         size_t *index, caskit_error *error) {
    for (*index = 0; *index < CK_MAX_KNOWN_SERVERS; ++*index) {
        ck_server *server = known->at[*index];
        if (!server) {
            ck_server *added = calloc(1, sizeof *added);
            if (!added) {
                return CK_NO_MEMORY(error);
            }
            added->address = *address;
            added->address.tls |= known->uses_tls && address->port != 0;
            if (atomic_compare_exchange_strong(&known->at[*index], &server, added)) {
                server = added;
            } else {
                free(added);
            }
        }
        /* Any thread that passes counts it, since the one that added it may be held up. */
        atomic_compare_exchange_strong(&known->count, &(size_t){*index}, *index + 1);
        if (strcmp(server->address.name, address->name) == 0) {
            return CASKIT_OK;
        }
    }
    return CK_FAIL(error, CASKIT_OVER_LIMIT, "this client has met over %d servers; make a new one",
                   CK_MAX_KNOWN_SERVERS);
}

caskit_status caskit__known_servers_read(ck_known_servers *known, const char *list,
                                         ck_layout *layout, caskit_error *error) {
    ck_server_list *parsed = malloc(sizeof *parsed);
    if (!parsed) {
        return CK_NO_MEMORY(error);
    }
    caskit_status status = caskit__servers_parse(parsed, list, error);
    bool is_own = known->listed == 0;
    if (status == CASKIT_OK && !is_own && parsed->uses_tls && !known->uses_tls) {
        status = CK_INVALID(error, "the list has tls://, and the client's own has not: all members "
                                   "of a cluster are reached alike");
    }
    *layout = (ck_layout){.phase = CASKIT_CLUSTER_STABLE};
    for (size_t server; status == CASKIT_OK && layout->count < parsed->count; layout->count++) {
        status =
            caskit__known_servers_find(known, &parsed->addresses[layout->count], &server, error);
        layout->listed[layout->count] = (ck_listed){(uint16_t)server, CK_MEMBER | CK_NEXT_MEMBER};
    }
    if (is_own) {
        known->listed = known->count;
        known->uses_tls = parsed->uses_tls;
    }
    free(parsed);
    return status;
}

void caskit__known_servers_free(ck_known_servers *known) {
    for (size_t i = 0; i < known->count; i++) {
        free(known->at[i]);
    }
}
