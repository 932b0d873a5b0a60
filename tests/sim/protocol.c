/* A server's side of the text protocol: it reads the bytes that the real transport writes. */
#include "world.h"

#include <caskit-private/checks.h>

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const verbs[] = {"add",   "cas",    "append", "incr",  "decr",
                                    "touch", "delete", "gets",   "stats", "lru_crawler"};

__attribute__((format(printf, 2, 3))) static void say(ck_buffer *reply, const char *format, ...) {
    char line[400];
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    caskit__buffer_append(reply, line, (size_t)size);
    caskit__buffer_append(reply, "\r\n", 2);
}

static uint64_t take_number(caskit_bytes *line) {
    uint64_t number = 0;
    sim_check(caskit__parse_uint(caskit__split(line, ' '), &number), "a request lacks a number");
    return number;
}

static void take_key(sim_request *request, caskit_bytes *line) {
    caskit_bytes key = caskit__split(line, ' ');
    sim_check(key.size <= CK_MAX_KEY_SIZE, "a key is too long");
    request->key.size = (uint8_t)key.size;
    memcpy(request->key.text, key.data, key.size);
    request->key.text[key.size] = '\0';
}

static ck_verb take_verb(caskit_bytes *line) {
    caskit_bytes word = caskit__split(line, ' ');
    size_t verb = 0;
    while (!caskit__bytes_equal(word, caskit_str(verbs[verb]))) {
        sim_check(++verb < CK_COUNT(verbs), "a request has an unknown verb");
    }
    return (ck_verb)verb;
}

size_t protocol_read(sim_request *request, caskit_bytes input, bool within_gets) {
    const char *start = input.data;
    const char *feed = memchr(start, '\n', input.size);
    if (!feed) {
        return 0;
    }
    size_t size = (size_t)(feed - start) + 1;
    sim_check(size >= 2 && feed[-1] == '\r' && size < 16000, "a request has a bad line");
    caskit_bytes line = {start, size - 2};
    ck_command *command = &request->command;
    *command = (ck_command){.verb = within_gets ? CK_GETS : take_verb(&line), .key = &request->key};
    take_key(request, &line);
    request->has_more_keys = command->verb == CK_GETS && line.size > 0;
    if (request->has_more_keys) {
        return (size_t)((const char *)line.data - start);
    }
    if (command->verb <= CK_APPEND) {
        command->flags = (uint32_t)take_number(&line);
        request->exptime = (uint32_t)take_number(&line);
        command->value = (caskit_bytes){start + size, take_number(&line)};
        command->token.cas = command->verb == CK_CAS ? take_number(&line) : 0;
        size += command->value.size + 2;
        sim_check(size > input.size || memcmp(start + size - 2, "\r\n", 2) == 0, "bad data");
    } else if (command->verb == CK_TOUCH) {
        request->exptime = (uint32_t)take_number(&line);
    } else if (command->verb == CK_INCR || command->verb == CK_DECR) {
        command->delta = take_number(&line);
    } else if (command->verb == CK_DUMP) {
        caskit_bytes selection = caskit__split(&line, ' ');
        sim_check(caskit__bytes_equal(selection, caskit_str("hash")) ||
                      caskit__bytes_equal(selection, caskit_str("63")),
                  "a dump of the LRU lists");
    }
    sim_check(line.size == 0, "a request has words left over");
    return size <= input.size ? size : 0;
}

static const char *words_for(ck_verb verb, ck_reply reply) {
    switch (reply) {
    case CK_DONE:
        return verb == CK_TOUCH ? "TOUCHED" : verb == CK_DELETE ? "DELETED" : "STORED";
    case CK_EXISTS:
        return verb == CK_ADD ? "NOT_STORED" : "EXISTS";
    case CK_MISSING:
        return verb == CK_APPEND ? "NOT_STORED" : "NOT_FOUND";
    case CK_NOT_NUMERIC:
        return "CLIENT_ERROR cannot increment or decrement non-numeric value";
    case CK_FULL:
        return verb <= CK_APPEND ? "SERVER_ERROR out of memory storing object"
                                 : "SERVER_ERROR out of memory";
    default:
        return "SERVER_ERROR object too large for cache";
    }
}

static void say_stat(void *reply, caskit_bytes name, caskit_bytes value) {
    say(reply, "STAT %s %s", (const char *)name.data, (const char *)value.data);
}

static const char *serve_read(size_t server, const sim_request *request, ck_buffer *reply) {
    sim_value found;
    bool exists = servers_get(server, &request->key, &found);
    if (exists) {
        say(reply, "VALUE %s %" PRIu32 " %zu %" PRIu64, request->key.text, found.flags,
            found.bytes.size, found.token);
        caskit__buffer_append(reply, found.bytes.data, found.bytes.size);
        caskit__buffer_append(reply, "\r\n", 2);
    }
    return exists ? "found" : "missing";
}

void protocol_serve(size_t server, const sim_request *request, ck_buffer *reply) {
    ck_verb verb = request->command.verb;
    const char *outcome = "done";
    if (verb == CK_GETS) {
        outcome = serve_read(server, request, reply);
    } else if (verb == CK_STATS) {
        servers_stats(server, request->key.text, say_stat, reply);
    } else if (verb == CK_DUMP && sim_one_in(16)) {
        say(reply, "BUSY currently processing crawler request");
        return;
    } else if (verb == CK_DUMP) {
        servers_dump(server, reply);
    } else {
        uint64_t number = 0;
        ck_reply result = servers_execute(server, request, &number);
        outcome = words_for(verb, result);
        if (result == CK_DONE && (verb == CK_INCR || verb == CK_DECR)) {
            say(reply, "%" PRIu64, number);
        } else {
            say(reply, "%s", outcome);
        }
    }
    if (ck_is_read(verb) && !request->has_more_keys) {
        caskit__buffer_append(reply, "END\r\n", 5);
    }
    sim_trace("server %zu: %s %s: %s", server, verbs[verb], request->key.text, outcome);
}
