/* Names may be any bytes, but metrics and databases take only UTF-8. */
#ifndef CASKIT_PRIVATE_UTF8_H
#define CASKIT_PRIVATE_UTF8_H

#include <caskit/base.h>

/* Reads the first character of some bytes, and returns its size, or 0 if it is not UTF-8. */
CASKIT_API size_t caskit__utf8_character(const unsigned char *bytes, size_t available,
                                         uint32_t *code);

#endif
