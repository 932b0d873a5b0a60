/* Runs commands as a user would, with the built programs on PATH and CASKIT_SERVERS set. */
#ifndef TESTS_SHELL_H
#define TESTS_SHELL_H

#include "harness.h"

typedef struct shell_result {
    int exit_code;
    char *out; /* Ends in NUL. */
    size_t out_size;
    char *err;
} shell_result;

/* Runs in bash with pipefail, in the test's directory. The result lasts until the next call. */
const shell_result *shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The exit code and the whole of standard output. */
#define assert_prints(result, code, text) check_prints(result, code, text, __FILE__, __LINE__)
/* The exit code and a part of standard error. */
#define assert_warns(result, code, part) check_warns(result, code, part, __FILE__, __LINE__)
void check_prints(const shell_result *result, int code, const char *text, const char *file,
                  int line);
void check_warns(const shell_result *result, int code, const char *part, const char *file,
                 int line);

#endif
