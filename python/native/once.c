#include "declare.h"

#include <caskit/once.h>

HANDLE_TYPE(once, caskit_once_close);

static const converter as_options = STRUCT_OF(caskit_once_options, F(keep_ms), F(lease_ms));

/* An operation has one result, so the ticket comes first and the answers follow it. */
static caskit_status once_claim(caskit_once *once, const caskit_bytes *keys, size_t count,
                                uint64_t *results, uint64_t result_count, caskit_error *error) {
    caskit_once_answer *answers = calloc(count + 1, sizeof *answers);
    if (!answers || result_count != count + 1) {
        free(answers);
        return CASKIT_NO_MEMORY;
    }
    caskit_status status = caskit_once_claim_many(once, keys, count, answers, results, error);
    for (size_t i = 0; i < count; i++) {
        results[i + 1] = answers[i];
    }
    free(answers);
    return status;
}

OPERATION(once_open, RESULT(once), HANDLE(client), TEXT(name), STRUCT(options));
OWN_OPERATION(once_claim, HANDLE(once), EACH(bytes, key), RESULTS(uint64, count));
OPERATION(once_done_many, HANDLE(once), EACH(bytes, key));
OPERATION(once_give_back_many, HANDLE(once), EACH(bytes, key), UINT64(ticket), UINT32(maybe_done));
OPERATION(once_renew_many, HANDLE(once), EACH(bytes, key), UINT64(ticket));
OPERATION(once_is_done, HANDLE(once), BYTES(key), RESULT(uint32));
