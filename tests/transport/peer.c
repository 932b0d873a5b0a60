#include "peer.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    FLOOD_US = 5000000,
    BUFFER_SIZE = 1 << 16,
};

void peer_start(peer *self, peer_fn serve, const void *context) {
    uint16_t port;
    int listener = listen_on_loopback(&port);
    snprintf(self->address, sizeof self->address, "127.0.0.1:%u", port);
    self->pid = process_fork();
    if (self->pid != 0) {
        close(listener);
        return;
    }
    signal(SIGCHLD, SIG_IGN);
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0; close(fd)) {
        if (process_fork() == 0) {
            serve(fd, context);
            _exit(0);
        }
    }
    die("accept");
}

void peer_stop(peer *self) {
    process_kill(self->pid);
}

bool peer_send(int fd, const void *bytes, size_t size) {
    return send(fd, bytes, size, MSG_NOSIGNAL) == (ssize_t)size;
}

void peer_flood(int fd, const void *bytes, size_t size) {
    static char many[BUFFER_SIZE];
    size_t filled = 0;
    for (; filled + size <= sizeof many; filled += size) {
        memcpy(many + filled, bytes, size);
    }
    int64_t until_us = monotonic_us() + FLOOD_US;
    while (monotonic_us() < until_us && peer_send(fd, many, filled)) {
    }
}

static void log_lines(proxy_log *log, const char *bytes, size_t size, size_t *line_size) {
    for (size_t i = 0; i < size; i++) {
        if (++*line_size > log->longest_line) {
            log->longest_line = *line_size;
        }
        if (bytes[i] == '\n') {
            log->lines++;
            *line_size = 0;
        }
    }
}

static bool pass_request(const proxy_plan *plan, int client, int target, size_t *line_size) {
    char bytes[BUFFER_SIZE];
    ssize_t size = recv(client, bytes, sizeof bytes, 0);
    if (size <= 0) {
        return false;
    }
    if (plan->stats && size >= 5 && memcmp(bytes, "stats", 5) == 0) {
        return plan->stats[0] && peer_send(client, plan->stats, strlen(plan->stats));
    }
    log_lines(plan->log, bytes, (size_t)size, line_size);
    return peer_send(target, bytes, (size_t)size);
}

static bool pass_reply(int target, int client) {
    char bytes[BUFFER_SIZE];
    ssize_t size = recv(target, bytes, sizeof bytes, 0);
    return size > 0 && peer_send(client, bytes, (size_t)size);
}

void serve_as_proxy(int fd, const void *plan) {
    const proxy_plan *self = plan;
    int target = connect_to(self->target->address);
    size_t line_size = 0;
    self->log->connections++;
    for (bool open = target >= 0; open;) {
        bool holds = self->log->lines < self->log->hold_until_lines;
        struct pollfd ends[] = {{.fd = fd, .events = POLLIN}, {.fd = target, .events = POLLIN}};
        poll(ends, holds ? 1 : 2, holds ? 1 : -1);
        open = (!ends[1].revents || pass_reply(target, fd)) &&
               (!ends[0].revents || pass_request(self, fd, target, &line_size));
    }
}
