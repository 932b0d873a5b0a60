#include "cli/output.h"
#include "commands/tables.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/random.h>
#include <time.h>

enum {
    LOAD_THREADS = 4,
    LOAD_UPDATES = 200,
    LOAD_SECONDS = 1,
    SCRATCH_LIFETIME_MS = 60000,
};

typedef struct server_check {
    cli_context *cli;
    const char *server;
    bool has_tls;
    bool fit;
} server_check;

typedef struct cluster_check {
    cli_context *cli;
    caskit_client *client;
    caskit_cluster_info info;
} cluster_check;

typedef struct load_thread {
    pthread_t thread;
    caskit_values *values;
    caskit_bytes name;
    uint64_t applied;
    uint64_t last_version;
    caskit_error error;
} load_thread;

static void print_finding(void *context, const caskit_finding *finding) {
    static const char *const levels[] = {"ok", "note", "unfit"};
    server_check *self = context;
    output_text(self->cli, "server", self->server);
    output_text(self->cli, "check", finding->check);
    output_text(self->cli, "level", levels[finding->level]);
    output_text(self->cli, "detail", finding->detail);
    output_text(self->cli, "advice", finding->advice);
    output_end_record(self->cli);
    if (finding->level == CASKIT_FINDING_UNFIT) {
        self->fit = false;
        cli_raise_exit(self->cli, CLI_FAILED);
    }
}

static caskit_status rewrite(void *context, const caskit_value *current, caskit_change *change) {
    (void)context, (void)current;
    caskit_change_write(change, CASKIT_STR(""), SCRATCH_LIFETIME_MS);
    return CASKIT_OK;
}

static void *run_load(void *argument) {
    load_thread *self = argument;
    time_t until = time(NULL) + LOAD_SECONDS;
    caskit_update_result result = CASKIT_UPDATE_RESULT();
    while (self->applied < LOAD_UPDATES && time(NULL) <= until &&
           caskit_update(self->values, self->name, rewrite, NULL, &result, &self->error) ==
               CASKIT_OK) {
        self->applied++;
        self->last_version = result.version;
    }
    return NULL;
}

/* Each update raises the version by one, so a lost or doubled update shows in the last. */
static void report_load(server_check *self, const load_thread *threads, size_t count,
                        const caskit_client *client) {
    uint64_t applied = 0;
    uint64_t version = 0;
    const caskit_error *failure = NULL;
    for (size_t i = 0; i < count; i++) {
        applied += threads[i].applied;
        version = threads[i].last_version > version ? threads[i].last_version : version;
        failure = threads[i].error.status != CASKIT_OK ? &threads[i].error : failure;
    }
    caskit_counts counts = CASKIT_COUNTS();
    caskit_client_counts(client, &counts, NULL);
    char detail[160];
    snprintf(detail, sizeof detail,
             "%zu writers on one key: %" PRIu64 " updates made, %" PRIu64
             " counted, %.2f conflicts an update",
             count, applied, version, (double)counts.conflicts / (double)(applied ? applied : 1));
    caskit_finding finding = {.check = "load", .detail = detail, .advice = ""};
    if (failure) {
        finding.level =
            failure->status == CASKIT_CONTENTION ? CASKIT_FINDING_NOTE : CASKIT_FINDING_UNFIT;
        finding.detail = failure->message;
        finding.advice = failure->status == CASKIT_SERVER_FULL
                             ? "give it more memory (-m)"
                             : "raise the time-out, or use a nearer or less busy server";
    } else if (version != applied) {
        finding.level = CASKIT_FINDING_UNFIT;
        finding.advice = "stop whatever flushes or evicts fresh values, and use no proxy";
    }
    print_finding(self, &finding);
}

/* A client of this server alone. The caller frees it. */
static bool connect_alone(const server_check *self, caskit_client **client) {
    cli_context *cli = self->cli;
    caskit_client_options options = cli->client_options;
    char address[300];
    snprintf(address, sizeof address, "%s%s", self->has_tls ? "tls://" : "", self->server);
    options.servers = address;
    options.cluster = 0;
    options.skip_list_check = 1;
    /* In a cluster's namespace, the client would find the other members and use them too. */
    options.key_namespace = "caskit-doctor";
    return cli_ok(cli, caskit_client_new(client, &options, &cli->error));
}

static void check_load(server_check *self) {
    cli_context *cli = self->cli;
    caskit_client *client = NULL;
    caskit_values *values = NULL;
    unsigned char name[8];
    if (getentropy(name, sizeof name) != 0) {
        cli_fail(cli, CLI_FAILED, "the system gives no random bytes");
    } else if (connect_alone(self, &client) &&
               cli_ok(cli,
                      caskit_values_open(&values, client, "caskit-doctor", NULL, &cli->error))) {
        load_thread threads[LOAD_THREADS];
        size_t count = 0;
        for (size_t i = 0; i < LOAD_THREADS; i++) {
            threads[count] = (load_thread){.values = values, .name = {name, sizeof name}};
            count += pthread_create(&threads[count].thread, NULL, run_load, &threads[count]) == 0;
        }
        for (size_t i = 0; i < count; i++) {
            pthread_join(threads[i].thread, NULL);
        }
        report_load(self, threads, count, client);
    }
    caskit_values_close(values);
    caskit_client_free(client);
}

static void examine(server_check *self, caskit_client *client, size_t index) {
    cli_context *cli = self->cli;
    if (cli_ok(cli, caskit_doctor_examine(client, index, print_finding, self, &cli->error)) &&
        self->fit) {
        check_load(self);
    }
}

static const char *advice_on_record(caskit_status problem) {
    switch (problem) {
    case CASKIT_NOT_FOUND:
        return "a client puts it back on first use, and so does `caskit cluster init`";
    case CASKIT_CORRUPT_VALUE:
        return "upgrade caskit, or restart that server";
    case CASKIT_MISMATCH:
        return "run `caskit cluster init` on the members, or an unfinished change again; take a "
               "server of another cluster off the list";
    default:
        return "bring it back, or drop it with `caskit cluster change --dead`";
    }
}

static void check_record(server_check *self, const caskit_cluster_info *info,
                         const caskit_cluster_server *server) {
    char detail[80];
    snprintf(detail, sizeof detail, "cluster %016" PRIx64 ", epoch %" PRIu64 ", %s", info->id,
             info->epoch, caskit_cluster_phase_name(info->phase));
    caskit_finding finding = {.check = "cluster", .detail = detail, .advice = ""};
    caskit_status problem = server->problem.status;
    if (problem != CASKIT_OK) {
        finding.level = problem == CASKIT_NOT_FOUND ? CASKIT_FINDING_NOTE : CASKIT_FINDING_UNFIT;
        finding.detail = server->problem.message;
        finding.advice = advice_on_record(problem);
    } else if (info->phase == CASKIT_CLUSTER_CLEANING) {
        finding.level = CASKIT_FINDING_NOTE;
        finding.advice = "unless a change is running, run the last again to delete old copies";
    } else if (info->phase != CASKIT_CLUSTER_STABLE) {
        finding.level = CASKIT_FINDING_UNFIT;
        finding.advice = "keys that move are out of service: unless the change is running, run it "
                         "again or abort it";
    }
    print_finding(self, &finding);
}

static void check_cluster_server(void *context, const caskit_cluster_server *server) {
    const cluster_check *all = context;
    server_check self = {.cli = all->cli,
                         .server = server->name,
                         .has_tls = caskit_client_server_has_tls(all->client, server->index),
                         .fit = true};
    caskit_client *alone = NULL;
    if ((server->member || server->stays) && connect_alone(&self, &alone)) {
        examine(&self, alone, 0);
    }
    caskit_client_free(alone);
    check_record(&self, &all->info, server);
    output_flush(all->cli);
}

/* Returns whether there is a cluster. This uses a client of its own, since a client that has found
 * a server silent fails its next calls there at once, and could not say what is wrong with it. */
static bool check_cluster(cli_context *cli) {
    cluster_check all = {.cli = cli, .info = CASKIT_CLUSTER_INFO()};
    caskit_error error = {0};
    caskit_status status = caskit_client_new(&all.client, &cli->client_options, &error);
    if (status == CASKIT_OK) {
        status = caskit_cluster_show(all.client, &all.info, check_cluster_server, &all, &error);
    }
    if (status != CASKIT_OK && (cli->client_options.cluster || all.info.id != 0)) {
        cli_fail(cli, CLI_FAILED, "%s", error.message);
    }
    caskit_client_free(all.client);
    return status == CASKIT_OK;
}

static void doctor(cli_context *cli) {
    size_t count = check_cluster(cli) ? 0 : caskit_client_server_count(cli->client);
    for (size_t i = 0; i < count; i++) {
        server_check self = {.cli = cli,
                             .server = caskit_client_server_name(cli->client, i),
                             .has_tls = caskit_client_server_has_tls(cli->client, i),
                             .fit = true};
        examine(&self, cli->client, i);
        output_flush(cli);
    }
}

const cli_command doctor_commands[] = {
    {
        .name = "doctor",
        .arguments = "",
        .summary = "Check that each server is fit for use",
        .details = "Tries what caskit relies on, with scratch keys that expire and a load of at "
                   "most 800 updates, and reads each server's settings. It never flushes. Prints "
                   "the server, the check, its level (ok, note or unfit), what was found and what "
                   "to change. For a cluster it examines every member, and checks their records. "
                   "Exits 3 if a server is unfit.",
        .example = "caskit doctor --servers cache1,cache2",
        .run = doctor,
    },
    {0},
};
