#include "formats.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#define STAMP_EXAMPLE "[10/Oct/2000:13:55:36 -0700]"
#define NOT_COMMON_FORMAT "it does not begin with CLIENT IDENT USER " STAMP_EXAMPLE " \"REQUEST\""

enum {
    SHORTEST_STAMP = 15,
    LONGEST_STAMP = 48,
};

/* What is inside the brackets that open at `bracket`, if it has the shape of a time. */
static bool find_stamp_at(const char *bracket, const char *end, log_text *stamp) {
    const char *start = bracket + 1;
    const char *close = memchr(start, ']', (size_t)MIN(end - start, LONGEST_STAMP));
    if (!close || close - start < SHORTEST_STAMP || !isdigit((unsigned char)*start) ||
        (start[2] != '/' && start[4] != '-')) {
        return false;
    }
    *stamp = (log_text){start, close};
    return true;
}

static bool find_first_stamp(log_text line, log_text *stamp) {
    for (const char *next = line.start; next < line.end; next++) {
        if (*next == '[' && find_stamp_at(next, line.end, stamp)) {
            return true;
        }
    }
    return false;
}

/* HAProxy writes "CLIENT:PORT [TIME] FRONTEND BACKEND/SERVER" after syslog's prefix. Its time has a
 * fraction and no zone. */
static bool is_haproxy(log_text line, log_text stamp, log_text *client) {
    log_text before = {line.start, stamp.start - 1};
    log_text last = log_take_field(&before);
    for (log_text field = last; log_text_size(field) > 0; field = log_take_field(&before)) {
        last = field;
    }
    return log_text_has(stamp, ".") && !log_text_has(stamp, " ") &&
           log_client_before_port(last, client);
}

static const char *check_haproxy_request(log_text after_stamp) {
    log_take_field(&after_stamp);
    return log_text_has(log_take_field(&after_stamp), "/")
               ? NULL
               : "it is HAProxy's report of a failed connection, or is cut off";
}

/* A user's name may hold spaces and what looks like a time, but no bare quote. So the true time is
 * the last one before the request. Gives where the request begins, or the end of the line. */
static const char *find_last_stamp(log_text line, log_text *stamp) {
    for (const char *next = stamp->end + 1; next < line.end; next++) {
        if (*next == '"' && next[-1] == ' ') {
            return next + 1;
        }
        if (*next == '[') {
            find_stamp_at(next, line.end, stamp);
        }
    }
    return line.end;
}

static bool has_request_and_status(const char *request, const char *end) {
    while (request < end && *request != '"') {
        request += *request == '\\' && end - request > 1 ? 2 : 1;
    }
    return end - request >= 3 && request[1] == ' ' &&
           (isdigit((unsigned char)request[2]) || request[2] == '-');
}

/* Takes the next field, where "A, B, C" is one. Only a space separates, since a tab may be part of
 * a name. */
static log_text take_list(log_text *rest) {
    while (rest->start < rest->end && *rest->start == ' ') {
        rest->start++;
    }
    const char *start = rest->start;
    while (rest->start < rest->end && (*rest->start != ' ' || rest->start[-1] == ',')) {
        rest->start++;
    }
    return (log_text){start, rest->start};
}

/* Chooses between the two fields before IDENT. The client is usually the last, after a virtual host
 * or syslog's prefix. It comes first where a host, or the proxy that forwarded it, follows. */
static const char *choose_client(log_text first, log_text last, log_text *client) {
    bool first_is_list = log_text_has(first, ",") && log_is_address(log_client(first));
    if (log_is_address(first) && log_is_address(log_client(last))) {
        return "it has two addresses, and either may be the client; remove the other with cut";
    }
    *client = log_client(first_is_list || log_is_address(first) ? first : last);
    return NULL;
}

/* IDENT is "-" on nearly every server, which shows where the fields in front of it end. */
static const char *find_client(log_text fields, log_text *client) {
    log_text rest = fields;
    log_text first = take_list(&rest);
    log_text second = take_list(&rest);
    if (log_text_size(take_list(&rest)) == 0) {
        return NOT_COMMON_FORMAT;
    }
    if (log_text_size(take_list(&rest)) == 0 && !log_is_address(log_client(second))) {
        *client = log_client(first);
        return NULL;
    }
    log_text last = take_list(&fields);
    log_text before_last = {last.start, last.start};
    for (log_text field = take_list(&fields); log_text_size(field) > 0;
         field = take_list(&fields)) {
        if (log_text_is(field, "-")) {
            return choose_client(before_last, last, client);
        }
        before_last = last;
        last = field;
    }
    return NOT_COMMON_FORMAT;
}

static const char *parse_common(log_text line, log_text *stamp, log_text *client) {
    if (stamp->start == line.start + 1) {
        return "it begins with its time, as Envoy's lines and Apache's ssl_request_log do; use a "
               "log in Combined Log Format or JSON";
    }
    const char *request = find_last_stamp(line, stamp);
    const char *fault = find_client((log_text){line.start, stamp->start - 1}, client);
    if (!fault && !has_request_and_status(request, line.end)) {
        return "its request is cut off, or has no status after it";
    }
    return fault;
}

const char *bracketed_log_parse(log_text line, log_entry *entry) {
    log_text stamp;
    if (!find_first_stamp(line, &stamp)) {
        return NOT_COMMON_FORMAT;
    }
    const char *fault = is_haproxy(line, stamp, &entry->client)
                            ? check_haproxy_request((log_text){stamp.end + 1, line.end})
                            : parse_common(line, &stamp, &entry->client);
    if (!fault && !log_parse_date(stamp, &entry->time_ms)) {
        return "its time is not a date since 1970 in the form " STAMP_EXAMPLE;
    }
    return fault;
}
