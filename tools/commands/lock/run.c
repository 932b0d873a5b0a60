/*
 * While the command runs, this thread passes signals on, the library's thread renews, and the
 * watchdog stops the command if the renewals fail. Signals stay blocked and are fetched, since one
 * that interrupts libmemcached can lift its time-out.
 */
#include "run.h"

#include "cli/cli.h"
#include "groups.h"
#include "job.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* With less than this part of the lease left, the watchdog would stop the command at once. */
    LEAST_START_DIVISOR = 4,
    SIGNAL_EXIT_BASE = 128,
};

static const int passed_signals[] = {SIGHUP,  SIGINT,  SIGQUIT,  SIGTERM, SIGUSR1,
                                     SIGUSR2, SIGALRM, SIGWINCH, SIGTSTP};

typedef struct supervisor {
    caskit_lock_lease *lease;
    uint64_t lease_ms;
    lock_renewal_hook hook;
    sigset_t awaited;
    watchdog watchdog;
    job command;
    int command_code;
    bool cut_short; /* The lease, or its watchdog, failed while the command ran. */

    caskit_error
        renewal; /* The last renewal's result. The renewing thread owns it until stopped. */
} supervisor;

static int64_t lease_end_ms(const caskit_lock_lease *lease) {
    int64_t now_ms = watchdog_now_ms();
    return now_ms + (int64_t)caskit_lock_lease_remaining_ms(lease);
}

static void note_renewal(void *context, caskit_lock_lease_state state, const caskit_error *cause) {
    supervisor *self = context;
    self->renewal = cause ? *cause : (caskit_error){0};
    if (state == CASKIT_LOCK_LEASE_VALID) {
        watchdog_extend(&self->watchdog, lease_end_ms(self->lease));
        if (self->hook.call) {
            self->hook.call(self->hook.context);
        }
    } else if (state == CASKIT_LOCK_LEASE_LOST) {
        watchdog_lease_lost(&self->watchdog);
    }
}

static void note_command(supervisor *self, int status) {
    if (WIFSTOPPED(status)) {
        job_handle_stop(&self->command, WSTOPSIG(status));
        return;
    }
    self->command_code =
        WIFEXITED(status) ? WEXITSTATUS(status) : SIGNAL_EXIT_BASE + WTERMSIG(status);
    watchdog_command_ended(&self->watchdog);
}

/* Returns whether the watchdog has ended. The command's orphans are reaped here too, since a
 * zombie would count as a member of the group. */
static bool reap_children(supervisor *self) {
    int status = 0;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (pid == self->command.pid) {
            note_command(self, status);
        } else if (pid == self->watchdog.pid && WIFSTOPPED(status)) {
            kill(pid, SIGCONT);
        } else if (pid == self->watchdog.pid) {
            self->cut_short = !WIFEXITED(status) || WEXITSTATUS(status) != WATCHDOG_COMMAND_ENDED;
            if (!WIFEXITED(status)) {
                groups_kill(&(job_groups){.count = 1, .each = {self->command.pid}});
            }
            return true;
        }
    }
    return false;
}

static void supervise(supervisor *self) {
    while (!reap_children(self)) {
        int signal = sigwaitinfo(&self->awaited, NULL);
        if (signal > 0 && signal != SIGCHLD) {
            kill(-self->command.pid, signal);
        }
    }
}

/* The signals stay blocked to the end, so that none can prevent the release. */
static void block_signals(sigset_t *awaited, sigset_t *before) {
    sigemptyset(awaited);
    for (size_t i = 0; i < sizeof passed_signals / sizeof passed_signals[0]; i++) {
        sigaddset(awaited, passed_signals[i]);
    }
    sigaddset(awaited, SIGCHLD);
    sigset_t blocked = *awaited;
    sigaddset(&blocked, SIGTTOU);
    sigaddset(&blocked, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &blocked, before);
    /* If our parent ignored it, children would vanish without an exit code. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

static bool start(supervisor *self, char *const *command) {
    sigset_t command_mask;
    block_signals(&self->awaited, &command_mask);
    char fence[24];
    snprintf(fence, sizeof fence, "%" PRIu64, caskit_lock_lease_fence(self->lease));
    char run[48];
    snprintf(run, sizeof run, "%d-%s", (int)getpid(), fence);
    return setenv("CASKIT_FENCE", fence, 1) == 0 && setenv(RUN_VARIABLE, run, 1) == 0 &&
           prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 &&
           watchdog_start(&self->watchdog, self->lease_ms, lease_end_ms(self->lease)) &&
           job_start(&self->command, command, &command_mask, &self->watchdog);
}

int lock_run_command(caskit_lock_lease *lease, uint64_t lease_ms, char *const *command,
                     lock_renewal_hook hook) {
    if (caskit_lock_lease_remaining_ms(lease) <= lease_ms / LEAST_START_DIVISOR) {
        cli_warn("the lease was nearly over when it came, so the command did not run; "
                 "take a longer one");
        return CLI_STATE_LOST;
    }
    supervisor self = {.lease = lease, .lease_ms = lease_ms, .hook = hook};
    if (!start(&self, command)) {
        cli_warn("cannot start the command: %s", strerror(errno));
        return CLI_FAILED;
    }
    /* If this fails the command is safe all the same: the watchdog stops it in time. */
    caskit_lock_auto_renew(lease, note_renewal, &self, &self.renewal);
    supervise(&self);
    job_finish(&self.command);
    caskit_lock_auto_renew_stop(lease);
    close(self.watchdog.socket);
    if (!self.cut_short) {
        return self.command_code;
    }
    cli_warn("the lease was lost, so the command was stopped: %s",
             self.renewal.status != CASKIT_OK ? self.renewal.message
                                              : "it was not renewed in time");
    return CLI_STATE_LOST;
}
