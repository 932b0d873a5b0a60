/* The subject for a client's IP address. No I/O. */
#include "address.h"

#include <caskit/ratelimit_headers.h>

#include <caskit-private/checks.h>

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

enum {
    /* With brackets, an interface and a port. */
    LONGEST_ADDRESS = 80,
    NETWORK_BYTES = 8,
    IPV4_OFFSET = 12,
};

/* A translator puts every IPv4 client into this one network, 64:ff9b::/96. */
static const uint8_t nat64_prefix[IPV4_OFFSET] = {0x00, 0x64, 0xff, 0x9b};

static bool is_port(const char *text) {
    return text[0] == ':' && text[1] && !text[1 + strspn(text + 1, "0123456789")];
}

/* Cuts the host out of HOST, IPV4:PORT, [IPV6] or [IPV6]:PORT. */
static char *cut_host(char *text) {
    bool has_brackets = text[0] == '[';
    char *end = strchr(text, has_brackets ? ']' : ':');
    if (end && (has_brackets ? !end[1] || is_port(end + 1) : is_port(end))) {
        *end = '\0';
        return text + has_brackets;
    }
    return text;
}

static void write_subject(char *subject, struct in6_addr address) {
    const socklen_t size = CASKIT_RATELIMIT_ADDRESS_SUBJECT_SIZE;
    if (IN6_IS_ADDR_V4MAPPED(&address) || memcmp(&address, nat64_prefix, IPV4_OFFSET) == 0) {
        inet_ntop(AF_INET, &address.s6_addr[IPV4_OFFSET], subject, size);
    } else if (IN6_IS_ADDR_LOOPBACK(&address)) {
        snprintf(subject, size, "::1");
    } else {
        memset(&address.s6_addr[NETWORK_BYTES], 0, sizeof address - NETWORK_BYTES);
        size_t length = strlen(inet_ntop(AF_INET6, &address, subject, size));
        snprintf(subject + length, size - length, "/64");
    }
}

bool caskit__address_parse(caskit_bytes text, struct in6_addr *address) {
    char copy[LONGEST_ADDRESS + 1] = "";
    if (text.size > 0 && text.size < sizeof copy && !memchr(text.data, 0, text.size)) {
        memcpy(copy, text.data, text.size);
    }
    char *host = cut_host(copy);
    *address = (struct in6_addr){.s6_addr = {[IPV4_OFFSET - 2] = 0xff, 0xff}};
    if (inet_pton(AF_INET, host, &address->s6_addr[IPV4_OFFSET]) == 1) {
        return true;
    }
    host[strcspn(host, "%")] = '\0'; /* The interface, as in fe80::1%eth0. */
    return inet_pton(AF_INET6, host, address) == 1;
}

caskit_status caskit_ratelimit_address_subject(char *subject, caskit_bytes address,
                                               caskit_error *error) {
    if (!subject || (!address.data && address.size > 0)) {
        return CK_INVALID(error, "the subject or the address is NULL");
    }
    struct in6_addr parsed;
    if (!caskit__address_parse(address, &parsed)) {
        return CK_INVALID(error, "the address is not an IPv4 or IPv6 address");
    }
    write_subject(subject, parsed);
    return CASKIT_OK;
}
