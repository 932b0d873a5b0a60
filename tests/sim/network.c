/* Links between clients and servers. Requests arrive in the order of their link, or never. */
#include "world.h"

#include <caskit-private/buffer.h>
#include <caskit-private/checks.h>
#include <caskit-private/hash.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Lasts for the whole seed, since requests may be on their way after it is closed. */
typedef struct sim_link {
    sim_process *process;
    size_t server;
    uint64_t server_life;
    int64_t last_arrival_us;
    bool cut;    /* No later request arrives. */
    bool mute;   /* No later reply does. */
    bool silent; /* A broken link shows as a time-out, and not as a reset. */
    struct message *awaited, *last_awaited;
} sim_link;

/* One command, or one key of a `gets`, which memcached does not read as one step. */
typedef struct message {
    struct message *next;
    sim_link *link;
    bool is_read;
    bool arrived;
    bool abandoned; /* Nobody awaits it. */
    ck_key key;
    ck_command command;
    ck_buffer value; /* To store, or as found. */
    ck_reply reply;
    uint64_t number; /* Or the token. */
} message;

static uint64_t usual_latency_us;

void network_begin(void) {
    usual_latency_us = sim_random(20, 200);
}

static int64_t latency_us(void) {
    return (int64_t)sim_random(5, usual_latency_us * (sim_one_in(16) ? 10 : 1));
}

static void free_message(message *done) {
    caskit__buffer_free(&done->value);
    free(done);
}

static void serve(message *request) {
    static const char *const verbs[] = {"add", "cas", "incr", "decr", "touch", "delete"};
    static const char *const replies[] = {"done",        "exists", "missing",
                                          "not numeric", "full",   "too big"};
    size_t server = request->link->server;
    ck_found found;
    if (!request->is_read) {
        request->reply = servers_execute(server, &request->command, &request->number);
    } else if (servers_get(server, &request->key, &found)) {
        caskit__buffer_append(&request->value, found.value.data, found.value.size);
        request->command.flags = found.flags;
        request->number = found.cas;
        request->reply = CK_DONE;
    } else {
        request->reply = CK_MISSING;
    }
    sim_trace("server %zu: %s %s: %s", server,
              request->is_read ? "gets" : verbs[request->command.verb], request->key.text,
              replies[request->reply]);
}

static void arrive(void *argument) {
    message *request = argument;
    sim_link *link = request->link;
    /* A batch meets about as many faults as a few single requests. */
    bool exposed = !request->is_read || !request->next || sim_one_in(8);
    if (exposed) {
        faults_visit_server(link->server, &request->key);
    }
    link->cut |= link->server_life != servers_life(link->server);
    link->cut |= !link->cut && exposed && fault_strikes(SIM_LOST_REQUEST);
    if (!link->cut) {
        serve(request);
        link->mute |= exposed && fault_strikes(SIM_LOST_REPLY);
    }
    if (link->cut || link->mute) {
        request->reply = CK_LOST;
    }
    request->arrived = true;
    if (request->abandoned) {
        free_message(request);
    }
}

static message *send_message(sim_link *link, const ck_key *key, int64_t delay_us, bool awaited) {
    message *request = calloc(1, sizeof *request);
    sim_check(request, "out of memory");
    request->link = link;
    request->key = *key;
    request->abandoned = !awaited;
    if (awaited) {
        *(link->awaited ? &link->last_awaited->next : &link->awaited) = request;
        link->last_awaited = request;
    }
    link->last_arrival_us = CK_MAX(link->last_arrival_us + 1, sim_now_us() + delay_us);
    schedule_at(link->last_arrival_us, arrive, request);
    return request;
}

static int64_t draw_delay_us(void) {
    return fault_strikes(SIM_LATE_REQUEST) ? world_duration_us(16000000) : latency_us();
}

static void abandon_replies(sim_link *link) {
    while (link->awaited) {
        message *request = link->awaited;
        link->awaited = request->next;
        request->abandoned = true;
        if (request->arrived) {
            free_message(request);
        }
    }
}

static ck_reply explain(ck_io *io, ck_reply reply, const char *cause) {
    snprintf(io->cause, sizeof io->cause, "%s", cause);
    sim_trace("%s", cause);
    return reply;
}

static ck_reply time_out(ck_io *io, int64_t until_us) {
    sim_sleep_us(until_us - sim_now_us());
    io->timed_out = true;
    return explain(io, CK_LOST, "timed out");
}

/* CK_DONE if every awaited reply has come. */
static ck_reply await_replies(sim_link *link, ck_io *io) {
    int64_t until_us = sim_now_us() + io->timeout_us;
    int64_t reply_at_us = link->last_arrival_us + latency_us();
    bool is_late = link->last_arrival_us > sim_now_us() + 20 * (int64_t)usual_latency_us;
    if (is_late && !link->silent && sim_struck(SIM_LATE_REQUEST) > 0 && sim_one_in(2)) {
        return explain(io, CK_LOST, "the connection broke with the request on its way");
    }
    if (reply_at_us > until_us) {
        return time_out(io, until_us);
    }
    sim_sleep_us(reply_at_us - sim_now_us());
    if (link->last_awaited->reply != CK_LOST) {
        return CK_DONE;
    }
    return link->silent ? time_out(io, until_us) : explain(io, CK_LOST, "the connection broke");
}

static size_t network_locate(void *store, const ck_key *key) {
    return caskit__hash(caskit__key_bytes(key)).high % world_server_count();
}

static void *network_connect(void *store, size_t server, ck_io *io) {
    sim_process *process = store;
    int64_t delay_us = latency_us();
    sim_sleep_us(CK_MIN(delay_us, io->timeout_us));
    if (process->crashed || !servers_up(server)) {
        explain(io, CK_REFUSED, "the connection was refused");
        return NULL;
    }
    sim_link *link = sim_alloc(sizeof *link);
    *link = (sim_link){.process = process,
                       .server = server,
                       .server_life = servers_life(server),
                       .silent = sim_enabled(SIM_NETWORK) && sim_one_in(3)};
    return link;
}

static void network_disconnect(void *link) {
    abandon_replies(link);
}

/* The scenario may still close the handles of a process that has crashed. */
static bool may_send(const sim_link *link) {
    faults_visit_actor(link->process);
    return !link->process->crashed;
}

static ck_reply network_request(void *link, const ck_key *const *keys, size_t count, ck_io *io) {
    if (!may_send(link)) {
        return explain(io, CK_REFUSED, "the process has crashed");
    }
    int64_t delay_us = draw_delay_us();
    for (size_t i = 0; i < count; i++) {
        send_message(link, keys[i], delay_us, true)->is_read = true;
    }
    return CK_DONE;
}

static ck_reply network_collect(void *opaque, ck_found_fn on_found, void *context, ck_io *io) {
    sim_link *link = opaque;
    ck_reply reply = await_replies(link, io);
    for (const message *read = link->awaited; read && read->arrived; read = read->next) {
        if (read->reply == CK_DONE) {
            on_found(context,
                     &(ck_found){caskit__key_bytes(&read->key), caskit__buffer_bytes(&read->value),
                                 read->command.flags, read->number});
        }
    }
    abandon_replies(link);
    faults_visit_actor(link->process);
    return reply;
}

static ck_reply network_execute(void *opaque, const ck_command *command, uint64_t *number,
                                ck_io *io) {
    sim_link *link = opaque;
    if (!may_send(link)) {
        return explain(io, CK_REFUSED, "the process has crashed");
    }
    sim_trace("sends to %s%s", command->key->text, command->blind ? ", blind" : "");
    message *request = send_message(link, command->key, draw_delay_us(), !command->blind);
    caskit__buffer_append(&request->value, command->value.data, command->value.size);
    request->command = *command;
    request->command.key = &request->key;
    request->command.value = caskit__buffer_bytes(&request->value);
    if (command->blind) {
        return CK_DONE;
    }
    ck_reply reply = await_replies(link, io);
    if (reply == CK_DONE) {
        reply = request->reply;
        *number = request->number;
        snprintf(io->cause, sizeof io->cause, "the server refused the value");
    }
    abandon_replies(link);
    faults_visit_actor(link->process);
    return reply;
}

static ck_reply network_stats(void *opaque, const char *group, ck_stat_fn on_stat, void *context,
                              ck_io *io) {
    static const ck_key stand_in = {.size = 5, .text = "stats"};
    sim_link *link = opaque;
    ck_reply reply = network_request(link, &(const ck_key *){&stand_in}, 1, io);
    if (reply == CK_DONE) {
        reply = await_replies(link, io);
    }
    abandon_replies(link);
    if (reply == CK_DONE) {
        servers_stats(link->server, group, on_stat, context);
    }
    return reply;
}

static void network_free(void *store) {
}

static void network_yield(void *store) {
    schedule_yield();
}

const ck_store_ops network_ops = {
    .locate = network_locate,
    .connect = network_connect,
    .disconnect = network_disconnect,
    .request = network_request,
    .collect = network_collect,
    .execute = network_execute,
    .stats = network_stats,
    .free = network_free,
    .yield = network_yield,
};
