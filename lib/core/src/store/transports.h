/* The two transports. */
#ifndef CASKIT_TRANSPORTS_H
#define CASKIT_TRANSPORTS_H

#include "store/pipelined/transport.h"

/* Makes the pipelined transport, which loops and key dumps always take, and gives the one that the
 * options choose for blocking calls. */
caskit_status caskit__transports_new(ck_pipelined **pipelined, ck_transport *chosen, bool uses_tls,
                                     const ck_system *system, const caskit_client_options *options,
                                     caskit_error *error);

#endif
