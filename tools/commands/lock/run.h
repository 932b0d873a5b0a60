/* The part of `lock run` and `once` that comes between acquiring and releasing. */
#ifndef TOOLS_LOCK_RUN_H
#define TOOLS_LOCK_RUN_H

#include <caskit/lock.h>

/* Is called on the renewing thread after each renewal that succeeds. It may be zeros. */
typedef struct lock_renewal_hook {
    void (*call)(void *context);
    void *context;
} lock_renewal_hook;

/* Runs the command under the lease, and returns its exit code, or CLI_STATE_LOST if it had to be
 * stopped. Nothing of its process group is running by then. */
int lock_run_command(caskit_lock_lease *lease, uint64_t lease_ms, char *const *command,
                     lock_renewal_hook hook);

#endif
