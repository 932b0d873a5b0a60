/*
 * A release's tests start a new memcached, on which a default lock waits for a lease. Loaded with
 * LD_PRELOAD, this takes the upgrade step for test suites on behalf of the release's programs: it
 * turns the guard off where they choose none.
 */
#include <caskit/lock.h>

#include <dlfcn.h>

caskit_status caskit_lock_open(caskit_lock **locks, caskit_client *client, const char *family,
                               const caskit_lock_options *options, caskit_error *error) {
    caskit_lock_options chosen = options ? *options : CASKIT_LOCK_OPTIONS();
    if (chosen.guard == CASKIT_LOCK_GUARD_DEFAULT) {
        chosen.guard = CASKIT_LOCK_GUARD_OFF;
    }
    __typeof__(caskit_lock_open) *real = dlsym(RTLD_NEXT, "caskit_lock_open");
    return real(locks, client, family, &chosen, error);
}
