#include "process.h"
#include "server.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct dialogue {
    FILE *stream;
    char line[1024];
} dialogue;

static const char *next_line(dialogue *talk) {
    if (!fgets(talk->line, sizeof talk->line, talk->stream)) {
        die("reading from memcached");
    }
    return talk->line;
}

static bool begins(const char *line, const char *prefix) {
    return strncmp(line, prefix, strlen(prefix)) == 0;
}

__attribute__((format(printf, 2, 3))) static dialogue ask(const server *self, const char *format,
                                                          ...) {
    int fd = connect_to(self->address);
    dialogue talk = {.stream = fd < 0 ? NULL : fdopen(fd, "r")};
    va_list arguments;
    va_start(arguments, format);
    if (!talk.stream || vdprintf(fd, format, arguments) < 0) {
        die(self->address);
    }
    va_end(arguments);
    return talk;
}

static bool answers(dialogue talk, const char *expected) {
    bool as_expected = begins(next_line(&talk), expected);
    fclose(talk.stream);
    return as_expected;
}

/* Twice, since a flush of memcached 1.6.45 skips a new item that another thread has locked. */
void server_flush(const server *self) {
    for (int round = 0; round < 2; round++) {
        if (!answers(ask(self, "flush_all\r\n"), "OK")) {
            die("flush_all");
        }
    }
}

bool server_delete(const server *self, const char *key) {
    return answers(ask(self, "delete %s\r\n", key), "DELETED");
}

void server_set(const server *self, const char *key, const void *value, size_t size) {
    dialogue talk = ask(self, "set %s 0 0 %zu\r\n", key, size);
    int fd = fileno(talk.stream);
    if (write(fd, value, size) != (ssize_t)size || write(fd, "\r\n", 2) != 2 ||
        !answers(talk, "STORED")) {
        die("set");
    }
}

char *server_get(const server *self, const char *key, size_t *size) {
    dialogue talk = ask(self, "mg %s v\r\n", key);
    char *value = NULL;
    if (begins(next_line(&talk), "VA ")) {
        *size = strtoul(talk.line + 3, NULL, 10);
        value = calloc(1, *size + 1);
        if (!value || fread(value, 1, *size, talk.stream) != *size) {
            die("get");
        }
    }
    fclose(talk.stream);
    return value;
}

int64_t server_ttl(const server *self, const char *key) {
    dialogue talk = ask(self, "mg %s t\r\n", key);
    int64_t ttl_s = begins(next_line(&talk), "HD t") ? strtoll(talk.line + 4, NULL, 10) : -2;
    fclose(talk.stream);
    return ttl_s;
}

uint64_t server_stat(const server *self, const char *name) {
    char prefix[128];
    snprintf(prefix, sizeof prefix, "STAT %s ", name);
    dialogue talk = ask(self, "stats\r\n");
    while (!begins(next_line(&talk), prefix)) {
        if (begins(talk.line, "END")) {
            die(name);
        }
    }
    fclose(talk.stream);
    return strtoull(talk.line + strlen(prefix), NULL, 10);
}

void server_forget_lists(const server *self) {
    server_delete(self, "ck::cluster:record:3");
    server_delete(self, "ck::cluster:record:4");
}

/* The dump has keys in URL encoding. */
static void put_key(FILE *out, const char *encoded) {
    for (; *encoded != ' '; encoded++) {
        if (*encoded == '%') {
            char digits[] = {encoded[1], encoded[2], '\0'};
            fputc((int)strtol(digits, NULL, 16), out);
            encoded += 2;
        } else {
            fputc(*encoded, out);
        }
    }
    fputc('\n', out);
}

char *server_keys(const server *self) {
    dialogue talk = ask(self, "lru_crawler metadump hash\r\n");
    while (begins(next_line(&talk), "BUSY")) {
        fclose(talk.stream);
        sleep_ms(5);
        talk = ask(self, "lru_crawler metadump hash\r\n");
    }
    /* From 1.6.43 on, this line comes first. */
    if (begins(talk.line, "OK")) {
        next_line(&talk);
    }
    char *keys;
    size_t size;
    FILE *out = open_memstream(&keys, &size);
    if (!out) {
        die("open_memstream");
    }
    for (; begins(talk.line, "key="); next_line(&talk)) {
        if (!strstr(talk.line, "%3Arecord%3A3 ") && !strstr(talk.line, "%3Arecord%3A4 ")) {
            put_key(out, talk.line + 4);
        }
    }
    fclose(talk.stream);
    fclose(out);
    return keys;
}
