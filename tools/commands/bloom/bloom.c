/* The table of the Bloom commands, and those that read no items. */
#include "commands/tables.h"
#include "filter.h"
#include "input/items.h"
#include "repair.h"
#include "report.h"
#include "stream.h"

#include <string.h>

#define DEFAULT_ERROR_RATE 0.01

static void create(cli_context *cli) {
    caskit_bloom_settings settings =
        CASKIT_BLOOM_SETTINGS(.error_rate = DEFAULT_ERROR_RATE,
                              .large_pages = cli_has(cli, "--large-pages"),
                              .has_source = cli_has(cli, "--unfilled"));
    caskit_bloom_options options = bloom_options(cli);
    if (!cli_has(cli, "--capacity")) {
        cli_fail(cli, CLI_USAGE, "give the number of items, as in --capacity 1000000");
    } else if (bloom_read_settings(cli, &settings)) {
        bloom_ok(cli, caskit_bloom_create(NULL, cli->client, bloom_name(cli), &settings, &options,
                                          &cli->error));
    }
}

static void info(cli_context *cli) {
    caskit_bloom *filter = bloom_open(cli);
    caskit_bloom_report report = CASKIT_BLOOM_REPORT();
    if (filter && bloom_ok(cli, caskit_bloom_info(filter, &report, &cli->error))) {
        bloom_print_report(cli, &report);
        bloom_warn_of_report(cli, filter, &report);
    }
    caskit_bloom_close(filter);
}

static void add_filter(cli_context *cli, caskit_bloom *into, caskit_bloom *from) {
    caskit_bloom_report report = CASKIT_BLOOM_REPORT();
    if (bloom_ok(cli, caskit_bloom_union(into, from, &report, &cli->error))) {
        bloom_warn_of_report(cli, into, &report);
    }
}

static void unite(cli_context *cli) {
    caskit_bloom *into = bloom_open(cli);
    caskit_bloom *from = NULL;
    if (into && bloom_ok(cli, caskit_bloom_open(&from, cli->client, CASKIT_STR(cli->arguments[1]),
                                                NULL, &cli->error))) {
        add_filter(cli, into, from);
    }
    caskit_bloom_close(from);
    caskit_bloom_close(into);
}

static void save(cli_context *cli) {
    if (strcmp(cli->arguments[1], "-") == 0) {
        cli_fail(cli, CLI_USAGE, "a filter is saved to a file, not to standard output");
        return;
    }
    caskit_bloom *filter = bloom_open(cli);
    if (filter) {
        bloom_ok(cli, caskit_bloom_save(filter, cli->arguments[1], &cli->error));
    }
    caskit_bloom_close(filter);
}

static void load(cli_context *cli) {
    const char *path = strcmp(cli->arguments[1], "-") == 0 ? "/dev/stdin" : cli->arguments[1];
    caskit_bloom_options options = bloom_options(cli);
    caskit_status status =
        caskit_bloom_load(NULL, cli->client, bloom_name(cli), path, &options, &cli->error);
    /* A file that cannot be read is wrong input, as it is for the other commands. */
    bloom_ok(cli, status == CASKIT_IO_ERROR ? CASKIT_INVALID_ARGUMENT : status);
}

static void drop(cli_context *cli) {
    caskit_bloom_options options = bloom_options(cli);
    bloom_ok(cli, caskit_bloom_drop(cli->client, bloom_name(cli), &options, &cli->error));
}

/* clang-format off */
#define SETTING_OPTIONS(default_rate)                                                              \
    {"--capacity", "N", "how many distinct items to size for, as in 100M; with --window, in one "  \
                        "window", false},                                                          \
    {"--error-rate", "RATE", "the share of false positives, 1e-12 to 0.5 (default: " default_rate  \
                             ")", false},                                                          \
    {"--window", "DURATION", "forget an item this long after its last add", false},                \
    {"--fixed", NULL, "take the least memory, and do not grow past the capacity", false}
#define OVER_FULL_OPTION                                                                           \
    {ALLOW_OVER_FULL, NULL, "go on in an over-full filter, where ever more new items pass for "    \
                            "seen", false}
/* clang-format on */

static const cli_option create_options[] = {
    SETTING_OPTIONS("0.01, or 1%"),
    {"--unfilled", NULL,
     "mirror a source such as a table: answer unknown until 'bloom fill' has run", false},
    {"--large-pages", NULL, "suit large batches and take less memory; single adds are slower",
     false},
    {0},
};
static const cli_option add_options[] = {OVER_FULL_OPTION, ITEM_OPTIONS, {0}};
static const cli_option item_options[] = {ITEM_OPTIONS, {0}};
static const cli_option dedup_options[] = {
    {"--create", NULL, "create the filter unless it exists (default capacity: 1000000)", false},
    SETTING_OPTIONS("1e-9"),
    OVER_FULL_OPTION,
    ITEM_OPTIONS,
    {0},
};

const cli_command bloom_commands[] = {
    {
        .name = "bloom create",
        .arguments = "NAME --capacity N",
        .least_arguments = 1,
        .most_arguments = 1,
        .options = create_options,
        .summary = "Create a Bloom filter",
        .details = "Prints nothing, and is content if the filter exists with the same settings. "
                   "Exits 3 if they differ, or if it does not fit the servers. Without --window or "
                   "--fixed it grows, and keeps its error rate up to 64 times its capacity.",
        .example = "caskit bloom create emails --capacity 1000000 --error-rate 0.001",
        .run = create,
    },
    {
        .name = "bloom add",
        .arguments = "NAME [ITEM...]",
        .least_arguments = 1,
        .most_arguments = CLI_ANY,
        .options = add_options,
        .summary = "Add items to a filter",
        .details =
            "Prints new, seen or unknown for each item, or for each line of standard input. "
            "Exits 4 if the filter does not exist or is over-full, or if an answer is unknown.",
        .example = "caskit bloom add emails ada@example.org",
        .run = bloom_add,
    },
    {
        .name = "bloom check",
        .arguments = "NAME [ITEM...]",
        .least_arguments = 1,
        .most_arguments = CLI_ANY,
        .options = item_options,
        .summary = "Ask whether items are in a filter",
        .details =
            "Prints present, absent or unknown for each item, or for each line of standard "
            "input. Exits 1 if any is absent, and 4 if the filter or one of its pages is lost.",
        .example = "caskit bloom check emails ada@example.org",
        .run = bloom_check,
    },
    {
        .name = "bloom info",
        .arguments = "NAME",
        .least_arguments = 1,
        .most_arguments = 1,
        .summary = "Show a filter's settings and how full it is",
        .details = "Prints a name and a value a line: kind, capacity, error_rate, window_ms, "
                   "incarnation, pages, lost_pages, bytes, estimated_items, fill, "
                   "current_error_rate and over_full. Exits 4 if pages are lost.",
        .example = "caskit bloom info emails",
        .run = info,
    },
    {
        .name = "bloom repair",
        .arguments = "NAME [FILE...]",
        .least_arguments = 1,
        .most_arguments = CLI_ANY,
        .options = bloom_repair_options,
        .summary = "Heal a filter's lost pages from its items",
        .details =
            "Reads items as dedup does; give all that were added before the repair began. Workers "
            "can go on meanwhile. Prints a name and a value a line: items, pages, checked_pages "
            "(that the items were compared with), max_unnoticed (how many missing items that "
            "could overlook), healed_pages and lost_pages. Exits 0 when no page is lost any more, "
            "and 4 if "
            "items are missing or more pages were lost meanwhile.",
        .example = "caskit bloom repair emails all-emails.txt",
        .run = bloom_repair,
    },
    {
        .name = "bloom fill",
        .arguments = "NAME [FILE...]",
        .least_arguments = 1,
        .most_arguments = CLI_ANY,
        .options = bloom_fill_options,
        .summary = "Fill a filter from all the items of its source",
        .details =
            "For a filter that was created with --unfilled. Reads items as dedup does, and only "
            "if pages are new or lost. Prefer --from: a pipe cannot tell that its writer has "
            "failed, and a file can be older than the loss. Prints a name and a value a line: "
            "items and healed_pages. Exits 0 when no page is lost any more, and 4 if the source "
            "has failed or more pages were lost meanwhile.",
        .example = "caskit bloom fill users --from 'cut -d: -f1 /etc/passwd'",
        .run = bloom_fill,
    },
    {
        .name = "bloom union",
        .arguments = "INTO FROM",
        .least_arguments = 2,
        .most_arguments = 2,
        .summary = "Add all items of one filter to another",
        .details = "Prints nothing. Exits 3 if their settings differ, and 4 if INTO has lost pages "
                   "afterwards, its own or those of FROM. After exit 5, run it again.",
        .example = "caskit bloom union emails new-emails",
        .run = unite,
    },
    {
        .name = "bloom save",
        .arguments = "NAME FILE",
        .least_arguments = 2,
        .most_arguments = 2,
        .summary = "Save a filter to a file",
        .details = "Prints nothing, and replaces the file in one step. If pages are lost, it exits "
                   "4 and leaves the file as it is.",
        .example = "caskit bloom save emails emails.bloom",
        .run = save,
    },
    {
        .name = "bloom load",
        .arguments = "NAME FILE",
        .least_arguments = 2,
        .most_arguments = 2,
        .summary = "Create or replace a filter from a saved file",
        .details = "Prints nothing. The file - is standard input. A damaged file exits 2 and "
                   "changes nothing.",
        .example = "caskit bloom load emails emails.bloom",
        .run = load,
    },
    {
        .name = "bloom drop",
        .arguments = "NAME",
        .least_arguments = 1,
        .most_arguments = 1,
        .summary = "Delete a filter",
        .details = "Prints nothing. Exits 4 if the filter does not exist.",
        .example = "caskit bloom drop emails",
        .run = drop,
    },
    {
        .name = "dedup",
        .arguments = "NAME [FILE...]",
        .least_arguments = 1,
        .most_arguments = CLI_ANY,
        .options = dedup_options,
        .summary = "Print the lines or records that a filter has not seen",
        .details = "Adds each line of the files, or of standard input, and prints the new ones "
                   "byte for byte and in order. Any number of processes can share a filter. With "
                   "--json-key or --csv-key, records with the same key are duplicates. A line "
                   "is printed at most once: a false positive drops a real line, at up to the "
                   "error rate, and a crash drops the batch in hand. Lines whose answer is unknown "
                   "are printed too, with exit 4. An over-full filter, or a failure other than a "
                   "lost page, stops it; keep what it printed, since a second run drops the lines "
                   "that were judged. An over-full filter judges no more. A filter that exists "
                   "keeps the settings that are not given.",
        .example = "caskit dedup visitors --create clients.txt",
        .run = bloom_dedup,
    },
    {0},
};
