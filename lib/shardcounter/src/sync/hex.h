/* A database stores our state as text, which every driver passes alike. */
#ifndef CASKIT_SHARDCOUNTER_HEX_H
#define CASKIT_SHARDCOUNTER_HEX_H

#include <caskit-private/buffer.h>

/* Turns the buffer's bytes from `start` on into lower-case digits, and ends them with a NUL. */
void caskit__hex_encode_from(ck_buffer *buffer, size_t start);

/* `bytes` has room for half of `text`. */
bool caskit__hex_decode(unsigned char *bytes, caskit_bytes text);

#endif
