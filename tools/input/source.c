#include "input/source.h"

#include "input/decompressor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LONGEST_SIGNATURE = 10
};

/* How compressed files begin; '?' is any byte. libarchive knows these too, but it reads far ahead
 * before it decides, which would hold up the lines of a slow pipe. */
static const struct {
    const char *signature;
    const char *format;
} compressions[] = {
    {"\x1f\x8b\x08", "gzip"}, {"BZh?1AY&SY", "bzip2"},
    {"BZh?\x17rE8", "bzip2"}, /* With nothing in it. */
    {"\3757zXZ", "xz"},       {"\x28\xb5\x2f\xfd", "zstd"},
    {"P*M\x18", "zstd"}, /* As pzstd writes it. */
};

struct source {
    int fd;
    bool ended;
    char head[LONGEST_SIGNATURE]; /* Read to learn the format, and passed on first. */
    size_t head_size;
    size_t head_used;
    decompressor *decompressor;
    char failure[256];
};

static bool is_standard_input(const char *path) {
    return !path || strcmp(path, "-") == 0;
}

const char *source_name(const char *path) {
    return is_standard_input(path) ? "standard input" : path;
}

mode_t source_mode(const char *path) {
    struct stat found;
    int failed = is_standard_input(path) ? fstat(STDIN_FILENO, &found) : stat(path, &found);
    return failed ? 0 : found.st_mode;
}

bool source_check_all(cli_context *cli, char *const *paths) {
    for (; *paths; paths++) {
        if (!is_standard_input(*paths) && access(*paths, R_OK) != 0) {
            return cli_fail(cli, CLI_USAGE, "cannot open %s: %s", *paths, strerror(errno));
        }
        if (S_ISDIR(source_mode(*paths))) {
            return cli_fail(cli, CLI_USAGE, "cannot read %s: %s", source_name(*paths),
                            strerror(EISDIR));
        }
    }
    return true;
}

/* The end is remembered, since a terminal would wait for a second Ctrl-D. */
static ssize_t read_file(source *self, void *buffer, size_t room) {
    if (source_failure(self)) {
        return -1;
    }
    ssize_t got = self->ended ? 0 : read(self->fd, buffer, room);
    if (got < 0) {
        snprintf(self->failure, sizeof self->failure, "%s", strerror(errno));
    }
    self->ended = got == 0;
    return got;
}

static ssize_t read_stored_bytes(void *context, void *buffer, size_t room) {
    source *self = context;
    size_t size = MIN(self->head_size - self->head_used, room);
    if (size == 0) {
        return read_file(self, buffer, room);
    }
    memcpy(buffer, self->head + self->head_used, size);
    self->head_used += size;
    return (ssize_t)size;
}

/* No signature has an LF or a NUL, so this never waits once a whole record has come. */
static void read_head(source *self) {
    ssize_t got = 1;
    while (got > 0 && self->head_size < sizeof self->head &&
           !memchr(self->head, '\n', self->head_size) &&
           !memchr(self->head, '\0', self->head_size)) {
        got = read_file(self, self->head + self->head_size, sizeof self->head - self->head_size);
        self->head_size += got > 0 ? (size_t)got : 0;
    }
}

static bool head_matches(const source *self, const char *signature) {
    for (size_t i = 0; signature[i]; i++) {
        if (i == self->head_size || (signature[i] != '?' && signature[i] != self->head[i])) {
            return false;
        }
    }
    return true;
}

static bool choose_format(cli_context *cli, source *self, const char *name) {
    read_head(self);
    if (head_matches(self, "PK\3\4")) {
        return cli_fail(cli, CLI_USAGE, "%s is a zip archive; pipe it through 'unzip -p'", name);
    }
    for (size_t i = 0; i < sizeof compressions / sizeof compressions[0]; i++) {
        if (head_matches(self, compressions[i].signature)) {
            self->decompressor =
                decompressor_new(cli, name, compressions[i].format, read_stored_bytes, self);
            return self->decompressor != NULL;
        }
    }
    return true;
}

source *source_open(cli_context *cli, const char *path) {
    source *self = calloc(1, sizeof *self);
    if (!self) {
        cli_fail(cli, CLI_FAILED, "out of memory");
        return NULL;
    }
    self->fd = is_standard_input(path) ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (self->fd < 0) {
        cli_fail(cli, CLI_USAGE, "cannot open %s: %s", path, strerror(errno));
    } else if (choose_format(cli, self, source_name(path))) {
        return self;
    }
    source_close(self);
    return NULL;
}

void source_close(source *self) {
    if (!self) {
        return;
    }
    if (self->fd > STDIN_FILENO) {
        close(self->fd);
    }
    decompressor_free(self->decompressor);
    free(self);
}

ssize_t source_read(source *self, void *buffer, size_t room) {
    if (!self->decompressor) {
        return read_stored_bytes(self, buffer, room);
    }
    ssize_t got = decompressor_read(self->decompressor, buffer, room);
    if (got == -1 && !source_failure(self)) {
        snprintf(self->failure, sizeof self->failure,
                 "its compressed data is cut off or damaged (%s)",
                 decompressor_failure(self->decompressor));
    }
    return got;
}

const char *source_failure(const source *self) {
    return self->failure[0] ? self->failure : NULL;
}

bool source_ready(const source *self, int wait_ms) {
    return self->head_used < self->head_size || self->ended ||
           (self->decompressor && decompressor_has_input(self->decompressor)) ||
           poll(&(struct pollfd){.fd = self->fd, .events = POLLIN}, 1, wait_ms) > 0;
}
