#include "narrow_link.h"

#include <support/process.h>

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_ENDS = 128,
    PAUSE_US = 100,
};

/* Each client is at an even place, with its connection to the server after it. */
typedef struct narrow_link {
    struct pollfd ends[MAX_ENDS + 1]; /* The last is the listener. */
    const server *target;
} narrow_link;

static void admit(narrow_link *self) {
    size_t place = 0;
    while (place < MAX_ENDS && self->ends[place].fd >= 0) {
        place += 2;
    }
    if (place == MAX_ENDS) {
        die("too many clients on a narrow link");
    }
    self->ends[place].fd = accept(self->ends[MAX_ENDS].fd, NULL, NULL);
    self->ends[place + 1].fd = connect_to(self->target->address);
    if (self->ends[place].fd < 0 || self->ends[place + 1].fd < 0) {
        die("connecting a narrow link");
    }
}

static void pass(narrow_link *self, size_t place) {
    struct pollfd *from = &self->ends[place];
    struct pollfd *to = &self->ends[place ^ 1];
    char bytes[65536];
    ssize_t size = recv(from->fd, bytes, sizeof bytes, 0);
    if (size <= 0 || send(to->fd, bytes, (size_t)size, MSG_NOSIGNAL) != size) {
        close(from->fd);
        close(to->fd);
        *from = *to = (struct pollfd){.fd = -1, .events = POLLIN};
    } else if (place % 2 == 0) {
        usleep(PAUSE_US);
    }
}

static _Noreturn void serve(int listener, const server *target) {
    narrow_link self = {.target = target};
    for (size_t i = 0; i <= MAX_ENDS; i++) {
        self.ends[i] = (struct pollfd){.fd = i == MAX_ENDS ? listener : -1, .events = POLLIN};
    }
    while (poll(self.ends, MAX_ENDS + 1, -1) > 0) {
        for (size_t i = 0; i < MAX_ENDS; i++) {
            if (self.ends[i].revents != 0) {
                pass(&self, i);
            }
        }
        if (self.ends[MAX_ENDS].revents != 0) {
            admit(&self);
        }
    }
    die("waiting on a narrow link");
}

pid_t narrow_link_start(const server *target, uint16_t *port) {
    int listener = listen_on_loopback(port);
    pid_t pid = process_fork();
    if (pid == 0) {
        serve(listener, target);
    }
    close(listener);
    return pid;
}
