/* One JSON object and its values by path, through jansson. */
#ifndef TOOLS_JSON_RECORD_H
#define TOOLS_JSON_RECORD_H

#include "input/buffer.h"

/* Begin with zeros. One record can be parsed into again and again. */
typedef struct json_record {
    struct json_t *root;
    char fault[320];
    bool has_huge_number; /* Beyond an int64_t or a double. Its text may have more to tell. */
} json_record;

typedef enum json_field_kind {
    JSON_FIELD_MISSING, /* Or null. */
    JSON_FIELD_STRING,
    JSON_FIELD_INTEGER,
    /* A number that may be rounded: it has a fraction or an exponent, or the record has an integer
     * beyond 64 bits. */
    JSON_FIELD_REAL,
    JSON_FIELD_OTHER,
} json_field_kind;

typedef struct json_field {
    json_field_kind kind;
    caskit_bytes string; /* Without escapes. It lasts until the record is parsed into again. */
    int64_t integer;
    double real;
    const struct json_t *other;
} json_field;

/* Returns NULL, or why the text is not a JSON object. */
const char *json_record_parse(json_record *record, caskit_bytes text);
void json_record_clear(json_record *record);

/* A path is member names and array indexes between dots, as in "request.addresses.0". A name may
 * have dots of its own; the longest name that fits is taken. */
json_field json_record_find(const json_record *record, const char *path);

/* Appends a JSON_FIELD_OTHER as JSON, with no spaces and with members in order of their names. */
void json_field_write(const json_field *field, byte_buffer *out);

#endif
