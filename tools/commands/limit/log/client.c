#include "fields.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

bool log_is_address(log_text text) {
    char copy[INET6_ADDRSTRLEN] = "";
    /* An IPv6 address may name its interface, as in fe80::1%eth0. */
    const char *zone = memchr(text.start, '%', log_text_size(text));
    size_t size = (size_t)((zone ? zone : text.end) - text.start);
    if (size >= sizeof copy) {
        return false;
    }
    memcpy(copy, text.start, size);
    struct in6_addr address;
    return strlen(copy) == size && ((!zone && inet_pton(AF_INET, copy, &address) == 1) ||
                                    inet_pton(AF_INET6, copy, &address) == 1);
}

static log_text without_ends(log_text text, char first, char last) {
    bool enclosed = log_text_size(text) > 2 && *text.start == first && text.end[-1] == last;
    return enclosed ? (log_text){text.start + 1, text.end - 1} : text;
}

bool log_client_before_port(log_text text, log_text *client) {
    const char *port = text.end;
    while (port > text.start && isdigit((unsigned char)port[-1])) {
        port--;
    }
    if (port == text.end || port == text.start || port[-1] != ':') {
        return false;
    }
    *client = without_ends((log_text){text.start, port - 1}, '[', ']');
    return log_is_address(*client);
}

/* A bare IPv6 address is tried first, since its last group can look like a port. */
static bool find_address(log_text text, log_text *address) {
    log_text field = log_take_field(&text);
    *address = without_ends(field, '[', ']');
    return log_text_size(log_take_field(&text)) == 0 &&
           (log_is_address(*address) || log_client_before_port(field, address));
}

log_text log_client(log_text text) {
    log_text list = without_ends(text, '"', '"');
    const char *first_comma = memchr(list.start, ',', log_text_size(list));
    const char *last_comma = memrchr(list.start, ',', log_text_size(list));
    log_text first = {list.start, first_comma ? first_comma : list.end};
    log_text address;
    if (find_address(first, &address)) {
        return address;
    }
    /* Some proxies begin the list with a word, such as "unknown". */
    bool is_list = last_comma && find_address((log_text){last_comma + 1, list.end}, &address);
    return is_list && log_text_size(first) > 0 ? first : text;
}
