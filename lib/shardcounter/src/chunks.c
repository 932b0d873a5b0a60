#include "chunks.h"

#include <stdlib.h>
#include <string.h>

caskit_status caskit__check_batch(const name_chunk *all, caskit_error *error) {
    CK_TRY(check_handle(all->counters, error));
    if (all->count > 0 && (!all->names || !all->totals)) {
        return CK_INVALID(error, "the names or the place for the totals are NULL");
    }
    for (size_t i = 0; i < all->count; i++) {
        CK_TRY(check_counter(all->counters, all->names[i], error));
    }
    return caskit__struct_check(all->count > 0 ? all->totals : NULL, error);
}

static size_t *place_of(const name_chunk *all, size_t index) {
    return (void *)((char *)all->totals + index * all->totals->struct_size);
}

static void put_total(const name_chunk *all, size_t index, const caskit_shardcounter_total *total) {
    size_t *place = place_of(all, index);
    *place = all->totals->struct_size;
    caskit__struct_out(place, total, sizeof *total);
}

caskit_status caskit__each_chunk(const name_chunk *all, chunk_fn run, const void *context,
                                 caskit_error *error) {
    CK_TRY(caskit__check_batch(all, error));
    if (all->count == 0) {
        return CASKIT_OK;
    }
    caskit_shardcounter_total *found = calloc(CK_MIN(all->count, CK_CHUNK_KEYS), sizeof *found);
    if (!found) {
        for (size_t i = 0; i < all->count; i++) {
            put_total(all, i, &(caskit_shardcounter_total){.status = CASKIT_NO_MEMORY});
        }
        return CK_NO_MEMORY(error);
    }
    caskit_error worst = {0};
    for (size_t start = 0; start < all->count; start += CK_CHUNK_KEYS) {
        name_chunk chunk = {all->counters, all->names + start,
                            CK_MIN(all->count - start, CK_CHUNK_KEYS), found};
        for (size_t i = 0; i < chunk.count; i++) {
            memcpy(&found[i], place_of(all, start + i),
                   CK_MIN(all->totals->struct_size, sizeof *found));
        }
        caskit_error failure = {0};
        caskit_status status = run(context, &chunk, &failure);
        caskit__note_status(&worst, status, failure.message);
        for (size_t i = 0; i < chunk.count; i++) {
            put_total(all, start + i, &found[i]);
        }
    }
    free(found);
    return ck_pass_on(&worst, error);
}

caskit_status caskit__answer(const name_chunk *chunk, const reconcile_request *request,
                             caskit_error *error) {
    ck_call call;
    caskit__call_begin(&call, chunk->counters->client);
    caskit_status status = caskit__reconcile(chunk->counters, &call, request, chunk->names,
                                             chunk->count, chunk->totals);
    return caskit__call_end(&call, status, error);
}
