/* Sizes and rates as people type them. Pure. */
#ifndef TOOLS_QUANTITY_H
#define TOOLS_QUANTITY_H

#include <caskit/base.h>

#include <stdbool.h>
#include <stdint.h>

/* A whole number, as in 1000000, 1_000_000, 1,000,000, 1e6, 1M or 2.5k. A bare "1.000" is refused,
 * since it is a thousand to some and one to others. */
bool quantity_parse_count(const char *text, uint64_t *count);

/* A whole number as programs write it: only digits, which ".0" may follow. */
bool quantity_parse_digits(caskit_bytes text, uint64_t *number);

/* As quantity_parse_count, with units of bytes: 64M and 64MB count in thousands, and 64Mi and 64MiB
 * in 1024s. */
bool quantity_parse_bytes(const char *text, uint64_t *bytes);

/* As in 0.001, 1e-3, 0.1% or 1/1000, which all give the same double. The range is not checked. */
bool quantity_parse_rate(const char *text, double *rate);

#endif
