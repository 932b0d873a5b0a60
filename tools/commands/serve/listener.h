/* The address to listen on, and its socket. */
#ifndef TOOLS_SERVE_LISTENER_H
#define TOOLS_SERVE_LISTENER_H

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/un.h>

typedef union socket_address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
    struct sockaddr_un local;
} socket_address;

enum {
    ADDRESS_TEXT_SIZE = sizeof(struct sockaddr_un)
};

/* Reads PORT, IPV4:PORT, [IPV6]:PORT, localhost:PORT, or a socket's path. A port alone is on
 * loopback. False if the text is none of these. */
bool listener_parse(socket_address *address, const char *text);

/* Whether only this machine can reach it. */
bool listener_is_private(const socket_address *address);

/* As in "192.0.2.7:80" or "[::1]:80", or a socket's path. */
void socket_address_text(const struct sockaddr *address, char text[ADDRESS_TEXT_SIZE]);

/* Returns the socket, or -1 with errno. Port 0 becomes the one that the system chose. */
int listener_open(socket_address *address);
void listener_close(int socket, const socket_address *address);

#endif
