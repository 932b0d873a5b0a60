#include "freeze.h"

#include "measure.h"

#include <support/process.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_RUNS = 3,
    BATCH = 1000,
    VALUE_BYTES = 100,
    LIFETIME_MS = 3600000,
};

typedef struct change_costs {
    double moved[MOST_RUNS];
    double freeze_s[MOST_RUNS];
    double whole_s[MOST_RUNS];
    double megabytes[MOST_RUNS];
} change_costs;

static caskit_status create(void *context, const caskit_value *current, caskit_change *change) {
    (void)context, (void)current;
    static const char zeros[VALUE_BYTES];
    caskit_change_write(change, (caskit_bytes){zeros, sizeof zeros}, LIFETIME_MS);
    return CASKIT_OK;
}

static caskit_status find(void *context, const caskit_value *current, caskit_change *change) {
    (void)context, (void)change;
    EXPECT(current->bytes.size == VALUE_BYTES);
    return CASKIT_OK;
}

static void visit_all(const char *servers, size_t keys, caskit_update_fn visit) {
    caskit_client *client =
        bench_client(&(bench_worker){.servers = servers, .transport = CASKIT_TRANSPORT_PIPELINED});
    caskit_values *values;
    MUST(caskit_values_open(&values, client, "moving",
                            &CASKIT_VALUES_OPTIONS(.repeat_after_loss = 1), &bench_error));
    static bench_name texts[BATCH];
    static caskit_bytes names[BATCH];
    static caskit_status statuses[BATCH];
    for (size_t first = 0; first < keys; first += BATCH) {
        for (size_t i = 0; i < BATCH; i++) {
            texts[i] = bench_name_of(first + i);
            names[i] = CASKIT_STR(texts[i].text);
        }
        MUST(caskit_update_many(values, names, BATCH, visit, NULL, statuses, &bench_error));
    }
    caskit_values_close(values);
    caskit_client_free(client);
}

static void run_change(const char *from, const char *to, change_costs *costs, size_t run) {
    int ends[2];
    EXPECT(pipe(ends) == 0);
    int64_t began_us = monotonic_us();
    pid_t pid = process_start("caskit cluster change %s --servers %s --timeout 30s >/dev/fd/%d", to,
                              from, ends[1]);
    int status;
    struct rusage usage;
    EXPECT(wait4(pid, &status, 0, &usage) == pid && status == 0);
    costs->whole_s[run] = (double)(monotonic_us() - began_us) / 1e6;
    costs->megabytes[run] = (double)usage.ru_maxrss / 1024;

    /* The fields are the epoch, the keys and bytes that moved, and the freeze in ms. */
    char line[128] = "";
    EXPECT(read(ends[0], line, sizeof line - 1) > 0 && strchr(line, '\t'));
    costs->moved[run] = strtod(strchr(line, '\t'), NULL);
    costs->freeze_s[run] = strtod(strrchr(line, '\t'), NULL) / 1000;
    close(ends[0]);
    close(ends[1]);
}

/* On new servers, since a dump also walks over what an earlier row has flushed. */
static void measure_size(size_t keys, size_t runs, bool json) {
    server servers[3];
    for (size_t i = 0; i < 3; i++) {
        server_start_tcp(&servers[i], "-m 1024");
    }
    server_list lists[2];
    snprintf(lists[0], sizeof lists[0], "%s,%s", servers[0].address, servers[1].address);
    snprintf(lists[1], sizeof lists[1], "%s,%s,%s", servers[0].address, servers[1].address,
             servers[2].address);
    visit_all(lists[0], keys, create);
    EXPECT(process_wait(process_start("caskit cluster init --servers %s >/dev/null", lists[0])) ==
           0);
    change_costs costs;
    for (size_t i = 0; i < runs; i++) {
        run_change(lists[i % 2], lists[1 - i % 2], &costs, i);
    }
    visit_all(lists[0], keys, find);
    printf(json ? "{\"work\":\"" FREEZE_ROW "\",\"keys\":%zu,\"moved\":%.0f,\"freeze_s\":%.3f,"
                  "\"seconds\":%.3f,\"megabytes\":%.1f}\n"
                : "| %zu | %.0f | %.2f | %.2f | %.0f |\n",
           keys, median(costs.moved, runs), median(costs.freeze_s, runs),
           median(costs.whole_s, runs), median(costs.megabytes, runs));
    fflush(stdout);
    for (size_t i = 0; i < 3; i++) {
        server_stop(&servers[i]);
    }
}

void measure_freeze(size_t keys, size_t runs, bool json) {
    runs = runs < MOST_RUNS ? runs : MOST_RUNS;
    if (!json) {
        puts("\n### " FREEZE_ROW "\n\n"
             "| Keys | Keys moved | Freeze s | Whole command s | Changer's MB |\n"
             "|--:|--:|--:|--:|--:|");
    }
    measure_size(keys, runs, json);
    measure_size(10 * keys, runs, json);
}
