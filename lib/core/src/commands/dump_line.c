#include "commands/dump_line.h"

#include <caskit-private/checks.h>

#include <ctype.h>
#include <stdlib.h>

static void decode_key(ck_key *key, caskit_bytes encoded) {
    const char *text = encoded.data;
    size_t size = 0;
    bool is_printable = true;
    for (size_t i = 0; i < encoded.size && is_printable; i++) {
        char byte = text[i];
        if (byte == '%' && i + 2 < encoded.size && isxdigit((unsigned char)text[i + 1]) &&
            isxdigit((unsigned char)text[i + 2])) {
            byte = (char)strtol((char[]){text[i + 1], text[i + 2], '\0'}, NULL, 16);
            i += 2;
        }
        is_printable = byte > ' ' && byte <= '~' && size < CK_MAX_KEY_SIZE;
        key->text[size++] = byte;
    }
    key->size = is_printable ? (uint8_t)size : 0;
    key->text[key->size] = '\0';
}

/* Versions differ in their other fields. */
bool caskit__dump_line_parse(ck_dumped_key *dumped, caskit_bytes line) {
    bool has_key = false;
    bool has_token = false;
    bool has_expiry = false;
    bool has_size = false;
    dumped->used_s = 0;
    while (line.size > 0) {
        caskit_bytes value = caskit__split(&line, ' ');
        caskit_bytes name = caskit__split(&value, '=');
        if (ck_is_word(name, "key")) {
            decode_key(&dumped->key, value);
            has_key = true;
        } else if (ck_is_word(name, "exp")) {
            dumped->expires_s = 0;
            has_expiry = ck_is_word(value, "-1") || caskit__parse_uint(value, &dumped->expires_s);
        } else if (ck_is_word(name, "la")) {
            caskit__parse_uint(value, &dumped->used_s);
        } else if (ck_is_word(name, "cas")) {
            has_token = caskit__parse_uint(value, &dumped->token);
        } else if (ck_is_word(name, "size")) {
            has_size = caskit__parse_uint(value, &dumped->size);
        }
    }
    return has_key && has_token && has_expiry && has_size;
}
