/* One JSON object and its values by path. */
#ifndef TOOLS_JSON_RECORD_H
#define TOOLS_JSON_RECORD_H

#include "input/json_parser.h"

/* For the end of a message on a value with `has_bad_escape`. */
#define JSON_BAD_ESCAPE "has half a surrogate pair, or an escape that JSON does not know"

/* Begin with zeros. One record can be parsed into again and again. */
typedef struct json_record {
    json_parser *parser;
    const json_value *root;
} json_record;

/* Returns NULL, or why the text is not a JSON object. */
const char *json_record_parse(json_record *record, caskit_bytes text);
void json_record_clear(json_record *record);

/* A path is member names and array indexes between dots, as in "request.addresses.0". A name may
 * have dots of its own; the longest name that fits is taken. NULL if the value is missing or null.
 */
const json_value *json_record_find(const json_record *record, const char *path);

#endif
