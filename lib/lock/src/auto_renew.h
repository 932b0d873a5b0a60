#ifndef CASKIT_LOCK_AUTO_RENEW_H
#define CASKIT_LOCK_AUTO_RENEW_H

#include <caskit/lock.h>

/* caskit_lock_auto_renew on the caller's own stack. It returns when the renewals end. */
caskit_status caskit__lease_auto_renew_here(caskit_lock_lease *lease,
                                            caskit_lock_renewal_fn on_renewal, void *context,
                                            caskit_error *error);

#endif
