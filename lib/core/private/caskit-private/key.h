/* Keys: "ck:<namespace>:<kind>:<family>[:<name>][:<number>...]". See docs/formats/README.md. */
#ifndef CASKIT_PRIVATE_KEY_H
#define CASKIT_PRIVATE_KEY_H

#include <caskit/client.h>

#include <stdbool.h>

#define CK_MAX_KEY_SIZE 250

typedef struct ck_key {
    uint8_t size;
    char text[CK_MAX_KEY_SIZE + 1]; /* Printable, and ends in NUL. */
} ck_key;

/* What a value is. `name` has at most 8 letters; `format` is the version of the stored layout. */
typedef struct ck_kind {
    const char *name;
    uint32_t format;
    /* Unless 0, the envelope lists this many writers from the start, and so keeps one size.
     * memcached files values by size, and evicts when many of them move to a size that it has no
     * memory for. */
    uint32_t steady_writers;
    bool takes_appends; /* Its module may put more behind the body, also of a deleted value. */
} ck_kind;

/* The key that all of a namespace's keys begin with. */
caskit_status caskit__key_root(ck_key *key, caskit_bytes key_namespace, caskit_error *error);

/* The key of one member of a family. It checks `name`, which the message calls `what`. */
CASKIT_API caskit_status caskit__key_member(ck_key *key, const ck_key *family, caskit_bytes name,
                                            const char *what, caskit_error *error);

/* The name that a member's key was made from, or '#' and its hash if the key hides it. It borrows
 * from `room`. */
CASKIT_API caskit_bytes caskit__name_in_key(const ck_key *member, const ck_key *family,
                                            unsigned char room[CK_MAX_KEY_SIZE]);

/* Appends a number in hexadecimal. Every member's key has room for two. */
CASKIT_API void caskit__key_add_number(ck_key *key, uint64_t number);

static inline caskit_bytes caskit__key_bytes(const ck_key *key) {
    return (caskit_bytes){key->text, key->size};
}
CASKIT_API bool caskit__key_equal(const ck_key *a, const ck_key *b);

/* Whether it is `prefix`, or goes on from it with a colon. */
CASKIT_API bool caskit__key_lies_under(const ck_key *key, const ck_key *prefix);

#endif
