#include <caskit-private/checks.h>

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Far above any struct of ours, so it catches a `struct_size` that was never set. */
enum {
    MAX_STRUCT_SIZE = 4096
};

void caskit__describe(caskit_error *error, caskit_status status, const char *format, ...) {
    if (!error) {
        return;
    }
    caskit_error described = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(described.message, sizeof described.message, format, arguments);
    va_end(arguments);
    *error = described;
}

caskit_status caskit__check_name(caskit_bytes name, const char *what, caskit_error *error) {
    CK_TRY(ck_check_given(name.data, what, error));
    if (name.size > CASKIT_MAX_NAME_SIZE) {
        return CK_INVALID(error, "the %s has %zu bytes, over the limit of %d", what, name.size,
                          CASKIT_MAX_NAME_SIZE);
    }
    return CASKIT_OK;
}

caskit_status caskit__check_duration(uint64_t duration_ms, const char *what, caskit_error *error) {
    if (duration_ms > CASKIT_MAX_DURATION_MS) {
        return CK_INVALID(error, "the %s is over 100 years", what);
    }
    return CASKIT_OK;
}

static size_t size_of_struct(const void *theirs) {
    return *(const size_t *)theirs;
}

caskit_status caskit__struct_check(const void *theirs, caskit_error *error) {
    if (theirs &&
        (size_of_struct(theirs) < sizeof(size_t) || size_of_struct(theirs) > MAX_STRUCT_SIZE)) {
        return CK_INVALID(error, "struct_size is %zu: set it to the size of the struct",
                          size_of_struct(theirs));
    }
    return CASKIT_OK;
}

caskit_status caskit__struct_in(void *ours, size_t our_size, const void *theirs,
                                caskit_error *error) {
    memset(ours, 0, our_size);
    if (!theirs) {
        return CASKIT_OK;
    }
    CK_TRY(caskit__struct_check(theirs, error));
    size_t their_size = size_of_struct(theirs);
    for (size_t i = our_size; i < their_size; i++) {
        if (((const unsigned char *)theirs)[i] != 0) {
            return CK_INVALID(error, "the struct sets a field that caskit %s does not know",
                              caskit_version());
        }
    }
    memcpy(ours, theirs, CK_MIN(our_size, their_size));
    return CASKIT_OK;
}

void caskit__struct_out(void *theirs, const void *ours, size_t our_size) {
    if (!theirs) {
        return;
    }
    size_t their_size = size_of_struct(theirs);
    size_t common = CK_MIN(our_size, their_size);
    memcpy((char *)theirs + sizeof(size_t), (const char *)ours + sizeof(size_t),
           common - sizeof(size_t));
    memset((char *)theirs + common, 0, their_size - common);
}

bool caskit__parse_uint(caskit_bytes text, uint64_t *number) {
    const unsigned char *digits = text.data;
    uint64_t sum = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned digit = digits[i] - (unsigned)'0';
        /* Any 19 digits fit, and the division would take most of the time. */
        if (digit > 9 || (i >= 19 && sum > (UINT64_MAX - digit) / 10)) {
            return false;
        }
        sum = sum * 10 + digit;
    }
    *number = sum;
    return text.size > 0;
}

char *caskit__put_uint(char *out, uint64_t number) {
    char *end = out + 1;
    for (uint64_t power = 1, tenth = number / 10; power <= tenth; power *= 10) {
        end++;
    }
    /* Each division waits for the one before, so it gives two digits. */
    char *digit = end;
    for (; number >= 10; number /= 100) {
        unsigned pair = (unsigned)(number % 100);
        *--digit = (char)('0' + pair % 10);
        *--digit = (char)('0' + pair / 10);
    }
    if (digit > out) {
        *out = (char)('0' + number);
    }
    return end;
}

caskit_bytes caskit__split(caskit_bytes *rest, char separator) {
    const char *start = rest->data;
    const char *found = memchr(start, separator, rest->size);
    size_t size = found ? (size_t)(found - start) : rest->size;
    size_t taken = size + (found != NULL);
    *rest = (caskit_bytes){start + taken, rest->size - taken};
    return (caskit_bytes){start, size};
}

caskit_bytes caskit__trim(const char *start, const char *end) {
    while (start < end && ck_is_space(*start)) {
        start++;
    }
    while (start < end && ck_is_space(end[-1])) {
        end--;
    }
    return (caskit_bytes){start, (size_t)(end - start)};
}

bool caskit__bytes_equal(caskit_bytes a, caskit_bytes b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}
