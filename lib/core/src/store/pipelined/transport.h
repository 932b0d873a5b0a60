/* What the links of one client share. Nothing here changes while they use it, but for a hint. */
#ifndef CASKIT_PIPELINED_TRANSPORT_H
#define CASKIT_PIPELINED_TRANSPORT_H

#include "store/pipelined/tls.h"
#include "store/transports.h"

#include <stdatomic.h>

struct ck_pipelined {
    const ck_server_list *servers;
    const ck_system *system;
    ck_tls_context *tls; /* NULL if no server needs it. */
    ck_buffer login;     /* "user password", or empty. */
    /* Raised when a connect times out, so that the next begins with the name's next address. */
    _Atomic unsigned first_endpoint[CASKIT_MAX_SERVERS];
};

/* As ck_transport_ops has it. */
bool caskit__pipelined_resolve(void *transport, size_t server, ck_endpoints *endpoints,
                               ck_fault *fault);

#endif
