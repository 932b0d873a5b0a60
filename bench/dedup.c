#include "dedup.h"

#include "measure.h"

#include <support/process.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define ID_FORMAT "event-%016" PRIx64

/* A run of these takes seconds, so a few agree well enough. */
enum {
    MOST_RUNS = 3
};

/* One job, as `dedup` does it and as its peer does. The input's path follows each command. */
typedef struct dedup_job {
    const char *work;
    const char *options;
    const char *peer_name;
    const char *peer;
    const char *before_id; /* With `after_id`, the rest of a line. */
    const char *after_id;
    bool sets_capacity; /* To the number of lines. */
} dedup_job;

#define SORT "sort -u", "env LC_ALL=C sort -u"

static const dedup_job whole_lines = {"dedup", "", SORT, "", "", false};
static const dedup_job sized_lines = {"dedup --capacity LINES", "", SORT, "", "", true};

/* jq gives the keys, and awk prints the record of each first one, so both print the same bytes. */
static const dedup_job json_records = {
    "dedup --json-key",
    "--json-key event.id",
    "jq with awk",
    "sh -c 'jq -r .event.id $0 | LC_ALL=C awk -v records=$0 "
    "\"{ getline record <records } !seen[\\$0]++ { print record }\"'",
    "{\"time\":\"2024-03-01T10:00:00Z\",\"event\":{\"id\":\"",
    "\",\"kind\":\"click\"},\"user\":4711,\"price\":12.5}",
    false,
};

typedef struct command_cost {
    double seconds;
    double megabytes;
    double bytes_out;
} command_cost;

/* Every fifth line repeats an earlier one. Returns the bytes of the different lines. */
static size_t write_input(const dedup_job *job, const char *directory, size_t lines) {
    char path[64];
    snprintf(path, sizeof path, "%s/in", directory);
    FILE *file = fopen(path, "w");
    EXPECT(file);
    bench_worker picker = {0};
    size_t different = 0;
    int line_size = 0;
    for (; picker.turn < lines; picker.turn++) {
        uint64_t number =
            picker.turn % 5 == 4 && different ? bench_pick(&picker, different) : different++;
        line_size = fprintf(file, "%s" ID_FORMAT "%s\n", job->before_id,
                            number * UINT64_C(0x9e3779b97f4a7c15), job->after_id);
    }
    EXPECT(fclose(file) == 0);
    return different * (size_t)line_size;
}

static command_cost run_command(const char *directory, const char *command) {
    char out[64];
    snprintf(out, sizeof out, "%s/out", directory);
    remove(out);
    int64_t began_us = monotonic_us();
    pid_t pid = process_start("%s %s/in >%s", command, directory, out);
    int status;
    struct rusage usage;
    EXPECT(wait4(pid, &status, 0, &usage) == pid && status == 0);
    double seconds = (double)(monotonic_us() - began_us) / 1e6;
    struct stat output;
    EXPECT(stat(out, &output) == 0);
    return (command_cost){seconds, (double)usage.ru_maxrss / 1024, (double)output.st_size};
}

static void measure_size(const bench_stage *stage, const dedup_job *job, const char *directory,
                         size_t lines, size_t runs, bool json) {
    double different = (double)write_input(job, directory, lines);
    char capacity[48] = "";
    if (job->sets_capacity) {
        snprintf(capacity, sizeof capacity, "--capacity %zu", lines);
    }
    char dedup[256];
    snprintf(dedup, sizeof dedup, "caskit dedup lines --create --timeout 30s --servers %s %s %s",
             stage->server_lists[0], job->options, capacity);
    double seconds[MOST_RUNS], megabytes[MOST_RUNS], dropped[MOST_RUNS];
    double peer_seconds[MOST_RUNS], peer_megabytes[MOST_RUNS], ratios[MOST_RUNS];
    for (size_t i = 0; i < runs; i++) {
        stage_clear(stage);
        command_cost ours = run_command(directory, dedup);
        command_cost peer = run_command(directory, job->peer);
        EXPECT(peer.bytes_out == different);
        EXPECT(ours.bytes_out <= different && ours.bytes_out >= 0.9999 * different);
        seconds[i] = ours.seconds;
        megabytes[i] = ours.megabytes;
        dropped[i] = 100 * (1 - ours.bytes_out / different);
        peer_seconds[i] = peer.seconds;
        peer_megabytes[i] = peer.megabytes;
        ratios[i] = peer.seconds / ours.seconds;
    }
    printf(json ? "{\"work\":\"%s\",\"lines\":%zu,\"seconds\":%.3f,\"megabytes\":%.0f,"
                  "\"percent_dropped\":%.3f,\"peer\":{\"name\":\"%s\",\"seconds\":%.3f,"
                  "\"megabytes\":%.0f},\"ratio\":%.3f}\n"
                : "| %s | %zu | %.2f | %.0f | %.2f%% | %s | %.2f | %.0f | %.2f |\n",
           job->work, lines, median(seconds, runs), median(megabytes, runs), median(dropped, runs),
           job->peer_name, median(peer_seconds, runs), median(peer_megabytes, runs),
           median(ratios, runs));
}

/* Forty requests a second, from 50,000 clients of which a few send most. */
static void write_log(const char *directory, size_t lines) {
    char path[64];
    snprintf(path, sizeof path, "%s/in", directory);
    FILE *file = fopen(path, "w");
    EXPECT(file);
    for (bench_worker picker = {0}; picker.turn < lines; picker.turn++) {
        size_t client = bench_pick(&picker, 50000) >> picker.turn % 16;
        size_t second = picker.turn / 40;
        fprintf(file,
                "10.0.%zu.%zu - - [%02zu/Mar/2024:%02zu:%02zu:%02zu +0000] \"GET /\" 200 512\n",
                client / 256, client % 256, 1 + second / 86400 % 31, second / 3600 % 24,
                second / 60 % 60, second % 60);
    }
    EXPECT(fclose(file) == 0);
}

static void measure_replay(const char *directory, size_t lines, bool json) {
    write_log(directory, lines);
    command_cost cost = run_command(directory, "caskit limit replay --rule 10/10s 2>/dev/null");
    EXPECT(cost.bytes_out >= (double)(lines * strlen("allowed\t10.0.0.0\n")));
    printf(json ? "{\"work\":\"limit replay\",\"lines\":%zu,\"seconds\":%.3f,\"megabytes\":%.0f}\n"
                : "| limit replay | %zu | %.2f | %.0f | | | | | |\n",
           lines, cost.seconds, cost.megabytes);
}

void measure_dedup(const bench_stage *stage, size_t lines, size_t runs, bool json) {
    char directory[] = "/tmp/caskit-XXXXXX";
    EXPECT(mkdtemp(directory));
    runs = runs < MOST_RUNS ? runs : MOST_RUNS;
    if (!json) {
        puts("\n### `caskit dedup`\n\n"
             "| Work | Lines | s | MB | False positives | Peer | Peer s | Peer MB | Ratio |\n"
             "|---|--:|--:|--:|--:|---|--:|--:|--:|");
    }
    measure_size(stage, &whole_lines, directory, lines, runs, json);
    measure_size(stage, &whole_lines, directory, 10 * lines, runs, json);
    measure_size(stage, &sized_lines, directory, 10 * lines, runs, json);
    measure_size(stage, &json_records, directory, lines, runs, json);
    measure_replay(directory, lines, json);
    EXPECT(process_wait(process_start("rm -r %s", directory)) == 0);
}
