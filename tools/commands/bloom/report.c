#include "report.h"

#include "cli/output.h"
#include "cli/progress.h"
#include "filter.h"

#include <inttypes.h>

void bloom_warn_over_full(void) {
    progress_clear();
    cli_warn("the filter is over-full, so false positives exceed its error rate; rebuild it with "
             "a larger --capacity");
}

const char *bloom_next_field(cli_context *cli, const char *name) {
    if (!cli->json && cli->in_record) {
        output_end_record(cli);
    }
    if (!cli->json) {
        output_text(cli, "name", name);
    }
    return name;
}

static void print_share(cli_context *cli, const char *name, int digits, double value) {
    output_field(cli, bloom_next_field(cli, name));
    printf("%.*g", digits, value);
}

void bloom_print_report(cli_context *cli, const caskit_bloom_report *report) {
    static const char *const kinds[] = {"growing", "fixed", "windowed"};
    output_text(cli, bloom_next_field(cli, "kind"), kinds[report->kind]);
    output_uint(cli, bloom_next_field(cli, "capacity"), report->capacity);
    print_share(cli, "error_rate", 15, report->error_rate);
    output_uint(cli, bloom_next_field(cli, "window_ms"), report->window_ms);
    bloom_next_field(cli, "incarnation");
    output_incarnation(cli, report->incarnation);
    output_uint(cli, bloom_next_field(cli, "pages"), report->pages);
    output_uint(cli, bloom_next_field(cli, "lost_pages"), report->lost_pages);
    output_uint(cli, bloom_next_field(cli, "bytes"), report->bytes);
    output_uint(cli, bloom_next_field(cli, "estimated_items"), report->estimated_items);
    print_share(cli, "fill", 4, report->fill);
    print_share(cli, "current_error_rate", 4, report->current_error_rate);
    output_bool(cli, bloom_next_field(cli, "over_full"), report->over_full);
    output_end_record(cli);
}

void bloom_warn_of_report(cli_context *cli, const caskit_bloom *filter,
                          const caskit_bloom_report *report) {
    if (report->over_full) {
        bloom_warn_over_full();
    }
    if (report->lost_pages > 0 && bloom_summary(filter).has_source) {
        cli_fail(cli, CLI_STATE_LOST,
                 "%" PRIu64 " of %" PRIu64 " pages are lost or not filled yet; " BLOOM_FILL_ADVICE,
                 report->lost_pages, report->pages);
    } else if (report->lost_pages > 0) {
        cli_fail(cli, CLI_STATE_LOST, "memcached has lost %" PRIu64 " of %" PRIu64 " pages; %s",
                 report->lost_pages, report->pages,
                 report->window_ms ? "they heal by themselves" : BLOOM_REPAIR_ADVICE);
    }
}
