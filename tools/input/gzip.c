#include "input/gzip.h"

#include <zlib.h>

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    GZIP_ONLY = 16 + MAX_WBITS
};

struct gzip_reader {
    z_stream stream;
    compressed_read_fn read_compressed;
    void *context;
    bool between_members;
    bool has_output; /* More than the last read had room for, perhaps. */
    const char *failure;
    unsigned char block[64 << 10];
};

gzip_reader *gzip_new(compressed_read_fn read_compressed, void *context) {
    gzip_reader *self = calloc(1, sizeof *self);
    if (!self || inflateInit2(&self->stream, GZIP_ONLY) != Z_OK) {
        free(self);
        return NULL;
    }
    self->read_compressed = read_compressed;
    self->context = context;
    return self;
}

void gzip_free(gzip_reader *self) {
    if (self) {
        inflateEnd(&self->stream);
    }
    free(self);
}

bool gzip_has_input(const gzip_reader *self) {
    return self->stream.avail_in > 0 || self->has_output || self->failure;
}

static size_t inflate_some(gzip_reader *self, void *buffer, uInt room) {
    z_stream *stream = &self->stream;
    stream->next_out = buffer;
    stream->avail_out = room;
    int result = inflate(stream, Z_SYNC_FLUSH);
    self->between_members = result == Z_STREAM_END;
    self->has_output = stream->avail_out == 0 && !self->between_members;
    if (self->between_members) {
        inflateReset(stream);
    } else if (result != Z_OK && result != Z_BUF_ERROR) {
        self->failure = stream->msg ? stream->msg : zError(result);
    }
    return room - stream->avail_out;
}

ssize_t gzip_read(gzip_reader *self, void *buffer, size_t room, const char **failure) {
    if (!gzip_has_input(self)) {
        ssize_t got = self->read_compressed(self->context, self->block, sizeof self->block);
        if (got == 0 && self->between_members) {
            return 0;
        }
        self->stream.next_in = self->block;
        self->stream.avail_in = (uInt)MAX(got, 0);
        self->failure = got > 0 ? NULL : "it ends too early";
    }
    size_t size = self->failure ? 0 : inflate_some(self, buffer, (uInt)MIN(room, INT_MAX));
    *failure = self->failure;
    return size > 0 ? (ssize_t)size : self->failure ? -1 : READ_NOT_YET;
}
