/* libFuzzer targets. All are in one program, and the variable FUZZ_TARGET picks one. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include <caskit/base.h>

#include <stdbool.h>

typedef void (*fuzz_fn)(caskit_bytes input);

/* Defines a target, whose function gets `input`: FUZZ_TARGET(cart) { ... } */
#define FUZZ_TARGET(name)                                                                          \
    static void fuzz_##name(caskit_bytes input);                                                   \
    __attribute__((constructor)) static void enlist_##name(void) {                                 \
        fuzz_enlist(#name, fuzz_##name);                                                           \
    }                                                                                              \
    static void fuzz_##name(caskit_bytes input)
void fuzz_enlist(const char *name, fuzz_fn target);

#define fuzz_check(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* The body, if the input is a stored value of this kind, as golden bytes are. Else the input. */
caskit_bytes fuzz_body(caskit_bytes input, const char *kind);

/* The input as a C string, which the caller frees. */
char *fuzz_text(caskit_bytes input);

#endif
