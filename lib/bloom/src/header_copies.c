#include "header_copies.h"

#include <caskit-private/checks.h>

#include <stdlib.h>

enum {
    MOST_HOMES = 2
};

typedef struct slot_list {
    size_t count;
    header_copy slots[COPY_SLOTS];
    ck_key keys[COPY_SLOTS];
    ck_item items[COPY_SLOTS];
} slot_list;

static void choose_slots(slot_list *list, const caskit_bloom *filter, copies_scope scope,
                         size_t skipped) {
    bool taken[CK_MAX_KNOWN_SERVERS] = {0};
    size_t servers = caskit__members(filter->client).count;
    taken[caskit__server_of(filter->client, &filter->key)] = servers > MOST_HOMES;
    size_t homes_left = CK_MIN(servers, MOST_HOMES);
    for (uint32_t slot = scope == ALL_SLOTS ? 0 : FIRST_PADDED_SLOT;
         slot < COPY_SLOTS && (scope == ALL_SLOTS || homes_left > 0); slot++) {
        ck_key *key = &list->keys[list->count];
        caskit__page_key(key, filter, 0, slot);
        size_t server = caskit__server_of(filter->client, key);
        bool is_home = slot >= FIRST_PADDED_SLOT && homes_left > 0 && !taken[server];
        taken[server] |= is_home;
        homes_left -= is_home;
        if ((is_home || scope == ALL_SLOTS) && server != skipped) {
            list->slots[list->count] = (header_copy){.slot = slot, .is_home = is_home};
            list->items[list->count++] = (ck_item){.key = key};
        }
    }
}

static const ck_kind *kind_in(uint32_t slot) {
    return slot < FIRST_PADDED_SLOT ? &caskit__bloom_header_kind : &caskit__bloom_copy_kind;
}

static bool decode_copy(header_copy *copy, caskit_bytes body) {
    return copy->slot < FIRST_PADDED_SLOT ? caskit__header_decode(&copy->header, body)
                                          : caskit__header_copy_decode(&copy->header, body);
}

static caskit_status open_copy(ck_call *call, const ck_item *item, header_copy *copy) {
    ck_value value;
    CK_TRY(caskit__value_open(call, item, kind_in(copy->slot), &value));
    if (value.exists && !decode_copy(copy, value.body)) {
        return CK_FAIL(&call->error, CASKIT_CORRUPT_VALUE,
                       "key %s: a copy of the filter's header is damaged", item->key->text);
    }
    return CASKIT_OK;
}

caskit_status caskit__copies_read(ck_call *call, const caskit_bloom *filter, copies_scope scope,
                                  size_t skipped, header_copies *copies) {
    copies->count = 0;
    slot_list *list = malloc(sizeof *list);
    if (!list) {
        return CK_NO_MEMORY(&call->error);
    }
    list->count = 0;
    choose_slots(list, filter, scope, skipped);
    caskit_error failure = {0};
    ck_keep_first(&failure, caskit__read(call, list->items, list->count), call->error.message);
    for (size_t i = 0; i < list->count; i++) {
        header_copy *copy = &list->slots[i];
        caskit_status status = open_copy(call, &list->items[i], copy);
        if (status == CASKIT_OK && (copy->is_home || copy->header.incarnation)) {
            copies->slots[copies->count++] = *copy;
        }
        ck_keep_first(&failure, status, call->error.message);
        caskit__buffer_free(&list->items[i].value);
    }
    free(list);
    return ck_pass_on(&failure, &call->error);
}

bool caskit__copies_name(const header_copies *copies, uint64_t incarnation) {
    for (size_t i = 0; i < copies->count; i++) {
        if (copies->slots[i].header.incarnation == incarnation) {
            return true;
        }
    }
    return false;
}

void caskit__copies_distinct(const header_copies *copies, header_copies *distinct) {
    distinct->count = 0;
    for (size_t i = 0; i < copies->count; i++) {
        uint64_t incarnation = copies->slots[i].header.incarnation;
        if (incarnation && !caskit__copies_name(distinct, incarnation)) {
            distinct->slots[distinct->count++] = copies->slots[i];
        }
    }
}

typedef struct replacement {
    const header_copy *expected;
    const bloom_header *wanted;
    size_t size; /* Of the body. */
} replacement;

static caskit_status replace_step(void *context, ck_step *step, caskit_error *error) {
    const replacement *change = context;
    header_copy stored = {.slot = change->expected->slot};
    if (step->current.exists && !decode_copy(&stored, step->current.body)) {
        return CK_FAIL(error, CASKIT_CORRUPT_VALUE, "a copy of the filter's header is damaged");
    }
    uint64_t named = stored.header.incarnation;
    if (named == change->wanted->incarnation) {
        return CASKIT_OK;
    }
    if (named && named != change->expected->header.incarnation) {
        return CK_FAIL(error, CASKIT_CONTENTION, "others keep changing the header's copies");
    }
    step->action = change->wanted->incarnation ? CK_WRITE : CK_ERASE;
    caskit__header_copy_encode(step->out, change->wanted, change->size);
    return CASKIT_OK;
}

/* The size of body that makes an item with this key as large as the filter's first page. */
static caskit_status size_like_a_page(ck_call *call, const caskit_bloom *filter, const ck_key *key,
                                      size_t *size) {
    ck_key page_key;
    caskit__page_key(&page_key, filter, filter->incarnation, 0);
    ck_buffer page = {0};
    caskit__page_encode(&page, &(bloom_page){.layer_count = 1}, &filter->layout);
    *size = page_key.size + page.size - key->size;
    bool failed = page.failed;
    caskit__buffer_free(&page);
    return failed ? CK_NO_MEMORY(&call->error) : CASKIT_OK;
}

caskit_status caskit__copies_replace(ck_call *call, const caskit_bloom *filter,
                                     const header_copy *copy, const bloom_header *wanted) {
    ck_key key;
    caskit__page_key(&key, filter, 0, copy->slot);
    replacement change = {.expected = copy, .wanted = wanted};
    if (wanted->incarnation) {
        CK_TRY(size_like_a_page(call, filter, &key, &change.size));
    }
    ck_update update = {.kind = kind_in(copy->slot),
                        .step = replace_step,
                        .context = &change,
                        .repeatable = true,
                        .unshared = true};
    return caskit__update(call, &key, &update);
}
