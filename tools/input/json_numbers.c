#include "input/json_numbers.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

/* A number that needs more zeros than these is written with an exponent. */
static const char zeros[] = "0000000000000000000000000000000000000000";
#define MAX_ZEROS ((int64_t)sizeof zeros - 1)
/* A number with a larger exponent is kept as it was written. */
#define MAX_EXPONENT INT64_C(1000000000000)

typedef struct json_number {
    bool negative;
    const char *first; /* With `last`, the outermost digits that are not 0. NULL for zero. */
    const char *last;
    const char *point; /* Or where it would be. */
    int64_t exponent;
} json_number;

static const char *skip_digits(const char *next, const char *end, json_number *number) {
    for (; next < end && isdigit((unsigned char)*next); next++) {
        if (*next != '0') {
            number->first = number->first ? number->first : next;
            number->last = next;
        }
    }
    return next;
}

static const char *skip_exponent(const char *next, const char *end, json_number *number) {
    bool negative = next < end && *next == '-';
    next += next < end && (*next == '-' || *next == '+');
    for (; next < end && isdigit((unsigned char)*next); next++) {
        if (number->exponent <= MAX_EXPONENT) {
            number->exponent = number->exponent * 10 + (*next - '0');
        }
    }
    number->exponent *= negative ? -1 : 1;
    return next;
}

/* Returns whether all of the text is one number. */
static bool read_number(caskit_bytes text, json_number *number) {
    const char *next = text.data;
    const char *end = next + text.size;
    *number = (json_number){.negative = next < end && *next == '-'};
    const char *digits = next + number->negative;
    next = number->point = skip_digits(digits, end, number);
    bool is_valid = next == digits + 1 || (next > digits && *digits != '0');
    if (next < end && *next == '.') {
        next = skip_digits(next + 1, end, number);
        is_valid &= next > number->point + 1;
    }
    if (next < end && (*next == 'e' || *next == 'E')) {
        next = skip_exponent(next + 1, end, number);
    }
    return is_valid && next == end && isdigit((unsigned char)end[-1]);
}

/* The power of ten that the digit stands for. */
static int64_t power_of(const json_number *number, const char *digit) {
    return number->point - digit - (digit < number->point) + number->exponent;
}

static void write_number(byte_buffer *out, const json_number *number) {
    int64_t highest = power_of(number, number->first);
    int64_t lowest = power_of(number, number->last);
    bool plain = lowest <= MAX_ZEROS && highest >= -MAX_ZEROS;
    buffer_append_text(out, number->negative ? "-" : "");
    if (plain && highest < 0) {
        buffer_append_text(out, "0.");
        buffer_append(out, zeros, (size_t)(-highest - 1));
    }
    for (const char *digit = number->first; digit <= number->last; digit++) {
        if (digit != number->point) {
            buffer_append(out, digit, 1);
            buffer_append(out, ".", plain && digit < number->last && power_of(number, digit) == 0);
        }
    }
    if (plain) {
        buffer_append(out, zeros, lowest > 0 ? (size_t)lowest : 0);
    } else {
        char exponent[32];
        snprintf(exponent, sizeof exponent, "e%" PRId64, lowest);
        buffer_append_text(out, exponent);
    }
}

bool json_is_number(caskit_bytes text) {
    json_number number;
    return read_number(text, &number);
}

void json_number_write(byte_buffer *out, caskit_bytes text) {
    json_number number;
    if (!read_number(text, &number) || (number.first && imaxabs(number.exponent) > MAX_EXPONENT)) {
        buffer_append(out, text.data, text.size);
    } else if (number.first) {
        write_number(out, &number);
    } else {
        buffer_append_text(out, "0");
    }
}
