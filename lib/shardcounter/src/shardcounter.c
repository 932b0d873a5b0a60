/* Opening and closing a handle. */
#include "base.h"
#include "handle.h"

#include <stdlib.h>

enum {
    DEFAULT_HOT_ADDS_PER_S = 10000,
    DEFAULT_BUFFER_MS = 1000,
    DEFAULT_BUFFER_COUNTERS = 16384,
};

static caskit_status read_options(caskit_shardcounter_options *options,
                                  const caskit_shardcounter_options *given, caskit_error *error) {
    CK_TRY(caskit__struct_in(options, sizeof *options, given, error));
    ck_set_default(&options->shards, 1);
    ck_set_default(&options->max_shards, CK_MAX(options->shards, DEFAULT_MAX_SHARDS));
    ck_set_default(&options->hot_adds_per_s, DEFAULT_HOT_ADDS_PER_S);
    ck_set_default(&options->buffer_ms, DEFAULT_BUFFER_MS);
    ck_set_default(&options->buffer_counters, DEFAULT_BUFFER_COUNTERS);
    if (options->max_shards > CASKIT_SHARDCOUNTER_MAX_SHARDS) {
        return CK_INVALID(error, "a counter has at most %d shards", CASKIT_SHARDCOUNTER_MAX_SHARDS);
    }
    if (options->shards > options->max_shards) {
        return CK_INVALID(error, "shards is over max_shards");
    }
    if (CK_MAX(options->buffer_counters, options->max_touched) > CASKIT_SHARDCOUNTER_MAX_LOCAL) {
        return CK_INVALID(error, "buffer_counters and max_touched are at most %d",
                          CASKIT_SHARDCOUNTER_MAX_LOCAL);
    }
    if (options->track_changes && options->lifetime_ms) {
        return CK_INVALID(error, NO_LIFETIME_IN_A_DATABASE);
    }
    CK_TRY(caskit__check_duration(options->buffer_ms, "buffer's age", error));
    return caskit__check_duration(options->lifetime_ms, "lifetime", error);
}

caskit_status caskit_shardcounter_open(caskit_shardcounter **counters, caskit_client *client,
                                       const char *family,
                                       const caskit_shardcounter_options *options,
                                       caskit_error *error) {
    CK_TRY(ck_check_given(counters, "place for the handle", error));
    *counters = NULL;
    caskit_shardcounter opened = {.client = client};
    CK_TRY(read_options(&opened.options, options, error));
    CK_TRY(caskit__key_family(&opened.family, client, &caskit__counter_kind, caskit_str(family),
                              error));
    caskit__amounts_home(&opened.buffer, client, sizeof(add_buffer),
                         opened.options.buffer_counters);
    caskit__amounts_home(&opened.touched, client, sizeof(amount_table), opened.options.max_touched);
    CK_TRY(caskit__feed_writer_open(&opened.feed, client, family, &opened.options, error));
    *counters = caskit__duplicate(&opened, sizeof opened);
    return *counters ? CASKIT_OK : CK_NO_MEMORY(error);
}

caskit_status caskit_shardcounter_close(caskit_shardcounter *counters, caskit_error *error) {
    if (!counters) {
        return CASKIT_OK;
    }
    caskit_status status = caskit_shardcounter_flush(counters, NULL, error);
    caskit__process_local_free(&counters->routes, counters->client);
    caskit__process_local_free(&counters->recounts, counters->client);
    caskit__amounts_free(&counters->buffer);
    caskit__amounts_free(&counters->touched);
    caskit__amounts_free(&counters->feed.backlog);
    free(counters);
    return status;
}
