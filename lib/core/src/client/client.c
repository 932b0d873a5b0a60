#include "client/client.h"
#include "exchange/session.h"
#include "metrics/tree.h"

#include <caskit-private/checks.h>

#include <stdlib.h>

#define DEFAULT_SERVERS "127.0.0.1:11211"

enum {
    DEFAULT_TIMEOUT_MS = 1000,
    DEFAULT_MAX_ATTEMPTS = 1000,
    DEFAULT_CACHE_BYTES = 2 << 20,
    DEFAULT_MAX_CONNECTIONS = 8,
};

static void set_default(uint64_t *option, uint64_t value) {
    if (*option == 0) {
        *option = value;
    }
}

static caskit_status read_options(caskit_client *client, const caskit_client_options *given,
                                  caskit_error *error) {
    caskit_client_options *options = &client->options;
    CK_TRY(caskit__struct_in(options, sizeof *options, given, error));
    CK_TRY(caskit__check_duration(options->timeout_ms, "time-out", error));
    CK_TRY(caskit__known_servers_begin(
        &client->servers, options->servers ? options->servers : DEFAULT_SERVERS, error));
    set_default(&options->timeout_ms, DEFAULT_TIMEOUT_MS);
    set_default(&options->max_attempts, DEFAULT_MAX_ATTEMPTS);
    set_default(&options->cache_bytes, DEFAULT_CACHE_BYTES);
    set_default(&options->max_connections, DEFAULT_MAX_CONNECTIONS);
    return caskit__key_root(
        &client->root_key, caskit_str(options->key_namespace ? options->key_namespace : ""), error);
}

static caskit_status choose_transport(caskit_client *client, caskit_error *error) {
    caskit_client_options *options = &client->options;
    bool secured = client->servers.uses_tls || options->user || options->password;
    if (options->transport > CASKIT_TRANSPORT_PIPELINED) {
        return CK_INVALID(error, "the transport is not a caskit_transport");
    }
    if (secured && options->transport == CASKIT_TRANSPORT_LIBMEMCACHED) {
        return CK_INVALID(error, "TLS and logins need the pipelined transport, not libmemcached");
    }
    CK_TRY(caskit__pipelined_new(&client->pipelined, client->servers.uses_tls, &client->system,
                                 options, error));
    if (options->transport != CASKIT_TRANSPORT_LIBMEMCACHED) {
        client->blocking.transport = caskit__pipelined_transport(client->pipelined);
        client->blocking.max_connection_sets = (size_t)CK_MIN(options->max_connections, SIZE_MAX);
    } else {
        client->blocking.transport = caskit__libmemcached_transport();
        client->blocking.max_connection_sets = SIZE_MAX;
    }
    return CASKIT_OK;
}

static void forget_strings(caskit_client_options *options) {
    options->servers = options->key_namespace = options->user = options->password = NULL;
    options->tls_ca_file = options->tls_cert_file = options->tls_key_file = NULL;
    options->tls_server_name = NULL;
}

static caskit_status configure(caskit_client *client, const caskit_client_options *given,
                               caskit_error *error) {
    client->system.ops = &caskit__linux_ops;
    CK_TRY(read_options(client, given, error));
    CK_TRY(choose_transport(client, error));
    forget_strings(&client->options);
    CK_TRY(caskit__random_check(client, error));
    CK_TRY(caskit__views_begin(client, error));
    return caskit__fork_watch_begin(&client->forks, error);
}

caskit_status caskit_client_new(caskit_client **client, const caskit_client_options *options,
                                caskit_error *error) {
    if (!client) {
        return CK_INVALID(error, "the place for the client is NULL");
    }
    *client = calloc(1, sizeof **client);
    if (!*client) {
        return CK_NO_MEMORY(error);
    }
    caskit_status status = configure(*client, options, error);
    if (status != CASKIT_OK) {
        caskit_client_free(*client);
        *client = NULL;
    }
    return status;
}

void caskit_client_free(caskit_client *client) {
    if (!client) {
        return;
    }
    caskit__scope_free(&client->blocking, client);
    caskit__pipelined_free(client->pipelined);
    caskit__views_free(&client->views);
    caskit__known_servers_free(&client->servers);
    caskit__fork_watch_end(&client->forks);
    caskit__metric_free(client->metric_families);
    free(client);
}

size_t caskit__server_of(const caskit_client *client, const ck_key *key) {
    return caskit__view_owner(client_view(client), key);
}

ck_members caskit__members(const caskit_client *client) {
    const ck_placement *placement = client_view(client)->now;
    return (ck_members){placement->count, placement->servers};
}

caskit_status caskit_client_counts(const caskit_client *client, caskit_counts *counts,
                                   caskit_error *error) {
    if (!client || !counts) {
        return CK_INVALID(error, "the client or the counts are NULL");
    }
    CK_TRY(caskit__struct_check(counts, error));
    caskit_counts ours = {
        .calls = client->calls,
        .round_trips = client->round_trips,
        .conflicts = client->conflicts,
        .retries = client->retries,
        .errors = client->errors,
    };
    caskit__struct_out(counts, &ours, sizeof ours);
    return CASKIT_OK;
}

size_t caskit_client_server_count(const caskit_client *client) {
    return client ? client->servers.count : 0;
}

const char *caskit_client_server_name(const caskit_client *client, size_t index) {
    return index < caskit_client_server_count(client) ? client_server(client, index)->address.name
                                                      : NULL;
}

int caskit_client_server_has_tls(const caskit_client *client, size_t index) {
    return index < caskit_client_server_count(client) && client_server(client, index)->address.tls;
}
