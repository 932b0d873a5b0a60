#include "listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SOCKET_PREFIX "unix:"

static bool parse_path(socket_address *address, const char *path) {
    address->local.sun_family = AF_UNIX;
    int size = snprintf(address->local.sun_path, sizeof address->local.sun_path, "%s", path);
    return size > 0 && (size_t)size < sizeof address->local.sun_path;
}

bool listener_parse(socket_address *address, const char *text) {
    memset(address, 0, sizeof *address);
    bool has_prefix = strncmp(text, SOCKET_PREFIX, strlen(SOCKET_PREFIX)) == 0;
    if (has_prefix || (strchr(text, '/') && !strstr(text, "://"))) {
        return parse_path(address, has_prefix ? text + strlen(SOCKET_PREFIX) : text);
    }
    const char *colon = strrchr(text, ':');
    const char *digits = colon ? colon + 1 : text;
    unsigned long port = strtoul(digits, NULL, 10);
    if (digits[0] == '\0' || digits[strspn(digits, "0123456789")] != '\0' || port > UINT16_MAX) {
        return false;
    }
    char host[ADDRESS_TEXT_SIZE];
    snprintf(host, sizeof host, "%.*s", colon ? (int)(colon - text) : 0, text);
    size_t size = strlen(host);
    if (host[0] == '[' && host[size - 1] == ']') {
        host[size - 1] = '\0';
        address->ipv6.sin6_family = AF_INET6;
        address->ipv6.sin6_port = htons((uint16_t)port);
        return inet_pton(AF_INET6, host + 1, &address->ipv6.sin6_addr) == 1;
    }
    address->ipv4.sin_family = AF_INET;
    address->ipv4.sin_port = htons((uint16_t)port);
    bool is_loopback = size == 0 || strcmp(host, "localhost") == 0;
    return inet_pton(AF_INET, is_loopback ? "127.0.0.1" : host, &address->ipv4.sin_addr) == 1;
}

bool listener_is_private(const socket_address *address) {
    switch (address->any.sa_family) {
    case AF_INET:
        return ntohl(address->ipv4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    case AF_INET6:
        return IN6_IS_ADDR_LOOPBACK(&address->ipv6.sin6_addr);
    default:
        return true;
    }
}

void socket_address_text(const struct sockaddr *address, char text[ADDRESS_TEXT_SIZE]) {
    const struct sockaddr_in *ipv4 = (const void *)address;
    const struct sockaddr_in6 *ipv6 = (const void *)address;
    const struct sockaddr_un *local = (const void *)address;
    char host[INET6_ADDRSTRLEN];
    if (address->sa_family == AF_INET) {
        snprintf(text, ADDRESS_TEXT_SIZE, "%s:%d",
                 inet_ntop(AF_INET, &ipv4->sin_addr, host, sizeof host), ntohs(ipv4->sin_port));
    } else if (address->sa_family == AF_INET6) {
        snprintf(text, ADDRESS_TEXT_SIZE, "[%s]:%d",
                 inet_ntop(AF_INET6, &ipv6->sin6_addr, host, sizeof host), ntohs(ipv6->sin6_port));
    } else {
        snprintf(text, ADDRESS_TEXT_SIZE, "%s", local->sun_path);
    }
}

/* A service that was killed has left its socket's file. Any other file, or a live socket, stays. */
static void remove_dead_socket(const struct sockaddr_un *address) {
    struct stat file;
    if (lstat(address->sun_path, &file) != 0 || !S_ISSOCK(file.st_mode)) {
        return;
    }
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0) {
        return;
    }
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) != 0 &&
        errno == ECONNREFUSED) {
        unlink(address->sun_path);
    }
    close(probe);
}

int listener_open(socket_address *address) {
    if (address->any.sa_family == AF_UNIX) {
        remove_dead_socket(&address->local);
    }
    socklen_t size = sizeof address->local; /* The largest, which the others accept too. */
    int listener = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener >= 0 &&
        (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
         bind(listener, &address->any, size) != 0 || listen(listener, SOMAXCONN) != 0 ||
         getsockname(listener, &address->any, &size) != 0)) {
        int cause = errno;
        close(listener);
        errno = cause;
        return -1;
    }
    return listener;
}

void listener_close(int socket, const socket_address *address) {
    if (address->any.sa_family == AF_UNIX) {
        unlink(address->local.sun_path);
    }
    close(socket);
}
