#include "client/server_list.h"

#include <caskit-private/checks.h>

#include <stdio.h>
#include <string.h>
#include <sys/un.h>

enum {
    DEFAULT_PORT = 11211
};

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

/* The length of the host that `entry` begins with, or 0. */
static size_t host_length(const char *entry) {
    if (entry[0] != '[') {
        return strspn(entry, HOST_CHARACTERS);
    }
    size_t inside = strspn(entry + 1, HOST_CHARACTERS ":%");
    return inside > 0 && entry[1 + inside] == ']' ? inside + 2 : 0;
}

static caskit_status parse_entry(ck_address *address, const char *entry, caskit_error *error) {
    if (entry[0] == '/') {
        if (strlen(entry) >= sizeof((struct sockaddr_un){0}).sun_path) {
            return CK_INVALID(error, "the socket path '%s' is too long for a socket", entry);
        }
        snprintf(address->host, sizeof address->host, "%s", entry);
        snprintf(address->name, sizeof address->name, "%s", entry);
        return CASKIT_OK;
    }
    size_t length = host_length(entry);
    if (length == 0 || (entry[length] != '\0' && entry[length] != ':')) {
        return CK_INVALID(error,
                          "the server '%s' is not host[:port], [ipv6][:port] or "
                          "the absolute path of a socket",
                          entry);
    }
    uint64_t port = DEFAULT_PORT;
    if (entry[length] == ':' && (!caskit__parse_uint(caskit_str(entry + length + 1), &port) ||
                                 port == 0 || port > UINT16_MAX)) {
        return CK_INVALID(error, "the port of server '%s' is not a number from 1 to 65535", entry);
    }
    snprintf(address->host, sizeof address->host, "%.*s", (int)length, entry);
    address->port = (uint16_t)port;
    snprintf(address->name, sizeof address->name, "%.*s:%u", (int)length, entry, address->port);
    return CASKIT_OK;
}

static caskit_status add_server(ck_server_list *list, const char *entry, size_t length,
                                caskit_error *error) {
    while (length > 0 && entry[length - 1] == ' ') {
        length--;
    }
    /* libmemcached's ketama aborts the process on a 101st server. */
    if (list->count == CASKIT_MAX_SERVERS) {
        return CK_INVALID(error, "the server list has over %d servers", CASKIT_MAX_SERVERS);
    }
    ck_address *address = &list->addresses[list->count];
    if (length == 0 || length >= sizeof address->host) {
        return CK_INVALID(error, "entry %zu of the server list is %s", list->count + 1,
                          length ? "too long" : "empty");
    }
    *address = (ck_address){0};
    char alone[sizeof address->host] = "";
    memcpy(alone, entry, length);
    CK_TRY(parse_entry(address, alone, error));
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->addresses[i].name, address->name) == 0) {
            return CK_INVALID(error, "the server list names %s twice", address->name);
        }
    }
    list->count++;
    return CASKIT_OK;
}

caskit_status caskit__servers_parse(ck_server_list *list, const char *text, caskit_error *error) {
    list->count = 0;
    for (;;) {
        text += strspn(text, " ");
        size_t length = strcspn(text, ",");
        CK_TRY(add_server(list, text, length, error));
        if (text[length] == '\0') {
            return CASKIT_OK;
        }
        text += length + 1;
    }
}
