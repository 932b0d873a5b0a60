/* The clocks and sockets that core uses. The simulation in tests/ puts its own in their place. */
#ifndef CASKIT_SYSTEM_H
#define CASKIT_SYSTEM_H

#include <poll.h>
#include <stdint.h>
#include <sys/socket.h>

/* No socket call blocks, and each returns a failure as a negative errno. */
typedef struct ck_system_ops {
    int64_t (*wall_us)(void *self);
    int64_t (*monotonic_us)(void *self);
    void (*sleep_us)(void *self, int64_t duration_us);

    /* Begins to connect, and returns the socket. */
    int (*connect)(void *self, const struct sockaddr *address, socklen_t size);
    /* For a socket that `poll` has reported: 0 if it is connected. */
    int (*connect_result)(void *self, int fd);
    ssize_t (*send)(void *self, int fd, const void *bytes, size_t size);
    ssize_t (*receive)(void *self, int fd, void *bytes, size_t size);
    void (*close)(void *self, int fd);
    /* May return early, as after a signal. */
    void (*poll)(void *self, struct pollfd *watched, size_t count, int64_t timeout_us);
    /* What `poll` would report of one socket now. Unlike `poll`, it may run under a mutex. */
    short (*ready)(void *self, struct pollfd watched);

    /* A descriptor by which one thread ends another's `poll`. It is readable until cleared. */
    int (*wakeup_open)(void *self);
    void (*wakeup_signal)(void *self, int fd);
    void (*wakeup_clear)(void *self, int fd);

    /* Where threads are really coroutines: lets the others run, in place of blocking on one. NULL
     * otherwise. */
    void (*yield)(void *self);
} ck_system_ops;

typedef struct ck_system {
    const ck_system_ops *ops;
    void *self;
} ck_system;

extern const ck_system_ops caskit__linux_ops;

/* Up to 10 ms behind, and several times cheaper to read. */
int64_t caskit__linux_coarse_wall_us(void);

/* For how long this host has been suspended since it booted. */
int64_t caskit__linux_suspended_us(void);

static inline int64_t system_now_us(const ck_system *system) {
    return system->ops->monotonic_us(system->self);
}

#endif
