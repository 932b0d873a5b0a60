#include "cli/quantity.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char digits[] = "0123456789";
static const char prefixes[] = "kmgt";

/* The value is `number` times 10 to the `exponent`. */
typedef struct decimal {
    uint64_t number;
    int exponent;
    bool has_point;
    bool has_scale; /* An exponent or a unit. */
} decimal;

static bool take_digits(const char **text, uint64_t *number) {
    const char *start = *text;
    for (; isdigit((unsigned char)**text); ++*text) {
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, **text - '0', number)) {
            return false;
        }
    }
    return *text > start;
}

/* A comma must have three digits after it, or it may be a decimal comma. */
static bool begins_group(const char *text) {
    return text[0] == '_' || (text[0] == ',' && strspn(text + 1, digits) == 3);
}

static bool take_decimal(const char **text, decimal *value) {
    bool sound = take_digits(text, &value->number);
    while (sound && begins_group(*text)) {
        ++*text;
        sound = take_digits(text, &value->number);
    }
    if (sound && **text == '.') {
        value->has_point = true;
        value->exponent = -(int)strspn(++*text, digits);
        sound = take_digits(text, &value->number);
    }
    if (sound && tolower((unsigned char)**text) == 'e') {
        uint64_t exponent = 0;
        *text += (*text)[1] == '+' ? 2 : 1;
        sound = take_digits(text, &exponent) && exponent < 100;
        value->exponent += sound ? (int)exponent : 0;
        value->has_scale = true;
    }
    *text += sound && **text == ' ';
    return sound;
}

static bool to_whole(decimal value, uint64_t *whole) {
    for (; value.exponent < 0 && value.number % 10 == 0; value.exponent++) {
        value.number /= 10;
    }
    for (; value.exponent > 0; value.exponent--) {
        if (__builtin_mul_overflow(value.number, 10, &value.number)) {
            return false;
        }
    }
    *whole = value.number;
    return value.exponent == 0 && (value.has_scale || !value.has_point);
}

/* 1 for k, 2 for M, and so on; 0 if the text has no such prefix. */
static int take_prefix(const char **text, decimal *value) {
    const char *found = **text ? strchr(prefixes, tolower((unsigned char)**text)) : NULL;
    *text += found != NULL;
    value->has_scale |= found != NULL;
    return found ? (int)(found - prefixes) + 1 : 0;
}

bool quantity_parse_digits(caskit_bytes text, uint64_t *number) {
    char copy[32];
    const char *rest = copy;
    *number = 0;
    snprintf(copy, sizeof copy, "%.*s", (int)text.size, (const char *)text.data);
    return strlen(copy) == text.size && take_digits(&rest, number) &&
           (*rest == '\0' || strcmp(rest, ".0") == 0);
}

bool quantity_parse_count(const char *text, uint64_t *count) {
    decimal value = {0};
    if (!take_decimal(&text, &value)) {
        return false;
    }
    text = strcmp(text, "B") == 0 ? "G" : text; /* A billion. */
    value.exponent += 3 * take_prefix(&text, &value);
    return *text == '\0' && to_whole(value, count);
}

bool quantity_parse_bytes(const char *text, uint64_t *bytes) {
    decimal value = {0};
    if (!take_decimal(&text, &value)) {
        return false;
    }
    int power = take_prefix(&text, &value);
    if (power > 0 && *text == 'i') {
        text++;
        if (__builtin_mul_overflow(value.number, UINT64_C(1) << (10 * power), &value.number)) {
            return false;
        }
    } else {
        value.exponent += 3 * power;
    }
    return (*text == '\0' || strcasecmp(text, "B") == 0) && to_whole(value, bytes);
}

bool quantity_parse_rate(const char *text, double *rate) {
    char *end;
    *rate = strtod(text, &end);
    uint64_t divisor = 100;
    if (end == text || *end == '\0') {
        return end != text;
    }
    if (*end == '/' ? !quantity_parse_count(end + 1, &divisor) || divisor == 0
                    : strcmp(end + (*end == ' '), "%") != 0) {
        return false;
    }
    /* A division can be off in its last bit, and a filter's settings are compared exactly. */
    char rounded[32];
    snprintf(rounded, sizeof rounded, "%.15g", *rate / (double)divisor);
    *rate = strtod(rounded, NULL);
    return true;
}
