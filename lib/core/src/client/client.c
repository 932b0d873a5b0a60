#include "client/client.h"
#include "client/session.h"

#include <caskit-private/checks.h>

#include <stdlib.h>

#define DEFAULT_SERVERS "127.0.0.1:11211"

enum {
    DEFAULT_TIMEOUT_MS = 1000,
    DEFAULT_MAX_ATTEMPTS = 1000,
    DEFAULT_CACHE_BYTES = 2 << 20,
};

static caskit_status configure(caskit_client *client, const caskit_client_options *given,
                               caskit_error *error) {
    caskit_client_options *options = &client->options;
    CK_TRY(caskit__struct_in(options, sizeof *options, given, error));
    CK_TRY(caskit__check_duration(options->timeout_ms, "time-out", error));
    CK_TRY(caskit__servers_parse(&client->servers,
                                 options->servers ? options->servers : DEFAULT_SERVERS, error));
    CK_TRY(caskit__key_root(&client->root_key,
                            caskit_str(options->key_namespace ? options->key_namespace : ""),
                            error));
    options->servers = options->key_namespace = NULL;
    if (options->timeout_ms == 0) {
        options->timeout_ms = DEFAULT_TIMEOUT_MS;
    }
    if (options->max_attempts == 0) {
        options->max_attempts = DEFAULT_MAX_ATTEMPTS;
    }
    if (options->cache_bytes == 0) {
        options->cache_bytes = DEFAULT_CACHE_BYTES;
    }
    CK_TRY(caskit__hooks_complete(options, error));
    CK_TRY(caskit__fork_watch_begin(&client->forks, error));
    return caskit__memcached_attach(client, error);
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
    if (client->ops) {
        caskit__pool_free(client);
        caskit__process_local_free(&client->queues, client);
        client->ops->free(client->store);
    }
    caskit__fork_watch_end(&client->forks);
    free(client);
}

void caskit__client_use_store(caskit_client *client, const ck_store_ops *ops, void *store) {
    if (client->ops) {
        client->ops->free(client->store);
    }
    client->ops = ops;
    client->store = store;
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
    return index < caskit_client_server_count(client) ? client->servers.addresses[index].name
                                                      : NULL;
}
