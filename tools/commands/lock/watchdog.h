/*
 * A process that stops a command's process groups before its lease ends. It needs nothing of the
 * process that started it, which may be stuck, stopped or killed.
 */
#ifndef TOOLS_LOCK_WATCHDOG_H
#define TOOLS_LOCK_WATCHDOG_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct watchdog {
    pid_t pid;
    int socket;
} watchdog;

/* How the watchdog exits, once the groups are gone. */
enum {
    WATCHDOG_COMMAND_ENDED = 0,
    WATCHDOG_LEASE_ENDING = 1,
};

/* The clock of every time here. Like a lease, it goes on while the host is suspended. */
int64_t watchdog_now_ms(void);

/* False, with errno set, on failure. */
bool watchdog_start(watchdog *self, uint64_t lease_ms, int64_t lease_end_ms);

/* The command calls this before `exec`, so that it never runs unwatched. */
bool watchdog_register(const watchdog *self, pid_t group);

void watchdog_extend(const watchdog *self, int64_t lease_end_ms);

/* Each makes the watchdog stop the command's process groups now. */
void watchdog_lease_lost(const watchdog *self);
void watchdog_command_ended(const watchdog *self);

#endif
