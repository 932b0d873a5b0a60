#include "fuzz.h"

#include "state_file.h"

/* Whatever is accepted gives no ID below its `next` or beyond its bits, and can be written again.
 */
FUZZ_TARGET(id_sequence) {
    id_sequence sequence;
    if (!caskit__sequence_decode(&sequence, fuzz_body(input, "id"))) {
        return;
    }
    uint64_t least = sequence.unused.next;
    id_demand demand = {.count = 1000};
    id_span block = {0};
    if (sequence.settings.max_skew_ms == 0) {
        block = caskit__span_cut(&sequence.unused, demand);
    } else {
        caskit__sequence_cut_by_clock(&sequence, demand, INT64_C(1800000000600), &block,
                                      &(uint64_t){0}, NULL);
    }
    fuzz_check(block.end == 0 || (block.next > 0 && block.next >= least && block.next < block.end));
    fuzz_check(block.end <= UINT64_C(1) << sequence.settings.bits);
    ck_buffer out = {0};
    caskit__sequence_encode(&out, &sequence);
    fuzz_check(caskit__sequence_decode(&sequence, caskit__buffer_bytes(&out)));
    fuzz_check(sequence.unused.next >= block.end);
    caskit__buffer_free(&out);
}

FUZZ_TARGET(id_file) {
    uint64_t next = 0;
    if (caskit__id_line_parse(&next, input, NULL) == CASKIT_OK) {
        char text[ID_LINE_CAPACITY];
        caskit_bytes written = {text, caskit__id_line_format(text, next)};
        uint64_t again = 0;
        fuzz_check(caskit__id_line_parse(&again, written, NULL) == CASKIT_OK && again == next);
    }
}
