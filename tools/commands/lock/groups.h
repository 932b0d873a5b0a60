/*
 * The process groups in which a command works. Besides its own, programs such as `timeout`, `su`
 * and shells with job control make others, which must not go on without the lock either.
 */
#ifndef TOOLS_LOCK_GROUPS_H
#define TOOLS_LOCK_GROUPS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* The environment variable by which the command's processes are known once they are orphans. */
#define RUN_VARIABLE "CASKIT_RUN"

enum {
    MAX_GROUPS = 4096,
};

typedef struct job_groups {
    size_t count;
    pid_t each[MAX_GROUPS];
} job_groups;

/* Adds the groups of all processes whose parent is in one of them, and of the command's orphans
 * in this session. An orphan in a session of its own is a daemon, which is meant to live on. */
void groups_search(job_groups *self);

/* Sends the signal, which may be 0, and drops the groups that have ended. Returns whether any is
 * left. */
bool groups_signal(job_groups *self, int signal);

/* Kills the groups, and those that a search adds. */
void groups_kill(job_groups *self);

#endif
