/* A growing list of borrowed names. Zeroed is empty. */
#ifndef CASKIT_SHARDCOUNTER_NAME_LIST_H
#define CASKIT_SHARDCOUNTER_NAME_LIST_H

#include <caskit-private/buffer.h>

typedef struct name_list {
    caskit_bytes *at;
    size_t count;
    ck_buffer storage; /* Its `failed` says whether a name could not be added. */
} name_list;

void caskit__names_add(name_list *list, caskit_bytes name);
void caskit__names_free(name_list *list);

/* Sorts the list, and drops repeats. */
void caskit__names_make_distinct(name_list *list);

/* The name's place among distinct, sorted names, or `count`. */
size_t caskit__names_find(const caskit_bytes *names, size_t count, caskit_bytes name);

#endif
