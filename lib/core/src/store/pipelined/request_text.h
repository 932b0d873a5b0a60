/*
 * Requests in memcached's classic text protocol. The meta commands are not used: `ms` deletes the
 * old value when it has no room for the new one, and proxies lack them. Pure.
 */
#ifndef CASKIT_REQUEST_TEXT_H
#define CASKIT_REQUEST_TEXT_H

#include <caskit-private/store.h>

/* Appends one command, and returns the request after it. Reads that follow each other share a
 * command, as far as its line has room. */
ck_request *caskit__request_text(ck_buffer *out, ck_request *first);

static inline bool carries_data(ck_verb verb) {
    return verb == CK_ADD || verb == CK_CAS || verb == CK_APPEND || verb == CK_LOGIN;
}

#endif
