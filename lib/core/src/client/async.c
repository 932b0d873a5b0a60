#include <caskit/update_async.h>

#include "update/values.h"

#include <caskit-private/start.h>

CK_START(caskit_update, CK_CLIENT_OF(first), caskit_values *, caskit_bytes, caskit_update_fn,
         void *, caskit_update_result *);
CK_START(caskit_update_many, CK_CLIENT_OF(first), caskit_values *, const caskit_bytes *, size_t,
         caskit_update_fn, void *, caskit_status *);
