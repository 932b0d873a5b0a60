/* What the connections of one client share. Nothing here changes while they use it. */
#ifndef CASKIT_PIPELINED_TRANSPORT_H
#define CASKIT_PIPELINED_TRANSPORT_H

#include "store/address.h"
#include "store/fault.h"
#include "store/pipelined/tls.h"

typedef struct ck_pipelined {
    const ck_system *system;
    ck_tls_context *tls; /* NULL if no server needs it. */
    ck_buffer login;     /* "user password", or empty. */
} ck_pipelined;

/* Reads the TLS and login options, with their files. It neither resolves a name nor connects. */
caskit_status caskit__pipelined_new(ck_pipelined **pipelined, bool uses_tls,
                                    const ck_system *system, const caskit_client_options *options,
                                    caskit_error *error);
void caskit__pipelined_free(ck_pipelined *pipelined);
ck_transport caskit__pipelined_transport(ck_pipelined *pipelined);

/* As ck_transport_ops has it. */
bool caskit__pipelined_resolve(const ck_address *address, ck_endpoints *endpoints, ck_fault *fault);

#endif
