#include "dedup.h"

#include "measure.h"

#include <support/process.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define LINE_FORMAT "event-%016" PRIx64 "\n"
enum {
    LINE_SIZE = 23
};

typedef struct command_cost {
    double seconds;
    double megabytes;
    double lines_out;
} command_cost;

/* Every fifth line repeats an earlier one. Returns the number of different lines. */
static size_t write_input(const char *directory, size_t lines) {
    char path[64];
    snprintf(path, sizeof path, "%s/in", directory);
    FILE *file = fopen(path, "w");
    EXPECT(file);
    bench_worker picker = {0};
    size_t different = 0;
    for (; picker.turn < lines; picker.turn++) {
        uint64_t number =
            picker.turn % 5 == 4 && different ? bench_pick(&picker, different) : different++;
        fprintf(file, LINE_FORMAT, number * UINT64_C(0x9e3779b97f4a7c15));
    }
    EXPECT(fclose(file) == 0);
    return different;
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
    return (command_cost){seconds, (double)usage.ru_maxrss / 1024,
                          (double)output.st_size / LINE_SIZE};
}

static void measure_size(const bench_stage *stage, const char *directory, size_t lines, size_t runs,
                         bool json) {
    double different = (double)write_input(directory, lines);
    char dedup[256];
    snprintf(dedup, sizeof dedup, "caskit dedup lines --create --timeout 30s --servers %s",
             stage->server_lists[0]);
    double seconds[MAX_RUNS], megabytes[MAX_RUNS], dropped[MAX_RUNS];
    double sort_seconds[MAX_RUNS], sort_megabytes[MAX_RUNS], ratios[MAX_RUNS];
    for (size_t i = 0; i < runs; i++) {
        stage_clear(stage);
        command_cost ours = run_command(directory, dedup);
        command_cost sort = run_command(directory, "env LC_ALL=C sort -u");
        EXPECT(sort.lines_out == different);
        EXPECT(ours.lines_out <= different && ours.lines_out >= 0.99 * different);
        seconds[i] = ours.seconds;
        megabytes[i] = ours.megabytes;
        dropped[i] = 100 * (1 - ours.lines_out / different);
        sort_seconds[i] = sort.seconds;
        sort_megabytes[i] = sort.megabytes;
        ratios[i] = sort.seconds / ours.seconds;
    }
    printf(json ? "{\"work\":\"dedup\",\"lines\":%zu,\"seconds\":%.3f,\"megabytes\":%.0f,"
                  "\"percent_dropped\":%.3f,\"peer\":{\"name\":\"sort -u\",\"seconds\":%.3f,"
                  "\"megabytes\":%.0f},\"ratio\":%.3f}\n"
                : "| %zu | %.2f | %.0f | %.2f%% | %.2f | %.0f | %.2f |\n",
           lines, median(seconds, runs), median(megabytes, runs), median(dropped, runs),
           median(sort_seconds, runs), median(sort_megabytes, runs), median(ratios, runs));
}

void measure_dedup(const bench_stage *stage, size_t lines, size_t runs, bool json) {
    char directory[] = "/tmp/caskit-XXXXXX";
    EXPECT(mkdtemp(directory));
    if (!json) {
        puts("\n| Lines | dedup s | dedup MB | False positives | sort -u s | sort -u MB | Ratio |\n"
             "|--:|--:|--:|--:|--:|--:|--:|");
    }
    measure_size(stage, directory, lines, runs, json);
    measure_size(stage, directory, 10 * lines, runs, json);
    EXPECT(process_wait(process_start("rm -r %s", directory)) == 0);
}
