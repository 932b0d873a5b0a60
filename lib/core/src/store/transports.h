/* The two transports, and the words that they share. */
#ifndef CASKIT_TRANSPORTS_H
#define CASKIT_TRANSPORTS_H

#include "store/address.h"
#include "system/system.h"

#include <caskit-private/store.h>

#define CK_CAUSE_FULL "the server is out of memory"
#define CK_CAUSE_TOO_BIG "the value is over the server's item size (-I)"
#define CK_CAUSE_NOT_NUMERIC "the stored value is not a number"
#define CK_CAUSE_NO_STATS "refused to give its statistics"
#define CK_CAUSE_NO_DUMP "refused to list its keys (lru_crawler metadump)"
#define CK_CAUSE_NO_LOGIN "authentication is required, and no user and password were given"
#define CK_CAUSE_LOGIN_FAILED "authentication failed: "
#define CK_CAUSE_CERTIFICATE "its certificate was not accepted"
#define CK_CAUSE_STRAY "sent a value that was not asked for"
#define CK_CAUSE_LONG_REPLY "announced a reply of over 8 MiB"
#define CK_CAUSE_NO_ADDRESS "the host name does not resolve"
#define CK_CAUSE_NO_MEMORY "out of memory"

/* For a plain connection that ends before its first reply. */
#define CK_HINT_FIRST_REQUEST ", at the first request; the server may want TLS (tls://) or SASL"

/* A key that nobody stores, for a read that only tests or pads. A server that speaks only the
 * binary protocol waits for 24 bytes before it hangs up, so that read is longer. */
#define CK_IDLE_KEY "ck:nothing-is-here"

/* Sets the cause, and returns false. */
bool caskit__fault(ck_fault *fault, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The same for an errno. */
bool caskit__fault_errno(ck_fault *fault, int cause);

ck_transport caskit__libmemcached_transport(void);

typedef struct ck_pipelined ck_pipelined;

/* Reads the TLS and login options, with their files. It neither resolves a name nor connects. */
caskit_status caskit__pipelined_new(ck_pipelined **pipelined, bool uses_tls,
                                    const ck_system *system, const caskit_client_options *options,
                                    caskit_error *error);
void caskit__pipelined_free(ck_pipelined *pipelined);
ck_transport caskit__pipelined_transport(ck_pipelined *pipelined);

/* Makes the pipelined transport, which loops and key dumps always take, and gives the one that the
 * options choose for blocking calls. */
caskit_status caskit__transports_new(ck_pipelined **pipelined, ck_transport *chosen, bool uses_tls,
                                     const ck_system *system, const caskit_client_options *options,
                                     caskit_error *error);

#endif
