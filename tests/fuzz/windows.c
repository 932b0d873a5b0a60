#include "fuzz.h"

#include "windows/window_journal.h"

/* Whatever can be replayed can be folded, and the fold holds the same window. */
FUZZ_TARGET(counting_window) {
    static window_journal journal;
    for (int slides = 0; slides <= 1; slides++) {
        journal.slides = slides;
        if (caskit__window_replay(&journal, input, NULL) != CASKIT_OK) {
            continue;
        }
        counting_window before = journal.window;
        ck_buffer out = {0};
        caskit__window_fold(&out, &journal, INT64_C(1800000000050));
        fuzz_check(caskit__window_replay(&journal, caskit__buffer_bytes(&out), NULL) == CASKIT_OK);
        fuzz_check(journal.record_count == 0 && journal.window.count == before.count &&
                   journal.window.previous == before.previous);
        caskit__buffer_free(&out);
    }
}
