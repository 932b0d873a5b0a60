#include "job.h"

#include "cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    BACKGROUND_RETRY_MS = 50,
};

static bool has_terminal(const job *self, pid_t group) {
    return self->terminal >= 0 && tcgetpgrp(self->terminal) == group;
}

static bool pass_terminal(const job *self, pid_t from, pid_t to) {
    return has_terminal(self, from) && tcsetpgrp(self->terminal, to) == 0;
}

static void leave_parent(const job *self, pid_t parent, const watchdog *watcher) {
    pid_t parent_group = getpgrp();
    /* The death signal is for when the watchdog is killed together with the parent. */
    if (setpgid(0, 0) != 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent ||
        !watchdog_register(watcher, getpid())) {
        _exit(CLI_FAILED);
    }
    if (self->uses_terminal) {
        pass_terminal(self, parent_group, getpid());
    }
}

static _Noreturn void become_command(char *const *command, const sigset_t *mask) {
    pthread_sigmask(SIG_SETMASK, mask, NULL);
    execvp(command[0], command);
    int cause = errno;
    cli_warn("cannot run '%s': %s", command[0], strerror(cause));
    _exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* In a script or a pipeline others share our group and need the terminal and its Ctrl-C, so there
 * the command gets it only when it asks. */
bool job_start(job *self, char *const *command, const sigset_t *mask, const watchdog *watcher) {
    pid_t parent = getpid();
    self->terminal = open("/dev/tty", O_RDWR | O_CLOEXEC | O_NOCTTY);
    self->uses_terminal = getpgrp() == parent && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    int started[2];
    if (pipe2(started, O_CLOEXEC) != 0) {
        return false;
    }
    self->pid = fork();
    if (self->pid == 0) {
        leave_parent(self, parent, watcher);
        close(started[1]);
        become_command(command, mask);
    }
    close(started[1]);
    /* The pipe closes when the child is registered, or exits. */
    poll(&(struct pollfd){.fd = started[0], .events = POLLIN}, 1, -1);
    close(started[0]);
    return self->pid > 0;
}

/* Returns when this process is continued, or at once if no shell is there to do that. */
static void stop_with(pid_t target, int signal) {
    sigset_t only;
    sigset_t before;
    sigemptyset(&only);
    sigaddset(&only, signal);
    kill(target, signal);
    pthread_sigmask(SIG_UNBLOCK, &only, &before);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void job_handle_stop(job *self, int signal) {
    if (signal == SIGSTOP) {
        return;
    }
    bool asks_for_terminal = signal != SIGTSTP;
    self->uses_terminal |= asks_for_terminal;
    if (!asks_for_terminal || !has_terminal(self, getpgrp())) {
        /* What the terminal did to the command's group, it would have done to all of ours. */
        bool by_terminal =
            pass_terminal(self, self->pid, getpgrp()) || (asks_for_terminal && self->terminal >= 0);
        stop_with(by_terminal ? 0 : getpid(), signal);
    }
    if (self->uses_terminal && !pass_terminal(self, getpgrp(), self->pid)) {
        /* The command will ask again at once, so do not spin. */
        poll(NULL, 0, BACKGROUND_RETRY_MS);
    }
    kill(-self->pid, SIGCONT);
}

void job_finish(const job *self) {
    pass_terminal(self, self->pid, getpgrp());
    if (self->terminal >= 0) {
        close(self->terminal);
    }
}
