/*
 * The project's only C++, since simdjson has no C interface. Its On-Demand parser checks the
 * structure and leaves each string and number to the caller, so an odd one need not cost the
 * record.
 */
extern "C" {
#include "input/json_parser.h"

#include "input/json_numbers.h"
}

#include <simdjson.h>

#include <algorithm>
#include <deque>
#include <vector>

namespace ondemand = simdjson::ondemand;

struct json_parser {
    ondemand::parser simdjson;
    std::vector<char> padded;
    std::deque<json_value> values; /* A deque, since growing must not move them. */
    std::deque<json_value>::iterator unused;
};

static caskit_bytes bytes_of(std::string_view text) {
    return {text.data(), text.size()};
}

static json_value *new_value(json_parser *self) {
    if (self->unused == self->values.end()) {
        self->unused = self->values.emplace(self->unused);
    }
    json_value *value = &*self->unused++;
    *value = {JSON_NULL, false, {"", 0}, {"", 0}, nullptr, nullptr};
    return value;
}

static void take_string(simdjson::simdjson_result<std::string_view> string, caskit_bytes *place,
                        json_value *value) {
    if (string.error()) {
        value->has_bad_escape = true;
    } else {
        *place = bytes_of(string.value_unsafe());
    }
}

/* A number is never converted, so that it stays exact at any size. */
static json_outcome read_word(std::string_view word, json_value *value) {
    word = word.substr(0, word.find_last_not_of(" \t\r\n") + 1);
    value->text = bytes_of(word);
    if (json_is_number(value->text) || word == "NaN" || word == "Infinity" || word == "-Infinity") {
        value->kind = JSON_NUMBER;
    } else if (word == "true" || word == "false") {
        value->kind = JSON_BOOLEAN;
    } else if (word != "null") {
        return JSON_BAD_SYNTAX;
    }
    return JSON_PARSED;
}

static json_outcome read_value(json_parser *self, ondemand::value source, json_value *value,
                               int depth);

static json_outcome read_object(json_parser *self, ondemand::object members, json_value *object,
                                int depth) {
    object->kind = JSON_OBJECT;
    const json_value **link = &object->first;
    for (auto member : members) {
        if (member.error()) {
            return JSON_BAD_SYNTAX;
        }
        json_value *value = new_value(self);
        take_string(member.unescaped_key(), &value->name, value);
        if (json_outcome fault =
                read_value(self, member.value_unsafe().value(), value, depth + 1)) {
            return fault;
        }
        *link = value;
        link = &value->next;
    }
    return JSON_PARSED;
}

static json_outcome read_array(json_parser *self, ondemand::array elements, json_value *array,
                               int depth) {
    array->kind = JSON_ARRAY;
    const json_value **link = &array->first;
    for (auto element : elements) {
        if (element.error()) {
            return JSON_BAD_SYNTAX;
        }
        json_value *value = new_value(self);
        if (json_outcome fault = read_value(self, element.value_unsafe(), value, depth + 1)) {
            return fault;
        }
        *link = value;
        link = &value->next;
    }
    return JSON_PARSED;
}

static json_outcome read_value(json_parser *self, ondemand::value source, json_value *value,
                               int depth) {
    if (depth > JSON_MAX_DEPTH) {
        return JSON_TOO_DEEP;
    }
    std::string_view token = source.raw_json_token();
    ondemand::object members;
    ondemand::array elements;
    switch (*token.data()) {
    case '{':
        return source.get(members) ? JSON_BAD_SYNTAX : read_object(self, members, value, depth);
    case '[':
        return source.get(elements) ? JSON_BAD_SYNTAX : read_array(self, elements, value, depth);
    case '"':
        value->kind = JSON_STRING;
        take_string(source.get_string(), &value->text, value);
        return JSON_PARSED;
    default:
        return read_word(token, value);
    }
}

/* The first pass finds where the tokens are, and refuses any text that is not UTF-8. So such text
 * gets a second try with its high bytes hidden, which are put back before any string is read. */
static simdjson::error_code find_tokens(json_parser *self, std::string_view text,
                                        ondemand::document *document) {
    self->padded.resize(std::max(self->padded.size(), text.size() + simdjson::SIMDJSON_PADDING));
    char *copy = self->padded.data();
    std::fill_n(std::copy(text.begin(), text.end(), copy), simdjson::SIMDJSON_PADDING, ' ');
    simdjson::padded_string_view view(copy, text.size(), self->padded.size());
    simdjson::error_code error = self->simdjson.iterate(view).get(*document);
    if (error == simdjson::UTF8_ERROR) {
        std::replace_if(
            copy, copy + text.size(), [](char byte) { return byte & 0x80; }, '?');
        error = self->simdjson.iterate(view).get(*document);
        std::copy(text.begin(), text.end(), copy);
    }
    return error;
}

static json_outcome outcome_of(simdjson::error_code error) {
    switch (error) {
    case simdjson::INCORRECT_TYPE:
    case simdjson::EMPTY:
        return JSON_NOT_AN_OBJECT;
    case simdjson::INCOMPLETE_ARRAY_OR_OBJECT:
    case simdjson::UNCLOSED_STRING:
        return JSON_CUT_OFF;
    case simdjson::UNESCAPED_CHARS:
        return JSON_CONTROL_CHARACTER;
    case simdjson::MEMALLOC:
        return JSON_NO_MEMORY;
    default:
        return JSON_BAD_SYNTAX;
    }
}

static json_outcome parse(json_parser *self, std::string_view text, const json_value **root) {
    ondemand::document document;
    ondemand::object members;
    simdjson::error_code error = simdjson::SUCCESS;
    if (self->simdjson.capacity() <= text.size()) {
        error = self->simdjson.allocate(text.size() + text.size() / 4 + 1, JSON_MAX_DEPTH + 2);
    }
    if (error || (error = find_tokens(self, text, &document)) || (error = document.get(members))) {
        return outcome_of(error);
    }
    self->unused = self->values.begin();
    json_value *object = new_value(self);
    if (json_outcome fault = read_object(self, members, object, 1)) {
        return fault;
    }
    *root = object;
    return document.current_location().error() ? JSON_PARSED : JSON_GOES_ON;
}

json_outcome json_parse(json_parser **parser, caskit_bytes text, const json_value **root) {
    try {
        *parser = *parser ? *parser : new json_parser;
        return parse(*parser, {static_cast<const char *>(text.data), text.size}, root);
    } catch (const std::bad_alloc &) {
        return JSON_NO_MEMORY;
    }
}

void json_parser_free(json_parser *parser) {
    delete parser;
}
