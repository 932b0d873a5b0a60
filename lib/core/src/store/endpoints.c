#include "store/endpoints.h"

#include "store/fault.h"

#include <caskit-private/checks.h>

#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>

void caskit__bare_host(char *host, const ck_address *address) {
    int brackets = address->host[0] == '[';
    snprintf(host, sizeof address->host, "%.*s", (int)strlen(address->host) - 2 * brackets,
             address->host + brackets);
}

static void add_endpoint(ck_endpoints *endpoints, const void *address, socklen_t size) {
    if (endpoints->count < CK_MAX_ENDPOINTS) {
        memcpy(&endpoints->at[endpoints->count], address, size);
        endpoints->sizes[endpoints->count++] = size;
    }
}

/* Returns the code of getaddrinfo. */
static int add_host(ck_endpoints *endpoints, const char *host, uint16_t port, int flags) {
    char service[8];
    snprintf(service, sizeof service, "%u", port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | flags};
    struct addrinfo *found;
    int code = getaddrinfo(host, service, &hints, &found);
    if (code == 0) {
        for (const struct addrinfo *each = found; each; each = each->ai_next) {
            add_endpoint(endpoints, each->ai_addr, each->ai_addrlen);
        }
        freeaddrinfo(found);
    }
    return code;
}

bool caskit__endpoints_find(ck_endpoints *endpoints, const ck_address *address, bool may_look_up,
                            ck_fault *fault) {
    endpoints->count = 0;
    if (address->port == 0) {
        struct sockaddr_un socket = {.sun_family = AF_UNIX};
        memcpy(socket.sun_path, address->host, strlen(address->host));
        add_endpoint(endpoints, &socket, sizeof socket);
        return true;
    }
    char host[sizeof address->host];
    caskit__bare_host(host, address);
    int code = add_host(endpoints, host, address->port, may_look_up ? 0 : AI_NUMERICHOST);
    return code == 0 ||
           caskit__fault(fault, "the host name does not resolve (%s)", gai_strerror(code));
}

caskit_status caskit__endpoints_parse(ck_endpoints *endpoints, const ck_address *address,
                                      const char *text, caskit_error *error) {
    if (address->port == 0) {
        return CK_INVALID(error, "%s is a socket, and has no IP address", address->name);
    }
    ck_endpoints parsed = {0};
    caskit_bytes rest = caskit_str(text);
    do {
        caskit_bytes word = caskit__split(&rest, ',');
        char host[80];
        snprintf(host, sizeof host, "%.*s", (int)CK_MIN(word.size, sizeof host),
                 (const char *)word.data);
        if (word.size >= sizeof host ||
            add_host(&parsed, host, address->port, AI_NUMERICHOST) != 0) {
            return CK_INVALID(error, "'%s' is not an IP address", host);
        }
    } while (rest.size > 0);
    *endpoints = parsed;
    return CASKIT_OK;
}
