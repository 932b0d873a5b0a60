#include "cli/output.h"
#include "cli/progress.h"
#include "commands/tables.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

enum {
    /* The longest host name, its port and a comma for each server. */
    LIST_SIZE = CASKIT_MAX_SERVERS * 264
};

typedef struct listing {
    cli_context *cli;
    caskit_cluster_info info;
    bool warns_of_no_dump;
} listing;

typedef struct change_run {
    cli_context *cli;
    bool has_announced;
} change_run;

static volatile sig_atomic_t is_interrupted;

static void print_server(void *context, const caskit_cluster_server *server) {
    static const char *const roles[2][2] = {{"outside", "joining"}, {"leaving", "member"}};
    const listing *self = context;
    char id[17];
    snprintf(id, sizeof id, "%016" PRIx64, self->info.id);
    output_text(self->cli, "server", server->name);
    output_text(self->cli, "role", roles[server->member][server->stays]);
    output_text(self->cli, "phase", caskit_cluster_phase_name(self->info.phase));
    output_uint(self->cli, "epoch", self->info.epoch);
    output_text(self->cli, "cluster", id);
    output_text(self->cli, "record",
                server->problem.status == CASKIT_OK ? "ok" : server->problem.message);
    output_end_record(self->cli);
    if (self->warns_of_no_dump && server->has_no_dump) {
        cli_warn("%s will not list its keys (lru_crawler metadump), so a change needs --no-copy, "
                 "and loses the keys that move",
                 server->name);
    }
}

static void print_servers(cli_context *cli, bool warns_of_no_dump) {
    listing self = {cli, CASKIT_CLUSTER_INFO(), warns_of_no_dump};
    cli_ok(cli, caskit_cluster_show(cli->client, &self.info, print_server, &self, &cli->error));
}

static void show(cli_context *cli) {
    print_servers(cli, false);
}

static void init(cli_context *cli) {
    if (cli_ok(cli, caskit_cluster_init(cli->client, &cli->error))) {
        print_servers(cli, true);
    }
}

static void add_to_list(void *list, const caskit_cluster_server *server) {
    size_t used = strlen(list);
    snprintf((char *)list + used, LIST_SIZE - used, "%s%s", used ? "," : "", server->name);
    if (server->problem.status != CASKIT_OK) {
        cli_warn("%s; if it returns with its record, a client will remove that",
                 server->problem.message);
    }
}

static void dissolve(cli_context *cli) {
    char list[LIST_SIZE] = "";
    if (cli_ok(cli, caskit_cluster_dissolve(cli->client, add_to_list, list, &cli->error))) {
        output_text(cli, "servers", list);
        output_end_record(cli);
    }
}

static void print_load(void *context, const caskit_cluster_load *load) {
    cli_context *cli = ((change_run *)context)->cli;
    progress_clear();
    output_text(cli, "server", load->name);
    output_uint(cli, "keys", load->keys);
    output_uint(cli, "leaving_keys", load->leaving_keys);
    output_uint(cli, "leaving_bytes", load->leaving_bytes);
    output_uint(cli, "arriving_keys", load->arriving_keys);
    output_uint(cli, "arriving_bytes", load->arriving_bytes);
    output_uint(cli, "stray_keys", load->stray_keys);
    output_end_record(cli);
}

static caskit_status follow_progress(void *context, const caskit_cluster_progress *progress) {
    change_run *self = context;
    if (is_interrupted) {
        return CASKIT_UNAVAILABLE;
    }
    self->has_announced |= strcmp(progress->step, "announcing") == 0;
    if (progress->done == 0) {
        progress_skip_delay();
        progress_show("%s", progress->step);
    } else if (progress->done <= progress->total) {
        progress_show("%s: %" PRIu64 " of %" PRIu64 " keys", progress->step, progress->done,
                      progress->total);
    } else {
        progress_show("%s: %" PRIu64 " keys", progress->step, progress->done);
    }
    return CASKIT_OK;
}

static void note_interrupt(int number) {
    (void)number;
    is_interrupted = 1;
}

/* A change that stops halfway keeps keys out of service. So a lost terminal or Ctrl-Z does not stop
 * the command, and the first Ctrl-C lets the command say how to go on. */
static void handle_signals(void) {
    struct sigaction once = {.sa_handler = note_interrupt,
                             .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
    signal(SIGHUP, SIG_IGN);
    signal(SIGTSTP, SIG_IGN);
}

static bool is_stable(caskit_client *client) {
    caskit_cluster_info info = CASKIT_CLUSTER_INFO();
    return caskit_cluster_show(client, &info, NULL, NULL, NULL) == CASKIT_OK &&
           info.phase == CASKIT_CLUSTER_STABLE;
}

static void print_change(cli_context *cli, const caskit_cluster_changed *changed) {
    output_uint(cli, "epoch", changed->epoch);
    output_uint(cli, "moved_keys", changed->moved_keys);
    output_uint(cli, "moved_bytes", changed->moved_bytes);
    output_uint(cli, "freeze_ms", changed->freeze_ms);
    output_end_record(cli);
}

static void change(cli_context *cli) {
    const char *list = cli->arguments[0];
    if (cli_has(cli, "--abort") == (list != NULL)) {
        cli_fail(cli, CLI_USAGE, "give either the whole new list of members, or --abort");
        return;
    }
    change_run self = {.cli = cli};
    bool is_dry = cli_has(cli, "--dry-run");
    caskit_cluster_options options =
        CASKIT_CLUSTER_OPTIONS(.dry_run = is_dry, .dead = cli_value(cli, "--dead"),
                               .on_load = is_dry ? print_load : NULL,
                               .on_progress = follow_progress, .context = &self,
                               .no_copy = cli_has(cli, "--no-copy"));
    caskit_cluster_changed changed = CASKIT_CLUSTER_CHANGED();
    handle_signals();
    caskit_status status =
        list ? caskit_cluster_change(cli->client, list, &options, &changed, &cli->error)
             : caskit_cluster_abort(cli->client, &options, &changed, &cli->error);
    progress_clear();
    if (!cli_ok(cli, status)) {
        /* A lower code would say that all is as it was. */
        cli_raise_exit(cli, self.has_announced && !is_stable(cli->client) ? CLI_UNKNOWN : CLI_DONE);
    } else if (is_dry && options.no_copy) {
        cli_warn(
            "the keys that move would be lost, of which the servers that list theirs have %" PRIu64
            "; nothing was changed",
            changed.moved_keys);
    } else if (is_dry) {
        cli_warn("%" PRIu64 " keys of %" PRIu64 " bytes would move; nothing was changed",
                 changed.moved_keys, changed.moved_bytes);
    } else {
        print_change(cli, &changed);
    }
}

static const cli_option change_options[] = {
    {"--dry-run", NULL, "make all checks, say what would move, and change nothing", false},
    {"--abort", NULL, "go back to the members from before an unfinished change", false},
    {"--no-copy", NULL, "lose the keys that move; for servers that will not list their keys",
     false},
    {"--dead", "LIST",
     "do without these servers, and lose their keys; they must be stopped, and empty if they "
     "return",
     false},
    {0},
};

const cli_command cluster_commands[] = {
    {
        .name = "cluster init",
        .arguments = "",
        .summary = "Make the servers a cluster, whose members can change",
        .details = "Gives each server of --servers a record of the members, for this namespace. No "
                   "key moves, so spell the list as the clients have so far. From then on, any "
                   "member in any spelling leads a client to all. On the same cluster it mends "
                   "the records. Takes 2 s, and prints what 'cluster show' does.",
        .example = "caskit cluster init --servers cache1,cache2",
        .run = init,
    },
    {
        .name = "cluster show",
        .arguments = "",
        .summary = "Show a cluster's members, and any unfinished change",
        .details = "Prints each server, its role (member, joining, leaving or outside), the "
                   "cluster's phase, epoch and ID, and 'ok' or what is wrong with the server's "
                   "record. The phase is 'stable' unless a change is unfinished. Exits 1 if there "
                   "is no cluster.",
        .example = "caskit cluster show --servers cache1",
        .run = show,
    },
    {
        .name = "cluster change",
        .arguments = "[LIST]",
        .most_arguments = 1,
        .options = change_options,
        .summary = "Add and remove servers while clients work",
        .details = "Makes LIST the members, and moves keys to them. Calls on those keys wait for "
                   "2 s plus the copy. Prints the new epoch, the keys and bytes that moved, and "
                   "the ms that they waited. A dry run prints each server, its keys, the keys and "
                   "bytes that would leave, those that would arrive, and the stray keys that would "
                   "be deleted. Exits 3 if it is refused, or aborted for lack of room, and 5 if it "
                   "stopped part of the way: "
                   "keys that move are then out of service until it is run again or aborted.",
        .example = "caskit cluster change cache1,cache2,cache3 --servers cache1",
        .run = change,
    },
    {
        .name = "cluster dissolve",
        .arguments = "",
        .summary = "Make a plain list of a cluster's members again",
        .details = "Removes the records, and prints the members as a list. No key moves. Running "
                   "clients go on with those members, and new ones need that whole list, without "
                   "--cluster. Takes 2 s. Exits 1 if there is no cluster, and 3 if a change is "
                   "unfinished.",
        .example = "caskit cluster dissolve --servers cache1",
        .run = dissolve,
    },
    {0},
};
