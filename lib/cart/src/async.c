#include <caskit/cart_async.h>

#include "handle.h"

#include <caskit-private/start.h>

CK_START(caskit_cart_read, CK_CLIENT_OF(first), caskit_cart *, caskit_bytes, caskit_cart_result *);
CK_START(caskit_cart_apply, CK_CLIENT_OF(first), caskit_cart *, caskit_bytes,
         const caskit_cart_change *, size_t, const caskit_cart_request *, caskit_cart_result *);
CK_START(caskit_cart_add, CK_CLIENT_OF(first), caskit_cart *, caskit_bytes, caskit_bytes, uint64_t,
         int64_t, const caskit_cart_request *, caskit_cart_result *);
CK_START(caskit_cart_update, CK_CLIENT_OF(first), caskit_cart *, caskit_bytes, caskit_bytes,
         int64_t, int64_t, const caskit_cart_request *, caskit_cart_result *);
CK_START(caskit_cart_set, CK_CLIENT_OF(first), caskit_cart *, caskit_bytes, caskit_bytes, uint64_t,
         const caskit_cart_request *, caskit_cart_result *);
CK_START(caskit_cart_remove, CK_CLIENT_OF(first), caskit_cart *, caskit_bytes, caskit_bytes,
         const caskit_cart_request *, caskit_cart_result *);
CK_START(caskit_cart_clear, CK_CLIENT_OF(first), caskit_cart *, caskit_bytes,
         const caskit_cart_request *, caskit_cart_result *);
CK_START(caskit_cart_checkout, CK_CLIENT_OF(first), caskit_cart *, caskit_bytes,
         const caskit_cart_request *, caskit_cart_result *);
CK_START(caskit_cart_complete, CK_CLIENT_OF(first), caskit_cart *, caskit_bytes, caskit_bytes,
         caskit_cart_result *);
CK_START(caskit_cart_reopen, CK_CLIENT_OF(first), caskit_cart *, caskit_bytes,
         const caskit_cart_request *, caskit_cart_result *);
CK_START(caskit_cart_delete, CK_CLIENT_OF(first), caskit_cart *, caskit_bytes,
         const caskit_cart_request *, caskit_cart_result *);
CK_START(caskit_cart_merge, CK_CLIENT_OF(first), caskit_cart *, caskit_bytes, caskit_bytes,
         const caskit_cart_request *, caskit_cart_result *);
