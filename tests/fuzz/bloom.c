#include "fuzz.h"

#include <caskit-private/checks.h>

#include "file.h"
#include "measure.h"
#include "tail.h"

enum {
    ENTRIES = 80
};

FUZZ_TARGET(bloom_header) {
    bloom_header header;
    if (caskit__header_decode(&header, fuzz_body(input, "bloom"))) {
        ck_buffer out = {0};
        bloom_header again;
        caskit__header_encode(&out, &header);
        fuzz_check(caskit__header_decode(&again, caskit__buffer_bytes(&out)));
        fuzz_check(caskit__layout_match(&header.layout, &again.layout, NULL) == CASKIT_OK);
        fuzz_check(!header.incarnation || caskit__layout_memory(&header.layout) > 0);
        caskit__buffer_free(&out);
    }
}

FUZZ_TARGET(bloom_copy) {
    bloom_header header;
    if (caskit__header_copy_decode(&header, fuzz_body(input, "copy"))) {
        ck_buffer out = {0};
        bloom_header again;
        caskit__header_copy_encode(&out, &header, input.size);
        fuzz_check(caskit__header_copy_decode(&again, caskit__buffer_bytes(&out)));
        fuzz_check(caskit__layout_match(&header.layout, &again.layout, NULL) == CASKIT_OK);
        caskit__buffer_free(&out);
    }
}

/* Whatever is accepted can be added to, and what that writes is accepted and has the items. */
static void add_to_page(const bloom_layout *layout, caskit_bytes body, int64_t now_ms) {
    bloom_moment moment = caskit__bloom_moment(layout, now_ms);
    caskit__page_holds_items(body, &moment);
    bloom_edit edit = {0};
    if (!caskit__page_decode(&edit.page, layout, body)) {
        return;
    }
    bloom_entry entries[ENTRIES];
    caskit_bloom_answer answers[ENTRIES];
    for (uint32_t i = 0; i < ENTRIES; i++) {
        entries[i] = (bloom_entry){.seed = i * UINT64_C(0x9e3779b97f4a7c15), .index = i};
    }
    caskit__page_room(&edit.page, &moment, ENTRIES);
    caskit__page_measure(&(bloom_measures){0}, &edit.page, &moment);
    caskit__page_start_healing(&edit, &moment);
    fuzz_check(caskit__page_add(&edit, &moment, entries, ENTRIES, answers));
    ck_buffer out = {0};
    bloom_page written;
    caskit__page_encode(&out, &edit.page, layout);
    fuzz_check(caskit__page_decode(&written, layout, caskit__buffer_bytes(&out)));
    caskit__page_check(&written, &moment, entries, ENTRIES, answers);
    for (size_t i = 0; i < ENTRIES; i++) {
        fuzz_check(answers[i] == CASKIT_BLOOM_PRESENT);
    }
    caskit__buffer_free(&out);
    caskit__page_edit_free(&edit);
}

/* The layouts are those of the golden pages. */
FUZZ_TARGET(bloom_page) {
    static bloom_layout layouts[4];
    static bloom_layout with_source;
    fuzz_check(with_source.pages ||
               caskit__layout_plan(
                   &with_source,
                   &CASKIT_BLOOM_SETTINGS(.capacity = 6, .error_rate = 0.001, .has_source = 1),
                   NULL) == CASKIT_OK);
    add_to_page(&with_source, fuzz_body(input, "page"), 1000);
    for (size_t i = 0; i < CK_COUNT(layouts); i++) {
        bool padded = i > CASKIT_BLOOM_WINDOWED;
        uint64_t kind = padded ? CASKIT_BLOOM_WINDOWED : i;
        caskit_bloom_settings settings =
            CASKIT_BLOOM_SETTINGS(.capacity = padded ? 40 : 1, .error_rate = 0.001, .kind = kind,
                                  .window_ms = kind == CASKIT_BLOOM_WINDOWED ? 1000 : 0);
        fuzz_check(layouts[i].pages ||
                   caskit__layout_plan(&layouts[i], &settings, NULL) == CASKIT_OK);
        add_to_page(&layouts[i], fuzz_body(input, "page"), INT64_C(1800000000600));
        add_to_page(&layouts[i], fuzz_body(input, "page"), 1000);
    }
}

/* Whatever is accepted can be replayed and folded, and what that writes is accepted. */
static void replay_and_fold(const bloom_layout *layout, caskit_bytes body) {
    bloom_edit edit = {0};
    if (!caskit__stored_page_decode(&edit, layout, body)) {
        return;
    }
    fuzz_check(caskit__tail_replay(&edit, layout));
    caskit__tail_find(&edit.tail, &(bloom_record){.nonce = 1}, &(caskit_bloom_answer){0});
    ck_buffer out = {0};
    caskit__page_encode(&out, &edit.page, layout);
    caskit__tail_fold(&out, &edit.tail, MAX_RECORDS);
    bloom_edit folded = {0};
    fuzz_check(caskit__stored_page_decode(&folded, layout, caskit__buffer_bytes(&out)));
    fuzz_check(folded.tail.record_count == 0);
    caskit__buffer_free(&out);
    caskit__page_edit_free(&edit);
}

/* The input is tried as a whole page, and as the tail of an empty page of each kind. */
FUZZ_TARGET(bloom_tail) {
    static bloom_layout layouts[3];
    for (size_t kind = 0; kind < CK_COUNT(layouts); kind++) {
        caskit_bloom_settings settings =
            CASKIT_BLOOM_SETTINGS(.capacity = 10000, .error_rate = 1e-12, .kind = kind,
                                  .window_ms = kind == CASKIT_BLOOM_WINDOWED ? 1000 : 0);
        fuzz_check(layouts[kind].pages ||
                   caskit__layout_plan(&layouts[kind], &settings, NULL) == CASKIT_OK);
        bloom_moment moment = caskit__bloom_moment(&layouts[kind], INT64_C(1800000000600));
        caskit__page_holds_items(fuzz_body(input, "page"), &moment);
        replay_and_fold(&layouts[kind], fuzz_body(input, "page"));
        ck_buffer page = {0};
        caskit__page_encode(&page, &(bloom_page){0}, &layouts[kind]);
        caskit__buffer_append(&page, input.data, input.size);
        replay_and_fold(&layouts[kind], caskit__buffer_bytes(&page));
        caskit__buffer_free(&page);
    }
}

FUZZ_TARGET(bloom_file) {
    bloom_file file = {.stream = fmemopen((void *)input.data, input.size, "r"), .path = "input"};
    if (file.stream) {
        uint64_t bytes = 0;
        caskit_status status = caskit__file_verify(&file, &bytes, NULL);
        fuzz_check(status == CASKIT_INVALID_ARGUMENT ||
                   (status == CASKIT_OK && bytes < input.size));
        fclose(file.stream);
    }
    caskit__buffer_free(&file.frame);
}
