/* For a build without OpenSSL. No context can be made, so no session is ever asked for. */
#include "store/pipelined/tls.h"

#include <caskit-private/checks.h>

#include <errno.h>

caskit_status caskit__tls_context_new(ck_tls_context **context,
                                      const caskit_client_options *options, caskit_error *error) {
    (void)context, (void)options;
    return CK_INVALID(error, "this caskit was built without TLS; build it with -Dtls=enabled");
}

void caskit__tls_context_free(ck_tls_context *context) {
    (void)context;
}

ck_tls *caskit__tls_new(const ck_tls_context *context, const ck_system *system, int fd,
                        const char *host) {
    (void)context, (void)system, (void)fd, (void)host;
    return NULL;
}

void caskit__tls_free(ck_tls *tls) {
    (void)tls;
}

ssize_t caskit__tls_handshake(ck_tls *tls, short *wanted, ck_fault *fault) {
    (void)tls, (void)wanted, (void)fault;
    return -ENOTSUP;
}

ssize_t caskit__tls_write(ck_tls *tls, caskit_bytes bytes, short *wanted, ck_fault *fault) {
    (void)bytes;
    return caskit__tls_handshake(tls, wanted, fault);
}

ssize_t caskit__tls_read(ck_tls *tls, void *bytes, size_t size, short *wanted, ck_fault *fault) {
    (void)bytes, (void)size;
    return caskit__tls_handshake(tls, wanted, fault);
}
