#include "store/transports.h"

#include "store/libmemcached/transport.h"

#include <caskit-private/checks.h>

caskit_status caskit__transports_new(ck_pipelined **pipelined, ck_transport *chosen, bool uses_tls,
                                     const ck_system *system, const caskit_client_options *options,
                                     caskit_error *error) {
    bool wants_libmemcached = options->transport == CASKIT_TRANSPORT_LIBMEMCACHED;
    if (options->transport > CASKIT_TRANSPORT_PIPELINED) {
        return CK_INVALID(error, "the transport is not a caskit_transport");
    }
    if (wants_libmemcached && (uses_tls || options->user || options->password)) {
        return CK_INVALID(error, "TLS and logins need the pipelined transport, not libmemcached");
    }
    CK_TRY(caskit__pipelined_new(pipelined, uses_tls, system, options, error));
    *chosen = wants_libmemcached ? caskit__libmemcached_transport()
                                 : caskit__pipelined_transport(*pipelined);
    return CASKIT_OK;
}
