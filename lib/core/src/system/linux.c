#include "system/system.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

static int64_t read_clock_us(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static struct timespec timespec_of(int64_t time_us) {
    return (struct timespec){.tv_sec = time_us / 1000000, .tv_nsec = time_us % 1000000 * 1000};
}

static int64_t linux_wall_us(void *self) {
    (void)self;
    return read_clock_us(CLOCK_REALTIME);
}

int64_t caskit__linux_coarse_wall_us(void) {
    return read_clock_us(CLOCK_REALTIME_COARSE);
}

int64_t caskit__linux_suspended_us(void) {
    int64_t awake_us = read_clock_us(CLOCK_MONOTONIC);
    return read_clock_us(CLOCK_BOOTTIME) - awake_us;
}

/* BOOTTIME goes on while the host is suspended, as a lease does on the server. */
static int64_t linux_monotonic_us(void *self) {
    (void)self;
    return read_clock_us(CLOCK_BOOTTIME);
}

static void linux_sleep_us(void *self, int64_t duration_us) {
    struct timespec until = timespec_of(linux_monotonic_us(self) + duration_us);
    while (clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &until, NULL) == EINTR) {
    }
}

static int linux_connect(void *self, const struct sockaddr *address, socklen_t size) {
    (void)self;
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        return -errno;
    }
    if (address->sa_family != AF_UNIX) {
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    }
    if (connect(fd, address, size) == 0 || errno == EINPROGRESS) {
        return fd;
    }
    int cause = errno;
    close(fd);
    return -cause;
}

static int linux_connect_result(void *self, int fd) {
    (void)self;
    int cause = 0;
    socklen_t size = sizeof cause;
    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &size) == 0 ? -cause : -errno;
}

static ssize_t linux_send(void *self, int fd, const void *bytes, size_t size) {
    (void)self;
    ssize_t sent = send(fd, bytes, size, MSG_NOSIGNAL);
    return sent < 0 ? -errno : sent;
}

static ssize_t linux_receive(void *self, int fd, void *bytes, size_t size) {
    (void)self;
    ssize_t received = recv(fd, bytes, size, 0);
    return received < 0 ? -errno : received;
}

/* `close` alone would leave the connection open while a forked child has the descriptor. */
static void linux_close(void *self, int fd) {
    (void)self;
    shutdown(fd, SHUT_RDWR);
    close(fd);
}

static void linux_poll(void *self, struct pollfd *watched, size_t count, int64_t timeout_us) {
    (void)self;
    struct timespec timeout = timespec_of(timeout_us);
    ppoll(watched, count, &timeout, NULL);
}

static int linux_wakeup_open(void *self) {
    (void)self;
    int fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

static void linux_wakeup_signal(void *self, int fd) {
    (void)self;
    eventfd_write(fd, 1);
}

static void linux_wakeup_clear(void *self, int fd) {
    (void)self;
    eventfd_read(fd, &(eventfd_t){0});
}

static short ready_now(void *self, struct pollfd watched) {
    (void)self;
    return (short)(poll(&watched, 1, 0) == 1 ? watched.revents : 0);
}

const ck_system_ops caskit__linux_ops = {
    .wall_us = linux_wall_us,
    .monotonic_us = linux_monotonic_us,
    .sleep_us = linux_sleep_us,
    .connect = linux_connect,
    .connect_result = linux_connect_result,
    .send = linux_send,
    .receive = linux_receive,
    .close = linux_close,
    .poll = linux_poll,
    .ready = ready_now,
    .wakeup_open = linux_wakeup_open,
    .wakeup_signal = linux_wakeup_signal,
    .wakeup_clear = linux_wakeup_clear,
};
