/* Growable bytes. A zeroed buffer is empty. */
#ifndef CASKIT_PRIVATE_BUFFER_H
#define CASKIT_PRIVATE_BUFFER_H

#include <caskit/base.h>

#include <stdbool.h>

typedef struct ck_buffer {
    unsigned char *data;
    size_t size;
    size_t capacity;
    bool failed; /* An allocation failed. It sticks, so that a run of appends needs one check. */
} ck_buffer;

/* Adds `size` bytes for the caller to fill, or returns NULL. The next append may move them. */
CASKIT_API unsigned char *caskit__buffer_extend(ck_buffer *buffer, size_t size);
CASKIT_API void caskit__buffer_append(ck_buffer *buffer, const void *data, size_t size);
CASKIT_API caskit_bytes caskit__buffer_bytes(const ck_buffer *buffer);

/* Empties the buffer and keeps its memory. */
CASKIT_API void caskit__buffer_clear(ck_buffer *buffer);
CASKIT_API void caskit__buffer_free(ck_buffer *buffer);

#endif
