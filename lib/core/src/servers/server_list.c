#include "servers/server_list.h"

#include <caskit-private/checks.h>

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/un.h>

enum {
    DEFAULT_PORT = 11211
};

#define BLANKS " \t\r\n"
#define MARKS ",;"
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

static bool skip_scheme(char **entry, const char *scheme) {
    bool found = strncasecmp(*entry, scheme, strlen(scheme)) == 0;
    *entry += found ? strlen(scheme) : 0;
    return found;
}

static caskit_status parse_url(ck_address *address, char *entry, caskit_error *error) {
    if (entry[0] == '/') {
        return parse_entry(address, entry, error);
    }
    address->tls = skip_scheme(&entry, "tls://");
    if (address->tls || skip_scheme(&entry, "memcached://")) {
        char *slash = strchr(entry, '/');
        if (slash && slash[1] == '\0') {
            *slash = '\0';
        }
    } else if (strstr(entry, "://")) {
        return CK_INVALID(error, "the server '%s' begins with neither memcached:// nor tls://",
                          entry);
    }
    if (address->tls && entry[0] == '/') {
        return CK_INVALID(error, "TLS needs a host and a port, and '%s' is a socket", entry);
    }
    return parse_entry(address, entry, error);
}

static caskit_status add_server(ck_server_list *list, const char *entry, size_t length,
                                caskit_error *error) {
    while (length > 0 && strchr(BLANKS, entry[length - 1])) {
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
    CK_TRY(parse_url(address, alone, error));
    /* Such a name resolves to any one of the nodes, so two clients could both get one lock. */
    if (address->port != 0 && strcasestr(address->host, ".cfg.")) {
        return CK_INVALID(error,
                          "list the node endpoints, not a configuration endpoint (.cfg.), which "
                          "leads each client to any one node; if this is a single server, give its "
                          "IP address: %s",
                          address->host);
    }
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->addresses[i].name, address->name) == 0) {
            return CK_INVALID(error, "the server list names %s twice", address->name);
        }
    }
    list->count++;
    list->uses_tls |= address->tls;
    return CASKIT_OK;
}

/* A socket's path may hold spaces and semicolons, so it ends only at a comma, at a line's end, or
 * where another path begins. */
static size_t path_length(const char *text) {
    size_t end = strcspn(text, ",\r\n");
    for (size_t length = 1; length < end; length++) {
        size_t gap = strspn(text + length, " \t;");
        if (gap > 0 && (length + gap >= end || text[length + gap] == '/')) {
            return length;
        }
    }
    return end;
}

/* No message may quote such a list, since it may hold a password. Only a path can have an '@'. */
static bool has_login(const char *text) {
    for (const char *at = strchr(text, '@'); at; at = strchr(at + 1, '@')) {
        const char *word = at;
        while (word > text && !strchr(MARKS BLANKS, word[-1])) {
            word--;
        }
        if (word[0] != '/') {
            return true;
        }
    }
    return false;
}

caskit_status caskit__servers_parse(ck_server_list *list, const char *text, caskit_error *error) {
    list->count = 0;
    list->uses_tls = false;
    if (has_login(text)) {
        return CK_INVALID(error, "the server list has an '@': give a user and a password apart "
                                 "from it, as CASKIT_USER and CASKIT_PASSWORD or as options");
    }
    text += strspn(text, BLANKS);
    do {
        size_t length = text[0] == '/' ? path_length(text) : strcspn(text, MARKS BLANKS);
        CK_TRY(add_server(list, text, length, error));
        text += length + strspn(text + length, BLANKS);
        text += strspn(text, MARKS) > 0;
        text += strspn(text, BLANKS);
    } while (*text != '\0');
    return CASKIT_OK;
}

bool caskit__address_from_name(ck_address *address, caskit_bytes name) {
    char text[sizeof address->name] = "";
    if (name.size >= sizeof text) {
        return false;
    }
    memcpy(text, name.data, name.size);
    *address = (ck_address){0};
    return parse_entry(address, text, NULL) == CASKIT_OK &&
           caskit__bytes_equal(caskit_str(address->name), name);
}
