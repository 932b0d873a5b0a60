/* A command in a process group of its own, which shares the terminal as a shell's job does. */
#ifndef TOOLS_LOCK_JOB_H
#define TOOLS_LOCK_JOB_H

#include "watchdog.h"

#include <signal.h>

typedef struct job {
    pid_t pid;    /* Also its group. */
    int terminal; /* -1 without one. */
    bool uses_terminal;
} job;

/* Returns once the command is registered with the watchdog. `mask` is its signal mask. SIGTTOU must
 * be blocked in the caller. False, with errno set, on failure. */
bool job_start(job *self, char *const *command, const sigset_t *mask, const watchdog *watcher);

/* For when the command was stopped by `signal`. It may stop this process too, for a while. */
void job_handle_stop(job *self, int signal);

/* Takes the terminal back. */
void job_finish(const job *self);

#endif
