/* For a build without jansson: no record is ever parsed. */
#include "input/json_record.h"

const char *json_record_unavailable(void) {
    return "this caskit was built without jansson, so it cannot read JSON; build it with "
           "-Djansson=enabled";
}

const char *json_record_parse(json_record *record, caskit_bytes text) {
    (void)record, (void)text;
    return json_record_unavailable();
}

void json_record_clear(json_record *record) {
    (void)record;
}

json_field json_record_find(const json_record *record, const char *path) {
    (void)record, (void)path;
    return (json_field){.kind = JSON_FIELD_MISSING};
}

void json_field_write(const json_field *field, byte_buffer *out) {
    (void)field, (void)out;
}
