/* Error messages, and the checks that every public call makes of its arguments. */
#ifndef CASKIT_PRIVATE_CHECKS_H
#define CASKIT_PRIVATE_CHECKS_H

#include <caskit/base.h>

#include <stdbool.h>
#include <string.h>

#define CK_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CK_MIN(a, b) ((a) < (b) ? (a) : (b))
#define CK_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Closes the gap that an element leaves in an array, and lowers the count. */
#define CK_REMOVE(array, count, index)                                                             \
    memmove((array) + (index), (array) + (index) + 1, (--(count) - (index)) * sizeof *(array))

/* A difference that stops at 0. */
static inline uint64_t ck_less(uint64_t number, uint64_t taken) {
    return number - CK_MIN(number, taken);
}

/* Fills `error` unless it is NULL. The arguments may include its present message. */
CASKIT_API void caskit__describe(caskit_error *error, caskit_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Macros, so that static analysis sees which status results. `status` is evaluated twice. */
#define CK_FAIL(error, status, ...)                                                                \
    (caskit__describe(error, status, __VA_ARGS__), (caskit_status)(status))
#define CK_INVALID(error, ...) CK_FAIL(error, CASKIT_INVALID_ARGUMENT, __VA_ARGS__)
#define CK_NO_MEMORY(error) CK_FAIL(error, CASKIT_NO_MEMORY, "out of memory")

/* Returns any failure from the enclosing function, which must hold nothing that needs freeing. */
#define CK_TRY(expression)                                                                         \
    do {                                                                                           \
        caskit_status tried = (expression);                                                        \
        if (tried != CASKIT_OK) {                                                                  \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

/* Returns the status of `cause`, and on failure gives `error` its message. */
static inline caskit_status ck_pass_on(const caskit_error *cause, caskit_error *error) {
    caskit_status status = cause->status;
    return status == CASKIT_OK ? status : CK_FAIL(error, status, "%s", cause->message);
}

/* For work that goes on after a failure, and reports the first. */
static inline void ck_keep_first(caskit_error *first, caskit_status status, const char *message) {
    if (status != CASKIT_OK && first->status == CASKIT_OK) {
        caskit__describe(first, status, "%s", message);
    }
}

/* For a write that holds no change of the caller's, who thus has no outcome to doubt. */
static inline caskit_status ck_without_doubt(caskit_status status) {
    return status == CASKIT_OUTCOME_UNKNOWN ? CASKIT_UNAVAILABLE : status;
}

/* `what` names the argument in the message. The first is inline, for static analysis. */
static inline caskit_status ck_check_given(const void *pointer, const char *what,
                                           caskit_error *error) {
    return pointer ? CASKIT_OK : CK_INVALID(error, "the %s is NULL", what);
}
CASKIT_API caskit_status caskit__check_name(caskit_bytes name, const char *what,
                                            caskit_error *error);
CASKIT_API caskit_status caskit__check_duration(uint64_t duration_ms, const char *what,
                                                caskit_error *error);

/* An option of 0 stands for its default. */
static inline void ck_set_default(uint64_t *option, uint64_t value) {
    *option = *option ? *option : value;
}

/* Copies a caller's struct, older or newer than ours, into `ours`. NULL gives all zeros. */
CASKIT_API caskit_status caskit__struct_in(void *ours, size_t our_size, const void *theirs,
                                           caskit_error *error);

/* Check a result struct before the work is done, and fill it after. Both accept NULL. */
CASKIT_API caskit_status caskit__struct_check(const void *theirs, caskit_error *error);
CASKIT_API void caskit__struct_out(void *theirs, const void *ours, size_t our_size);

/* Reads decimal digits and nothing else. */
CASKIT_API bool caskit__parse_uint(caskit_bytes text, uint64_t *number);
/* Writes up to 20 digits and no NUL, and returns their end. snprintf takes ten times as long. */
CASKIT_API char *caskit__put_uint(char *out, uint64_t number);

static inline bool ck_is_space(char character) {
    return character == ' ' || (character >= '\t' && character <= '\r');
}
CASKIT_API caskit_bytes caskit__trim(const char *start, const char *end);

/* Takes the bytes before the first `separator` off `rest`, or all if there is none. */
CASKIT_API caskit_bytes caskit__split(caskit_bytes *rest, char separator);

CASKIT_API bool caskit__bytes_equal(caskit_bytes a, caskit_bytes b);

static inline bool ck_is_word(caskit_bytes text, const char *word) {
    return caskit__bytes_equal(text, caskit_str(word));
}

static inline bool ck_begins_with(caskit_bytes text, caskit_bytes prefix) {
    return text.size >= prefix.size && memcmp(text.data, prefix.data, prefix.size) == 0;
}

/* Takes `prefix` off `text`, if that begins with it. */
static inline bool ck_skip_prefix(caskit_bytes *text, caskit_bytes prefix) {
    if (!ck_begins_with(*text, prefix)) {
        return false;
    }
    *text = (caskit_bytes){(const char *)text->data + prefix.size, text->size - prefix.size};
    return true;
}

#endif
