#include "filter.h"

#include "cli/progress.h"
#include "cli/quantity.h"

#include <inttypes.h>

#define DEDUP_CAPACITY 1000000

bool bloom_ok(cli_context *cli, caskit_status status) {
    if (status != CASKIT_OK) {
        progress_clear();
    }
    return cli_ok(cli, status == CASKIT_NOT_FOUND ? CASKIT_STATE_LOST : status);
}

static void show_pages(void *context, uint64_t done, uint64_t pages) {
    (void)context;
    progress_show("%" PRIu64 " of %" PRIu64 " pages", done, pages);
    if (done == pages) {
        progress_clear();
    }
}

caskit_bloom_options bloom_options(const cli_context *cli) {
    return CASKIT_BLOOM_OPTIONS(.progress = show_pages,
                                .allow_over_full = cli_has(cli, ALLOW_OVER_FULL));
}

caskit_bytes bloom_name(const cli_context *cli) {
    return CASKIT_STR(cli->arguments[0]);
}

caskit_bloom *bloom_open(cli_context *cli) {
    caskit_bloom_options options = bloom_options(cli);
    caskit_bloom *filter;
    bloom_ok(cli, caskit_bloom_open(&filter, cli->client, bloom_name(cli), &options, &cli->error));
    return filter;
}

static bool read_capacity(cli_context *cli, uint64_t *capacity) {
    const char *text = cli_value(cli, "--capacity");
    return !text ||
           (quantity_parse_count(text, capacity) && *capacity >= 1 &&
            *capacity <= CASKIT_BLOOM_MAX_CAPACITY) ||
           cli_fail(cli, CLI_USAGE,
                    "--capacity must be a whole number from 1 to %" PRIu64
                    ", as in 250000 or 100M, not '%s'",
                    (uint64_t)CASKIT_BLOOM_MAX_CAPACITY, text);
}

static bool read_error_rate(cli_context *cli, double *rate) {
    const char *text = cli_value(cli, "--error-rate");
    return !text || quantity_parse_rate(text, rate) ||
           cli_fail(cli, CLI_USAGE,
                    "--error-rate must be a number such as 0.001 or 0.1%%, not '%s'", text);
}

bool bloom_read_settings(cli_context *cli, caskit_bloom_settings *settings) {
    if (cli_has(cli, "--fixed") && cli_has(cli, "--window")) {
        return cli_fail(cli, CLI_USAGE, "give --window or --fixed, not both");
    }
    if (cli_has(cli, "--fixed") || cli_has(cli, "--window")) {
        settings->kind = cli_has(cli, "--fixed") ? CASKIT_BLOOM_FIXED : CASKIT_BLOOM_WINDOWED;
        settings->window_ms = 0;
    }
    uint64_t bytes;
    return read_capacity(cli, &settings->capacity) &&
           cli_option_duration(cli, "--window", false, &settings->window_ms) &&
           read_error_rate(cli, &settings->error_rate) &&
           bloom_ok(cli, caskit_bloom_size(settings, &bytes, &cli->error));
}

caskit_bloom_summary bloom_summary(const caskit_bloom *filter) {
    caskit_bloom_summary summary = CASKIT_BLOOM_SUMMARY();
    caskit_bloom_summarize(filter, &summary, NULL);
    return summary;
}

/* Opens a filter that `dedup` would not have made, unless it differs in a setting that was given.
 */
static caskit_status open_as_stored(cli_context *cli, caskit_bloom **filter) {
    caskit_bloom_options options = bloom_options(cli);
    caskit_status status =
        caskit_bloom_open(filter, cli->client, bloom_name(cli), &options, &cli->error);
    if (status != CASKIT_OK) {
        return status;
    }
    caskit_bloom_summary stored = bloom_summary(*filter);
    caskit_bloom_close(*filter);
    caskit_bloom_settings settings =
        CASKIT_BLOOM_SETTINGS(.capacity = stored.capacity, .error_rate = stored.error_rate,
                              .kind = stored.kind, .window_ms = stored.window_ms);
    bloom_read_settings(cli, &settings);
    return caskit_bloom_create(filter, cli->client, bloom_name(cli), &settings, &options,
                               &cli->error);
}

caskit_bloom *bloom_create_for_dedup(cli_context *cli) {
    caskit_bloom_settings settings =
        CASKIT_BLOOM_SETTINGS(.capacity = DEDUP_CAPACITY, .error_rate = DEDUP_ERROR_RATE,
                              .large_pages = 1);
    if (!bloom_read_settings(cli, &settings)) {
        return NULL;
    }
    caskit_bloom_options options = bloom_options(cli);
    caskit_bloom *filter;
    caskit_status status = caskit_bloom_create(&filter, cli->client, bloom_name(cli), &settings,
                                               &options, &cli->error);
    bloom_ok(cli, status == CASKIT_MISMATCH ? open_as_stored(cli, &filter) : status);
    caskit_bloom_summary summary = bloom_summary(filter);
    if (summary.created) {
        cli_warn("created the empty filter '%s', with a capacity of %" PRIu64
                 " and an error rate of %g",
                 cli->arguments[0], summary.capacity, summary.error_rate);
    }
    return filter;
}
