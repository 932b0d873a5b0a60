/* What `lock run` and `once` both read from their arguments. */
#ifndef TOOLS_LOCK_OPTIONS_H
#define TOOLS_LOCK_OPTIONS_H

#include "cli/cli.h"

#include <caskit/lock.h>

enum {
    /* EX_TEMPFAIL, which few commands use for themselves. */
    EXIT_BUSY = 75
};

#define NO_GUARD_OPTION                                                                            \
    { "--no-guard", NULL, "take a missing lock at once, as does CASKIT_LOCK_GUARD=off", false }

/* The command that follows so many names and `--`, or NULL. */
char *const *lock_find_command(const cli_context *cli, size_t name_count);

/* From the options and the environment. */
bool lock_read_guard(cli_context *cli, uint64_t *guard);

void lock_announce_wait(void *context, uint64_t wait_ms, const char *message);

/* Replaces the client if its time-out is too long for the lease. */
bool lock_cap_timeout(cli_context *cli, uint64_t lease_ms);

#endif
