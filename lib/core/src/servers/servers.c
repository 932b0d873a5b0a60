#include "servers/servers.h"

#include <caskit-private/checks.h>

caskit_status caskit__key_family(ck_key *key, const caskit_client *client, const ck_kind *kind,
                                 caskit_bytes family, caskit_error *error) {
    CK_TRY(ck_check_given(client, "client", error));
    ck_key of_kind;
    CK_TRY(caskit__key_member(&of_kind, &runtime_of(client)->root_key, caskit_str(kind->name),
                              "kind", error));
    return caskit__key_member(key, &of_kind, family, "name", error);
}

size_t caskit_client_server_count(const caskit_client *client) {
    return client ? servers_of(client)->known.count : 0;
}

const char *caskit_client_server_name(const caskit_client *client, size_t index) {
    return index < caskit_client_server_count(client) ? client_server(client, index)->address.name
                                                      : NULL;
}

int caskit_client_server_has_tls(const caskit_client *client, size_t index) {
    return index < caskit_client_server_count(client) && client_server(client, index)->address.tls;
}
