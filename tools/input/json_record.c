#include "input/json_record.h"

#include <jansson.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SHAPE_ADVICE                                                                               \
    "; each record must be one object, as \"jq -c .\" writes them, or \"jq -c '.[]'\" for an "     \
    "array"

static const char *describe_fault(json_record *record, const json_error_t *error) {
    enum json_error_code code = json_error_code(error);
    bool is_misshapen =
        code == json_error_premature_end_of_input || code == json_error_end_of_input_expected;
    if (code == json_error_stack_overflow) {
        snprintf(record->fault, sizeof record->fault, "it is nested over the limit of %d levels",
                 JSON_PARSER_MAX_DEPTH);
    } else {
        snprintf(record->fault, sizeof record->fault, "it is not a whole JSON object: %s%s",
                 error->text, is_misshapen ? SHAPE_ADVICE : "");
    }
    return record->fault;
}

const char *json_record_parse(json_record *record, caskit_bytes text) {
    json_record_clear(record);
    json_error_t error;
    size_t flags = JSON_ALLOW_NUL | JSON_DECODE_ANY;
    errno = 0;
    record->root = json_loadb(text.data, text.size, flags, &error);
    record->has_huge_number =
        !record->root && json_error_code(&error) == json_error_numeric_overflow;
    /* A huge integer in some other member must not cost the record. */
    if (record->has_huge_number) {
        record->root = json_loadb(text.data, text.size, flags | JSON_DECODE_INT_AS_REAL, &error);
    }
    if (!record->root) {
        /* jansson itself reports a failed allocation as bad syntax, or with no text. */
        return errno == ENOMEM ? "there is not enough memory to parse it"
                               : describe_fault(record, &error);
    }
    return json_is_object(record->root) ? NULL : "it is JSON, but not an object" SHAPE_ADVICE;
}

void json_record_clear(json_record *record) {
    json_decref(record->root);
    record->root = NULL;
}

static bool ends_step(char character) {
    return character == '.' || character == '\0';
}

/* Each of these two gives the child that the start of `path` names, and the length of that start.
 */
static json_t *find_member(json_t *object, const char *path, size_t *used) {
    json_t *found = NULL;
    const char *name;
    json_t *member;
    json_object_foreach(object, name, member) {
        size_t size = strlen(name);
        if (strncmp(path, name, size) == 0 && ends_step(path[size]) && (!found || size > *used)) {
            found = member;
            *used = size;
        }
    }
    return found;
}

static json_t *find_element(const json_t *array, const char *path, size_t *used) {
    *used = strspn(path, "0123456789");
    return *used > 0 && ends_step(path[*used]) ? json_array_get(array, strtoul(path, NULL, 10))
                                               : NULL;
}

static json_t *follow(json_t *value, const char *path) {
    for (size_t used = 0; value; path += used + 1) {
        value = json_is_array(value) ? find_element(value, path, &used)
                                     : find_member(value, path, &used);
        if (!value || path[used] == '\0') {
            break;
        }
    }
    return value;
}

json_field json_record_find(const json_record *record, const char *path) {
    const json_t *value = follow(record->root, path);
    switch (value ? json_typeof(value) : JSON_NULL) {
    case JSON_NULL:
        return (json_field){.kind = JSON_FIELD_MISSING};
    case JSON_STRING:
        return (json_field){.kind = JSON_FIELD_STRING,
                            .string = {json_string_value(value), json_string_length(value)}};
    case JSON_INTEGER:
        return (json_field){.kind = JSON_FIELD_INTEGER, .integer = json_integer_value(value)};
    case JSON_REAL:
        return (json_field){.kind = JSON_FIELD_REAL, .real = json_real_value(value)};
    default:
        return (json_field){.kind = JSON_FIELD_OTHER, .other = value};
    }
}

static int append_json(const char *text, size_t size, void *out) {
    buffer_append(out, text, size);
    return 0;
}

void json_field_write(const json_field *field, byte_buffer *out) {
    size_t flags = JSON_ENCODE_ANY | JSON_COMPACT | JSON_SORT_KEYS;
    if (json_dump_callback(field->other, append_json, out, flags) != 0) {
        out->failed = true;
    }
}
