#include "access_log.h"

#include <string.h>

static const char utf8_bom[] = "\xef\xbb\xbf";

/* Files that were joined with `cat` bring their leading NULs and byte-order marks along. */
static log_text trimmed(caskit_bytes bytes) {
    log_text line = {bytes.data, (const char *)bytes.data + bytes.size};
    while (line.start < line.end && strchr(" \t", *line.start)) {
        line.start++; /* strchr finds a NUL too. */
    }
    if (log_text_begins(line, utf8_bom)) {
        line.start += strlen(utf8_bom);
    }
    while (line.start < line.end && line.end[-1] == '\r') {
        line.end--;
    }
    return line;
}

/* AWS's load balancers write "TYPE TIME BALANCER CLIENT:PORT", and the classic one has no TYPE. */
static bool parse_load_balancer(log_text line, log_entry *entry) {
    log_text time = log_take_field(&line);
    if (!log_text_has(time, ":")) {
        time = log_take_field(&line);
    }
    log_take_field(&line);
    return log_client_before_port(log_take_field(&line), &entry->client) &&
           log_parse_date(time, &entry->time_ms);
}

static bool begins_with_date_and_time(log_text line) {
    log_text both = log_take_field(&line);
    both.end = log_take_field(&line).end;
    int64_t time_ms;
    return log_parse_date(both, &time_ms);
}

static bool is_from_error_log(log_text line) {
    static const char *const levels[] = {"error] ", "warn] ", "notice] ", "info] ",
                                         "debug] ", "crit] ", "alert] ",  "emerg] "};
    for (size_t i = 0; i < sizeof levels / sizeof levels[0]; i++) {
        if (log_text_has(line, levels[i])) {
            return true;
        }
    }
    return false;
}

/* For a line that no reader took: what it seems to be, or NULL. */
static const char *diagnose(log_text line) {
    if (*line.start == '{' || log_text_begins(line, "[{")) {
        return "it is JSON; name its fields with --client-key and --time-key";
    }
    if (memchr(line.start, '\0', log_text_size(line))) {
        return "it has NUL bytes inside, as UTF-16 and binary files do";
    }
    if (is_from_error_log(line)) {
        return "it is from an error log, not an access log";
    }
    if (log_text_has(line, "]: Connect from ")) {
        return "it is in HAProxy's default format, which has no full date; use 'option httplog'";
    }
    if (begins_with_date_and_time(line)) {
        return "it begins with a date, but no '#Fields:' line has named the columns";
    }
    return NULL;
}

static const char *parse_text(const access_log *log, log_text line, log_entry *entry) {
    if (memchr(line.start, '\r', log_text_size(line))) {
        return "it has a CR inside; only LF and CRLF end a line";
    }
    if (log->w3c.count > 0) {
        return w3c_log_parse(&log->w3c, line, entry);
    }
    if (parse_load_balancer(line, entry)) {
        return NULL;
    }
    /* A JSON string may hold a whole log line, as Docker's do. */
    const char *fault = *line.start == '{' ? "" : bracketed_log_parse(line, entry);
    const char *likelier_cause = fault ? diagnose(line) : NULL;
    return likelier_cause ? likelier_cause : fault;
}

/* W3C logs begin with lines such as "#Version: 1.0". */
static bool take_directive(access_log *log, log_text line) {
    log_text name = log_take_field(&line);
    if (log_text_is(name, "#Fields:")) {
        log->w3c = w3c_log_columns(line);
    }
    return log_text_begins(name, "#") && name.end[-1] == ':';
}

log_line_kind access_log_parse(access_log *log, caskit_bytes line, log_entry *entry,
                               const char **fault) {
    log_text text = trimmed(line);
    if (log_text_size(text) == 0 || take_directive(log, text)) {
        return LOG_IGNORED;
    }
    *fault = log->json.client_key ? json_log_parse(&log->json, text, entry)
                                  : parse_text(log, text, entry);
    return *fault ? LOG_UNREADABLE : LOG_REQUEST;
}

void access_log_clear(access_log *log) {
    json_record_clear(&log->json.record);
    buffer_free(&log->json.client_digits);
    buffer_free(&log->json.time_digits);
}
