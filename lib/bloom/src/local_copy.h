/* The local copy of pages. It only saves round trips, so without memory it does nothing. */
#ifndef BLOOM_LOCAL_COPY_H
#define BLOOM_LOCAL_COPY_H

#include "pages.h"

/* Taken before a read, and dates what that read brings. */
typedef struct copy_ticket {
    int64_t taken_us;
    uint64_t adds;
} copy_ticket;

/* Answers what it can. Moves the other entries to the front, and returns their number. */
size_t caskit__local_copy_check(caskit_bloom *filter, bloom_entry *entries, size_t count,
                                caskit_bloom_answer *answers);

copy_ticket caskit__local_copy_ticket(caskit_bloom *filter);
void caskit__local_copy_keep(caskit_bloom *filter, copy_ticket ticket, uint32_t page,
                             const bloom_page *found);

/* After an add, so that a handle sees its own adds at once. */
void caskit__local_copy_forget(caskit_bloom *filter, uint32_t page);

/* Gives back its memory, while other threads may still use it. */
void caskit__local_copy_empty(caskit_bloom *filter);

void caskit__local_copy_free(caskit_bloom *filter);

#endif
