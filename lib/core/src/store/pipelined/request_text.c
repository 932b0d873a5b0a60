#include "store/pipelined/request_text.h"

#include <caskit-private/checks.h>

#include <string.h>

enum {
    /* A verb, a key, four numbers and the line's end. */
    MAX_HEAD_SIZE = 8 + CK_MAX_KEY_SIZE + 4 * 21 + 2
};

static char *put_bytes(char *out, const void *bytes, size_t size) {
    return (char *)memcpy(out, bytes, size) + size;
}

static char *put_key(char *out, const ck_key *key) {
    *out++ = ' ';
    return put_bytes(out, key->text, key->size);
}

static char *put_number(char *out, uint64_t number) {
    *out++ = ' ';
    return caskit__put_uint(out, number);
}

static ck_request *put_reads(ck_buffer *out, ck_request *read) {
    size_t line_size = strlen("gets\r\n");
    caskit__buffer_append(out, "gets", strlen("gets"));
    /* A proxy fails a whole line for one key, so the cluster's record gets a line of its own. */
    bool direct = read->direct;
    const ck_request *first = read;
    for (; read && read->command.verb == CK_GETS && read->direct == direct;
         read = read->next_on_connection) {
        const ck_key *key = read->command.key;
        line_size += 1U + key->size;
        if (line_size > CK_MAX_LINE_SIZE ||
            (read != first && (first->goes_alone || read->goes_alone))) {
            break;
        }
        char *room = (char *)caskit__buffer_extend(out, 1U + key->size);
        if (room) {
            put_key(room, key);
        }
    }
    caskit__buffer_append(out, "\r\n", 2);
    return read;
}

static char *put_head(char *out, const ck_request *request) {
    static const char *const verbs[] = {
        [CK_ADD] = "add",   [CK_CAS] = "cas",     [CK_APPEND] = "append", [CK_INCR] = "incr",
        [CK_DECR] = "decr", [CK_TOUCH] = "touch", [CK_DELETE] = "delete",
    };
    const ck_command *command = &request->command;
    switch (command->verb) {
    case CK_STATS:
        return stpcpy(out, command->value.size > 0 ? "stats " : "stats");
    case CK_DUMP:
        return stpcpy(out, "lru_crawler metadump ");
    case CK_LOGIN:
        /* A server that needs no login takes this for a value, which therefore expires at once. */
        return put_number(stpcpy(out, "set ck:login 0 -1"), command->value.size);
    default:
        out = put_key(stpcpy(out, verbs[command->verb]), command->key);
    }
    if (carries_data(command->verb)) {
        out = put_number(put_number(out, command->flags), request->exptime);
        out = put_number(out, command->value.size);
    }
    switch (command->verb) {
    case CK_CAS:
        return put_number(out, command->token.cas);
    case CK_INCR:
    case CK_DECR:
        return put_number(out, command->delta);
    case CK_TOUCH:
        return put_number(out, request->exptime);
    default:
        return out;
    }
}

ck_request *caskit__request_text(ck_buffer *out, ck_request *first) {
    const ck_command *command = &first->command;
    if (command->verb == CK_GETS) {
        return put_reads(out, first);
    }
    char head[MAX_HEAD_SIZE];
    char *end = put_head(head, first);
    if (carries_data(command->verb)) {
        end = put_bytes(end, "\r\n", 2);
    }
    caskit__buffer_append(out, head, (size_t)(end - head));
    if (carries_data(command->verb) || command->verb == CK_STATS || command->verb == CK_DUMP) {
        caskit__buffer_append(out, command->value.data, command->value.size);
    }
    caskit__buffer_append(out, "\r\n", 2);
    return first->next_on_connection;
}
