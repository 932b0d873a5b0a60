#include "watchdog.h"

#include "groups.h"

#include "cli/cli.h"

#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
    /* SIGTERM goes out with a quarter of the lease left, and SIGKILL with a tenth. */
    TERM_DIVISOR = 4,
    LONGEST_TERM_LEAD_MS = 10000,
    KILL_DIVISOR = 10,
    LONGEST_KILL_LEAD_MS = 1000,
    /* `poll` does not count time in suspension. */
    LONGEST_POLL_MS = 200,
    GROUP_POLL_MS = 2,
    KILL_WAIT_MS = 1000,
    /* Sent in place of a lease's end. */
    LEASE_LOST = 0,
};

int64_t watchdog_now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool send_number(const watchdog *self, int64_t number) {
    return send(self->socket, &number, sizeof number, MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof number;
}

static bool receive_number(int socket, int64_t *number) {
    return recv(socket, number, sizeof *number, 0) == sizeof *number;
}

static bool await_end(job_groups *groups, int64_t until_ms) {
    while (groups_signal(groups, 0)) {
        if (watchdog_now_ms() >= until_ms) {
            return false;
        }
        poll(NULL, 0, GROUP_POLL_MS);
    }
    return true;
}

static void stop_command(pid_t group, int64_t kill_at_ms) {
    job_groups groups = {.count = 1, .each = {group}};
    if (watchdog_now_ms() < kill_at_ms) {
        groups_search(&groups);
        if (!groups_signal(&groups, SIGTERM)) {
            return;
        }
        groups_signal(&groups, SIGCONT);
        await_end(&groups, kill_at_ms);
    }
    groups_kill(&groups);
    if (!await_end(&groups, watchdog_now_ms() + KILL_WAIT_MS) && kill(-groups.each[0], 0) != 0) {
        cli_warn("process group %d runs as another user, and cannot be stopped",
                 (int)groups.each[0]);
    }
}

/* Returns true if the socket closed, and false if the lease is lost or within `lead_ms` of its end.
 */
static bool follow_lease(int socket, int64_t *end_ms, int64_t lead_ms) {
    for (;;) {
        int64_t left_ms = *end_ms - lead_ms - watchdog_now_ms();
        struct pollfd input = {.fd = socket, .events = POLLIN};
        if (poll(&input, 1, (int)MAX(0, MIN(left_ms, LONGEST_POLL_MS))) > 0) {
            int64_t message = 0;
            bool closed = !receive_number(socket, &message);
            if (closed || message == LEASE_LOST) {
                return closed;
            }
            *end_ms = message;
        } else if (left_ms <= 0) {
            return false;
        }
    }
}

static int keep_watch(int socket, int64_t lease_ms, int64_t end_ms) {
    int64_t term_lead_ms = MIN(lease_ms / TERM_DIVISOR, LONGEST_TERM_LEAD_MS);
    int64_t kill_lead_ms = MIN(lease_ms / KILL_DIVISOR, LONGEST_KILL_LEAD_MS);
    int64_t group = 0;
    if (!receive_number(socket, &group) || group <= 1) {
        return WATCHDOG_COMMAND_ENDED;
    }
    bool dismissed = follow_lease(socket, &end_ms, term_lead_ms);
    stop_command((pid_t)group, MIN(end_ms, watchdog_now_ms() + term_lead_ms) - kill_lead_ms);
    return dismissed ? WATCHDOG_COMMAND_ENDED : WATCHDOG_LEASE_ENDING;
}

bool watchdog_start(watchdog *self, uint64_t lease_ms, int64_t lease_end_ms) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        return false;
    }
    *self = (watchdog){.pid = fork(), .socket = ends[0]};
    if (self->pid == 0) {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, NULL);
        close(ends[0]);
        _exit(keep_watch(ends[1], (int64_t)lease_ms, lease_end_ms));
    }
    close(ends[1]);
    /* A group of its own keeps it alive when ours is killed or stopped. */
    return self->pid > 0 && setpgid(self->pid, self->pid) == 0;
}

bool watchdog_register(const watchdog *self, pid_t group) {
    return send_number(self, group);
}

void watchdog_extend(const watchdog *self, int64_t lease_end_ms) {
    send_number(self, lease_end_ms);
}

void watchdog_lease_lost(const watchdog *self) {
    send_number(self, LEASE_LOST);
}

void watchdog_command_ended(const watchdog *self) {
    shutdown(self->socket, SHUT_WR);
}
