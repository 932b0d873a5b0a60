#include "cli/output.h"
#include "cli/streams.h"
#include "commands/tables.h"

#include <caskit/idgen.h>

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

enum {
    BATCH_SIZE = 65536,
    JSON_BITS = 53,
};

static bool read_bits(cli_context *cli, uint64_t *bits) {
    return cli_option_uint(cli, "--bits", JSON_BITS, 63, bits);
}

static bool read_offset(cli_context *cli, uint64_t *offset_ms) {
    return cli_option_duration(cli, "--clock-offset", true, offset_ms);
}

/* Many JSON readers round a number of over 53 bits, so such an ID is text. */
static void output_id(cli_context *cli, const char *name, uint64_t id, uint64_t bits) {
    const char *quote = cli->json && bits != JSON_BITS ? "\"" : "";
    output_field(cli, name);
    printf("%s%" PRIu64 "%s", quote, id, quote);
}

static void print_ids(cli_context *cli, caskit_idgen *ids, uint64_t count, uint64_t bits) {
    static uint64_t batch[BATCH_SIZE];
    uint64_t taken = 0;
    bool going = true;
    while (going && taken < count) {
        size_t size = count - taken < BATCH_SIZE ? (size_t)(count - taken) : BATCH_SIZE;
        going = cli_ok(cli, caskit_idgen_next_many(ids, batch, size, &cli->error));
        for (size_t i = 0; i < size && batch[i] != 0; i++, taken++) {
            output_id(cli, "id", batch[i], bits);
            output_end_record(cli);
        }
        going = output_flush(cli) && going;
    }
    if (!going && taken > 0) {
        cli_warn("stopped after taking %" PRIu64 " of %" PRIu64 " IDs", taken, count);
    }
}

static void next(cli_context *cli) {
    streams_end_with_reader();
    caskit_idgen_options options =
        CASKIT_IDGEN_OPTIONS(.state_file = cli_value(cli, "--state-file"));
    uint64_t count = 1;
    caskit_idgen *ids = NULL;
    if (cli_option_uint(cli, "-n", 0, INT64_MAX, &count) && read_bits(cli, &options.bits) &&
        cli_option_uint(cli, "--start", 1, INT64_MAX, &options.start) &&
        cli_option_duration(cli, "--max-skew", false, &options.max_skew_ms) &&
        cli_option_duration(cli, "--max-jump", false, &options.max_jump_ms) &&
        read_offset(cli, &options.clock_offset_ms) &&
        cli_option_uint(cli, "--spare-ids", 0, CASKIT_IDGEN_MAX_BLOCK, &options.spare_ids) &&
        cli_ok(cli,
               caskit_idgen_open(&ids, cli->client, cli->arguments[0], &options, &cli->error))) {
        print_ids(cli, ids, count, options.bits);
    }
    caskit_idgen_close(ids);
}

static void show(cli_context *cli) {
    caskit_idgen *ids = NULL;
    caskit_idgen_info info = CASKIT_IDGEN_INFO();
    if (cli_ok(cli, caskit_idgen_open(&ids, cli->client, cli->arguments[0], NULL, &cli->error)) &&
        cli_ok(cli, caskit_idgen_inspect(ids, &info, &cli->error))) {
        output_text(cli, "guard", info.max_skew_ms ? "clock" : "durable");
        output_uint(cli, "bits", info.bits);
        output_uint(cli, "max_skew_ms", info.max_skew_ms);
        output_id(cli, "next", info.next, info.bits);
        output_uint(cli, "ahead_ms", info.ahead_ms);
        output_end_record(cli);
    }
    caskit_idgen_close(ids);
}

static void print_time(cli_context *cli, int64_t time_ms) {
    time_t seconds = time_ms / 1000;
    struct tm utc;
    char text[48];
    size_t size = strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));
    snprintf(text + size, sizeof text - size, ".%03dZ", (int)(time_ms % 1000));
    output_text(cli, "time", text);
    output_int(cli, "time_ms", time_ms);
    output_end_record(cli);
}

static void show_time(cli_context *cli) {
    uint64_t bits = 0;
    uint64_t offset_ms = 0;
    bool going = read_bits(cli, &bits) && read_offset(cli, &offset_ms);
    for (size_t i = 0; going && i < cli->argument_count; i++) {
        uint64_t id = 0;
        int64_t time_ms = 0;
        going = cli_parse_uint(cli, "an ID", cli->arguments[i], 1, INT64_MAX, &id) &&
                cli_ok(cli, caskit_idgen_time_ms(id, bits, &time_ms, &cli->error));
        if (going && time_ms - (int64_t)offset_ms < CASKIT_IDGEN_EPOCH_MS) {
            going = cli_fail(cli, CLI_USAGE, "%" PRIu64 " was not made with that offset", id);
        }
        if (going) {
            print_time(cli, time_ms - (int64_t)offset_ms);
        }
    }
}

#define BITS_OPTION                                                                                \
    { "--bits", "BITS", "63, or 53 for IDs that JSON keeps exact (default: 63)", false }

#define OFFSET_OPTION                                                                              \
    {                                                                                              \
        "--clock-offset", "DURATION",                                                              \
            "what all users of the name add to their clocks (default: 0s)", false                  \
    }

static const cli_option next_options[] = {
    {"-n", "COUNT", "how many IDs (default: 1)", false},
    BITS_OPTION,
    {"--max-skew", "DURATION", "how far the hosts' clocks may differ (default: 500ms)", false},
    {"--max-jump", "DURATION", "how far this clock may be from the server's (default: 5m)", false},
    OFFSET_OPTION,
    {"--spare-ids", "COUNT", "keep this many in reserve for an outage (default: 0)", false},
    {"--state-file", "FILE", "give small numbers, and record them in this file", false},
    {"--start", "N", "with --state-file, the least ID (default: 1)", false},
    {0},
};

static const cli_option time_options[] = {BITS_OPTION, OFFSET_OPTION, {0}};

const cli_command id_commands[] = {
    {
        .name = "id next",
        .arguments = "NAME",
        .least_arguments = 1,
        .most_arguments = 1,
        .options = next_options,
        .summary = "Take IDs that never repeat",
        .details = "Prints an ID a line, in rising order. IDs come from the clock, and a name that "
                   "is new or lost first waits for --max-skew. With --state-file they are small "
                   "numbers, for use on one host. Exits 4 if that file is missing or has gone back "
                   "after use, and 3 if it is damaged or not writable. In JSON an ID is a string, "
                   "or with --bits 53 a number.",
        .example = "caskit id next orders -n 3 --state-file orders.ids --start 1000",
        .run = next,
    },
    {
        .name = "id show",
        .arguments = "NAME",
        .least_arguments = 1,
        .most_arguments = 1,
        .summary = "Show a generator's settings and its next ID",
        .details = "Prints the guard (clock or durable), the bits, the greatest skew in ms, the "
                   "first ID that is not reserved, and how many ms that ID is ahead of this host's "
                   "clock. If a wrong clock has put it far ahead, that is the --clock-offset to go "
                   "on with. Takes no ID. Exits 1 if the name is new or lost.",
        .example = "caskit id show orders",
        .run = show,
    },
    {
        .name = "id time",
        .arguments = "ID...",
        .least_arguments = 1,
        .most_arguments = CLI_ANY,
        .options = time_options,
        .summary = "Show when clock IDs were made",
        .details = "Prints each ID's time in UTC and in milliseconds since 1970. Give the --bits "
                   "that it was made with. It needs no server.",
        .example = "caskit id time 33067892736000000",
        .run = show_time,
    },
    {0},
};
