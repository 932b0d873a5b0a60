/*
 * Loads a shared library when a command first needs it. Some bring a dozen others with them, and
 * linking those would more than double the time of every short command.
 *
 * List the functions in a macro that takes another, and call them through the struct:
 *
 *     #define FUNCTIONS(F) F(PQfinish) F(PQstatus)
 *     static LIBRARY_OF(FUNCTIONS) pq;
 *     const char *fault = LIBRARY_LOAD(&pq, "libpq.so.5", FUNCTIONS);
 */
#ifndef TOOLS_CLI_LIBRARY_H
#define TOOLS_CLI_LIBRARY_H

#include <stddef.h>

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration
#define LIBRARY_POINTER(function) __typeof__(function) *function;
#define LIBRARY_OF(functions)                                                                      \
    struct {                                                                                       \
        functions(LIBRARY_POINTER)                                                                 \
    }

#define LIBRARY_NAME(function) #function,
#define LIBRARY_LOAD(library, file, functions)                                                     \
    library_load(library, file, (const char *const[]){functions(LIBRARY_NAME) NULL})

/* Returns NULL, or the cause of a failure. It may be repeated. The library is never unloaded. */
const char *library_load(void *pointers, const char *file, const char *const *names);

#endif
