/* `bloom union`, which adds one filter to another. */
#include "bloom.h"

static void unite(cli_context *cli, caskit_bloom *into, caskit_bloom *from) {
    caskit_bloom_report report = CASKIT_BLOOM_REPORT();
    if (bloom_ok(cli, caskit_bloom_union(into, from, &report, &cli->error))) {
        bloom_warn_of_report(cli, &report);
    }
}

void bloom_union(cli_context *cli) {
    caskit_bloom *into = bloom_open(cli);
    caskit_bloom *from = NULL;
    if (into && bloom_ok(cli, caskit_bloom_open(&from, cli->client, CASKIT_STR(cli->arguments[1]),
                                                NULL, &cli->error))) {
        unite(cli, into, from);
    }
    caskit_bloom_close(from);
    caskit_bloom_close(into);
}
