#include "formats.h"

#include "input/json_numbers.h"

#include <stdio.h>
#include <string.h>

static log_text text_of(caskit_bytes bytes) {
    return (log_text){bytes.data, (const char *)bytes.data + bytes.size};
}

static const char *fault_in(json_log *log, const char *key, const char *fault) {
    snprintf(log->fault, sizeof log->fault, "its '%.100s' %s", key, fault);
    return log->fault;
}

/* A number is spelled out, so that equal ones name one client and 1.7e9 is a time. */
static log_text scalar_text(const json_value *field, byte_buffer *digits) {
    if (field->kind != JSON_NUMBER) {
        return text_of(field->text);
    }
    digits->size = 0;
    json_number_write(digits, field->text);
    return text_of(buffer_bytes(digits));
}

static const char *read_client(json_log *log, log_text *client) {
    const json_value *field = json_record_find(&log->record, log->client_key);
    if (field && field->has_bad_escape) {
        return fault_in(log, log->client_key, JSON_BAD_ESCAPE);
    }
    if (field && field->kind != JSON_STRING && field->kind != JSON_NUMBER) {
        return fault_in(log, log->client_key,
                        "is not a string or a number; add .NAME or .0 to reach inside it");
    }
    if (!field || field->text.size == 0) {
        return fault_in(log, log->client_key, "is missing or empty");
    }
    *client = log_client(scalar_text(field, &log->client_digits));
    return log->client_digits.failed ? "there is not enough memory to read it" : NULL;
}

static const char *read_time(json_log *log, int64_t *time_ms) {
    const json_value *field = json_record_find(&log->record, log->time_key);
    if (!field) {
        return fault_in(log, log->time_key, "is missing");
    }
    log_text text = scalar_text(field, &log->time_digits);
    return log_parse_epoch(text, time_ms) || log_parse_date(text, time_ms)
               ? NULL
               : fault_in(log, log->time_key,
                          "is neither a time such as 2000-10-10T13:55:36Z nor a number since 1970");
}

const char *json_log_parse(json_log *log, log_text line, log_entry *entry) {
    const char *fault =
        json_record_parse(&log->record, (caskit_bytes){line.start, log_text_size(line)});
    if (fault && (*line.start == '[' || log_text_is(line, "{"))) {
        return "a JSON log has one object on each line; 'jq -c .' joins an object's lines, and "
               "\"jq -c '.[]'\" splits an array";
    }
    fault = fault ? fault : read_client(log, &entry->client);
    return fault ? fault : read_time(log, &entry->time_ms);
}
