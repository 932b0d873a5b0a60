#include "fuzz.h"

#include "servers/loss_history.h"

static ck_loss_note note, next;
static ck_loss_history history;

/* Whatever a server or its note says, it never vouches for longer than it has been up. */
static void judge(const ck_server_report *report) {
    ck_loss_query query = {.least_size = 300, .most_size = 500};
    caskit__loss_history_make(&history, report, (ck_placement_change){1, 2}, &note, &next);
    fuzz_check(caskit__loss_history_answer(&history, &query, 0).for_ms <=
               report->now.uptime_s * 1000);
    caskit__loss_history_spare_writes(&history, &query);
    ck_buffer out = {0};
    caskit__loss_note_encode(&out, &next);
    caskit__loss_note_decode(&note, caskit__buffer_bytes(&out), report);
    fuzz_check(note.count == next.count);
    caskit__buffer_free(&out);
}

FUZZ_TARGET(loss_report) {
    static ck_server_report report;
    note.count = 0;
    caskit__report_parse(&report, input, input, input, input);
    report.now = (ck_server_moment){1, 1000};
    judge(&report);
}

FUZZ_TARGET(loss_note) {
    static const ck_server_report report = {
        .now = {1800000000, 200},
        .items_ever = 1000,
        .evictions = 500,
        .mover_drops = 7,
        .evicts = 1,
        .is_segmented = 1,
        .has_items = true,
        .classes[8] =
            {.chunk_size = 480, .pages = 1, .items = 99, .cold_items = 99, .evicted = 500},
    };
    caskit__loss_note_decode(&note, input, &report);
    judge(&report);
}
