#include "access_log.h"

#include <stdbool.h>
#include <string.h>
#include <time.h>

#define STAMP_EXAMPLE "[10/Oct/2000:13:55:36 -0700]"

enum {
    STAMP_SIZE = sizeof STAMP_EXAMPLE - 1
};

/* The command leaves LC_TIME at "C", so the months are English, as in the log. */
static bool parse_stamp(const char *start, int64_t *time_s) {
    char stamp[STAMP_SIZE + 1] = "";
    memcpy(stamp, start, STAMP_SIZE);
    struct tm fields = {0};
    const char *end = strptime(stamp, "[%d/%b/%Y:%H:%M:%S %z]", &fields);
    if (end != stamp + STAMP_SIZE) {
        return false;
    }
    /* timegm turns 31 February into March, so compare the day before a leap second is added. */
    struct tm date = {
        .tm_year = fields.tm_year, .tm_mon = fields.tm_mon, .tm_mday = fields.tm_mday};
    int64_t midnight_s = timegm(&date);
    *time_s = midnight_s + fields.tm_hour * 3600L + fields.tm_min * 60L + fields.tm_sec -
              fields.tm_gmtoff;
    return date.tm_mday == fields.tm_mday && *time_s >= 0;
}

/* The user's name may hold spaces and brackets, but no bare quote: the stamp is before the first.
 */
static const char *find_stamp(const char *start, const char *end) {
    const char *after = memmem(start, (size_t)(end - start), "] \"", 3);
    return after && after + 1 - start >= STAMP_SIZE ? after + 1 - STAMP_SIZE : NULL;
}

static bool has_request_and_status(const char *request, const char *end) {
    while (request < end && *request != '"') {
        request += *request == '\\' && end - request > 1 ? 2 : 1;
    }
    return end - request >= 3 && request[1] == ' ' &&
           ((request[2] >= '0' && request[2] <= '9') || request[2] == '-');
}

static size_t count_spaces(const char *start, const char *end) {
    size_t count = 0;
    for (; start < end; start++) {
        count += *start == ' ';
    }
    return count;
}

/* Apache's vhost_combined has one more field in front, where IDENT is otherwise always "-". */
static bool has_virtual_host(const char *space, const char *stamp) {
    return count_spaces(space, stamp) > 3 && memcmp(space, " - ", 3) != 0;
}

const char *access_log_parse(caskit_bytes line, log_entry *entry) {
    const char *start = line.data;
    const char *end = start + line.size;
    const char *space = memchr(start, ' ', line.size);
    const char *stamp = space && space > start ? find_stamp(space, end) : NULL;
    if (!stamp || count_spaces(start, stamp) < 3) {
        return "it does not begin with CLIENT IDENT USER " STAMP_EXAMPLE " \"REQUEST\"";
    }
    if (has_virtual_host(space, stamp)) {
        return "it seems to begin with a virtual host; remove that with \"cut -d' ' -f2-\"";
    }
    if (memchr(start, '\r', line.size - 1)) {
        return "it has a CR inside; only LF and CRLF end a line";
    }
    if (!parse_stamp(stamp, &entry->time_s)) {
        return "its time is not a date since 1970 in the form " STAMP_EXAMPLE;
    }
    if (!has_request_and_status(stamp + STAMP_SIZE + 2, end)) {
        return "its request is cut off, or has no status after it";
    }
    entry->client = (caskit_bytes){start, (size_t)(space - start)};
    return NULL;
}
