#include "ticket.h"

#include <caskit-private/checks.h>
#include <caskit-private/hash.h>

#include <string.h>

enum {
    CHECK_SIZE = 8,
    /* Base 64 makes 4 characters of 3 bytes. The largest settlement has under 500. */
    MAX_BYTES = (CASKIT_RATELIMIT_TICKET_SIZE - 1) / 4 * 3,
};

/* That of RFC 4648 for URLs, so that a ticket needs no quoting anywhere. */
static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

static void spell(char *text, const unsigned char *bytes, size_t size) {
    for (size_t bit = 0; bit < 8 * size; bit += 6) {
        size_t at = bit / 8;
        unsigned pair = (unsigned)bytes[at] << 8 | (at + 1 < size ? bytes[at + 1] : 0U);
        *text++ = alphabet[pair >> (10 - bit % 8) & 63];
    }
    *text = '\0';
}

/* It stops at a character that is not of the alphabet. Returns the number of bytes. */
static size_t unspell(unsigned char *bytes, const char *text) {
    size_t size = 0;
    unsigned bits = 0;
    unsigned bit_count = 0;
    for (const char *digit; size < MAX_BYTES && *text && (digit = strchr(alphabet, *text));
         text++) {
        bits = bits << 6 | (unsigned)(digit - alphabet);
        if ((bit_count += 6) >= 8) {
            bit_count -= 8;
            bytes[size++] = (unsigned char)(bits >> bit_count);
        }
    }
    return size;
}

void caskit__ticket_write(char *ticket, const ck_key *key, const journal_record *settlement) {
    unsigned char room[CK_MAX_KEY_SIZE + MAX_BYTES];
    ck_buffer bytes = {.data = room, .capacity = sizeof room, .borrowed = true};
    caskit__buffer_append(&bytes, key->text, key->size);
    caskit__record_encode(&bytes, settlement);
    unsigned char digest[CK_DIGEST_SIZE];
    caskit__digest(caskit__buffer_bytes(&bytes), digest);
    caskit__buffer_append(&bytes, digest, CHECK_SIZE);
    spell(ticket, room + key->size, bytes.size - key->size);
}

caskit_status caskit__ticket_read(journal_record *settlement, const ck_key *key, const char *ticket,
                                  caskit_error *error) {
    if (!ticket || !*ticket) {
        return CK_INVALID(error, "the ticket is empty: only a hit that was allowed gets one");
    }
    unsigned char bytes[MAX_BYTES];
    ck_reader reader = caskit__reader((caskit_bytes){bytes, unspell(bytes, ticket)});
    caskit__record_decode(&reader, settlement);
    settlement->encoded_hit = (caskit_bytes){0};
    char expected[CASKIT_RATELIMIT_TICKET_SIZE] = "";
    if (!reader.failed && settlement->kind == RECORD_SETTLE) {
        caskit__ticket_write(expected, key, settlement);
    }
    return strcmp(ticket, expected) == 0
               ? CASKIT_OK
               : CK_INVALID(error, "the ticket is damaged, or is for another subject or limiter");
}
