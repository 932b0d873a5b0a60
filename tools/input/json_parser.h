/* Turns the text of a JSON object into a tree of values, through simdjson. */
#ifndef TOOLS_JSON_PARSER_H
#define TOOLS_JSON_PARSER_H

#include <caskit/base.h>

#include <stdbool.h>

#define JSON_MAX_DEPTH 2048

typedef enum json_kind {
    JSON_NULL,
    JSON_BOOLEAN,
    JSON_NUMBER, /* Also NaN and Infinity, as Python writes them. */
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
} json_kind;

typedef struct json_value {
    json_kind kind;
    /* Its name or text has half a surrogate pair or an unknown escape, and is left empty. That
     * matters only to a caller who needs this value. */
    bool has_bad_escape;
    caskit_bytes name; /* Of a member. */
    /* A string without its escapes, in which bytes that are not UTF-8 stay as they are. A number,
     * true, false or null as it was written. */
    caskit_bytes text;
    const struct json_value *first; /* Of an array's elements or an object's members. */
    const struct json_value *next;
} json_value;

typedef enum json_outcome {
    JSON_PARSED,
    JSON_NOT_AN_OBJECT,
    JSON_CUT_OFF,
    JSON_GOES_ON, /* After the end of the object. */
    JSON_CONTROL_CHARACTER,
    JSON_BAD_SYNTAX,
    JSON_TOO_DEEP,
    JSON_NO_MEMORY,
} json_outcome;

typedef struct json_parser json_parser;

/* Makes the parser if it is NULL. The values last until it is used again. */
json_outcome json_parse(json_parser **parser, caskit_bytes text, const json_value **root);
void json_parser_free(json_parser *parser);

#endif
