#include "fuzz.h"

#include <caskit-private/envelope.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static fuzz_fn chosen;

static const char *wanted_name(void) {
    return getenv("FUZZ_TARGET"); // NOLINT(concurrency-mt-unsafe): no thread yet
}

/* With no target named, the program lists them all. */
void fuzz_enlist(const char *name, fuzz_fn target) {
    if (!wanted_name()) {
        puts(name);
    } else if (strcmp(name, wanted_name()) == 0) {
        chosen = target;
    }
}

int LLVMFuzzerInitialize(int *count, char ***arguments) {
    (void)count;
    (void)arguments;
    if (!chosen) {
        fflush(stdout);
        _exit(wanted_name() != NULL);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    chosen((caskit_bytes){data, size});
    return 0;
}

void fuzz_fail(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
    abort();
}

caskit_bytes fuzz_body(caskit_bytes input, const char *kind) {
    ck_envelope envelope;
    caskit_status status =
        caskit__envelope_decode(&envelope, input, &(ck_kind){.name = kind, .format = 1}, NULL);
    return status == CASKIT_OK ? envelope.body : input;
}

char *fuzz_text(caskit_bytes input) {
    char *text = strndup(input.data, input.size);
    fuzz_check(text);
    return text;
}
