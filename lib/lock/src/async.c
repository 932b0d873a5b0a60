#include <caskit/lock_async.h>

#include "auto_renew.h"
#include "handle.h"

#include <caskit-private/start.h>

static const caskit_client *client_of_lease(const caskit_lock_lease *lease) {
    return lease ? lease->locks->client : NULL;
}

CK_START(caskit_lock_acquire, CK_CLIENT_OF(first), caskit_lock *, caskit_bytes,
         const caskit_lock_request *, caskit_lock_lease **);
CK_START(caskit_lock_renew, client_of_lease(first), caskit_lock_lease *, uint64_t);
CK_START(caskit_lock_renew_if_due, client_of_lease(first), caskit_lock_lease *, uint64_t *);
CK_START_AS(caskit_lock_auto_renew_start, caskit__lease_auto_renew_here, client_of_lease(first),
            caskit_lock_lease *, caskit_lock_renewal_fn, void *);
CK_START(caskit_lock_release, client_of_lease(first), caskit_lock_lease *);
CK_START(caskit_lock_inspect, CK_CLIENT_OF(first), caskit_lock *, caskit_bytes, caskit_lock_info *);
CK_START(caskit_lock_forget, CK_CLIENT_OF(first), caskit_lock *, caskit_bytes, uint32_t *);
