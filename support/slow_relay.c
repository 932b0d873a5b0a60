#include "slow_relay.h"

#include "process.h"
#include "race.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <unistd.h>

enum {
    MAX_DESCRIPTORS = 4096,
    MAX_EVENTS = 128,
};

/* Bytes on their way to a socket. No bytes stand for the end of the connection. */
typedef struct parcel {
    struct parcel *next;
    int64_t due_us;
    int to;
    size_t size;
    size_t sent;
    char bytes[];
} parcel;

typedef struct parcel_queue {
    parcel *first;
    parcel *last;
} parcel_queue;

typedef struct relay_end {
    int peer;
    bool is_server;
    bool ended;           /* It has no more to read. */
    bool finished;        /* Nor is there more to write to it. */
    parcel_queue backlog; /* Due, and waiting for room in this socket. */
} relay_end;

static int events;
static relay_end ends[MAX_DESCRIPTORS];
static parcel_queue delayed;

static void push(parcel_queue *queue, parcel *added) {
    added->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = added;
    queue->last = added;
}

static parcel *pop(parcel_queue *queue) {
    parcel *first = queue->first;
    queue->first = first->next;
    return first;
}

static void watch(int fd, int operation, uint32_t wanted) {
    if (fd < 0 || fd >= MAX_DESCRIPTORS ||
        epoll_ctl(events, operation, fd, &(struct epoll_event){wanted, {.fd = fd}}) != 0) {
        die("relaying a connection");
    }
}

/* A pair is closed once the end of each side has reached the other. */
static void pass_end(int fd) {
    int peer = ends[fd].peer;
    shutdown(fd, SHUT_WR);
    ends[fd].finished = true;
    if (ends[peer].finished) {
        close(fd);
        close(peer);
    }
}

static void send_backlog(int fd) {
    for (parcel_queue *backlog = &ends[fd].backlog; backlog->first; free(pop(backlog))) {
        parcel *next = backlog->first;
        while (next->sent < next->size) {
            ssize_t sent = send(fd, next->bytes + next->sent, next->size - next->sent,
                                MSG_NOSIGNAL | MSG_DONTWAIT);
            if (sent < 0 && errno == EAGAIN) {
                return;
            }
            next->sent = sent < 0 ? next->size : next->sent + (size_t)sent;
        }
        if (next->size == 0) {
            pass_end(fd);
        }
    }
}

static void deliver(parcel *due) {
    int to = due->to;
    push(&ends[to].backlog, due);
    send_backlog(to);
}

static void receive(int fd, int64_t delay_us, bool may_have_ended) {
    static char bytes[1 << 16];
    for (bool more = true; more && !ends[fd].ended;) {
        ssize_t got = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT);
        if (got < 0 && errno == EAGAIN) {
            return;
        }
        size_t size = got < 0 ? 0 : (size_t)got;
        parcel *added = malloc(sizeof *added + size);
        if (!added) {
            die("malloc");
        }
        *added = (parcel){.due_us = monotonic_us() + delay_us, .to = ends[fd].peer, .size = size};
        memcpy(added->bytes, bytes, size);
        ends[fd].ended = size == 0;
        more = size == sizeof bytes || may_have_ended;
        ends[fd].is_server ? push(&delayed, added) : deliver(added);
    }
}

static void admit(int listener, const char *target) {
    int pair[] = {accept4(listener, NULL, NULL, SOCK_CLOEXEC), connect_to(target)};
    for (size_t i = 0; i < 2; i++) {
        watch(pair[i], EPOLL_CTL_ADD, EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET);
        setsockopt(pair[i], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        ends[pair[i]] = (relay_end){.peer = pair[1 - i], .is_server = i == 1};
    }
}

/* Returns the time to the next parcel, or NULL if there is none. */
static const struct timespec *deliver_what_is_due(struct timespec *wait) {
    while (delayed.first) {
        int64_t left_us = delayed.first->due_us - monotonic_us();
        if (left_us > 0) {
            *wait = (struct timespec){left_us / 1000000, left_us % 1000000 * 1000};
            return wait;
        }
        deliver(pop(&delayed));
    }
    return NULL;
}

_Noreturn static void run(int listener, const char *target, const _Atomic int64_t *delay_us) {
    /* The default slack would add up to 50 microseconds to each delay. */
    prctl(PR_SET_TIMERSLACK, 1);
    events = epoll_create1(EPOLL_CLOEXEC);
    watch(listener, EPOLL_CTL_ADD, EPOLLIN);
    for (;;) {
        struct epoll_event ready[MAX_EVENTS];
        struct timespec wait;
        ppoll(&(struct pollfd){.fd = events, .events = POLLIN}, 1, deliver_what_is_due(&wait),
              NULL);
        bool has_newcomer = false;
        for (int i = 0, count = epoll_wait(events, ready, MAX_EVENTS, 0); i < count; i++) {
            int fd = ready[i].data.fd;
            has_newcomer |= fd == listener;
            if (fd != listener && ready[i].events != EPOLLOUT) {
                receive(fd, *delay_us, ready[i].events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR));
            }
            if (fd != listener) {
                send_backlog(fd);
            }
        }
        /* Last, since a newcomer may get the number of a socket that has an event above. */
        if (has_newcomer) {
            admit(listener, target);
        }
    }
}

void slow_relay_start(slow_relay *self, const server *target, int64_t delay_us) {
    int listener = listen_on_loopback(&self->port);
    snprintf(self->address, sizeof self->address, "127.0.0.1:%u", self->port);
    self->delay_us = shared_memory(sizeof *self->delay_us);
    *self->delay_us = delay_us;
    self->pid = process_fork();
    if (self->pid == 0) {
        run(listener, target->address, self->delay_us);
    }
    close(listener);
}

void slow_relay_stop(slow_relay *self) {
    process_kill(self->pid);
}
