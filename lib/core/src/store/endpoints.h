/* From a server's name to the socket addresses that it stands for. */
#ifndef CASKIT_ENDPOINTS_H
#define CASKIT_ENDPOINTS_H

#include "store/address.h"

#include <caskit-private/store.h>

/* Without `may_look_up`, only a socket's path or an IP address succeeds, and nothing blocks. */
bool caskit__endpoints_find(ck_endpoints *endpoints, const ck_address *address, bool may_look_up,
                            ck_fault *fault);

/* Reads IP addresses, separated by commas, for that server. A failure changes nothing. */
caskit_status caskit__endpoints_parse(ck_endpoints *endpoints, const ck_address *address,
                                      const char *text, caskit_error *error);

#endif
