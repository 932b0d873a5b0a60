/* The reply parser: matches a server's bytes to the requests that await them. */
#include "store/fault.h"
#include "store/pipelined/conversation.h"
#include "store/pipelined/reply_line.h"
#include "store/pipelined/request_text.h"

#include <caskit-private/checks.h>

#include <string.h>

enum {
    MAX_LINE_SIZE = 8192,
    QUOTED_SIZE = 60,
};

static void break_off(ck_conversation *self, ck_reply sent, const char *cause) {
    caskit__fault(&self->fault, "%s", cause);
    caskit__conversation_break(self, sent);
}

static void break_at(ck_conversation *self, const char *cause, caskit_bytes line) {
    char quoted[QUOTED_SIZE + 1] = "";
    for (size_t i = 0; i < CK_MIN(line.size, QUOTED_SIZE); i++) {
        char character = ((const char *)line.data)[i];
        quoted[i] = (char)(character >= ' ' && character <= '~' ? character : '?');
    }
    if (conversation_awaited(self) > 0 && conversation_next(self)->verb == CK_LOGIN) {
        caskit__fault(&self->fault, CK_CAUSE_LOGIN_FAILED "the peer gave no proper reply");
    } else if (self->discreet) {
        caskit__fault(&self->fault, "%s", cause);
    } else {
        caskit__fault(&self->fault, "%s ('%s')", cause, quoted);
    }
    caskit__conversation_break(self, CK_LOST);
}

static void break_at_nonsense(ck_conversation *self, caskit_bytes line) {
    break_at(self, "gave no proper reply", line);
}

/* Gives the reply to all requests of the oldest command. A read that has its value keeps it only
 * if the others are CK_MISSING, which means that the list has ended properly. */
static void settle_command(ck_conversation *self, ck_reply reply, const char *cause) {
    for (bool ended = false; !ended; self->answered++) {
        const ck_expected *next = conversation_next(self);
        ended = next->ends_command;
        if (next->request) {
            bool found = reply == CK_MISSING && next->request->reply == CK_DONE;
            ck_settle(next->wire_batch, next->request, found ? CK_DONE : reply, cause);
        }
    }
    self->has_replied = true;
    self->keys_passed = 0;
    self->stats_size = 0;
}

/* Values come in the order of the request. Returns whether this one was asked for. */
static bool pass_keys_up_to(ck_conversation *self, caskit_bytes key) {
    const ck_expected *keys = conversation_next(self);
    while (self->keys_passed == 0 || !keys[self->keys_passed - 1].ends_command) {
        const ck_request *read = keys[self->keys_passed++].request;
        if (!read || caskit__bytes_equal(caskit__key_bytes(read->command.key), key)) {
            return true;
        }
    }
    return false;
}

static void begin_value(ck_conversation *self, const ck_line *line) {
    if (line->size > CK_MAX_REPLY_SIZE) {
        break_off(self, CK_LOST, CK_CAUSE_LONG_REPLY);
        return;
    }
    if (!pass_keys_up_to(self, line->text)) {
        break_off(self, CK_LOST, CK_CAUSE_STRAY);
        return;
    }
    ck_request *read = conversation_next(self)[self->keys_passed - 1].request;
    if (read) {
        read->reply = CK_DONE;
        read->flags = line->flags;
        read->number = line->number;
    }
    self->value_left = line->size + 2;
}

/* Memory is taken for the bytes that come, and never for those that are announced. */
static size_t take_value_bytes(ck_conversation *self, const char *bytes, size_t size) {
    if (self->value_left <= 2) {
        if (bytes[0] != "\n\r"[--self->value_left]) {
            break_off(self, CK_LOST, "sent a value of another length than it announced");
        }
        return 1;
    }
    size_t taken = (size_t)CK_MIN(size, self->value_left - 2);
    const ck_request *read = conversation_next(self)[self->keys_passed - 1].request;
    if (read) {
        caskit__buffer_append(read->into, bytes, taken);
    }
    self->value_left -= taken;
    return taken;
}

static void take_stat(ck_conversation *self, caskit_bytes stat) {
    const ck_request *request = conversation_next(self)->request;
    self->stats_size += stat.size + 1;
    if (self->stats_size > CK_MAX_REPLY_SIZE) {
        break_off(self, CK_LOST, CK_CAUSE_LONG_REPLY);
    } else if (request) {
        caskit__buffer_append(request->into, stat.data, stat.size);
        caskit__buffer_append(request->into, "\n", 1);
    }
}

/* What the line means as the end of that command's reply; CK_PENDING if it cannot be one. */
static ck_reply meaning(ck_line_kind kind, ck_verb verb) {
    bool counts = verb == CK_INCR || verb == CK_DECR;
    static const ck_reply not_stored[CK_LOGIN + 1] = {
        [CK_ADD] = CK_EXISTS, [CK_APPEND] = CK_MISSING};
    switch (kind) {
    case CK_LINE_END:
        return verb == CK_GETS ? CK_MISSING : verb == CK_STATS ? CK_DONE : CK_PENDING;
    case CK_LINE_STORED:
        return carries_data(verb) ? CK_DONE : CK_PENDING;
    case CK_LINE_NUMBER:
        return counts ? CK_DONE : CK_PENDING;
    case CK_LINE_EXISTS:
        return verb == CK_CAS ? CK_EXISTS : CK_PENDING;
    case CK_LINE_NOT_STORED:
        return not_stored[verb];
    case CK_LINE_NOT_FOUND:
        return counts || verb == CK_CAS || verb == CK_TOUCH || verb == CK_DELETE ? CK_MISSING
                                                                                 : CK_PENDING;
    case CK_LINE_DELETED:
        return verb == CK_DELETE ? CK_DONE : CK_PENDING;
    case CK_LINE_TOUCHED:
        return verb == CK_TOUCH ? CK_DONE : CK_PENDING;
    case CK_LINE_NOT_NUMERIC:
        return counts ? CK_NOT_NUMERIC : CK_PENDING;
    case CK_LINE_FULL:
        return counts || carries_data(verb) ? CK_FULL : CK_PENDING;
    case CK_LINE_TOO_BIG:
        return carries_data(verb) ? CK_TOO_BIG : CK_PENDING;
    case CK_LINE_SERVER_ERROR:
        return CK_LOST;
    default:
        return CK_PENDING;
    }
}

static const char *cause_of(ck_reply reply) {
    switch (reply) {
    case CK_FULL:
        return CK_CAUSE_FULL;
    case CK_TOO_BIG:
        return CK_CAUSE_TOO_BIG;
    case CK_NOT_NUMERIC:
        return CK_CAUSE_NOT_NUMERIC;
    case CK_LOST:
        return "answered SERVER_ERROR";
    default:
        return NULL;
    }
}

static void take_refusal(ck_conversation *self, const ck_line *line) {
    const ck_expected refused = *conversation_next(self);
    if (refused.verb == CK_LOGIN) {
        break_off(self, CK_REFUSED, CK_CAUSE_LOGIN_FAILED "the user or the password is wrong");
    } else if (carries_data(refused.verb) || refused.verb == CK_GETS) {
        /* The replies that follow may be to its data, or earlier ones may be missing. */
        settle_command(self, CK_REFUSED, "the server refused the request");
        break_at(self, "refused a request", line->text);
    } else {
        settle_command(self, CK_REFUSED,
                       refused.verb == CK_STATS ? CK_CAUSE_NO_STATS
                                                : "the server refused the request");
    }
}

static void take_reply_line(ck_conversation *self, const ck_line *line) {
    const ck_expected *next = conversation_next(self);
    ck_reply reply = meaning(line->kind, next->verb);
    if (line->kind == CK_LINE_VALUE && next->verb == CK_GETS) {
        begin_value(self, line);
    } else if (line->kind == CK_LINE_STAT && next->verb == CK_STATS) {
        take_stat(self, line->text);
    } else if (line->kind == CK_LINE_ERROR) {
        take_refusal(self, line);
    } else if (reply == CK_PENDING) {
        break_at_nonsense(self, line->text);
    } else if (reply == CK_DONE && next->verb == CK_STATS && self->stats_size == 0) {
        settle_command(self, CK_REFUSED, CK_CAUSE_NO_STATS);
    } else {
        if (line->kind == CK_LINE_NUMBER && next->request) {
            next->request->number = line->number;
        }
        settle_command(self, reply, cause_of(reply));
    }
}

/* After anything but END the connection is given up, since some versions say more. */
static void take_dump_line(ck_conversation *self, caskit_bytes bytes) {
    const ck_request *request = conversation_next(self)->request;
    if (ck_begins_with(bytes, CASKIT_STR("key="))) {
        if (request) {
            request->lines->take(request->lines, (caskit_bytes){bytes.data, bytes.size - 1});
        }
    } else if (ck_begins_with(bytes, CASKIT_STR("END\r"))) {
        settle_command(self, CK_DONE, NULL);
    } else if (!ck_begins_with(bytes, CASKIT_STR("OK\r"))) {
        bool busy = ck_begins_with(bytes, CASKIT_STR("BUSY")) ||
                    ck_begins_with(bytes, CASKIT_STR("ERROR locked"));
        settle_command(self, busy ? CK_EXISTS : CK_REFUSED, CK_CAUSE_NO_DUMP);
        break_off(self, CK_LOST, CK_CAUSE_NO_DUMP);
    }
}

static void take_line(ck_conversation *self, caskit_bytes bytes) {
    ck_line line = caskit__reply_line(bytes);
    /* A server that turns the connection away says so first. */
    ck_reply sent = self->has_replied ? CK_LOST : CK_REFUSED;
    if (line.kind == CK_LINE_NEEDS_LOGIN) {
        break_off(self, sent, CK_CAUSE_NO_LOGIN);
    } else if (line.kind == CK_LINE_TOO_MANY_CONNECTIONS) {
        break_off(self, sent, "the server is at its connection limit (-c)");
    } else if (conversation_awaited(self) == 0 ||
               conversation_next(self)->starts_at >= self->committed) {
        break_at(self, "spoke without being asked", line.text);
    } else if (conversation_next(self)->verb == CK_DUMP) {
        take_dump_line(self, bytes);
    } else {
        take_reply_line(self, &line);
    }
}

static size_t take_line_bytes(ck_conversation *self, const char *bytes, size_t size) {
    size_t room = MAX_LINE_SIZE - self->line.size;
    const char *feed = memchr(bytes, '\n', CK_MIN(size, room));
    size_t taken = feed ? (size_t)(feed - bytes) + 1 : CK_MIN(size, room);
    if (feed && self->line.size == 0) {
        take_line(self, (caskit_bytes){bytes, taken});
        return taken;
    }
    caskit__buffer_append(&self->line, bytes, taken);
    if (self->line.failed) {
        break_off(self, CK_LOST, CK_CAUSE_NO_MEMORY);
    } else if (feed) {
        take_line(self, caskit__buffer_bytes(&self->line));
        caskit__buffer_clear(&self->line);
    } else if (self->line.size == MAX_LINE_SIZE) {
        break_at_nonsense(self, caskit__buffer_bytes(&self->line));
    }
    return taken;
}

void caskit__conversation_receive(ck_conversation *self, caskit_bytes bytes) {
    const char *all = bytes.data;
    for (size_t at = 0; at < bytes.size && !self->broken;) {
        at += self->value_left > 0 ? take_value_bytes(self, all + at, bytes.size - at)
                                   : take_line_bytes(self, all + at, bytes.size - at);
    }
}
