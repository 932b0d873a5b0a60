/* The text of JSON numbers, exact at any size. Pure. */
#ifndef TOOLS_JSON_NUMBERS_H
#define TOOLS_JSON_NUMBERS_H

#include "input/buffer.h"

bool json_is_number(caskit_bytes text);

/* Appends one text for equal numbers, so 1500, 1.5e3 and 1500.0 all give 1500. NaN and Infinity
 * stay as they are. */
void json_number_write(byte_buffer *out, caskit_bytes text);

#endif
