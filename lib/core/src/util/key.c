#include <caskit-private/key.h>

#include <caskit-private/checks.h>
#include <caskit-private/hash.h>

#include <stdlib.h>
#include <string.h>

/* With the kind and two numbers, three parts of this size fill 244 of a key's 250 bytes. */
enum {
    MAX_PART_SIZE = 1 + 2 * CK_DIGEST_SIZE
};

static const char hex_digits[] = "0123456789abcdef";

static void put(ck_key *key, char character) {
    key->text[key->size++] = character;
    key->text[key->size] = '\0';
}

static void put_hex(ck_key *key, unsigned char byte) {
    put(key, hex_digits[byte >> 4]);
    put(key, hex_digits[byte & 15]);
}

static bool is_plain(unsigned char byte) {
    return byte > ' ' && byte <= '~' && byte != ':' && byte != '%' && byte != '#';
}

/* It stops counting once the part is too long. */
static size_t escaped_size(caskit_bytes part) {
    const unsigned char *bytes = part.data;
    size_t size = 0;
    for (size_t i = 0; i < part.size && size <= MAX_PART_SIZE; i++) {
        size += is_plain(bytes[i]) ? 1 : 3;
    }
    return size;
}

static void add_part(ck_key *key, caskit_bytes part) {
    put(key, ':');
    size_t size = escaped_size(part);
    if (size > MAX_PART_SIZE) {
        unsigned char digest[CK_DIGEST_SIZE];
        caskit__digest(part, digest);
        put(key, '#');
        for (size_t i = 0; i < sizeof digest; i++) {
            put_hex(key, digest[i]);
        }
        return;
    }
    if (size > 0 && size == part.size) {
        memcpy(key->text + key->size, part.data, size);
        key->size += (uint8_t)size;
        key->text[key->size] = '\0';
        return;
    }
    const unsigned char *bytes = part.data;
    for (size_t i = 0; i < part.size; i++) {
        if (is_plain(bytes[i])) {
            put(key, (char)bytes[i]);
        } else {
            put(key, '%');
            put_hex(key, bytes[i]);
        }
    }
}

caskit_status caskit__key_root(ck_key *key, caskit_bytes key_namespace, caskit_error *error) {
    static const ck_key root = {.size = 2, .text = "ck"};
    return caskit__key_member(key, &root, key_namespace, "namespace", error);
}

caskit_status caskit__key_member(ck_key *key, const ck_key *family, caskit_bytes name,
                                 const char *what, caskit_error *error) {
    CK_TRY(caskit__check_name(name, what, error));
    key->size = family->size;
    memcpy(key->text, family->text, family->size);
    add_part(key, name);
    return CASKIT_OK;
}

caskit_bytes caskit__name_in_key(const ck_key *member, const ck_key *family,
                                 unsigned char room[CK_MAX_KEY_SIZE]) {
    size_t size = 0;
    for (size_t at = family->size + 1U; at < member->size; at++) {
        const char *text = &member->text[at];
        if (text[0] == '%' && strspn(text + 1, hex_digits) >= 2) {
            room[size++] = (unsigned char)(strtoul((char[]){text[1], text[2], '\0'}, NULL, 16));
            at += 2;
        } else {
            room[size++] = (unsigned char)text[0];
        }
    }
    return (caskit_bytes){room, size};
}

void caskit__key_add_number(ck_key *key, uint64_t number) {
    char *next = key->text + key->size;
    *next++ = ':';
    for (int shift = (63 - __builtin_clzll(number | 1)) / 4 * 4; shift >= 0; shift -= 4) {
        *next++ = hex_digits[number >> shift & 15];
    }
    *next = '\0';
    key->size = (uint8_t)(next - key->text);
}

bool caskit__key_equal(const ck_key *a, const ck_key *b) {
    return caskit__bytes_equal(caskit__key_bytes(a), caskit__key_bytes(b));
}

bool caskit__key_lies_under(const ck_key *key, const ck_key *prefix) {
    return key->size >= prefix->size && memcmp(key->text, prefix->text, prefix->size) == 0 &&
           (key->size == prefix->size || key->text[prefix->size] == ':');
}
