#include "store/libmemcached/commands.h"

#include "store/fault.h"
#include "system/system.h"

#include <caskit-private/checks.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    /* libmemcached corks each full buffer, so a request that ends with one stalls for 200 ms. */
    WRITE_BUFFER_SIZE = MEMCACHED_MAX_BUFFER,
    PADDING_FLAGS = 1 << 30,
    MAX_KEYS_IN_A_LINE = 1000,
    /* Replies that came in while another server used up the time are still worth taking. */
    COLLECT_GRACE_US = 20000,
};

int64_t caskit__memcached_now_us(void) {
    return caskit__linux_ops.monotonic_us(NULL);
}

static int64_t left_us(const ck_memcached *self) {
    return self->deadline_us - caskit__memcached_now_us();
}

static void limit_waits(ck_memcached *self, int64_t timeout_us) {
    int64_t timeout_ms = CK_MAX((timeout_us + 999) / 1000, 1);
    self->handle.poll_timeout = self->handle.connect_timeout =
        (int32_t)CK_MIN(timeout_ms, INT32_MAX);
}

static bool has_client_error(const ck_memcached *self, const char *words) {
    return memcached_last_error(&self->handle) == MEMCACHED_CLIENT_ERROR &&
           strstr(memcached_last_error_message(&self->handle), words);
}

static bool wants_login(const ck_memcached *self) {
    return has_client_error(self, "unauthenticated");
}

bool caskit__memcached_was_closed(const ck_memcached *self) {
    return memcached_last_error(&self->handle) == MEMCACHED_CONNECTION_FAILURE;
}

static const char *cause_of(const ck_memcached *self, memcached_return_t code) {
    switch (code) {
    case MEMCACHED_CONNECTION_FAILURE:
        return "the connection was closed or refused";
    case MEMCACHED_HOST_LOOKUP_FAILURE:
        return "the host name does not resolve";
    case MEMCACHED_ERROR:
        return "answered ERROR; it may be at its connection limit";
    case MEMCACHED_MEMORY_ALLOCATION_FAILURE:
        return CK_CAUSE_LONG_REPLY ", or this process is " CK_CAUSE_NO_MEMORY;
    default:
        return wants_login(self) ? CK_CAUSE_NO_LOGIN : NULL;
    }
}

/* Returns false. */
static bool explain_failure(ck_memcached *self, memcached_return_t code) {
    int system_error = memcached_last_error_errno(&self->handle);
    const char *cause = cause_of(self, code);
    if (code == MEMCACHED_TIMEOUT || memcached_last_error(&self->handle) == MEMCACHED_TIMEOUT) {
        self->fault = (ck_fault){.timed_out = true, .cause = "timed out"};
    } else if (system_error != 0) {
        caskit__fault_errno(&self->fault, system_error);
    } else if (cause) {
        caskit__fault(&self->fault, "%s", cause);
    } else {
        caskit__fault(&self->fault, "gave no proper reply (%s)", memcached_strerror(NULL, code));
    }
    self->fault.server_error = code == MEMCACHED_SERVER_ERROR;
    return false;
}

/* Some failures leave the return code at SUCCESS, and show only in the handle. */
static memcached_return_t true_code(const ck_memcached *self, memcached_return_t code) {
    return code == MEMCACHED_SUCCESS ? memcached_last_error(&self->handle) : code;
}

/* libmemcached makes room for whatever length the peer announces. */
static void *bounded_realloc(const memcached_st *handle, void *block, size_t size, void *context) {
    const ck_memcached *self = context;
    bool too_large = size > (size_t)CK_MAX_REPLY_SIZE + WRITE_BUFFER_SIZE;
    return too_large ? NULL : self->unbounded_realloc(handle, block, size, NULL);
}

/* An over-long key can mark the result as one that libmemcached has allocated. */
static void guarded_free(const memcached_st *handle, void *block, void *context) {
    ck_memcached *self = context;
    if (block == &self->result) {
        memcached_result_create(handle, &self->result);
    } else {
        self->plain_free(handle, block, NULL);
    }
}

bool caskit__memcached_init(ck_memcached *self, const ck_address *address) {
    memcached_st *handle = &self->handle;
    if (!memcached_create(handle)) {
        return false;
    }
    memcached_result_create(handle, &self->result);
    memcached_behavior_set(handle, MEMCACHED_BEHAVIOR_SUPPORT_CAS, 1);
    memcached_behavior_set(handle, MEMCACHED_BEHAVIOR_TCP_NODELAY, 1);
    memcached_behavior_set(handle, MEMCACHED_BEHAVIOR_VERIFY_KEY, 1);
    if (add_server(handle, address) != MEMCACHED_SUCCESS) {
        caskit__memcached_free(self);
        return false;
    }
    self->unbounded_realloc = handle->allocators.realloc;
    self->plain_free = handle->allocators.free;
    memcached_set_memory_allocators(handle, handle->allocators.malloc, guarded_free,
                                    bounded_realloc, handle->allocators.calloc, self);
    return true;
}

void caskit__memcached_free(ck_memcached *self) {
    /* Its farewell must not wait for a server that has stopped reading. */
    self->handle.poll_timeout = 0;
    memcached_result_free(&self->result);
    memcached_free(&self->handle);
}

bool caskit__memcached_connect(ck_memcached *self) {
    limit_waits(self, left_us(self));
    /* Asking for this size is the one call that connects and does no more. */
    return memcached_behavior_get(&self->handle, MEMCACHED_BEHAVIOR_SOCKET_SEND_SIZE) > 0 ||
           explain_failure(self, true_code(self, MEMCACHED_SUCCESS));
}

bool caskit__memcached_ask(ck_memcached *self, ck_request *first, ck_request **end) {
    const char *texts[MAX_KEYS_IN_A_LINE + 1];
    size_t sizes[MAX_KEYS_IN_A_LINE + 1];
    size_t count = 0;
    size_t line_size = strlen("gets\r\n");
    for (*end = first; *end && (*end)->command.verb == CK_GETS; *end = (*end)->next_on_connection) {
        const ck_key *key = (*end)->command.key;
        if (count == MAX_KEYS_IN_A_LINE || line_size + 1 + key->size > CK_MAX_LINE_SIZE) {
            break;
        }
        texts[count] = key->text;
        sizes[count++] = key->size;
        line_size += 1U + key->size;
    }
    if (line_size % WRITE_BUFFER_SIZE == 0) {
        texts[count] = CK_IDLE_KEY;
        sizes[count++] = strlen(CK_IDLE_KEY);
    }
    limit_waits(self, left_us(self));
    memcached_return_t code = true_code(self, memcached_mget(&self->handle, texts, sizes, count));
    return code == MEMCACHED_SUCCESS || explain_failure(self, code);
}

static bool fetch(ck_memcached *self, int64_t timeout_us, memcached_return_t *code) {
    limit_waits(self, timeout_us);
    /* With a count of 0, libmemcached reports any failure as NOTFOUND. */
    self->result.count = 1;
    /* It takes some other lines, such as a number, for a value, and leaves the last key. */
    self->result.key_length = 0;
    return memcached_fetch_result(&self->handle, &self->result, code) != NULL;
}

/* Values come in the order of the request. Returns whether this one was asked for. */
static bool take_value(const memcached_result_st *result, ck_request **next,
                       const ck_request *end) {
    caskit_bytes key = {memcached_result_key_value(result), memcached_result_key_length(result)};
    while (*next != end) {
        ck_request *request = *next;
        *next = request->next_on_connection;
        if (caskit__bytes_equal(caskit__key_bytes(request->command.key), key)) {
            request->reply = CK_DONE;
            request->flags = memcached_result_flags(result);
            request->number = memcached_result_cas(result);
            caskit__buffer_append(request->into, memcached_result_value(result),
                                  memcached_result_length(result));
            return true;
        }
    }
    return false;
}

bool caskit__memcached_collect(ck_memcached *self, ck_request *first, const ck_request *end) {
    for (ck_request *request = first; request != end; request = request->next_on_connection) {
        request->reply = CK_MISSING;
    }
    self->deadline_us = CK_MAX(self->deadline_us, caskit__memcached_now_us());
    memcached_return_t code = MEMCACHED_TIMEOUT;
    for (int64_t timeout_us;
         (timeout_us = left_us(self)) > -COLLECT_GRACE_US && fetch(self, timeout_us, &code);
         code = MEMCACHED_TIMEOUT) {
        if (!take_value(&self->result, &first, end)) {
            return caskit__fault(&self->fault, CK_CAUSE_STRAY);
        }
    }
    const memcached_instance_st *server = memcached_server_instance_by_position(&self->handle, 0);
    bool whole = code == MEMCACHED_END &&
                 memcached_last_error(&self->handle) == MEMCACHED_SUCCESS &&
                 memcached_server_response_count(server) == 0;
    return whole || explain_failure(self, code);
}

/* Lengthens a request that would stall. Values that long have no flags of their own. */
static uint32_t flags_for(const ck_request *request) {
    const ck_command *command = &request->command;
    if (command->value.size < WRITE_BUFFER_SIZE / 2) {
        return command->flags;
    }
    int size = snprintf(NULL, 0, "add %s 0 %" PRIu32 " %zu\r\n\r\n", command->key->text,
                        request->exptime, command->value.size);
    if (command->verb == CK_CAS) {
        size += snprintf(NULL, 0, " %" PRIu64, command->token.cas);
    }
    if (command->verb == CK_APPEND) {
        size += (int)(strlen("append") - strlen("add"));
    }
    bool stalls = ((size_t)size + command->value.size) % WRITE_BUFFER_SIZE == 0;
    return stalls ? PADDING_FLAGS : command->flags;
}

static memcached_return_t store(memcached_st *handle, const ck_request *request) {
    const ck_command *command = &request->command;
    const ck_key *key = command->key;
    caskit_bytes value = command->value;
    if (command->verb == CK_APPEND) {
        return memcached_append(handle, key->text, key->size, value.data, value.size,
                                request->exptime, flags_for(request));
    }
    return command->verb == CK_ADD
               ? memcached_add(handle, key->text, key->size, value.data, value.size,
                               request->exptime, flags_for(request))
               : memcached_cas(handle, key->text, key->size, value.data, value.size,
                               request->exptime, flags_for(request), command->token.cas);
}

static memcached_return_t keep_stat(const memcached_instance_st *server, const char *name,
                                    size_t name_size, const char *value, size_t value_size,
                                    void *lines) {
    (void)server;
    ck_buffer *into = lines;
    if (into->size < CK_MAX_REPLY_SIZE) {
        caskit__buffer_append(into, name, name_size);
        caskit__buffer_append(into, " ", 1);
        caskit__buffer_append(into, value, value_size);
        caskit__buffer_append(into, "\n", 1);
    }
    return MEMCACHED_SUCCESS;
}

static memcached_return_t stats(ck_memcached *self, const ck_request *request) {
    /* libmemcached would ask this first on each connection, and give both waits the whole time. */
    memcached_return_t code = memcached_version(&self->handle);
    if (code != MEMCACHED_SUCCESS) {
        /* A refusal leaves no error in the handle, and so passes for a reply with no lines. */
        return memcached_last_error(&self->handle);
    }
    limit_waits(self, left_us(self));
    code = memcached_stat_execute(&self->handle, request->command.value.data, keep_stat,
                                  request->into);
    /* That is its word for ERROR. */
    return code == MEMCACHED_INVALID_ARGUMENTS ? MEMCACHED_SUCCESS : code;
}

static memcached_return_t run(ck_memcached *self, ck_request *request) {
    memcached_st *handle = &self->handle;
    const ck_key *key = request->command.key;
    switch (request->command.verb) {
    /* Only the forms "by key" take a delta of 64 bits. */
    case CK_INCR:
        return memcached_increment_by_key(handle, key->text, key->size, key->text, key->size,
                                          request->command.delta, &request->number);
    case CK_DECR:
        return memcached_decrement_by_key(handle, key->text, key->size, key->text, key->size,
                                          request->command.delta, &request->number);
    case CK_TOUCH:
        return memcached_touch(handle, key->text, key->size, request->exptime);
    case CK_DELETE:
        return memcached_delete(handle, key->text, key->size, 0);
    case CK_STATS:
        return stats(self, request);
    default:
        return store(handle, request);
    }
}

static ck_reply fail_as(ck_memcached *self, ck_reply reply, const char *cause) {
    caskit__fault(&self->fault, "%s", cause);
    return reply;
}

/* libmemcached passes on whichever line it knows, even one that only another command can get. */
static bool fits_verb(const ck_memcached *self, ck_verb verb, memcached_return_t code) {
    bool counts = verb == CK_INCR || verb == CK_DECR;
    switch (code) {
    case MEMCACHED_SUCCESS:
        /* Each command begins with this number, and our counts stay below 2^63. */
        return counts == (self->handle.result.numeric_value != UINT64_MAX);
    case MEMCACHED_DATA_EXISTS:
        return verb == CK_CAS;
    case MEMCACHED_NOTSTORED:
        return verb == CK_ADD || verb == CK_APPEND;
    case MEMCACHED_NOTFOUND:
        return verb != CK_ADD && verb != CK_APPEND && verb != CK_STATS;
    default:
        return true;
    }
}

ck_reply caskit__memcached_execute(ck_memcached *self, ck_request *request) {
    ck_verb verb = request->command.verb;
    limit_waits(self, left_us(self));
    memcached_return_t code = true_code(self, run(self, request));
    if (!fits_verb(self, verb, code)) {
        return fail_as(self, CK_LOST, "gave the reply to another command");
    }
    switch (code) {
    case MEMCACHED_SUCCESS:
        /* libmemcached takes an error line for the end of the statistics. */
        if (verb == CK_STATS && request->into->size == 0 && !request->into->failed) {
            return fail_as(self, CK_REFUSED, CK_CAUSE_NO_STATS);
        }
        return CK_DONE;
    case MEMCACHED_DATA_EXISTS:
    case MEMCACHED_NOTSTORED:
        return verb == CK_APPEND ? CK_MISSING : CK_EXISTS;
    case MEMCACHED_NOTFOUND:
        return CK_MISSING;
    case MEMCACHED_SERVER_MEMORY_ALLOCATION_FAILURE:
        return fail_as(self, CK_FULL, CK_CAUSE_FULL);
    case MEMCACHED_E2BIG:
        return fail_as(self, CK_TOO_BIG, CK_CAUSE_TOO_BIG);
    case MEMCACHED_CLIENT_ERROR:
        if (wants_login(self)) {
            return fail_as(self, CK_REFUSED, CK_CAUSE_NO_LOGIN);
        }
        return has_client_error(self, "cannot increment or decrement")
                   ? fail_as(self, CK_NOT_NUMERIC, CK_CAUSE_NOT_NUMERIC)
                   : fail_as(self, CK_REFUSED, "the server refused the request");
    default:
        explain_failure(self, code);
        return code == MEMCACHED_ERROR ? CK_REFUSED : CK_LOST;
    }
}
