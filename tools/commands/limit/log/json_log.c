#include "formats.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static log_text text_of(caskit_bytes bytes) {
    return (log_text){bytes.data, (const char *)bytes.data + bytes.size};
}

static const char *fault_in(json_log *log, const char *key, const char *fault) {
    snprintf(log->fault, sizeof log->fault, "its '%.100s' %s", key, fault);
    return log->fault;
}

static const char *read_client(json_log *log, log_text *client) {
    json_field field = json_record_find(&log->record, log->client_key);
    if (field.kind == JSON_FIELD_INTEGER) {
        snprintf(log->client_digits, sizeof log->client_digits, "%" PRId64, field.integer);
        field.string = CASKIT_STR(log->client_digits);
    } else if (field.kind == JSON_FIELD_REAL) {
        return fault_in(log, log->client_key,
                        "is a number that may be rounded; log it as a string");
    } else if (field.kind == JSON_FIELD_OTHER) {
        return fault_in(log, log->client_key,
                        "is not a string or a number; add .NAME or .0 to reach inside it");
    }
    if (field.string.size == 0) {
        return fault_in(log, log->client_key, "is missing or empty");
    }
    *client = log_client(text_of(field.string));
    return NULL;
}

static const char *read_time(json_log *log, int64_t *time_ms) {
    json_field field = json_record_find(&log->record, log->time_key);
    if (field.kind == JSON_FIELD_MISSING) {
        return fault_in(log, log->time_key, "is missing");
    }
    char digits[48] = "";
    if (field.kind == JSON_FIELD_INTEGER) {
        snprintf(digits, sizeof digits, "%" PRId64, field.integer);
    } else if (field.kind == JSON_FIELD_REAL) {
        /* Rounding to microseconds undoes the error of the binary fraction. */
        snprintf(digits, sizeof digits, "%.6f", field.real);
    }
    log_text text = text_of(field.kind == JSON_FIELD_STRING ? field.string : CASKIT_STR(digits));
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
