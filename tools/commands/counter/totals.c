#include "totals.h"

#include "cli/output.h"
#include "open.h"

#include <stdlib.h>
#include <string.h>

static void print_total(cli_context *cli, const char *name, const caskit_shardcounter_total *total,
                        bool with_sequence) {
    if (cli->json) {
        output_text(cli, "name", name);
    }
    output_int(cli, "total", total->total);
    if (cli->json || with_sequence) {
        output_uint(cli, "epoch", total->epoch);
        output_uint(cli, "n", total->n);
    }
    if (cli->json) {
        output_bool(cli, "found", total->status != CASKIT_NOT_FOUND);
        output_bool(cli, "lost", total->lost != 0);
        output_uint(cli, "shards", total->shards);
        output_incarnation(cli, total->incarnation);
        if (total->behind) {
            output_bool(cli, "behind", true);
        }
    }
    output_end_record(cli);
}

static bool is_answer(caskit_status status) {
    return status == CASKIT_OK || status == CASKIT_NOT_FOUND || status == CASKIT_STATE_LOST;
}

typedef caskit_status (*totals_fn)(caskit_shardcounter *counters, const caskit_bytes *names,
                                   size_t count, caskit_shardcounter_total *totals,
                                   caskit_error *error);

/* One of the two is set. */
typedef struct totals_source {
    totals_fn find_totals;
    const caskit_shardcounter_database *behind_misses;
} totals_source;

/* Lines are matched to names by their order, so none follows a counter that has no answer. */
static void print_totals(cli_context *cli, const caskit_shardcounter_total *totals,
                         bool with_sequence) {
    bool in_step = true;
    for (size_t i = 0; i < cli->argument_count; i++) {
        caskit_status status = (caskit_status)totals[i].status;
        cli_raise_exit(cli, cli_exit_for(status));
        in_step = is_answer(status) && (in_step || cli->json);
        if (in_step) {
            print_total(cli, cli->arguments[i], &totals[i], with_sequence);
        }
        if (totals[i].behind) {
            cli_warn("%s: memcached is out of reach, so the total is the table's and may be behind",
                     cli->arguments[i]);
        }
        if (status == CASKIT_STATE_LOST) {
            cli_warn("%s: memcached has lost %s, so the total may be wrong until 'counter restore'",
                     cli->arguments[i],
                     totals[i].lost & CASKIT_SHARDCOUNTER_LOST_BASE ? "the base" : "a shard");
        }
    }
}

/* NULL when out of memory. */
static caskit_bytes *names_in_arguments(const cli_context *cli) {
    caskit_bytes *names = calloc(cli->argument_count, sizeof *names);
    for (size_t i = 0; names && i < cli->argument_count; i++) {
        names[i] = CASKIT_STR(cli->arguments[i]);
    }
    return names;
}

static void report_totals(cli_context *cli, totals_source source, bool with_sequence) {
    size_t count = cli->argument_count;
    caskit_shardcounter *counters = open_counters(cli, CASKIT_SHARDCOUNTER_OPTIONS());
    caskit_bytes *names = names_in_arguments(cli);
    caskit_shardcounter_total *totals = calloc(count, sizeof *totals);
    if (!names || !totals) {
        cli_fail(cli, CLI_FAILED, "out of memory");
    } else if (counters) {
        totals[0] = CASKIT_SHARDCOUNTER_TOTAL();
        caskit_status status =
            source.find_totals ? source.find_totals(counters, names, count, totals, &cli->error)
                               : caskit_shardcounter_get_or_load(counters, source.behind_misses,
                                                                 names, count, totals, &cli->error);
        if (status != CASKIT_INVALID_ARGUMENT) {
            print_totals(cli, totals, with_sequence);
        }
        if (!is_answer(status)) {
            cli_ok(cli, status);
        }
    }
    free(names);
    free(totals);
    caskit_shardcounter_close(counters, NULL);
}

static void get_or_load(cli_context *cli) {
    database *opened = database_from_options(cli);
    caskit_shardcounter_table *table = NULL;
    if (opened && cli_has(cli, "--merged")) {
        cli_fail(cli, CLI_USAGE, "--merged cannot be combined with --database");
    } else if (opened && open_table(cli, &table, database_table_options(opened))) {
        report_totals(cli,
                      (totals_source){.behind_misses = caskit_shardcounter_table_database(table)},
                      false);
    }
    caskit_shardcounter_table_close(table);
    database_free(opened);
}

void counter_get(cli_context *cli) {
    if (names_a_table(cli)) {
        get_or_load(cli);
        return;
    }
    totals_fn find_totals =
        cli_has(cli, "--merged") ? caskit_shardcounter_get_merged : caskit_shardcounter_get_many;
    report_totals(cli, (totals_source){.find_totals = find_totals}, false);
}

void counter_merge(cli_context *cli) {
    report_totals(cli, (totals_source){.find_totals = caskit_shardcounter_merge_many}, true);
}

void counter_delete(cli_context *cli) {
    database *opened = names_a_table(cli) ? database_from_options(cli) : NULL;
    caskit_shardcounter_table *table = NULL;
    bool is_ready =
        opened ? open_table(cli, &table, database_table_options(opened)) : !names_a_table(cli);
    caskit_shardcounter *counters =
        is_ready ? open_counters(cli, CASKIT_SHARDCOUNTER_OPTIONS()) : NULL;
    caskit_bytes *names = names_in_arguments(cli);
    if (!names) {
        cli_fail(cli, CLI_FAILED, "out of memory");
    } else if (counters) {
        cli_ok(cli, caskit_shardcounter_delete(counters, caskit_shardcounter_table_database(table),
                                               names, cli->argument_count, &cli->error));
    }
    free(names);
    caskit_shardcounter_close(counters, NULL);
    caskit_shardcounter_table_close(table);
    database_free(opened);
}

static bool read_incarnation(cli_context *cli, uint64_t *incarnation) {
    const char *text = cli_value(cli, "--incarnation");
    if (text && (strlen(text) != 16 || strspn(text, "0123456789abcdefABCDEF") != 16)) {
        return cli_fail(cli, CLI_USAGE, "--incarnation must be 16 hexadecimal digits, not '%s'",
                        text);
    }
    *incarnation = text ? strtoull(text, NULL, 16) : 0;
    return true;
}

void counter_restore(cli_context *cli) {
    int64_t seed = 0;
    uint64_t epoch = 0;
    uint64_t incarnation = 0;
    if (!cli_parse_int(cli, "TOTAL", cli->arguments[1], &seed) ||
        !cli_option_uint(cli, "--epoch", 1, INT64_MAX, &epoch) ||
        !read_incarnation(cli, &incarnation)) {
        return;
    }
    if (epoch == 0) {
        cli_fail(cli, CLI_USAGE, "give an --epoch above the one that was stored with TOTAL");
        return;
    }
    caskit_shardcounter *counters = open_counters(cli, CASKIT_SHARDCOUNTER_OPTIONS());
    if (counters) {
        caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
        caskit_status status = caskit_shardcounter_restore(
            counters, CASKIT_STR(cli->arguments[0]), seed, epoch, incarnation, &total, &cli->error);
        if (cli_ok(cli, status) || status == CASKIT_STATE_LOST) {
            print_total(cli, cli->arguments[0], &total, true);
        }
    }
    caskit_shardcounter_close(counters, NULL);
}
