#include "input/json_key.h"

#include "input/json_numbers.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

static bool is_blank(caskit_bytes record) {
    const unsigned char *text = record.data;
    size_t spaces = 0;
    while (spaces < record.size && isspace(text[spaces])) {
        spaces++;
    }
    return spaces == record.size;
}

/* jq's ".id" is taken for "id". */
static json_field find_field(const json_record *record, const char *path) {
    json_field field = json_record_find(record, path);
    return field.kind == JSON_FIELD_MISSING && path[0] == '.' ? json_record_find(record, path + 1)
                                                              : field;
}

/* A number and the string of its digits are one value. */
static caskit_bytes field_text(json_key_reader *self, const json_field *field) {
    if (field->kind == JSON_FIELD_STRING) {
        return field->string;
    }
    self->value.size = 0;
    if (field->kind == JSON_FIELD_INTEGER) {
        char digits[24];
        snprintf(digits, sizeof digits, "%" PRId64, field->integer);
        buffer_append_text(&self->value, digits);
    } else {
        json_field_write(field, &self->value);
    }
    return buffer_bytes(&self->value);
}

static key_outcome parse(json_key_reader *self, caskit_bytes text, record_key *key) {
    const char *fault = json_record_parse(&self->record, text);
    return fault ? key_fail(key, KEY_BAD_RECORD, "%s", fault) : KEY_FOUND;
}

static key_outcome parse_exactly(json_key_reader *self, caskit_bytes record, record_key *key) {
    self->requoted.size = 0;
    json_quote_numbers(&self->requoted, record);
    return self->requoted.failed ? KEY_NO_MEMORY : parse(self, buffer_bytes(&self->requoted), key);
}

key_outcome json_key_read(json_key_reader *self, const key_fields *paths, caskit_bytes record,
                          record_key *key) {
    if (is_blank(record)) {
        return KEY_NO_RECORD;
    }
    key_outcome outcome = parse(self, record, key);
    bool is_exact = self->record.has_huge_number;
    if (is_exact) {
        outcome = parse_exactly(self, record, key);
    }
    for (size_t i = 0; i < paths->count && outcome == KEY_FOUND;) {
        json_field field = find_field(&self->record, paths->names[i]);
        if (field.kind == JSON_FIELD_MISSING) {
            outcome = key_fail(key, KEY_MISSING, "'%s' is missing or null", paths->names[i]);
        } else if (!is_exact && (field.kind == JSON_FIELD_REAL || field.kind == JSON_FIELD_OTHER)) {
            is_exact = true;
            outcome = parse_exactly(self, record, key);
        } else {
            key_add_field(key, paths, i++, field_text(self, &field));
        }
    }
    return self->value.failed ? KEY_NO_MEMORY : outcome;
}

void json_key_reader_free(json_key_reader *self) {
    json_record_clear(&self->record);
    buffer_free(&self->requoted);
    buffer_free(&self->value);
}
