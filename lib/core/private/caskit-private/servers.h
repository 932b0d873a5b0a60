/* A client's keys, and the servers that hold them. */
#ifndef CASKIT_PRIVATE_SERVERS_H
#define CASKIT_PRIVATE_SERVERS_H

#include <caskit-private/key.h>

/* The key that a family's keys begin with. It checks `client` and `family`. */
CASKIT_API caskit_status caskit__key_family(ck_key *key, const caskit_client *client,
                                            const ck_kind *kind, caskit_bytes family,
                                            caskit_error *error);

/* Below CK_MAX_KNOWN_SERVERS. In a cluster, it can change from one moment to the next. */
CASKIT_API size_t caskit__server_of(const caskit_client *client, const ck_key *key);

/* The servers that hold the keys at present. It lasts as long as the client. */
typedef struct ck_members {
    size_t count;
    const uint16_t *servers;
} ck_members;
CASKIT_API ck_members caskit__members(const caskit_client *client);

/* Whether the key's server has timed out, and not answered since. */
CASKIT_API bool caskit__key_is_down(const caskit_client *client, const ck_key *key);

/* Puts the key and its server in front of the message. */
CASKIT_API void caskit__blame_key(const caskit_client *client, const ck_key *key,
                                  caskit_error *error);

#endif
