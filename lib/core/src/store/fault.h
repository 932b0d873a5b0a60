/* Why a request or a connection has failed, in words that both transports share. */
#ifndef CASKIT_STORE_FAULT_H
#define CASKIT_STORE_FAULT_H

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

#endif
