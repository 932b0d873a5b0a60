/* TLS over a socket that does not block. tls.c is on OpenSSL; without_tls.c refuses to begin. */
#ifndef CASKIT_TLS_H
#define CASKIT_TLS_H

#include "system/system.h"

#include <caskit-private/store.h>

enum {
    CK_TLS_RECORD_SIZE = 16384
};

/* The certificates and settings of a client. */
typedef struct ck_tls_context ck_tls_context;
typedef struct ck_tls ck_tls;

caskit_status caskit__tls_context_new(ck_tls_context **context,
                                      const caskit_client_options *options, caskit_error *error);
void caskit__tls_context_free(ck_tls_context *context);

/* For a connected socket, which it does not own. NULL when out of memory. */
ck_tls *caskit__tls_new(const ck_tls_context *context, const ck_system *system, int fd,
                        const char *host);
/* Sends nothing. */
void caskit__tls_free(ck_tls *tls);

/*
 * These return a count above 0, or -EAGAIN with the `poll` event to wait for in `wanted`, or else
 * another negative number (-EKEYREJECTED for the server's certificate) with the cause in `fault`. A
 * write that must wait has to be repeated with the same bytes first. Read until -EAGAIN, since
 * `poll` does not see the records that are buffered.
 */
ssize_t caskit__tls_handshake(ck_tls *tls, short *wanted, ck_fault *fault);
ssize_t caskit__tls_write(ck_tls *tls, caskit_bytes bytes, short *wanted, ck_fault *fault);
ssize_t caskit__tls_read(ck_tls *tls, void *bytes, size_t size, short *wanted, ck_fault *fault);

#endif
