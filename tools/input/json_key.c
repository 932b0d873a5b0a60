#include "input/json_key.h"

#include "input/json_numbers.h"
#include "input/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Whether it is a blank line, a line of comment or a fence. */
static bool is_filler(caskit_bytes record) {
    const unsigned char *text = record.data;
    size_t spaces = 0;
    while (spaces < record.size && isspace(text[spaces])) {
        spaces++;
    }
    bool is_comment = record.size >= spaces + 2 && text[spaces] == '/' && text[spaces + 1] == '/';
    return spaces == record.size ||
           ((is_comment || text_is_fence(record)) && !memchr(text, '\n', record.size));
}

/* jq's ".id" is taken for "id". */
static const json_value *find_field(const json_record *record, const char *path) {
    const json_value *field = json_record_find(record, path);
    return !field && path[0] == '.' ? json_record_find(record, path + 1) : field;
}

static bool has_bad_escape(const json_value *value) {
    bool found = value->has_bad_escape;
    for (const json_value *child = value->first; child && !found; child = child->next) {
        found = has_bad_escape(child);
    }
    return found;
}

/* This and what follows spell an array or an object as a key. Filters keep such keys, so the
 * spelling must never change. */
static void write_string(byte_buffer *out, caskit_bytes text) {
    static const char special[] = "\"\\\b\f\n\r\t";
    buffer_append_text(out, "\"");
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = ((const unsigned char *)text.data)[i];
        const char *found = memchr(special, byte, sizeof special - 1);
        char spelling[8] = {(char)byte};
        if (found) {
            snprintf(spelling, sizeof spelling, "\\%c", "\"\\bfnrt"[found - special]);
        } else if (byte < ' ') {
            snprintf(spelling, sizeof spelling, "\\u%04X", byte);
        }
        buffer_append_text(out, spelling);
    }
    buffer_append_text(out, "\"");
}

typedef struct placed_member {
    const json_value *value;
    size_t place;
} placed_member;

static int compare_names(caskit_bytes a, caskit_bytes b) {
    int order = memcmp(a.data, b.data, MIN(a.size, b.size));
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

/* Of members with one name, the last comes first. */
static int compare_members(const void *first, const void *second) {
    const placed_member *a = first;
    const placed_member *b = second;
    int order = compare_names(a->value->name, b->value->name);
    return order != 0 ? order : (a->place < b->place) - (a->place > b->place);
}

static void write_value(byte_buffer *out, const json_value *value);

static void write_members(byte_buffer *out, const json_value *object) {
    byte_buffer list = {0};
    for (const json_value *member = object->first; member; member = member->next) {
        buffer_append(&list, &(placed_member){member, list.size}, sizeof(placed_member));
    }
    placed_member *members = (placed_member *)list.data;
    size_t count = list.size / sizeof *members;
    if (count > 1) {
        qsort(members, count, sizeof *members, compare_members);
    }
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_names(members[i - 1].value->name, members[i].value->name) != 0) {
            buffer_append(out, ",", i > 0);
            write_string(out, members[i].value->name);
            buffer_append_text(out, ":");
            write_value(out, members[i].value);
        }
    }
    out->failed |= list.failed;
    buffer_free(&list);
}

static void write_value(byte_buffer *out, const json_value *value) {
    switch (value->kind) {
    case JSON_OBJECT:
        buffer_append_text(out, "{");
        write_members(out, value);
        buffer_append_text(out, "}");
        break;
    case JSON_ARRAY:
        buffer_append_text(out, "[");
        for (const json_value *element = value->first; element; element = element->next) {
            write_value(out, element);
            buffer_append(out, ",", element->next != NULL);
        }
        buffer_append_text(out, "]");
        break;
    case JSON_STRING:
        write_string(out, value->text);
        break;
    case JSON_NUMBER:
        buffer_append_text(out, "\"");
        json_number_write(out, value->text);
        buffer_append_text(out, "\"");
        break;
    default:
        buffer_append(out, value->text.data, value->text.size);
    }
}

/* A number and the string of its digits are one value. */
static caskit_bytes field_text(json_key_reader *self, const json_value *field) {
    if (field->kind == JSON_STRING) {
        return field->text;
    }
    self->value.size = 0;
    if (field->kind == JSON_NUMBER) {
        json_number_write(&self->value, field->text);
    } else {
        write_value(&self->value, field);
    }
    return buffer_bytes(&self->value);
}

key_outcome json_key_read(json_key_reader *self, const key_fields *paths, caskit_bytes record,
                          record_key *key) {
    if (is_filler(record)) {
        return KEY_NO_RECORD;
    }
    const char *fault = json_record_parse(&self->record, record);
    if (fault) {
        return key_fail(key, KEY_BAD_RECORD, "%s", fault);
    }
    for (size_t i = 0; i < paths->count; i++) {
        const json_value *field = find_field(&self->record, paths->names[i]);
        if (!field) {
            return key_fail(key, KEY_MISSING, "'%s' is missing or null", paths->names[i]);
        }
        if (has_bad_escape(field)) {
            return key_fail(key, KEY_BAD_RECORD, "'%s' " JSON_BAD_ESCAPE, paths->names[i]);
        }
        key_add_field(key, paths, i, field_text(self, field));
    }
    return self->value.failed ? KEY_NO_MEMORY : KEY_FOUND;
}

void json_key_reader_free(json_key_reader *self) {
    json_record_clear(&self->record);
    buffer_free(&self->value);
}
