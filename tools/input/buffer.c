#include "input/buffer.h"

#include <stdlib.h>
#include <string.h>

void buffer_append(byte_buffer *self, const void *bytes, size_t size) {
    if (size > self->room - self->size) {
        size_t room = 2 * (self->size + size);
        char *data = realloc(self->data, room);
        if (!data) {
            self->failed = true;
            return;
        }
        self->data = data;
        self->room = room;
    }
    if (size > 0) {
        memcpy(self->data + self->size, bytes, size);
        self->size += size;
    }
}

void buffer_append_text(byte_buffer *self, const char *text) {
    buffer_append(self, text, strlen(text));
}

caskit_bytes buffer_bytes(const byte_buffer *self) {
    return (caskit_bytes){self->data ? self->data : "", self->size};
}

bool buffer_equals(const byte_buffer *self, caskit_bytes bytes) {
    return self->size == bytes.size && memcmp(buffer_bytes(self).data, bytes.data, bytes.size) == 0;
}

void buffer_free(byte_buffer *self) {
    free(self->data);
    *self = (byte_buffer){0};
}
