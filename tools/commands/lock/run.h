/* The part of `lock run` that comes between acquiring and releasing. */
#ifndef TOOLS_LOCK_RUN_H
#define TOOLS_LOCK_RUN_H

#include <caskit/lock.h>

/* Runs the command under the lease, and returns its exit code, or CLI_STATE_LOST if it had to be
 * stopped. Nothing of its process group is running by then. */
int lock_run_command(caskit_lock_lease *lease, uint64_t lease_ms, char *const *command);

#endif
