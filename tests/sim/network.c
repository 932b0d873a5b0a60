/*
 * The sockets between clients and servers, under the real pipelined transport. Bytes arrive in the
 * order of their connection, or never, and are split and cut at any position.
 */
#include "world.h"

#include <caskit-private/checks.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

enum {
    MAX_SOCKETS = 1 << 14
};

/* One direction. Of the bytes in `buffer`, `arrived` are at the far end, and `taken` are read. */
typedef struct flow {
    ck_buffer buffer;
    size_t arrived;
    size_t taken;
    uint64_t passed; /* Bytes that have left the buffer. */
    int64_t last_arrival_us;
} flow;

/* Lasts for the whole seed, since requests may be on their way after it is closed. */
typedef struct sim_socket {
    sim_process *process;
    size_t server;
    uint64_t server_life;
    flow requests;
    flow replies;
    bool half_closed; /* No later byte of a request is sent. */
    bool rung;        /* A wakeup is a socket that never connects. */
    bool connected;
    bool refused;
    bool accepted;
    bool serving; /* The server's next step is scheduled. */
    bool within_gets;
    bool cut;    /* No later request is served. */
    bool mute;   /* No later reply arrives. */
    bool silent; /* A broken connection shows as a time-out, and not as a reset. */
    bool reset;
} sim_socket;

typedef struct arrival {
    sim_socket *socket;
    flow *flow; /* NULL for the reset. */
    size_t size;
} arrival;

static struct network {
    uint64_t usual_latency_us;
    uint64_t split_odds;
    sim_spoiler spoiler;
    sim_socket *sockets[MAX_SOCKETS];
    int socket_count;
} network;

void network_begin(void) {
    network.usual_latency_us = sim_random(20, 200);
    network.split_odds = sim_one_in(4) ? 3 : 40;
    network.spoiler = (sim_spoiler){.position = UINT64_MAX};
    network.socket_count = 0;
}

void network_end(void) {
    for (int fd = 0; fd < network.socket_count; fd++) {
        caskit__buffer_free(&network.sockets[fd]->requests.buffer);
        caskit__buffer_free(&network.sockets[fd]->replies.buffer);
    }
}

void network_spoil(sim_spoiler spoiler) {
    network.spoiler = spoiler;
}

bool network_has_spoiled(void) {
    return network.spoiler.position == UINT64_MAX;
}

static int64_t latency_us(void) {
    return (int64_t)sim_random(5, network.usual_latency_us * (sim_one_in(16) ? 10 : 1));
}

static void serve_next(void *argument);

static void arrive(void *argument) {
    arrival came = *(arrival *)argument;
    sim_socket *socket = came.socket;
    free(argument);
    if (!came.flow) {
        socket->reset = true;
    } else {
        came.flow->arrived += came.size;
    }
    if (came.flow != &socket->requests) {
        schedule_notify(socket->process);
    } else if (!socket->serving) {
        serve_next(socket);
    }
}

/* `way` is NULL for a reset, which comes behind all replies. */
static void send_off(sim_socket *socket, flow *way, size_t size, int64_t delay_us) {
    arrival *coming = malloc(sizeof *coming);
    sim_check(coming, "out of memory");
    *coming = (arrival){socket, way, size};
    way = way ? way : &socket->replies;
    way->last_arrival_us = CK_MAX(way->last_arrival_us, sim_now_us() + delay_us);
    schedule_at(way->last_arrival_us, arrive, coming);
}

static void mute(sim_socket *socket) {
    if (!socket->mute && !socket->silent) {
        send_off(socket, NULL, 0, latency_us());
    }
    socket->mute = true;
}

/* How many of the `size` bytes that were just added come before the place to spoil. */
static size_t before_spoiler(const sim_socket *socket, const flow *way, size_t size) {
    uint64_t start = way->passed + way->buffer.size - size;
    uint64_t position = network.spoiler.position;
    if (network.spoiler.in_reply != (way == &socket->replies) || position < start ||
        position >= start + size) {
        return size;
    }
    network.spoiler.position = UINT64_MAX;
    return (size_t)(position - start);
}

static void transmit(sim_socket *socket, flow *way, size_t size, int64_t delay_us) {
    size_t head = before_spoiler(socket, way, size);
    bool cuts = head < size && network.spoiler.cuts;
    if (head == size && size > 1 && sim_one_in(network.split_odds)) {
        head = sim_random(1, size - 1);
    }
    send_off(socket, way, head, delay_us);
    if (cuts) {
        way->buffer.size -= size - head;
        socket->half_closed = way == &socket->requests;
        socket->silent = false;
        mute(socket);
    } else if (head < size) {
        send_off(socket, way, size - head, way->last_arrival_us - sim_now_us() + latency_us());
    }
}

static caskit_bytes unread(const flow *way) {
    caskit_bytes all = caskit__buffer_bytes(&way->buffer);
    return (caskit_bytes){(const char *)all.data + way->taken, way->arrived - way->taken};
}

static void consume(flow *way, size_t size) {
    way->taken += size;
    if (way->taken == way->buffer.size) {
        way->passed += way->taken;
        way->taken = way->arrived = way->buffer.size = 0;
    }
}

/* Serves all that has arrived behind a write of `size` bytes, if the fault strikes. Returns the
 * bytes that are served with the write's own. */
static size_t let_others_overtake(sim_socket *socket, size_t size, ck_buffer *replies) {
    caskit_bytes all = unread(&socket->requests);
    if (all.size == size || !fault_strikes(SIM_REORDER)) {
        return size;
    }
    for (sim_request next = {0};;) {
        caskit_bytes rest = {(const char *)all.data + size, all.size - size};
        size_t next_size = protocol_read(&next, rest, next.has_more_keys);
        if (next_size == 0) {
            return size;
        }
        protocol_serve(socket->server, &next, replies);
        size += next_size;
    }
}

/* Returns how many bytes of requests it has served. */
static size_t serve(sim_socket *socket, const sim_request *request, size_t size) {
    ck_buffer later = {0};
    size = ck_is_read(request->command.verb) ? size : let_others_overtake(socket, size, &later);
    protocol_serve(socket->server, request, &socket->replies.buffer);
    caskit__buffer_append(&socket->replies.buffer, caskit__buffer_bytes(&later).data, later.size);
    caskit__buffer_free(&later);
    return size;
}

/* Sends the replies from `start` on. */
static void answer(sim_socket *socket, size_t start, bool exposed) {
    ck_buffer *replies = &socket->replies.buffer;
    if (socket->mute) {
        replies->size = start;
        return;
    }
    bool loses = exposed && fault_strikes(SIM_LOST_REPLY);
    if (loses && replies->size > start) {
        replies->size = sim_one_in(2) ? start : sim_random(start, replies->size - 1);
    }
    if (replies->size > start) {
        transmit(socket, &socket->replies, replies->size - start, latency_us());
    }
    if (loses) {
        mute(socket);
    }
}

/* One command, or one key of a `gets`, which memcached does not read as one step. */
static void serve_next(void *argument) {
    sim_socket *socket = argument;
    size_t server = socket->server;
    sim_request request;
    size_t size =
        socket->cut ? 0 : protocol_read(&request, unread(&socket->requests), socket->within_gets);
    socket->serving = size > 0;
    if (size == 0) {
        return;
    }
    /* A batch meets about as many faults as a few single requests. */
    bool exposed = !request.has_more_keys || sim_one_in(8);
    if (exposed && servers_paused_until_us(server) <= sim_now_us()) {
        faults_visit_server(server, &request.key);
    }
    if (servers_paused_until_us(server) > sim_now_us()) {
        schedule_at(servers_paused_until_us(server) + latency_us(), serve_next, socket);
        return;
    }
    socket->cut =
        socket->server_life != servers_life(server) || (exposed && fault_strikes(SIM_LOST_REQUEST));
    if (socket->cut) {
        mute(socket);
        return;
    }
    if (!socket->accepted) {
        servers_accept(server);
    }
    socket->accepted = true;
    size_t start = socket->replies.buffer.size;
    size = serve(socket, &request, size);
    answer(socket, start, exposed);
    socket->within_gets = request.has_more_keys;
    consume(&socket->requests, size);
    socket->serving = unread(&socket->requests).size > 0;
    if (socket->serving) {
        schedule_at(sim_now_us() + 1, serve_next, socket);
    }
}

void network_break_connections(size_t server) {
    for (int fd = 0; fd < network.socket_count; fd++) {
        sim_socket *socket = network.sockets[fd];
        if (socket->server == server && socket->connected) {
            mute(socket);
        }
    }
}

static int add_socket(sim_socket made) {
    sim_check(network.socket_count < MAX_SOCKETS, "too many connections");
    sim_socket *socket = network.sockets[network.socket_count] = sim_alloc(sizeof *socket);
    *socket = made;
    return network.socket_count++;
}

static void finish_connecting(void *argument) {
    sim_socket *socket = argument;
    socket->connected = servers_up(socket->server);
    socket->refused = !socket->connected;
    socket->server_life = servers_life(socket->server);
    schedule_notify(socket->process);
}

/* The scenario may still close the handles of a process that has crashed. */
int network_connect(void *process, const struct sockaddr *address, socklen_t size) {
    if (((sim_process *)process)->crashed) {
        return -ECONNREFUSED;
    }
    const char *path = ((const struct sockaddr_un *)(const void *)address)->sun_path;
    int fd = add_socket((sim_socket){.process = process,
                                     .server = (size_t)(path[strlen(path) - 1] - '0'),
                                     .silent = sim_enabled(SIM_NETWORK) && sim_one_in(3)});
    schedule_at(sim_now_us() + latency_us(), finish_connecting, network.sockets[fd]);
    return fd;
}

int network_connect_result(void *process, int fd) {
    return network.sockets[fd]->refused ? -ECONNREFUSED : 0;
}

/* The delay that the scenario has asked for. What comes before its text is sent on its own. */
static int64_t take_delay_us(const sim_socket *socket, const void *bytes, size_t *size) {
    sim_process *process = socket->process;
    const char *text = process->delay.server == socket->server ? process->delay.text : NULL;
    const char *found = text ? memmem(bytes, *size, text, strlen(text)) : NULL;
    if (found != bytes) {
        *size = found ? (size_t)(found - (const char *)bytes) : *size;
        return 0;
    }
    process->delay.text = NULL;
    fault_count(SIM_LATE_REQUEST);
    return process->delay.duration_us;
}

ssize_t network_send(void *opaque, int fd, const void *bytes, size_t size) {
    sim_process *process = opaque;
    sim_socket *socket = network.sockets[fd];
    /* The caller holds the connections' mutex, which must not keep another actor waiting. */
    if (process->style == SIM_OWN_CONNECTIONS) {
        faults_visit_actor(process);
    }
    if (socket->reset) {
        return -EPIPE;
    }
    int64_t delay_us = take_delay_us(socket, bytes, &size);
    if (sim_one_in(network.split_odds)) {
        size = sim_random(1, size);
    }
    if (socket->half_closed) {
        return (ssize_t)size;
    }
    bool is_late = fault_strikes(SIM_LATE_REQUEST);
    caskit__buffer_append(&socket->requests.buffer, bytes, size);
    delay_us += is_late ? world_duration_us(16000000) : latency_us();
    transmit(socket, &socket->requests, size, delay_us);
    if (is_late && sim_one_in(2)) {
        sim_trace("the connection breaks with the request on its way");
        mute(socket);
    }
    return (ssize_t)size;
}

ssize_t network_receive(void *process, int fd, void *bytes, size_t size) {
    sim_socket *socket = network.sockets[fd];
    caskit_bytes ready = unread(&socket->replies);
    if (ready.size == 0) {
        return socket->reset ? 0 : -EAGAIN;
    }
    size = CK_MIN(size, ready.size);
    memcpy(bytes, ready.data, size);
    consume(&socket->replies, size);
    return (ssize_t)size;
}

void network_close(void *process, int fd) {
    sim_socket *socket = network.sockets[fd];
    socket->mute = socket->reset = true;
    schedule_notify(process);
}

typedef struct poll_set {
    struct pollfd *watched;
    size_t count;
} poll_set;

static bool any_is_ready(void *argument) {
    const poll_set *set = argument;
    bool any = false;
    for (size_t i = 0; i < set->count; i++) {
        struct pollfd *each = &set->watched[i];
        const sim_socket *socket = network.sockets[each->fd];
        int events = socket->connected ? POLLOUT : 0;
        events |= socket->rung || socket->replies.arrived > socket->replies.taken ? POLLIN : 0;
        each->revents =
            (short)((events & each->events) | (socket->reset || socket->refused ? POLLHUP : 0));
        any |= each->revents != 0;
    }
    return any;
}

void network_poll(void *process, struct pollfd *watched, size_t count, int64_t timeout_us) {
    poll_set set = {watched, count};
    schedule_wait_for(any_is_ready, &set, timeout_us);
    faults_visit_actor(process);
}

short network_ready(void *process, struct pollfd watched) {
    return (short)(watched.fd >= 0 && any_is_ready(&(poll_set){&watched, 1}) ? watched.revents : 0);
}

int network_wakeup_open(void *process) {
    return add_socket((sim_socket){.process = process});
}

void network_wakeup_signal(void *process, int fd) {
    network.sockets[fd]->rung = true;
    schedule_notify(process);
}

void network_wakeup_clear(void *process, int fd) {
    network.sockets[fd]->rung = false;
}
