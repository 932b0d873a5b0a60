#include "groups.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool has_group(const job_groups *self, pid_t group) {
    for (size_t i = 0; i < self->count; i++) {
        if (self->each[i] == group) {
            return true;
        }
    }
    return false;
}

/* Whether `wanted` accepts one of the texts, ended by NULs, in the process's file. */
static bool any_text(pid_t pid, const char *name, const job_groups *self,
                     bool (*wanted)(const job_groups *, const char *)) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
    FILE *file = fopen(path, "re");
    if (!file) {
        return false;
    }
    char *text = NULL;
    size_t room = 0;
    bool found = false;
    while (!found && getdelim(&text, &room, '\0', file) > 0) {
        found = wanted(self, text);
    }
    free(text);
    fclose(file);
    return found;
}

/* The text is "PID (NAME) STATE PARENT ...", where the name may hold any character. */
static bool names_a_parent_in_the_groups(const job_groups *self, const char *stat) {
    const char *name_end = strrchr(stat, ')');
    size_t to_parent = strlen(") S ");
    long parent =
        name_end && strlen(name_end) > to_parent ? strtol(name_end + to_parent, NULL, 10) : 0;
    return parent > 0 && has_group(self, getpgid((pid_t)parent));
}

static bool names_this_run(const job_groups *self, const char *variable) {
    (void)self;
    const char *ours = getenv(RUN_VARIABLE);
    size_t to_value = strlen(RUN_VARIABLE "=");
    return ours && strncmp(variable, RUN_VARIABLE "=", to_value) == 0 &&
           strcmp(variable + to_value, ours) == 0;
}

static bool belongs_to_the_command(const job_groups *self, pid_t pid) {
    return any_text(pid, "stat", self, names_a_parent_in_the_groups) ||
           (getsid(pid) == getsid(0) && any_text(pid, "environ", self, names_this_run));
}

/* The /proc of another PID namespace would name the wrong processes. */
static bool proc_is_ours(void) {
    char text[16] = "";
    return readlink("/proc/self", text, sizeof text - 1) > 0 && strtol(text, NULL, 10) == getpid();
}

void groups_search(job_groups *self) {
    DIR *processes = proc_is_ours() ? opendir("/proc") : NULL;
    if (!processes) {
        return;
    }
    /* A child can be listed before its parent, so search until nothing is new. */
    size_t known;
    do {
        known = self->count;
        rewinddir(processes);
        for (const struct dirent *entry;
             self->count < MAX_GROUPS && (entry = readdir(processes));) {
            pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
            pid_t group = pid > 0 ? getpgid(pid) : 0;
            if (group > 1 && !has_group(self, group) && belongs_to_the_command(self, pid)) {
                self->each[self->count++] = group;
            }
        }
    } while (self->count > known);
    closedir(processes);
}

bool groups_signal(job_groups *self, int signal) {
    size_t kept = 0;
    for (size_t i = 0; i < self->count; i++) {
        if (kill(-self->each[i], signal) == 0 || errno == EPERM) {
            self->each[kept++] = self->each[i];
        }
    }
    self->count = kept;
    return kept > 0;
}

/* Suspended, the processes do no more work during the search, and their children are no orphans. */
void groups_kill(job_groups *self) {
    groups_signal(self, SIGSTOP);
    groups_search(self);
    groups_signal(self, SIGKILL);
}
