#include "name_list.h"

#include <caskit-private/checks.h>

#include <stdlib.h>
#include <string.h>

void caskit__names_add(name_list *list, caskit_bytes name) {
    caskit__buffer_append(&list->storage, &name, sizeof name);
    list->at = (void *)list->storage.data;
    list->count = list->storage.size / sizeof name;
}

void caskit__names_free(name_list *list) {
    caskit__buffer_free(&list->storage);
    *list = (name_list){0};
}

static int compare(const void *left, const void *right) {
    const caskit_bytes *a = left;
    const caskit_bytes *b = right;
    int order = memcmp(a->data, b->data, CK_MIN(a->size, b->size));
    return order != 0 ? order : (a->size > b->size) - (a->size < b->size);
}

void caskit__names_make_distinct(name_list *list) {
    if (list->count == 0) {
        return;
    }
    qsort(list->at, list->count, sizeof *list->at, compare);
    size_t kept = 1;
    for (size_t i = 1; i < list->count; i++) {
        if (compare(&list->at[i], &list->at[kept - 1]) != 0) {
            list->at[kept++] = list->at[i];
        }
    }
    list->count = kept;
    list->storage.size = kept * sizeof *list->at;
}

size_t caskit__names_find(const caskit_bytes *names, size_t count, caskit_bytes name) {
    const caskit_bytes *found = count ? bsearch(&name, names, count, sizeof name, compare) : NULL;
    return found ? (size_t)(found - names) : count;
}
