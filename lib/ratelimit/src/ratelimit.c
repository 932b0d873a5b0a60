/* A handle and its options. */
#include "metrics.h"
#include "operation.h"

#include <caskit-private/checks.h>

#include <stdlib.h>

enum {
    DEFAULT_RESERVE_MS = 100,
    DEFAULT_LOCAL_SUBJECTS = 10000,
    MAX_LOCAL_SUBJECTS = 1000000,
};

static caskit_status read_options(caskit_ratelimit_options *options,
                                  const caskit_ratelimit_options *given, caskit_error *error) {
    CK_TRY(caskit__struct_in(options, sizeof *options, given, error));
    if (options->on_failure > CASKIT_RATELIMIT_REFUSE) {
        return CK_INVALID(error, "on_failure is not a caskit_ratelimit_failure_mode");
    }
    if (options->reserve_ms > CASKIT_RATELIMIT_MAX_RESERVE_MS) {
        return CK_INVALID(error, "reserve_ms is over %d", CASKIT_RATELIMIT_MAX_RESERVE_MS);
    }
    if (options->journal > 1) {
        return CK_INVALID(error, "journal must be 0 or 1");
    }
    if (options->local_subjects > MAX_LOCAL_SUBJECTS) {
        return CK_INVALID(error, "local_subjects is over %d", MAX_LOCAL_SUBJECTS);
    }
    if (options->local_from) {
        /* A chain of handles ends at the one that has the table. */
        const caskit_ratelimit_options *theirs = &options->local_from->options;
        options->local_from = theirs->local_from ? theirs->local_from : options->local_from;
    }
    ck_set_default(&options->local_subjects, DEFAULT_LOCAL_SUBJECTS);
    ck_set_default(&options->reserve_ms, DEFAULT_RESERVE_MS);
    return caskit__check_duration(options->history_ms, "history", error);
}

caskit_status caskit_ratelimit_open(caskit_ratelimit **limiter, caskit_client *client,
                                    const char *name, const caskit_ratelimit_options *options,
                                    caskit_error *error) {
    CK_TRY(ck_check_given(limiter, "place for the limiter", error));
    *limiter = NULL;
    caskit_ratelimit opened = {.client = client};
    CK_TRY(read_options(&opened.options, options, error));
    CK_TRY(
        caskit__key_family(&opened.family, client, &caskit__limit_kind, caskit_str(name), error));
    if (caskit__limit_find_metrics(&opened, name)) {
        *limiter = caskit__duplicate(&opened, sizeof opened);
    }
    return *limiter ? CASKIT_OK : CK_NO_MEMORY(error);
}

void caskit_ratelimit_close(caskit_ratelimit *limiter) {
    if (limiter) {
        local_table *table = caskit__process_local_find(&limiter->local_table, limiter->client);
        if (table) {
            caskit__local_free_subjects(table);
        }
        caskit__process_local_free(&limiter->local_table, limiter->client);
        caskit__process_local_free(&limiter->shortcuts, limiter->client);
        caskit__process_local_free(&limiter->hints, limiter->client);
        free(limiter);
    }
}
