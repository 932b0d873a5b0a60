/* Keeps JSON numbers exact, where jansson would round them to doubles. Pure. */
#ifndef TOOLS_JSON_NUMBERS_H
#define TOOLS_JSON_NUMBERS_H

#include "input/buffer.h"

/* Appends the JSON text with each number turned into a string. Equal numbers get the same text, so
 * 1500, 1.5e3 and 1500.0 all become "1500". */
void json_quote_numbers(byte_buffer *out, caskit_bytes json);

#endif
