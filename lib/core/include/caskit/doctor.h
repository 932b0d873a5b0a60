/*
 * Checks whether a server is fit for caskit, by trying what caskit relies on.
 *
 * It uses two scratch keys of its own, which expire, and never flushes. Like a lock, it may leave a
 * note of the server's counts of losses. It serves any number of threads, and takes about 40 round
 * trips on five connections, each with the client's deadline.
 * A name with several addresses takes one more connection for each.
 * If the server cannot be read, up to three more connections find out which protocol it speaks.
 */
#ifndef CASKIT_DOCTOR_H
#define CASKIT_DOCTOR_H

#include <caskit/client.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum caskit_finding_level {
    CASKIT_FINDING_OK = 0,
    CASKIT_FINDING_NOTE = 1, /* Fit, and could serve some uses better. */
    CASKIT_FINDING_UNFIT = 2,
} caskit_finding_level;

/* Lent until the function returns. */
typedef struct caskit_finding {
    size_t struct_size;
    uint64_t level;    /* A caskit_finding_level. */
    const char *check; /* A fixed name, such as "tokens". */
    const char *detail;
    const char *advice; /* What to change; "" at CASKIT_FINDING_OK. */
} caskit_finding;

typedef void (*caskit_finding_fn)(void *context, const caskit_finding *finding);

/* Reports on the server at `index` of the client's list. An unfit server is an answer, not an
 * error; checks that depend on a failed one are left out. */
CASKIT_API caskit_status caskit_doctor_examine(caskit_client *client, size_t index,
                                               caskit_finding_fn on_finding, void *context,
                                               caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
