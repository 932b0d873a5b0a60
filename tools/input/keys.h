/* What the readers of JSON keys and of CSV keys share. */
#ifndef TOOLS_KEYS_H
#define TOOLS_KEYS_H

#include "input/buffer.h"

/* The paths or column names that make up a key. */
typedef struct key_fields {
    const char **names;
    size_t count;
} key_fields;

typedef enum key_outcome {
    KEY_FOUND,
    KEY_MISSING,
    KEY_HEADER,     /* The first CSV header. */
    KEY_NO_RECORD,  /* A blank line, a row above a CSV header, or a header that came before. */
    KEY_UNFINISHED, /* The record goes on in the next line. */
    KEY_BAD_RECORD,
    KEY_NO_MEMORY,
} key_outcome;

/* Begin with zeros. One can be used for record after record. */
typedef struct record_key {
    byte_buffer bytes; /* After KEY_FOUND. */
    char cause[640];   /* After KEY_MISSING or KEY_BAD_RECORD. */
} record_key;

/* Call this for each field in turn. One field is the key as it is. Several are joined by tabs, and
 * their own backslashes, tabs, LFs and CRs are escaped, so that no two lists give one key. */
void key_add_field(record_key *key, const key_fields *fields, size_t index, caskit_bytes value);

/* Sets the cause, and returns `outcome`. */
key_outcome key_fail(record_key *key, key_outcome outcome, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
