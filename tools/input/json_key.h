/* The key of a JSON record. Equal values give one key, however they are written. */
#ifndef TOOLS_JSON_KEY_H
#define TOOLS_JSON_KEY_H

#include "input/json_record.h"
#include "input/keys.h"

/* Begin with zeros. */
typedef struct json_key_reader {
    json_record record;
    byte_buffer value;
} json_key_reader;

key_outcome json_key_read(json_key_reader *self, const key_fields *paths, caskit_bytes record,
                          record_key *key);
void json_key_reader_free(json_key_reader *self);

#endif
