/* Growable bytes. A zeroed buffer is empty. */
#ifndef CASKIT_PRIVATE_BUFFER_H
#define CASKIT_PRIVATE_BUFFER_H

#include <caskit/base.h>

#include <stdbool.h>

typedef struct ck_buffer {
    unsigned char *data;
    size_t size;
    size_t capacity;
    bool failed;   /* An allocation failed. It sticks, so that a run of appends needs one check. */
    bool borrowed; /* `data` is another's memory, which it leaves if it has to grow. */
} ck_buffer;

/*
 * One block of memory for the values of a batch. A thousand small blocks would go back to the
 * system after each batch, and their page faults would cost more than reading the values does.
 */
typedef struct ck_arena {
    unsigned char *data;
    size_t share; /* For each buffer. */
} ck_arena;

CASKIT_API bool caskit__arena_begin(ck_arena *arena, size_t count, size_t share);
/* An empty buffer, on that share of the arena. It must not outlast the arena. */
CASKIT_API ck_buffer caskit__arena_buffer(const ck_arena *arena, size_t index);
CASKIT_API void caskit__arena_free(ck_arena *arena);

/* A copy on the heap, or NULL when out of memory. */
CASKIT_API void *caskit__duplicate(const void *data, size_t size);

/* Adds `size` bytes for the caller to fill, or returns NULL. The next append may move them. */
CASKIT_API unsigned char *caskit__buffer_extend(ck_buffer *buffer, size_t size);
CASKIT_API void caskit__buffer_append(ck_buffer *buffer, const void *data, size_t size);
static inline caskit_bytes caskit__buffer_bytes(const ck_buffer *buffer) {
    return buffer->data ? (caskit_bytes){buffer->data, buffer->size} : (caskit_bytes){"", 0};
}

/* Empties the buffer and keeps its memory. */
CASKIT_API void caskit__buffer_clear(ck_buffer *buffer);
CASKIT_API void caskit__buffer_free(ck_buffer *buffer);

#endif
