/* The command's readers of keys, sizes and rates. */
#include "fuzz.h"

#include "cli/quantity.h"
#include "input/csv_key.h"
#include "input/json_key.h"

#include <stdlib.h>
#include <string.h>

static const char *names[] = {"a", "b.0"};

/* The key of an array is JSON, which gives the same key when it is read again. */
FUZZ_TARGET(json_key) {
    const key_fields paths = {names, 1 + input.size % 2};
    json_key_reader reader = {0};
    record_key key = {0}, again = {0};
    byte_buffer record = {0};
    if (json_key_read(&reader, &paths, input, &key) == KEY_FOUND && paths.count == 1 &&
        json_record_find(&reader.record, "a")->kind == JSON_ARRAY) {
        buffer_append_text(&record, "{\"a\":");
        buffer_append(&record, key.bytes.data, key.bytes.size);
        buffer_append_text(&record, "}");
        fuzz_check(json_key_read(&reader, &paths, buffer_bytes(&record), &again) == KEY_FOUND);
        fuzz_check(buffer_equals(&key.bytes, buffer_bytes(&again.bytes)));
    }
    json_key_reader_free(&reader);
    buffer_free(&key.bytes);
    buffer_free(&again.bytes);
    buffer_free(&record);
}

FUZZ_TARGET(csv_key) {
    const key_fields columns = {names, 1 + input.size % 2};
    csv_key_reader *reader =
        csv_key_reader_new(&columns, 0, (csv_quotes)(input.size % 3), input.size % 5 / 2, true);
    record_key key = {0};
    size_t headers = 0;
    key_outcome outcome = KEY_NO_RECORD;
    const char *next = input.data;
    for (size_t left = input.size; reader && left > 0 && outcome != KEY_BAD_RECORD;) {
        const char *feed = memchr(next, '\n', left);
        size_t size = feed ? (size_t)(feed - next) + 1 : left;
        outcome = csv_key_read(reader, (caskit_bytes){next, size}, &key);
        headers += outcome == KEY_HEADER;
        fuzz_check(outcome != KEY_NO_MEMORY && headers <= 1);
        fuzz_check(outcome != KEY_FOUND || (headers == 1 && key.bytes.size > 0));
        next += size;
        left -= size;
    }
    csv_key_reader_free(reader);
    buffer_free(&key.bytes);
}

FUZZ_TARGET(quantity) {
    char *text = fuzz_text(input);
    uint64_t count, bytes;
    double rate;
    if (quantity_parse_count(text, &count) && !strchr(text, 'B')) {
        fuzz_check(quantity_parse_bytes(text, &bytes) && bytes == count);
    }
    quantity_parse_rate(text, &rate);
    free(text);
}
