/* Changing pages with a step that may run twice, as a repair and a union do. */
#ifndef BLOOM_REWRITE_H
#define BLOOM_REWRITE_H

#include "pages.h"

enum {
    /* Few enough that workers who write to the same pages do not keep winning every race. */
    MAX_REWRITE_PAGES = 48
};

typedef struct page_list {
    size_t count;
    uint32_t numbers[MAX_REWRITE_PAGES];
} page_list;

/* One run of a step on one page. The page is written if the step sets `edit.changed`. */
typedef struct page_rewrite {
    size_t index; /* In the list. */
    uint32_t number;
    uint64_t origin; /* See `page_view`. */
    bloom_moment moment;
    bloom_edit edit;
    bool takes_new_origin; /* Set it to make the write count as a loss, for repairs under way. */
} page_rewrite;

/* False when out of memory. */
typedef bool (*page_rewrite_fn)(void *context, page_rewrite *rewrite);

/* Puts a stand-in in each page that is missing. A drop or a load also makes pages go missing, so
 * confirm the header first. This confirms it again, and leaves no stray page if the incarnation has
 * ended. A failure to write goes only to `write_failure`, since the other pages can be used. */
caskit_status caskit__place_stand_ins(ck_call *call, caskit_bloom *filter, const ck_key *keys,
                                      size_t count, caskit_status *statuses,
                                      caskit_error *write_failure);

/* How many pages a list may have. */
size_t caskit__rewrite_limit(const caskit_bloom *filter);

/* Puts a stand-in in each page that is missing, and runs the step on all. After a failure that may
 * pass, it tries again with a new deadline. */
caskit_status caskit__pages_rewrite(ck_call *call, caskit_bloom *filter, const page_list *pages,
                                    page_rewrite_fn step, void *context);

#endif
