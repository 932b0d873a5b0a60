/* Pages in memcached: their keys, and passes over many of them. */
#ifndef BLOOM_PAGES_H
#define BLOOM_PAGES_H

#include "filter.h"

/* No filter has incarnation 0, so the numbers under it serve the copies of the header. */
void caskit__page_key(ck_key *key, const caskit_bloom *filter, uint64_t incarnation, uint32_t page);

/* About the size of a page's body, by the plan or by the largest that was last read. */
size_t caskit__page_bytes(const caskit_bloom *filter);

/* A little more than a stored page is likely to take. */
size_t caskit__page_read_size(const caskit_bloom *filter);

/* The size of the key and the whole value of the first page, if it has that many layers. */
caskit_status caskit__page_item_size(const caskit_bloom *filter, size_t layers, size_t *size,
                                     caskit_error *error);

/* Has the next keep-alive see to copies of the header that are as large as this page. */
void caskit__page_note_size(caskit_bloom *filter, const bloom_page *page);

/* How many pages one request takes, which bounds both its memory and its time. */
size_t caskit__pages_per_chunk(const caskit_bloom *filter);

/* Decodes a stored page and replays its tail. An empty body gives LOST_PAGE. On success the edit
 * borrows from `body`, and must be freed. */
caskit_status caskit__page_open(bloom_edit *edit, const caskit_bloom *filter, caskit_bytes body,
                                caskit_error *error);

/* Writes the body of a page for memcached, with its records folded in. */
void caskit__page_store(ck_buffer *out, const bloom_edit *edit, const caskit_bloom *filter,
                        int64_t now_ms);

/* A page as it was read. It is lent until the function returns. */
typedef struct page_view {
    size_t index; /* Among the keys. */
    bool exists;
    /* The envelope's incarnation, which tells a page from each stand-in that takes its place. 0 if
     * it does not exist. */
    uint64_t origin;
    size_t stored_size; /* Of the key and the value, less its records. */
    bloom_page page;
    bloom_moment moment; /* After the read. */
} page_view;

typedef caskit_status (*page_view_fn)(void *context, const page_view *view, caskit_error *error);

/* Reads one chunk, and passes on each page that it could read. Returns the first failure. */
caskit_status caskit__pages_read(ck_call *call, caskit_bloom *filter, const ck_key *keys,
                                 size_t count, page_view_fn on_page, void *context);

#define NO_SERVER SIZE_MAX

/* The same for pages in a row, leaving out those on the server `skipped`. */
caskit_status caskit__pages_read_range(ck_call *call, caskit_bloom *filter, uint32_t first,
                                       size_t count, size_t skipped, page_view_fn on_page,
                                       void *context);

/* Passes on all pages in order, and stops after a chunk with a failure. */
caskit_status caskit__pages_scan(ck_call *call, caskit_bloom *filter, page_view_fn on_page,
                                 void *context);

/* Whether any page vouches for the incarnation that `header` names, leaving out those on the server
 * `skipped`. A filter with a source needs none. The handle gives only the name. */
caskit_status caskit__pages_survive(ck_call *call, const caskit_bloom *filter,
                                    const bloom_header *header, size_t skipped, bool *survives);

/* Deletes what it can of the keys, and tries again if a reply is lost. */
void caskit__bloom_delete(ck_call *call, const ck_key *keys, size_t count);

/* Deletes all that it can, and returns the first failure. */
caskit_status caskit__pages_delete(ck_call *call, const caskit_bloom *filter,
                                   bloom_remains remains);

/* Deletes what it can of pages that no header names, and keeps the call's error. */
void caskit__pages_abandon(ck_call *call, const caskit_bloom *filter);

void caskit__pages_progress(const caskit_bloom *filter, uint64_t done, uint64_t pages);

#endif
