#include <caskit-private/buffer.h>
#include <caskit-private/checks.h>

#include <stdlib.h>
#include <string.h>

enum {
    LEAST_CAPACITY = 256
};

/* Inlined, it would slow down the appends that fit. */
__attribute__((noinline)) static bool grow(ck_buffer *buffer, size_t extra) {
    if (extra > SIZE_MAX / 2 - buffer->size) {
        return false;
    }
    size_t doubled = CK_MAX(buffer->capacity * 2, LEAST_CAPACITY);
    size_t capacity = CK_MAX(buffer->size + extra, doubled);
    unsigned char *data = realloc(buffer->borrowed ? NULL : buffer->data, capacity);
    if (!data) {
        return false;
    }
    if (buffer->borrowed) {
        memcpy(data, caskit__buffer_bytes(buffer).data, buffer->size);
    }
    buffer->borrowed = false;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void *caskit__duplicate(const void *data, size_t size) {
    void *copy = malloc(size);
    return copy ? memcpy(copy, data, size) : NULL;
}

unsigned char *caskit__buffer_extend(ck_buffer *buffer, size_t size) {
    bool fits = buffer->data && size <= buffer->capacity - buffer->size;
    if (buffer->failed || (!fits && !grow(buffer, size))) {
        buffer->failed = true;
        return NULL;
    }
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

void caskit__buffer_append(ck_buffer *buffer, const void *data, size_t size) {
    unsigned char *room = size ? caskit__buffer_extend(buffer, size) : NULL;
    if (room) {
        memcpy(room, data, size);
    }
}

void caskit__buffer_clear(ck_buffer *buffer) {
    buffer->size = 0;
    buffer->failed = false;
}

void caskit__buffer_free(ck_buffer *buffer) {
    if (!buffer->borrowed) {
        free(buffer->data);
    }
    *buffer = (ck_buffer){0};
}

bool caskit__arena_begin(ck_arena *arena, size_t count, size_t share) {
    *arena =
        (ck_arena){.data = count > 1 && share > 0 ? malloc(count * share) : NULL, .share = share};
    return arena->data || count <= 1 || share == 0;
}

ck_buffer caskit__arena_buffer(const ck_arena *arena, size_t index) {
    return arena->data ? (ck_buffer){.data = arena->data + index * arena->share,
                                     .capacity = arena->share,
                                     .borrowed = true}
                       : (ck_buffer){0};
}

void caskit__arena_free(ck_arena *arena) {
    free(arena->data);
}
