#include "relay.h"

#include <support/process.h>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_PAIRS = 64
};

typedef struct pair {
    int client;
    int server;
    bool stalled;
} pair;

typedef struct traffic {
    relay *owner;
    pair pairs[MAX_PAIRS];
    size_t pair_count;
    size_t messages;
    bool all_stalled;
} traffic;

static bool pass(int fd, const char *bytes, size_t size) {
    return send(fd, bytes, size, MSG_NOSIGNAL) == (ssize_t)size;
}

static void close_pair(traffic *all, pair *ends) {
    char rest[4096];
    close(ends->client);
    shutdown(ends->server, SHUT_WR);
    while (recv(ends->server, rest, sizeof rest, 0) > 0) {
    }
    close(ends->server);
    *ends = all->pairs[--all->pair_count];
}

static bool drip(const relay_fault *fault, int fd, const char *bytes, size_t size) {
    for (size_t at = 0; at < size; at += fault->piece_size) {
        sleep_ms(fault->pause_ms);
        if (!pass(fd, bytes + at, size - at < fault->piece_size ? size - at : fault->piece_size)) {
            return false;
        }
    }
    return true;
}

/* These two return whether the connection lives on. */
static bool spoil(traffic *all, pair *ends, int to, const char *bytes, size_t size) {
    const relay_fault *fault = &all->owner->fault;
    size_t head = fault->offset < size ? fault->offset : size;
    all->owner->spoiled_size = size;
    pass(to, bytes, head);
    switch (fault->action) {
    case RELAY_RESET:
        setsockopt(ends->client, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                   sizeof(struct linger));
        return false;
    case RELAY_STALL:
    case RELAY_STALL_ALL:
        all->all_stalled = fault->action == RELAY_STALL_ALL;
        ends->stalled = true;
        return true;
    case RELAY_DRIP:
        return drip(fault, to, bytes + head, size - head);
    case RELAY_ANSWER:
        ends->stalled = true;
        return pass(ends->client, fault->answer, strlen(fault->answer));
    default:
        return false;
    }
}

static bool forward(traffic *all, pair *ends, bool is_reply) {
    const relay_fault *fault = &all->owner->fault;
    char bytes[1 << 16];
    ssize_t size = recv(is_reply ? ends->server : ends->client, bytes, sizeof bytes, 0);
    if (size <= 0 || ends->stalled || all->all_stalled) {
        return size > 0;
    }
    int to = is_reply ? ends->client : ends->server;
    if (fault->action == RELAY_DRIP && is_reply == fault->in_reply &&
        all->messages > fault->message) {
        return drip(fault, to, bytes, (size_t)size);
    }
    return is_reply == fault->in_reply && all->messages++ == fault->message
               ? spoil(all, ends, to, bytes, (size_t)size)
               : pass(to, bytes, (size_t)size);
}

static bool admit(traffic *all) {
    int client = accept4(all->owner->listener, NULL, NULL, SOCK_CLOEXEC);
    if (client < 0) {
        return false;
    }
    int server_fd = connect_to(all->owner->target->address);
    if (server_fd < 0 || all->pair_count == MAX_PAIRS) {
        die("relaying a connection");
    }
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    all->pairs[all->pair_count++] = (pair){.client = client, .server = server_fd};
    return true;
}

static void *run(void *owner) {
    traffic all = {.owner = owner};
    for (bool listening = true; listening;) {
        struct pollfd watched[2 * MAX_PAIRS + 1];
        size_t count = 0;
        for (size_t i = 0; i < all.pair_count; i++) {
            watched[count++] = (struct pollfd){.fd = all.pairs[i].client, .events = POLLIN};
            watched[count++] = (struct pollfd){.fd = all.pairs[i].server, .events = POLLIN};
        }
        watched[count] = (struct pollfd){.fd = all.owner->listener, .events = POLLIN};
        if (poll(watched, count + 1, -1) <= 0) {
            continue;
        }
        size_t ready = 0;
        while (ready < count && watched[ready].revents == 0) {
            ready++;
        }
        if (ready == count) {
            listening = admit(&all);
        } else if (!forward(&all, &all.pairs[ready / 2], ready % 2)) {
            close_pair(&all, &all.pairs[ready / 2]);
        }
    }
    while (all.pair_count > 0) {
        close_pair(&all, &all.pairs[0]);
    }
    return NULL;
}

void relay_start(relay *self, const server *target, relay_fault fault) {
    uint16_t port;
    *self = (relay){.fault = fault, .target = target, .listener = listen_on_loopback(&port)};
    snprintf(self->address, sizeof self->address, "127.0.0.1:%u", port);
    if (pthread_create(&self->thread, NULL, run, self) != 0) {
        die("pthread_create");
    }
}

void relay_stop(relay *self) {
    shutdown(self->listener, SHUT_RDWR);
    pthread_join(self->thread, NULL);
    close(self->listener);
}
