/* Bytes that grow. A failed allocation is remembered, so that a writer checks once, at the end. */
#ifndef TOOLS_BUFFER_H
#define TOOLS_BUFFER_H

#include <caskit/base.h>

#include <stdbool.h>

/* Begin with zeros. */
typedef struct byte_buffer {
    char *data;
    size_t size;
    size_t room;
    bool failed;
} byte_buffer;

void buffer_append(byte_buffer *self, const void *bytes, size_t size);
void buffer_append_text(byte_buffer *self, const char *text);
/* Its data is never NULL. */
caskit_bytes buffer_bytes(const byte_buffer *self);
bool buffer_equals(const byte_buffer *self, caskit_bytes bytes);
void buffer_free(byte_buffer *self);

#endif
