#include "input/json_record.h"

#include <stdlib.h>
#include <string.h>

#define NOT_WHOLE "it is not a whole JSON object: "
#define SHAPE_ADVICE                                                                               \
    "; each record must be one object, as \"jq -c .\" writes them, or \"jq -c '.[]'\" for an "     \
    "array"

const char *json_record_parse(json_record *record, caskit_bytes text) {
    _Static_assert(JSON_MAX_DEPTH == 2048, "a message names the limit");
    switch (json_parse(&record->parser, text, &record->root)) {
    case JSON_PARSED:
        return NULL;
    case JSON_NOT_AN_OBJECT:
        return "it is not an object in JSON" SHAPE_ADVICE;
    case JSON_CUT_OFF:
        return NOT_WHOLE "it does not end with the object's closing brace" SHAPE_ADVICE;
    case JSON_GOES_ON:
        return NOT_WHOLE "more follows the object's end" SHAPE_ADVICE;
    case JSON_CONTROL_CHARACTER:
        return NOT_WHOLE "a string has a tab or another control character that is not escaped";
    case JSON_BAD_SYNTAX:
        return NOT_WHOLE "a comma, a bracket, a name or a value is wrong, missing or one too many";
    case JSON_TOO_DEEP:
        return "it is nested over the limit of 2048 levels";
    default:
        return "there is not enough memory to parse it";
    }
}

void json_record_clear(json_record *record) {
    json_parser_free(record->parser);
    *record = (json_record){0};
}

static bool ends_step(char character) {
    return character == '.' || character == '\0';
}

/* This and find_element give the child that the start of `path` names, and the length of that
 * start. Of members with one name the last counts, as in jq and Python. */
static const json_value *find_member(const json_value *object, const char *path, size_t *used) {
    const json_value *found = NULL;
    size_t left = strlen(path);
    for (const json_value *member = object->first; member; member = member->next) {
        size_t size = member->name.size;
        if (size <= left && ends_step(path[size]) && memcmp(path, member->name.data, size) == 0 &&
            (!found || size >= *used)) {
            found = member;
            *used = size;
        }
    }
    return found;
}

static const json_value *find_element(const json_value *array, const char *path, size_t *used) {
    *used = strspn(path, "0123456789");
    const json_value *element = *used > 0 && ends_step(path[*used]) ? array->first : NULL;
    for (size_t index = strtoul(path, NULL, 10); element && index > 0; index--) {
        element = element->next;
    }
    return element;
}

const json_value *json_record_find(const json_record *record, const char *path) {
    const json_value *value = record->root;
    for (size_t used = 0; value; path += used + 1) {
        value = value->kind == JSON_ARRAY ? find_element(value, path, &used)
                                          : find_member(value, path, &used);
        if (value && path[used] == '\0') {
            return value->kind == JSON_NULL ? NULL : value;
        }
    }
    return NULL;
}
