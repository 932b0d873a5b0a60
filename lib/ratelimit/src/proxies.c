/* Lists of networks, and how far to believe X-Forwarded-For. No I/O. */
#include "address.h"

#include <caskit/ratelimit_headers.h>

#include <caskit-private/checks.h>

#include <stdlib.h>
#include <string.h>

enum {
    IPV4_BITS = 32,
    IPV6_BITS = 128,
    LONGEST_QUOTE = 80,
};

typedef struct network {
    struct in6_addr address;
    uint64_t bits; /* Of all 128, also for IPv4. */
} network;

struct caskit_ratelimit_networks {
    size_t count;
    network at[];
};

/* Takes the last entry off a list with commas, which must not be empty. */
static caskit_bytes take_last(caskit_bytes *list) {
    const char *start = list->data;
    const char *end = start + list->size;
    const char *comma = memrchr(start, ',', list->size);
    list->size = comma ? (size_t)(comma - start) : 0;
    return caskit__trim(comma ? comma + 1 : start, end);
}

static bool parse_network(caskit_bytes text, network *parsed) {
    caskit_bytes length = text;
    caskit_bytes host = caskit__split(&length, '/');
    if (!caskit__address_parse(host, &parsed->address)) {
        return false;
    }
    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(&parsed->address) && !memchr(host.data, ':', host.size);
    uint64_t most = is_ipv4 ? IPV4_BITS : IPV6_BITS;
    uint64_t bits = most;
    bool is_valid = host.size == text.size || (caskit__parse_uint(length, &bits) && bits <= most);
    parsed->bits = bits + IPV6_BITS - most;
    return is_valid;
}

caskit_status caskit_ratelimit_networks_parse(caskit_ratelimit_networks **networks,
                                              const char *text, caskit_error *error) {
    if (!networks || !text) {
        return CK_INVALID(error, "the place for the networks, or their text, is NULL");
    }
    *networks = NULL;
    size_t most = 1;
    for (const char *each = text; *each; each++) {
        most += *each == ',';
    }
    caskit_ratelimit_networks *self = calloc(1, sizeof *self + most * sizeof self->at[0]);
    if (!self) {
        return CK_NO_MEMORY(error);
    }
    for (caskit_bytes rest = caskit_str(text); rest.size > 0;) {
        caskit_bytes entry = take_last(&rest);
        if (entry.size > 0 && !parse_network(entry, &self->at[self->count++])) {
            free(self);
            return CK_INVALID(error, "'%.*s' is not an address, nor a network such as 10.0.0.0/8",
                              (int)CK_MIN(entry.size, LONGEST_QUOTE), (const char *)entry.data);
        }
    }
    *networks = self;
    return CASKIT_OK;
}

void caskit_ratelimit_networks_free(caskit_ratelimit_networks *networks) {
    free(networks);
}

static bool holds(const network *self, const struct in6_addr *address) {
    size_t bytes = self->bits / 8;
    size_t bits = self->bits % 8;
    return memcmp(&self->address, address, bytes) == 0 &&
           (bits == 0 ||
            (self->address.s6_addr[bytes] ^ address->s6_addr[bytes]) >> (8 - bits) == 0);
}

uint32_t caskit_ratelimit_networks_contain(const caskit_ratelimit_networks *networks,
                                           caskit_bytes address) {
    struct in6_addr parsed;
    if (!networks || !address.data || !caskit__address_parse(address, &parsed)) {
        return 0;
    }
    for (size_t i = 0; i < networks->count; i++) {
        if (holds(&networks->at[i], &parsed)) {
            return 1;
        }
    }
    return 0;
}

caskit_bytes caskit_ratelimit_client_address(caskit_bytes peer, caskit_bytes forwarded_for,
                                             uint64_t proxy_count,
                                             const caskit_ratelimit_networks *proxies) {
    caskit_bytes client = peer;
    caskit_bytes sender = peer;
    for (uint64_t passed = 0; forwarded_for.data && forwarded_for.size > 0; passed++) {
        if (passed >= proxy_count && !caskit_ratelimit_networks_contain(proxies, sender)) {
            break;
        }
        sender = take_last(&forwarded_for);
        struct in6_addr parsed;
        if (caskit__address_parse(sender, &parsed)) {
            client = sender;
        }
    }
    return client;
}
