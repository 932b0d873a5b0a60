#include "repair.h"

#include "cli/output.h"
#include "cli/progress.h"
#include "cli/quantity.h"
#include "filter.h"
#include "input/items.h"
#include "report.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

const cli_option bloom_repair_options[] = {
    {"--max-missing", "N",
     "how many of the filter's items may be left out, such as deleted rows; they may then be "
     "absent (default: 0)",
     false},
    {"--force", NULL, "heal whatever the items are; one that is left out may then be absent",
     false},
    ITEM_OPTIONS,
    {0},
};

const cli_option bloom_fill_options[] = {
    {"--from", "COMMAND",
     "read what this bash command prints; it starts once the lost pages are known, and each part "
     "of it must exit 0",
     false},
    {"--force", NULL, "take files or standard input with no item for an empty source", false},
    ITEM_OPTIONS,
    {0},
};

static bool give_items(cli_context *cli, caskit_bloom_repair *repair, item_reader *reader,
                       uint64_t *items) {
    for (const item_batch *batch; (batch = items_next(reader));) {
        caskit_status status =
            caskit_bloom_repair_add(repair, batch->items, batch->count, &cli->error);
        if (!bloom_ok(cli, status)) {
            return false;
        }
        *items += batch->count;
        progress_show("%" PRIu64 " items", *items);
    }
    progress_clear();
    return true;
}

/* A check of nine pages in ten notices any two missing items 99 times in 100. A forced repair
 * checks no page, as the user knows. */
static void warn_of_weak_check(const caskit_bloom_repair_report *report) {
    if (report->healed_pages > 0 && report->checked_pages > 0 &&
        report->checked_pages * 10 < report->pages * 9) {
        cli_warn("the items could be checked against only %" PRIu64 " of %" PRIu64
                 " pages, so up to about %" PRIu64 " missing items could have gone unnoticed, and "
                 "would now be absent; if the source lacked any, give them to 'caskit bloom add'",
                 report->checked_pages, report->pages, report->max_unnoticed);
    }
}

static void finish(cli_context *cli, caskit_bloom_repair *repair) {
    caskit_bloom_repair_report report = CASKIT_BLOOM_REPAIR_REPORT();
    bloom_ok(cli, caskit_bloom_repair_finish(repair, &report, &cli->error));
    output_uint(cli, bloom_next_field(cli, "items"), report.items);
    output_uint(cli, bloom_next_field(cli, "pages"), report.pages);
    output_uint(cli, bloom_next_field(cli, "checked_pages"), report.checked_pages);
    if (report.max_unnoticed == UINT64_MAX) {
        output_field(cli, bloom_next_field(cli, "max_unnoticed"));
        fputs(cli->json ? "null" : "any", stdout);
    } else {
        output_uint(cli, bloom_next_field(cli, "max_unnoticed"), report.max_unnoticed);
    }
    output_uint(cli, bloom_next_field(cli, "healed_pages"), report.healed_pages);
    output_uint(cli, bloom_next_field(cli, "lost_pages"), report.lost_pages);
    output_end_record(cli);
    warn_of_weak_check(&report);
}

void bloom_repair(cli_context *cli) {
    caskit_bloom_repair_options options =
        CASKIT_BLOOM_REPAIR_OPTIONS(.force = cli_has(cli, "--force"));
    const char *max_missing = cli_value(cli, "--max-missing");
    if (max_missing && !quantity_parse_count(max_missing, &options.max_missing)) {
        cli_fail(cli, CLI_USAGE, "--max-missing must be a whole number, as in 500 or 20k, not '%s'",
                 max_missing);
        return;
    }
    item_reader *reader = items_open(cli, (item_plan){.paths = cli->arguments + 1});
    caskit_bloom *filter = reader ? bloom_open(cli) : NULL;
    caskit_bloom_repair *repair = NULL;
    bool given = filter &&
                 bloom_ok(cli, caskit_bloom_repair_begin(&repair, filter, &options, &cli->error)) &&
                 give_items(cli, repair, reader, &(uint64_t){0});
    /* Input that is damaged or cut off heals nothing, not even with --force. */
    if (items_close(reader) && given) {
        finish(cli, repair);
    }
    caskit_bloom_repair_free(repair);
    caskit_bloom_close(filter);
}

static bool give_files(cli_context *cli, caskit_bloom_repair *fill, char *const *paths,
                       uint64_t *items) {
    item_reader *reader = items_open(cli, (item_plan){.paths = paths});
    bool given = reader && give_items(cli, fill, reader, items);
    return items_close(reader) && given;
}

/* Returns 0 or an errno. In `psql ... | cut ...`, a plain shell would take a failed query for an
 * empty table. */
static int start_strict_shell(pid_t *shell, const char *command, int output) {
    const char *words[] = {"bash", "-e", "-o", "pipefail", "-c", "--", command, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int failure = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!failure) {
        failure = posix_spawnp(shell, words[0], &actions, NULL, (char *const *)words, environ);
    }
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static bool give_output(cli_context *cli, caskit_bloom_repair *fill, const char *command) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return cli_fail(cli, CLI_FAILED, "cannot make a pipe for --from: %s", strerror(errno));
    }
    pid_t shell;
    int failure = start_strict_shell(&shell, command, ends[1]);
    close(ends[1]);
    if (failure) {
        close(ends[0]);
        return cli_fail(cli, CLI_FAILED, "cannot start bash for --from: %s", strerror(failure));
    }
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    bool given = give_files(cli, fill, (char *[]){path, NULL}, &(uint64_t){0});
    close(ends[0]);
    int status;
    bool has_succeeded = waitpid(shell, &status, 0) == shell && status == 0;
    return given &&
           (has_succeeded ||
            cli_fail(cli, CLI_STATE_LOST, "the command of --from failed, so nothing was healed"));
}

static bool give_source(cli_context *cli, caskit_bloom_repair *fill) {
    if (cli_has(cli, "--from")) {
        return give_output(cli, fill, cli_value(cli, "--from"));
    }
    uint64_t items = 0;
    return give_files(cli, fill, cli->arguments + 1, &items) &&
           (items > 0 || cli_has(cli, "--force") ||
            cli_fail(cli, CLI_STATE_LOST,
                     "no item was given, so nothing was healed; if the source is empty, say so "
                     "with --force"));
}

void bloom_fill(cli_context *cli) {
    if (cli_has(cli, "--from") && cli->arguments[1]) {
        cli_fail(cli, CLI_USAGE, "give files or --from, not both");
        return;
    }
    caskit_bloom *filter = bloom_open(cli);
    if (!filter && cli->error.status == CASKIT_NOT_FOUND) {
        cli_warn("make it first, with 'caskit bloom create --unfilled'");
    }
    caskit_bloom_repair *fill = NULL;
    caskit_bloom_repair_report report = CASKIT_BLOOM_REPAIR_REPORT();
    /* It does not leave the work to a worker that is at it, since its exit says that all is done.
     */
    bool is_filled =
        filter &&
        bloom_ok(cli, caskit_bloom_fill_begin(
                          &fill, filter, &CASKIT_BLOOM_REPAIR_OPTIONS(.force = 1), &cli->error)) &&
        (!fill || (give_source(cli, fill) &&
                   bloom_ok(cli, caskit_bloom_repair_finish(fill, &report, &cli->error))));
    if (is_filled) {
        output_uint(cli, bloom_next_field(cli, "items"), report.items);
        output_uint(cli, bloom_next_field(cli, "healed_pages"), report.healed_pages);
        output_end_record(cli);
    }
    caskit_bloom_repair_free(fill);
    caskit_bloom_close(filter);
}
