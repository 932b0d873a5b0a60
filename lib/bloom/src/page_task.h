/* What a batch has for one page, and what its last look at that page showed. */
#ifndef BLOOM_PAGE_TASK_H
#define BLOOM_PAGE_TASK_H

#include "filter.h"
#include "measure.h"
#include "source.h"

typedef struct page_task {
    bloom_entry *entries;
    size_t count;
    bool is_unfinished; /* It needs a `cas` yet, or the page is missing or has to begin healing. */
    bool measured;
    bool is_older; /* See source.h. */
    double load;
    size_t size;
    bool is_full; /* The page has turned entries away. */
    double false_seen;
    double seen_error_rate; /* The page's, if it has answered "seen". */
} page_task;

static inline void task_note_page(page_task *task, caskit_bloom *filter, const bloom_page *page,
                                  const bloom_moment *moment) {
    task->measured = !page_in_doubt(page, moment);
    task->is_older = caskit__source_note_page(filter, task->entries->page, page);
    task->load = caskit__page_load(page, moment);
}

#endif
