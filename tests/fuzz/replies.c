/* The pipelined transport's conversation, under any bytes, splits and withdrawals. */
#include "fuzz.h"

#include "store/pipelined/conversation.h"

#include <caskit-private/checks.h>

#include <stdlib.h>
#include <string.h>

enum {
    MAX_SHIPMENTS = 8,
    MAX_REQUESTS = 6,
};

/* It is freed as soon as it is complete, so the sanitizer sees any later use. */
typedef struct caller {
    ck_wire_batch wire_batch;
    ck_request requests[MAX_REQUESTS];
    ck_buffer values[MAX_REQUESTS];
} caller;

typedef struct run {
    ck_conversation talk;
    caller *callers[MAX_SHIPMENTS];
    bool bytewise;
    size_t received;
    ck_buffer outcomes; /* All that the callers were told. */
} run;

static void take_dump_line(ck_line_sink *sink, caskit_bytes line) {
    (void)sink;
    fuzz_check(line.size >= strlen("key=") && !memchr(line.data, '\n', line.size));
}

static void submit(run *self, caller **place, caskit_bytes verbs) {
    static const ck_key keys[] = {{1, "a"}, {1, "b"}, {1, "c"}};
    static ck_line_sink lines = {take_dump_line};
    caller *added = *place = calloc(1, sizeof *added);
    fuzz_check(added != NULL);
    size_t count = CK_MIN(verbs.size, MAX_REQUESTS);
    for (size_t i = 0; i < count; i++) {
        unsigned code = ((const unsigned char *)verbs.data)[i];
        added->requests[i] =
            (ck_request){.command = {.verb = (ck_verb)(code % 16 % (CK_LOGIN + 1)),
                                     .key = &keys[code / 16 % 3],
                                     .value = {"value", 5}},
                         .into = &added->values[i],
                         .lines = &lines,
                         .next_on_connection = i + 1 < count ? &added->requests[i + 1] : NULL};
    }
    added->wire_batch = (ck_wire_batch){.first = added->requests, .pending = count};
    caskit__conversation_submit(&self->talk, &added->wire_batch);
}

static void take_outcome(run *self, const ck_request *request) {
    fuzz_check(request->reply != CK_PENDING);
    fuzz_check(request->into->size <= self->received);
    caskit__buffer_append(&self->outcomes, &request->reply, sizeof request->reply);
    if (request->reply == CK_DONE) {
        caskit__buffer_append(&self->outcomes, &request->number, sizeof request->number);
        caskit__buffer_append(&self->outcomes, request->into->data, request->into->size);
    }
    caskit__buffer_free(request->into);
}

static void dismiss_the_complete(run *self) {
    for (size_t i = 0; i < MAX_SHIPMENTS; i++) {
        caller *each = self->callers[i];
        fuzz_check(!each || each->wire_batch.pending <= MAX_REQUESTS);
        fuzz_check(!each || each->wire_batch.pending == 0 || !self->talk.broken);
        if (each && each->wire_batch.pending == 0) {
            for (const ck_request *done = each->wire_batch.first; done;
                 done = done->next_on_connection) {
                take_outcome(self, done);
            }
            free(each);
            self->callers[i] = NULL;
        }
    }
}

static void receive(run *self, caskit_bytes bytes) {
    size_t step = self->bytewise ? 1 : bytes.size;
    for (size_t at = 0; at < bytes.size; at += step) {
        caskit__conversation_receive(&self->talk,
                                     (caskit_bytes){(const char *)bytes.data + at, step});
    }
    self->received += bytes.size;
}

/* As TLS does. A write that must wait is offered the same bytes again. */
static void write_piece(run *self, size_t most, bool waits) {
    ck_conversation *talk = &self->talk;
    uint64_t promised = talk->committed - talk->written;
    caskit_bytes piece = caskit__conversation_piece(talk, most);
    size_t left = caskit__conversation_output(talk).size;
    fuzz_check(piece.size <= left && (piece.size > 0) == (left > 0));
    fuzz_check(promised > 0 ? piece.size == promised : piece.size <= most);
    caskit__conversation_wrote(talk, waits ? 0 : piece.size, piece.size);
}

/* A step is a letter and its argument. */
static void take_step(run *self, char letter, caskit_bytes argument) {
    size_t number = argument.size > 0 ? *(const unsigned char *)argument.data : 0;
    caller **place = &self->callers[number % MAX_SHIPMENTS];
    if (letter == 'S' && argument.size > 1 && !*place) {
        submit(self, place, (caskit_bytes){(const char *)argument.data + 1, argument.size - 1});
    } else if (letter == 'X' && *place) {
        caskit__conversation_withdraw(&self->talk, &(*place)->wire_batch);
        fuzz_check((*place)->wire_batch.pending == 0);
    } else if (letter == 'A' && *place) {
        caskit__conversation_abandon(&self->talk, &(*place)->wire_batch);
    } else if (letter == 'W') {
        caskit__conversation_wrote(&self->talk, caskit__conversation_output(&self->talk).size, 0);
    } else if (letter == 'P' || letter == 'Q') {
        write_piece(self, number + 1, letter == 'Q');
    } else if (letter == 'R' || letter == 'L') {
        receive(self, argument);
        receive(self, (caskit_bytes){"\r\n", letter == 'L' ? 2 : 0});
    }
    dismiss_the_complete(self);
}

static void play(run *self, caskit_bytes script) {
    while (script.size > 0) {
        caskit_bytes step = caskit__split(&script, '|');
        const char *text = step.data;
        if (step.size > 0) {
            take_step(self, text[0], (caskit_bytes){text + 1, step.size - 1});
        }
    }
    caskit__conversation_break(&self->talk, CK_LOST);
    dismiss_the_complete(self);
    caskit__conversation_free(&self->talk);
}

/* Each request gets one reply, and the same one however the bytes are split. */
FUZZ_TARGET(replies) {
    run whole = {0};
    run split = {.bytewise = true};
    play(&whole, input);
    play(&split, input);
    fuzz_check(caskit__bytes_equal(caskit__buffer_bytes(&whole.outcomes),
                                   caskit__buffer_bytes(&split.outcomes)));
    caskit__buffer_free(&whole.outcomes);
    caskit__buffer_free(&split.outcomes);
}
