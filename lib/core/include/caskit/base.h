/* Statuses, errors and byte strings: the vocabulary of every caskit header. */
#ifndef CASKIT_BASE_H
#define CASKIT_BASE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CASKIT_API __attribute__((visibility("default")))

/* The longest name, subject, item or SKU, in bytes. */
#define CASKIT_MAX_NAME_SIZE 65536

/* The longest lifetime, window or time-out: 100 years. */
#define CASKIT_MAX_DURATION_MS UINT64_C(3155760000000)

/* "Refused", "busy" and "absent" are answers, which come with CASKIT_OK. The numbers are fixed. */
typedef enum caskit_status {
    CASKIT_OK = 0,
    CASKIT_INVALID_ARGUMENT = 1,
    CASKIT_UNAVAILABLE = 2,     /* A server failed, and the change was certainly not applied. */
    CASKIT_OUTCOME_UNKNOWN = 3, /* The change was applied once or not at all. */
    CASKIT_CONTENTION = 4,      /* Other writers won every attempt. Not applied. */
    CASKIT_NOT_FOUND = 5,
    CASKIT_STATE_LOST = 6,    /* memcached has forgotten something that the answer needs. */
    CASKIT_MISMATCH = 7,      /* The settings differ from the stored or the needed ones. */
    CASKIT_CORRUPT_VALUE = 8, /* Foreign, damaged or of a newer format, and left as it is. */
    CASKIT_SERVER_FULL = 9,
    CASKIT_OVER_LIMIT = 10,
    CASKIT_NO_MEMORY = 11,
    CASKIT_IO_ERROR = 12,  /* A local file or a caller's callback failed. */
    CASKIT_CANCELLED = 13, /* By caskit_call_cancel, and certainly not applied. */
} caskit_status;

/* Filled when a call fails. It needs no initialising, and every call accepts NULL for it. */
typedef struct caskit_error {
    caskit_status status;
    char message[508];
} caskit_error;

/* Borrowed bytes of any value. `data` is never NULL, even when `size` is 0. */
typedef struct caskit_bytes {
    const void *data;
    size_t size;
} caskit_bytes;

/* The bytes of a C string, less its NUL. NULL gives bytes that every call refuses. */
CASKIT_API caskit_bytes caskit_str(const char *text);
#define CASKIT_STR(text) caskit_str(text)

/* Builds a struct that begins with `struct_size`. Fields left at zero take their defaults. */
#define CASKIT_STRUCT(type, ...) ((type){.struct_size = sizeof(type), __VA_ARGS__})

/* A fixed lower-case name, such as "outcome_unknown". */
CASKIT_API const char *caskit_status_name(caskit_status status);

/* The version of the library in use, such as "2.0.0". */
CASKIT_API const char *caskit_version(void);

/* Reads a whole number and a unit: "250ms", "10s", "5m", "2h" or "31d". */
CASKIT_API caskit_status caskit_duration_parse(uint64_t *duration_ms, caskit_bytes text,
                                               caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
