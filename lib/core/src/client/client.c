#include "commands/loss_inquiry.h"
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

struct caskit_client {
    ck_exchange exchange;
};

static caskit_status read_options(caskit_client *client, const caskit_client_options *given,
                                  caskit_error *error) {
    caskit_client_options *options = &runtime_of(client)->options;
    CK_TRY(caskit__struct_in(options, sizeof *options, given, error));
    CK_TRY(caskit__check_duration(options->timeout_ms, "time-out", error));
    ck_set_default(&options->timeout_ms, DEFAULT_TIMEOUT_MS);
    ck_set_default(&options->max_attempts, DEFAULT_MAX_ATTEMPTS);
    ck_set_default(&options->cache_bytes, DEFAULT_CACHE_BYTES);
    ck_set_default(&options->max_connections, DEFAULT_MAX_CONNECTIONS);
    return caskit__key_root(&runtime_of(client)->root_key,
                            caskit_str(options->key_namespace ? options->key_namespace : ""),
                            error);
}

static caskit_status choose_transport(caskit_client *client, caskit_error *error) {
    ck_scope *scope = &exchange_of(client)->blocking;
    CK_TRY(caskit__transports_new(&exchange_of(client)->pipelined, &scope->transport,
                                  servers_of(client)->known.uses_tls, &runtime_of(client)->system,
                                  &runtime_of(client)->options, error));
    /* Threads cannot share a connection whose transport does its own waiting. */
    scope->max_connection_sets =
        scope->transport.ops->watch
            ? (size_t)CK_MIN(runtime_of(client)->options.max_connections, SIZE_MAX)
            : SIZE_MAX;
    return CASKIT_OK;
}

static void forget_strings(caskit_client_options *options) {
    options->servers = options->key_namespace = options->user = options->password = NULL;
    options->tls_ca_file = options->tls_cert_file = options->tls_key_file = NULL;
    options->tls_server_name = NULL;
}

static caskit_status configure(caskit_client *client, const caskit_client_options *given,
                               caskit_error *error) {
    runtime_of(client)->system.ops = &caskit__linux_ops;
    CK_TRY(read_options(client, given, error));
    const char *list = runtime_of(client)->options.servers;
    ck_layout plain;
    CK_TRY(caskit__known_servers_read(&servers_of(client)->known, list ? list : DEFAULT_SERVERS,
                                      &plain, error));
    CK_TRY(choose_transport(client, error));
    forget_strings(&runtime_of(client)->options);
    CK_TRY(caskit__random_check(client, error));
    CK_TRY(caskit__views_begin(client, &plain, error));
    return caskit__fork_watch_begin(&runtime_of(client)->forks, error);
}

caskit_status caskit_client_new(caskit_client **client, const caskit_client_options *options,
                                caskit_error *error) {
    CK_TRY(ck_check_given(client, "place for the client", error));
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
    caskit__scope_free(&exchange_of(client)->blocking, client);
    caskit__pipelined_free(exchange_of(client)->pipelined);
    caskit__views_free(&servers_of(client)->views);
    caskit__loss_watches_free(client);
    caskit__known_servers_free(&servers_of(client)->known);
    caskit__fork_watch_end(&runtime_of(client)->forks);
    caskit__metric_free(exchange_of(client)->metric_families);
    free(client);
}

void caskit_client_disconnect(caskit_client *client) {
    if (client) {
        caskit__scope_disconnect(&exchange_of(client)->blocking, client);
    }
}

caskit_status caskit_client_counts(const caskit_client *client, caskit_counts *counts,
                                   caskit_error *error) {
    if (!client || !counts) {
        return CK_INVALID(error, "the client or the counts are NULL");
    }
    CK_TRY(caskit__struct_check(counts, error));
    caskit_counts ours = {
        .calls = exchange_of(client)->calls,
        .round_trips = exchange_of(client)->round_trips,
        .conflicts = exchange_of(client)->conflicts,
        .retries = exchange_of(client)->retries,
        .errors = exchange_of(client)->errors,
    };
    caskit__struct_out(counts, &ours, sizeof ours);
    return CASKIT_OK;
}
