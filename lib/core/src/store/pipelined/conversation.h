/*
 * All that is said on one connection: wire batches go in and come out as bytes, and the server's
 * bytes go in and settle their requests. It does no I/O, and takes those bytes in pieces of any
 * size. conversation.c has the requests' side, and replies.c the parser.
 */
#ifndef CASKIT_CONVERSATION_H
#define CASKIT_CONVERSATION_H

#include <caskit-private/store.h>

/* A request whose reply has yet to come. */
typedef struct ck_expected {
    ck_request *request; /* NULL once withdrawn. Its reply is then read and dropped. */
    ck_wire_batch *wire_batch;
    uint64_t starts_at; /* The place of its command among all bytes of the output. */
    ck_verb verb;
    bool ends_command; /* False for all keys of a `gets` but the last. */
} ck_expected;

/* Zeroed is valid. */
typedef struct ck_conversation {
    ck_buffer output;
    uint64_t output_at; /* The place of the buffer's first byte. */
    uint64_t written;
    uint64_t committed; /* Bytes before this place may reach the server. At least `written`. */

    ck_buffer expected; /* An array of ck_expected, of which `answered` are done with. */
    size_t answered;
    bool has_replied;

    ck_buffer line;      /* The beginning of a line whose end has not come. */
    size_t keys_passed;  /* In the `gets` that is being answered. */
    uint64_t value_left; /* Of the last of those keys, with the CRLF after it. */
    uint64_t stats_size;

    bool discreet; /* No fault quotes the peer, which has been told a password. */
    bool broken;
    ck_fault fault;
} ck_conversation;

void caskit__conversation_submit(ck_conversation *self, ck_wire_batch *wire_batch);
void caskit__conversation_withdraw(ck_conversation *self, ck_wire_batch *wire_batch);
void caskit__conversation_abandon(ck_conversation *self, ck_wire_batch *wire_batch);

/* What is yet to be written. */
caskit_bytes caskit__conversation_output(const ck_conversation *self);
/* The first `most` bytes of that or fewer: whole commands, or a part of only one. */
caskit_bytes caskit__conversation_piece(const ck_conversation *self, size_t most);
/* `size` of those bytes are written. `offered` may be, and must be offered again unchanged. */
void caskit__conversation_wrote(ck_conversation *self, size_t size, size_t offered);

/* Bytes that make no sense break the conversation. */
void caskit__conversation_receive(ck_conversation *self, caskit_bytes bytes);

bool caskit__conversation_has_writes(const ck_conversation *self);

/* Settles all requests for the cause in `fault`: as CK_UNSENT, or else with `sent`. */
void caskit__conversation_break(ck_conversation *self, ck_reply sent);
void caskit__conversation_free(ck_conversation *self);

static inline size_t conversation_awaited(const ck_conversation *self) {
    return self->expected.size / sizeof(ck_expected) - self->answered;
}

/* The oldest of those. */
static inline ck_expected *conversation_next(const ck_conversation *self) {
    return (ck_expected *)(void *)self->expected.data + self->answered;
}

#endif
