/* Watches the allocations of our own code, which is linked with --wrap. One thread only. */
#ifndef TESTS_HEAP_H
#define TESTS_HEAP_H

#include <stdbool.h>
#include <stddef.h>

void heap_watch(void);

/* Ends the watch, frees the blocks that were made during it and are still there, and counts them.
 */
size_t heap_reclaim(void);

/* Lets `count` allocations succeed and fails the next; if `for_good`, all later ones too. */
void heap_fail_after(size_t count, bool for_good);

/* Lets allocations succeed again, and returns whether any has failed. */
bool heap_recover(void);

#endif
