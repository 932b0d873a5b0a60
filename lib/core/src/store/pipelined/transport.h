/* What the connections of one client share. Nothing here changes while they use it. */
#ifndef CASKIT_PIPELINED_TRANSPORT_H
#define CASKIT_PIPELINED_TRANSPORT_H

#include "store/pipelined/tls.h"
#include "store/transports.h"

struct ck_pipelined {
    const ck_system *system;
    ck_tls_context *tls; /* NULL if no server needs it. */
    ck_buffer login;     /* "user password", or empty. */
};

/* As ck_transport_ops has it. */
bool caskit__pipelined_resolve(const ck_address *address, ck_endpoints *endpoints, ck_fault *fault);

#endif
