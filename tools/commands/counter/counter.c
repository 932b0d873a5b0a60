/* The table of the counter commands. */
#include "adds.h"
#include "commands/tables.h"
#include "sync.h"
#include "totals.h"

#define FAMILY_OPTION                                                                              \
    {                                                                                              \
        "--family", "NAME", "the name that programs open these counters by (default: default)",    \
            false                                                                                  \
    }

#define TRACK_OPTION                                                                               \
    {                                                                                              \
        "--track-changes", NULL, "announce adds even before the family's first 'counter sync'",    \
            false                                                                                  \
    }

/* clang-format off */
#define TABLE_OPTIONS                                                                              \
    {"--database", "URL",                                                                          \
     "sqlite:PATH, postgresql://USER@HOST/NAME or mysql://USER@HOST/NAME, with the password in "   \
     "$PGPASSWORD or $MYSQL_PWD", false},                                                          \
    {"--table", "[SCHEMA.]NAME", "the table of this family's totals", false},                      \
    {"--key-column", "NAME", "in a table of your own: the column of the counters' names", false},  \
    {"--total-column", "NAME", "in a table of your own: the column of their totals", false},       \
    {"--database-timeout", "DURATION",                                                             \
     "the longest wait for a lock or a statement (default: 10s)", false}
/* clang-format on */

static const cli_option family_options[] = {FAMILY_OPTION, {0}};

static const cli_option add_options[] = {
    {"--shards", "N", "first raise the counter's shards to N, at most 64", false},
    TRACK_OPTION,
    FAMILY_OPTION,
    {0},
};

static const cli_option feed_options[] = {TRACK_OPTION, FAMILY_OPTION, {0}};

static const cli_option get_options[] = {
    {"--merged", NULL, "print the totals as of the last merge", false},
    TABLE_OPTIONS,
    FAMILY_OPTION,
    {0},
};

static const cli_option delete_options[] = {TABLE_OPTIONS, FAMILY_OPTION, {0}};

static const cli_option restore_options[] = {
    {"--epoch", "N", "above the epoch that was stored with TOTAL", false},
    {"--incarnation", "HEX", "the one that 'counter merge --json' gave with TOTAL", false},
    FAMILY_OPTION,
    {0},
};

static const cli_option sync_options[] = {
    TABLE_OPTIONS,
    {"--recount-from", "TABLE.COLUMN", "make each total the number of rows there with its name",
     false},
    {"--sweep", NULL, "begin by comparing every row with its counter", false},
    {"--take-over", NULL, "move the family here from the table that it is synced into", false},
    {"--once", NULL, "exit as soon as the table is up to date", false},
    {"--interval", "DURATION", "the pause when the table is up to date (default: 1s)", false},
    {"--leave-missing", NULL, "do not put back the counters that memcached has lost whole", false},
    {"--accept-missed", NULL, "stop reporting the counters that earlier runs may have missed",
     false},
    {"--max-shards", "N",
     "no counter has more, from 16 to 64; fewer speed up a sweep (default: 64)", false},
    FAMILY_OPTION,
    {0},
};

const cli_command counter_commands[] = {
    {
        .name = "counter add",
        .arguments = "NAME [DELTA]",
        .least_arguments = 1,
        .most_arguments = 2,
        .options = add_options,
        .summary = "Add to a counter, or subtract from it",
        .details = "Prints nothing. DELTA is 1 unless given, and at most 10^15 either way. Exits 5 "
                   "if the reply was lost; the add is not sent again. It also exits 5 if the add "
                   "was made and the change feed could not be told.",
        .example = "caskit counter add post:42 -1",
        .run = counter_add,
    },
    {
        .name = "counter feed",
        .arguments = "[FILE]",
        .most_arguments = 1,
        .options = feed_options,
        .summary = "Add 1 to the counter that each line names",
        .details = "Reads FILE or standard input, skips empty lines, and prints nothing. The lines "
                   "that have arrived are summed, and sent as one add for each counter. A failure "
                   "stops it and names the lines that it affects. If no line was counted "
                   "it exits 2 for bad input or 3 for a failed server. Otherwise it exits 5: "
                   "running it again would count some twice. So it does if all are counted and the "
                   "change feed could not be told.",
        .example = "cut -d' ' -f7 access.log | caskit counter feed",
        .run = counter_feed,
    },
    {
        .name = "counter get",
        .arguments = "NAME...",
        .least_arguments = 1,
        .most_arguments = CLI_ANY,
        .options = get_options,
        .summary = "Print the totals of counters",
        .details = "Prints a total a line. A counter that is not found gives 0 and exit 1, and one "
                   "that has lost a part gives what is left and exit 4. The lines stop at a "
                   "counter that cannot be read, except with --json, where each has its name. With "
                   "--database and --table, what memcached lacks comes from the table that "
                   "'counter sync' keeps, and a name that is in neither gives 0 and exit 0. While "
                   "a server is down, its counters get the table's totals and a warning.",
        .example = "caskit counter get post:42 post:43",
        .run = counter_get,
    },
    {
        .name = "counter merge",
        .arguments = "NAME...",
        .least_arguments = 1,
        .most_arguments = CLI_ANY,
        .options = family_options,
        .summary = "Record totals under a rising sequence, for a database",
        .details = "Prints total, epoch and n for each, and exits as 'counter get' does. A later "
                   "loss of a shard costs only the adds since. It is safe to repeat.",
        .example = "caskit counter merge post:42",
        .run = counter_merge,
    },
    {
        .name = "counter restore",
        .arguments = "NAME TOTAL --epoch N",
        .least_arguments = 2,
        .most_arguments = 2,
        .options = restore_options,
        .summary = "Seed a lost counter with a total from a database",
        .details = "TOTAL replaces the merged total, and the adds since the last merge are kept; "
                   "with --incarnation, so are all others that cannot be in TOTAL. Prints total, "
                   "epoch and n. If the counter has epoch N already, nothing changes; if it has a "
                   "higher one, it exits 3.",
        .example = "caskit counter restore post:42 1500 --epoch 1",
        .run = counter_restore,
    },
    {
        .name = "counter delete",
        .arguments = "NAME...",
        .least_arguments = 1,
        .most_arguments = CLI_ANY,
        .options = delete_options,
        .summary = "Delete counters, so that later adds count from 0",
        .details = "Prints nothing, and is safe to repeat. For a synced family give the table too, "
                   "or a counter comes back from its row. The row is then deleted, or in a table "
                   "of your own set to 0.",
        .example = "caskit counter delete post:42",
        .run = counter_delete,
    },
    {
        .name = "counter sync",
        .arguments = "--database URL --table NAME",
        .options = sync_options,
        .summary = "Keep the totals in a table of SQLite, PostgreSQL or MySQL",
        .details = "Brings the counters that have changed into the columns name and total, and "
                   "makes the table if need be. With --key-column and --total-column it only "
                   "updates rows of your own. Any number may run at once. It "
                   "reports its work and its lag on standard error, or with --json on standard "
                   "output. It runs until SIGTERM or SIGINT, and outlasts failures of memcached "
                   "and the database. With --once it exits 0 when the table is up to date, 1 if a "
                   "counter was refused or its row stays locked, 3 after a failure, and 4 if it "
                   "may have missed counters. "
                   "Later runs exit 1 until that counter is written, and 4 until --accept-missed. "
                   "It is always safe to repeat.",
        .example = "caskit counter sync --database sqlite:site.db --table likes --once",
        .run = counter_sync,
    },
    {0},
};
