/* The store on libmemcached's text protocol. docs/architecture.md lists the traps it avoids. */
#include "client/client.h"

#include <caskit-private/call.h>
#include <caskit-private/checks.h>

#include <inttypes.h>
#include <libmemcached-1.0/memcached.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    /* libmemcached corks each full buffer, so a request that ends with one stalls for 200 ms. */
    WRITE_BUFFER_SIZE = MEMCACHED_MAX_BUFFER,
    PADDING_FLAGS = 1 << 30,
    /* Replies that came in while another server used up the time are still worth taking. */
    COLLECT_GRACE_US = 20000,
};

static const char padding_key[] = "ck";

typedef struct memcached_store {
    const ck_server_list *servers;
    memcached_st ring; /* Places keys, and never connects. */
} memcached_store;

typedef struct memcached_link {
    memcached_st handle;
    memcached_result_st result;
} memcached_link;

static int64_t real_time_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void limit_waits(memcached_link *link, int64_t timeout_us) {
    int64_t timeout_ms = CK_MAX((timeout_us + 999) / 1000, 1);
    link->handle.poll_timeout = link->handle.connect_timeout =
        (int32_t)CK_MIN(timeout_ms, INT32_MAX);
}

static ck_reply explain(ck_io *io, ck_reply reply, const char *cause) {
    snprintf(io->cause, sizeof io->cause, "%s", cause);
    return reply;
}

/* For a failure after which the request may still have been carried out. */
static ck_reply explain_failure(ck_io *io, const memcached_link *link, memcached_return_t code) {
    int system_error = memcached_last_error_errno(&link->handle);
    io->timed_out =
        code == MEMCACHED_TIMEOUT || memcached_last_error(&link->handle) == MEMCACHED_TIMEOUT;
    char text[96];
    if (io->timed_out) {
        return explain(io, CK_LOST, "timed out");
    }
    if (system_error != 0) {
        return explain(io, CK_LOST, strerror_r(system_error, text, sizeof text));
    }
    switch (code) {
    case MEMCACHED_CONNECTION_FAILURE:
        return explain(io, CK_LOST, "the connection was closed or refused");
    case MEMCACHED_HOST_LOOKUP_FAILURE:
        return explain(io, CK_LOST, "the host name does not resolve");
    case MEMCACHED_ERROR:
        return explain(io, CK_LOST, "answered ERROR; it may be at its connection limit");
    default:
        snprintf(text, sizeof text, "gave no proper reply (%s)", memcached_strerror(NULL, code));
        return explain(io, CK_LOST, text);
    }
}

/* Some failures leave the return code at SUCCESS, and show only in the handle. */
static memcached_return_t true_code(const memcached_link *link, memcached_return_t code) {
    return code == MEMCACHED_SUCCESS ? memcached_last_error(&link->handle) : code;
}

static memcached_return_t add_server(memcached_st *handle, const ck_address *address) {
    return address->port ? memcached_server_add(handle, address->host, address->port)
                         : memcached_server_add_unix_socket(handle, address->host);
}

static size_t store_locate(void *store, const ck_key *key) {
    return memcached_generate_hash(&((memcached_store *)store)->ring, key->text, key->size);
}

static void store_disconnect(void *opaque) {
    memcached_link *link = opaque;
    /* Its farewell must not wait for a server that has stopped reading. */
    link->handle.poll_timeout = 0;
    memcached_result_free(&link->result);
    memcached_free(&link->handle);
    free(link);
}

static void *store_connect(void *store, size_t server, ck_io *io) {
    memcached_link *link = malloc(sizeof *link);
    if (!link || !memcached_create(&link->handle)) {
        free(link);
        explain(io, CK_REFUSED, "out of memory");
        return NULL;
    }
    memcached_st *handle = &link->handle;
    memcached_result_create(handle, &link->result);
    memcached_behavior_set(handle, MEMCACHED_BEHAVIOR_SUPPORT_CAS, 1);
    memcached_behavior_set(handle, MEMCACHED_BEHAVIOR_TCP_NODELAY, 1);
    memcached_behavior_set(handle, MEMCACHED_BEHAVIOR_VERIFY_KEY, 1);
    limit_waits(link, io->timeout_us);
    memcached_return_t code =
        add_server(handle, &((memcached_store *)store)->servers->addresses[server]);
    /* Asking for this size connects and sends nothing, so a failure here is never in doubt. */
    if (code == MEMCACHED_SUCCESS &&
        memcached_behavior_get(handle, MEMCACHED_BEHAVIOR_SOCKET_SEND_SIZE) > 0) {
        return link;
    }
    explain_failure(io, link, true_code(link, code));
    store_disconnect(link);
    return NULL;
}

static ck_reply store_request(void *opaque, const ck_key *const *keys, size_t count, ck_io *io) {
    memcached_link *link = opaque;
    const char *texts[CK_CHUNK_KEYS + 1];
    size_t sizes[CK_CHUNK_KEYS + 1];
    size_t request_size = strlen("gets\r\n");
    for (size_t i = 0; i < count; i++) {
        texts[i] = keys[i]->text;
        sizes[i] = keys[i]->size;
        request_size += 1 + sizes[i];
    }
    if (request_size % WRITE_BUFFER_SIZE == 0) {
        texts[count] = padding_key;
        sizes[count++] = strlen(padding_key);
    }
    limit_waits(link, io->timeout_us);
    memcached_return_t code = true_code(link, memcached_mget(&link->handle, texts, sizes, count));
    return code == MEMCACHED_SUCCESS ? CK_DONE : explain_failure(io, link, code);
}

static ck_reply store_collect(void *opaque, ck_found_fn on_found, void *context, ck_io *io) {
    memcached_link *link = opaque;
    memcached_result_st *result = &link->result;
    int64_t deadline_us = real_time_us() + io->timeout_us;
    memcached_return_t code = MEMCACHED_TIMEOUT;
    for (int64_t left_us = io->timeout_us; left_us > -COLLECT_GRACE_US;
         left_us = deadline_us - real_time_us()) {
        limit_waits(link, left_us);
        /* With a count of 0, libmemcached reports any failure as NOTFOUND. */
        result->count = 1;
        if (!memcached_fetch_result(&link->handle, result, &code)) {
            break;
        }
        ck_found found = {
            .key = {memcached_result_key_value(result), memcached_result_key_length(result)},
            .value = {memcached_result_value(result), memcached_result_length(result)},
            .flags = memcached_result_flags(result),
            .cas = memcached_result_cas(result),
        };
        on_found(context, &found);
        code = MEMCACHED_TIMEOUT;
    }
    const memcached_instance_st *server = memcached_server_instance_by_position(&link->handle, 0);
    bool whole = code == MEMCACHED_END &&
                 memcached_last_error(&link->handle) == MEMCACHED_SUCCESS &&
                 memcached_server_response_count(server) == 0;
    return whole ? CK_DONE : explain_failure(io, link, code);
}

/* Lengthens a request that would stall. Values that long have no flags of their own. */
static uint32_t flags_for(const ck_command *command) {
    if (command->value.size < WRITE_BUFFER_SIZE / 2) {
        return command->flags;
    }
    int size = snprintf(NULL, 0, "add %s 0 %" PRIu32 " %zu\r\n\r\n", command->key->text,
                        command->ttl_s, command->value.size);
    if (command->verb == CK_CAS) {
        size += snprintf(NULL, 0, " %" PRIu64, command->token.cas);
    }
    bool stalls = ((size_t)size + command->value.size) % WRITE_BUFFER_SIZE == 0;
    return stalls ? PADDING_FLAGS : command->flags;
}

static memcached_return_t dispatch(memcached_st *handle, const ck_command *command,
                                   uint64_t *number) {
    const char *key = command->key->text;
    size_t size = command->key->size;
    caskit_bytes value = command->value;
    switch (command->verb) {
    case CK_ADD:
        return memcached_add(handle, key, size, value.data, value.size, command->ttl_s,
                             flags_for(command));
    case CK_CAS:
        return memcached_cas(handle, key, size, value.data, value.size, command->ttl_s,
                             flags_for(command), command->token.cas);
    /* Only the forms "by key" take a delta of 64 bits. */
    case CK_INCR:
        return memcached_increment_by_key(handle, key, size, key, size, command->delta, number);
    case CK_DECR:
        return memcached_decrement_by_key(handle, key, size, key, size, command->delta, number);
    case CK_TOUCH:
        return memcached_touch(handle, key, size, command->ttl_s);
    case CK_DELETE:
        return memcached_delete(handle, key, size, 0);
    }
    return MEMCACHED_INVALID_ARGUMENTS;
}

static ck_reply store_execute(void *opaque, const ck_command *command, uint64_t *number,
                              ck_io *io) {
    memcached_link *link = opaque;
    limit_waits(link, io->timeout_us);
    memcached_behavior_set(&link->handle, MEMCACHED_BEHAVIOR_NOREPLY, command->blind);
    memcached_return_t code = dispatch(&link->handle, command, number);
    memcached_behavior_set(&link->handle, MEMCACHED_BEHAVIOR_NOREPLY, false);
    code = true_code(link, code);
    switch (code) {
    case MEMCACHED_SUCCESS:
        return CK_DONE;
    case MEMCACHED_DATA_EXISTS:
    case MEMCACHED_NOTSTORED:
        return CK_EXISTS;
    case MEMCACHED_NOTFOUND:
        return CK_MISSING;
    case MEMCACHED_SERVER_MEMORY_ALLOCATION_FAILURE:
        return explain(io, CK_FULL, "the server is out of memory");
    case MEMCACHED_E2BIG:
        return explain(io, CK_TOO_BIG, "the value is over the server's item size (-I)");
    case MEMCACHED_CLIENT_ERROR:
        return command->verb == CK_INCR || command->verb == CK_DECR
                   ? explain(io, CK_NOT_NUMERIC, "the stored value is not a number")
                   : explain(io, CK_REFUSED, "the server refused the request");
    case MEMCACHED_ERROR:
        explain_failure(io, link, code);
        return CK_REFUSED;
    default:
        return explain_failure(io, link, code);
    }
}

typedef struct stat_sink {
    ck_stat_fn on_stat;
    void *context;
    size_t count;
} stat_sink;

static memcached_return_t pass_stat(const memcached_instance_st *server, const char *name,
                                    size_t name_size, const char *value, size_t value_size,
                                    void *context) {
    (void)server;
    stat_sink *sink = context;
    sink->count++;
    sink->on_stat(sink->context, (caskit_bytes){name, name_size},
                  (caskit_bytes){value, value_size});
    return MEMCACHED_SUCCESS;
}

static ck_reply store_stats(void *opaque, const char *group, ck_stat_fn on_stat, void *context,
                            ck_io *io) {
    memcached_link *link = opaque;
    int64_t deadline_us = real_time_us() + io->timeout_us;
    stat_sink sink = {on_stat, context, 0};
    /* libmemcached would ask this first on each link, and give both waits the whole time. */
    limit_waits(link, io->timeout_us);
    memcached_return_t code = memcached_version(&link->handle);
    if (code == MEMCACHED_SUCCESS) {
        limit_waits(link, deadline_us - real_time_us());
        code = true_code(link, memcached_stat_execute(&link->handle, group, pass_stat, &sink));
    }
    if (code != MEMCACHED_SUCCESS) {
        return explain_failure(io, link, code);
    }
    /* It also takes an error line for the end of the list. */
    return sink.count > 0 ? CK_DONE : explain(io, CK_REFUSED, "refused to give its statistics");
}

static void store_free(void *opaque) {
    memcached_store *store = opaque;
    memcached_free(&store->ring);
    free(store);
}

static const ck_store_ops memcached_ops = {
    .locate = store_locate,
    .connect = store_connect,
    .disconnect = store_disconnect,
    .request = store_request,
    .collect = store_collect,
    .execute = store_execute,
    .stats = store_stats,
    .free = store_free,
};

caskit_status caskit__memcached_attach(caskit_client *client, caskit_error *error) {
    memcached_store *store = malloc(sizeof *store);
    if (!store || !memcached_create(&store->ring)) {
        free(store);
        return CK_NO_MEMORY(error);
    }
    store->servers = &client->servers;
    caskit__client_use_store(client, &memcached_ops, store);
    for (size_t i = 0; i < client->servers.count; i++) {
        if (add_server(&store->ring, &client->servers.addresses[i]) != MEMCACHED_SUCCESS) {
            return CK_NO_MEMORY(error);
        }
    }
    /* Last, so that the ring is built once and not for each server. */
    if (memcached_behavior_set(&store->ring, MEMCACHED_BEHAVIOR_KETAMA_WEIGHTED, 1) !=
        MEMCACHED_SUCCESS) {
        return CK_NO_MEMORY(error);
    }
    return CASKIT_OK;
}
