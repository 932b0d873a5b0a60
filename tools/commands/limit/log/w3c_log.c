/* The W3C extended format, which IIS and CloudFront write. */
#include "formats.h"

#include <stdio.h>

w3c_columns w3c_log_columns(log_text names) {
    w3c_columns columns = {0};
    for (log_text name = log_take_field(&names); log_text_size(name) > 0;
         name = log_take_field(&names)) {
        columns.count++;
        columns.date = log_text_is(name, "date") ? columns.count : columns.date;
        columns.time = log_text_is(name, "time") ? columns.count : columns.time;
        columns.client = log_text_is(name, "c-ip") ? columns.count : columns.client;
    }
    return columns;
}

const char *w3c_log_parse(const w3c_columns *columns, log_text line, log_entry *entry) {
    if (columns->date == 0 || columns->time == 0 || columns->client == 0) {
        return "the '#Fields:' line before it lacks date, time or c-ip";
    }
    log_text date = line;
    log_text time = line;
    for (size_t column = 1; column <= columns->count; column++) {
        log_text field = log_take_field(&line);
        if (log_text_size(field) == 0) {
            return "it has fewer columns than the '#Fields:' line before it";
        }
        date = column == columns->date ? field : date;
        time = column == columns->time ? field : time;
        if (column == columns->client) {
            entry->client = log_client(field);
        }
    }
    char stamp[80];
    int size = snprintf(stamp, sizeof stamp, "%.*s %.*s", (int)log_text_size(date), date.start,
                        (int)log_text_size(time), time.start);
    if (size >= (int)sizeof stamp ||
        !log_parse_date((log_text){stamp, stamp + size}, &entry->time_ms)) {
        return "its date and time are not in the form 2000-10-10 13:55:36";
    }
    return log_is_address(entry->client) ? NULL : "its c-ip column is not an address";
}
