#include "store/pipelined/conversation.h"

#include "store/pipelined/request_text.h"

#include <caskit-private/checks.h>

#include <string.h>

enum {
    /* A buffer that one huge batch has grown is not kept for the life of the connection. */
    MAX_IDLE_CAPACITY = 8 << 20
};

static uint64_t output_end(const ck_conversation *self) {
    return self->output_at + self->output.size;
}

static void cut_out(ck_buffer *buffer, size_t start, size_t size) {
    if (size > 0) {
        memmove(buffer->data + start, buffer->data + start + size, buffer->size - start - size);
        buffer->size -= size;
    }
}

/* Waits until half of a buffer is spent, so that each byte is moved about once. */
static void drop_what_is_done(ck_conversation *self) {
    size_t spent = (size_t)(self->written - self->output_at);
    if (2 * spent >= self->output.size) {
        cut_out(&self->output, 0, spent);
        self->output_at = self->written;
    }
    if (self->answered >= conversation_awaited(self)) {
        cut_out(&self->expected, 0, self->answered * sizeof(ck_expected));
        self->answered = 0;
    }
}

static void settle_all(ck_wire_batch *wire_batch, ck_reply reply) {
    for (ck_request *request = wire_batch->first; request; request = request->next_on_connection) {
        ck_settle(wire_batch, request, reply, NULL);
    }
}

static void encode(ck_conversation *self, ck_wire_batch *wire_batch, ck_expected *expected) {
    for (ck_request *request = wire_batch->first; request;) {
        uint64_t starts_at = output_end(self);
        const ck_request *end = caskit__request_text(&self->output, request);
        for (; request != end; request = request->next_on_connection) {
            *expected++ = (ck_expected){request, wire_batch, starts_at, request->command.verb,
                                        .ends_command = request->next_on_connection == end};
        }
    }
}

void caskit__conversation_submit(ck_conversation *self, ck_wire_batch *wire_batch) {
    if (self->broken) {
        wire_batch->broken = true;
        wire_batch->fault = self->fault;
        settle_all(wire_batch, CK_UNSENT);
        return;
    }
    drop_what_is_done(self);
    size_t output_size = self->output.size;
    size_t expected_size = self->expected.size;
    void *room = caskit__buffer_extend(&self->expected, wire_batch->pending * sizeof(ck_expected));
    if (room) {
        encode(self, wire_batch, room);
    }
    if (!room || self->output.failed) {
        self->output.failed = self->expected.failed = false;
        self->output.size = output_size;
        self->expected.size = expected_size;
        settle_all(wire_batch, CK_OUT_OF_MEMORY);
    }
}

/* For commands of which no byte is committed. */
static void unsay(ck_conversation *self, size_t first, size_t end) {
    ck_expected *all = conversation_next(self);
    size_t count = conversation_awaited(self);
    uint64_t starts_at = all[first].starts_at;
    size_t size = (size_t)((end < count ? all[end].starts_at : output_end(self)) - starts_at);
    cut_out(&self->output, (size_t)(starts_at - self->output_at), size);
    for (size_t i = end; i < count; i++) {
        all[i].starts_at -= size;
    }
    cut_out(&self->expected, (self->answered + first) * sizeof *all, (end - first) * sizeof *all);
}

/* The place of its first pending request. The others follow it. */
static size_t find_wire_batch(const ck_conversation *self, const ck_wire_batch *wire_batch) {
    size_t first = 0;
    while (conversation_next(self)[first].wire_batch != wire_batch) {
        first++;
    }
    return first;
}

static void let_go(ck_expected *expected, ck_reply reply) {
    ck_settle(expected->wire_batch, expected->request, reply, NULL);
    expected->request = NULL;
    expected->wire_batch = NULL;
}

void caskit__conversation_abandon(ck_conversation *self, ck_wire_batch *wire_batch) {
    for (size_t i = find_wire_batch(self, wire_batch); wire_batch->pending > 0; i++) {
        let_go(&conversation_next(self)[i], CK_LOST);
    }
}

void caskit__conversation_withdraw(ck_conversation *self, ck_wire_batch *wire_batch) {
    ck_expected *all = conversation_next(self);
    size_t first = find_wire_batch(self, wire_batch);
    size_t end = first + wire_batch->pending;
    size_t first_unsent = first;
    for (size_t i = first; i < end; i++) {
        bool sent = all[i].starts_at < self->committed;
        let_go(&all[i], sent ? CK_LOST : CK_UNSENT);
        first_unsent += sent;
    }
    if (first_unsent < end) {
        unsay(self, first_unsent, end);
    }
}

caskit_bytes caskit__conversation_output(const ck_conversation *self) {
    size_t spent = (size_t)(self->written - self->output_at);
    caskit_bytes all = caskit__buffer_bytes(&self->output);
    return (caskit_bytes){(const char *)all.data + spent, all.size - spent};
}

/* How many of the awaited requests have a command that starts at `place` or before. */
static size_t count_up_to(const ck_conversation *self, uint64_t place) {
    size_t low = 0;
    for (size_t high = conversation_awaited(self); low < high;) {
        size_t middle = low + (high - low) / 2;
        if (conversation_next(self)[middle].starts_at <= place) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static uint64_t piece_end(const ck_conversation *self, uint64_t limit) {
    size_t begun = count_up_to(self, self->written);
    if (begun == conversation_awaited(self)) {
        return limit;
    }
    const ck_expected *all = conversation_next(self);
    bool inside_command = begun == 0 || all[begun - 1].starts_at < self->written;
    if (inside_command || all[begun].starts_at > limit) {
        return CK_MIN(all[begun].starts_at, limit);
    }
    return limit == output_end(self) ? limit : all[count_up_to(self, limit) - 1].starts_at;
}

caskit_bytes caskit__conversation_piece(const ck_conversation *self, size_t most) {
    caskit_bytes piece = caskit__conversation_output(self);
    uint64_t end = self->committed > self->written
                       ? self->committed
                       : piece_end(self, self->written + CK_MIN(piece.size, most));
    piece.size = (size_t)(end - self->written);
    return piece;
}

void caskit__conversation_wrote(ck_conversation *self, size_t size, size_t offered) {
    self->committed = CK_MAX(self->committed, self->written + CK_MAX(size, offered));
    self->written += size;
    if (self->written == output_end(self) && self->output.capacity > MAX_IDLE_CAPACITY) {
        self->output_at = self->written;
        caskit__buffer_free(&self->output);
    }
}

bool caskit__conversation_has_writes(const ck_conversation *self) {
    for (size_t i = 0; i < conversation_awaited(self); i++) {
        if (!ck_is_read(conversation_next(self)[i].verb)) {
            return true;
        }
    }
    return false;
}

void caskit__conversation_break(ck_conversation *self, ck_reply sent) {
    self->broken = true;
    for (; conversation_awaited(self) > 0; self->answered++) {
        const ck_expected *next = conversation_next(self);
        if (!next->request) {
            continue;
        }
        if (!next->wire_batch->broken) {
            next->wire_batch->broken = true;
            next->wire_batch->fault = self->fault;
        }
        ck_settle(next->wire_batch, next->request,
                  next->starts_at < self->committed ? sent : CK_UNSENT, NULL);
    }
}

void caskit__conversation_free(ck_conversation *self) {
    caskit__buffer_free(&self->output);
    caskit__buffer_free(&self->expected);
    caskit__buffer_free(&self->line);
}
