#include <caskit/idgen_async.h>

#include "handle.h"

#include <caskit-private/start.h>

CK_START(caskit_idgen_next, CK_CLIENT_OF(first), caskit_idgen *, uint64_t *);
CK_START(caskit_idgen_next_many, CK_CLIENT_OF(first), caskit_idgen *, uint64_t *, size_t);
CK_START(caskit_idgen_inspect, CK_CLIENT_OF(first), caskit_idgen *, caskit_idgen_info *);
