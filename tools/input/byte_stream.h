/* What a source of bytes and its decompressors have in common. */
#ifndef TOOLS_BYTE_STREAM_H
#define TOOLS_BYTE_STREAM_H

#include <sys/types.h>

enum {
    /* A read took compressed bytes that give no text yet. */
    READ_NOT_YET = -2
};

/* Gives compressed bytes, as read(2) does. */
typedef ssize_t (*compressed_read_fn)(void *context, void *buffer, size_t room);

#endif
